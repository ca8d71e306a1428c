/** The table of `/agents` subcommands, which autocompletion uses, and the text of `/agents help`. */
import { AGENT_COMMAND_OPTIONS } from "./agent-arguments.ts";

export const AGENTS_SUBCOMMANDS: Record<string, [parameters: string, description: string]> = {
	history: ["[text] [--json]", "Find this project's runs, from every session"],
	cost: ["[days] [--json]", "Add up costs by agent, model and day"],
	stop: ["<run|all>", "Stop a run, or all"],
	detach: ["<run>", "Let a run go on after pi has quit"],
	wait: ["<run> [--json]", "Wait for a run of any pi, and get its answer"],
	diff: ["<run> [paths]", "Show what a run changed"],
	review: ["<run>", "Keep or drop its changes, and send notes"],
	undo: ["<run> [paths] [markers]", "Take a run's changes out of your files"],
	apply: ["<run|all> [paths] [markers] [--verify] [--check <command>]", "Bring in a run's changes, or all that wait"],
	commit: ["<run> [-m <message>] [--branch <name>]", "Commit a run's changes and nothing else"],
	discard: ["<run>", "Remove a run's worktree"],
	clean: ["", "Remove the worktrees that are done with"],
	new: ["<name> [--project]", "Write a starting file for an agent"],
	edit: ["<name>", "Open an agent's file"],
	model: ["<name> [model]", "Choose an agent's model"],
	off: ["<name>", "Turn an agent off"],
	on: ["<name>", "Turn an agent on"],
	doctor: ["[name] [--strict]", "Check the agent files"],
	trace: ["[file]", "Write a trace for Perfetto"],
	prune: ["<days>", "Delete sessions not used for so many days"],
	help: ["", "List these commands"],
};

const USAGE_COLUMNS = 34;

export function formatCommandHelp(): string {
	const row = (usage: string, description: string): string =>
		usage.length > USAGE_COLUMNS
			? `${usage}\n${row("", description)}`
			: `${usage.padEnd(USAGE_COLUMNS)} ${description}`;
	return [
		row("/agents [--json]", "List runs and agents"),
		...Object.entries(AGENTS_SUBCOMMANDS).map(([word, [parameters, text]]) =>
			row(`/agents ${word} ${parameters}`, text),
		),
		"",
		row("/agent <run> [message]", "Open a run, or steer or resume it"),
		row("/agent <name> [options] <task>", "Start an agent"),
		...Object.entries(AGENT_COMMAND_OPTIONS).map(([name, option]) =>
			row(`  --${name} ${"value" in option ? option.value : ""}`, option.description),
		),
		"",
		"A <run> is a handle such as coder-1, a session ID, or the ID's last 8 characters.",
	].join("\n");
}
