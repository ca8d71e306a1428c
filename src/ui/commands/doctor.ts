/** `/agents doctor`: what each agent file was taken to mean. */

import type { Agent, Entry } from "../../agents/agent.ts";
import { whyUnusable } from "../../agents/catalog.ts";
import { chooseModel } from "../../agents/models.ts";
import { loadOverrides, type Overrides } from "../../agents/overrides.ts";
import { findSkills } from "../../agents/skills.ts";
import type { Project } from "../../domain/job.ts";
import { modelName } from "../../domain/model.ts";
import type { Host } from "../../host/host.ts";
import { projectOf } from "../../plan/caller.ts";
import { readSettings } from "../../settings.ts";
import { errorMessage, nameKey, plural } from "../../util/text.ts";

/** With a filter, only the files whose agent has it in its name. */
export function doctorReport(host: Host, filter: string): string {
	const project = projectOf(host);
	const catalog = host.catalog();
	const overrides = loadOverrides(project);
	const entries = catalog.files
		.flatMap((file) => catalog.entryOf(file) ?? [])
		.filter((entry) => nameKey(entry.name).includes(nameKey(filter)));
	const agents = entries.flatMap((entry) =>
		entry.kind === "agent" && catalog.winner(entry.name) === entry ? [entry] : [],
	);
	const unusable = (kinds: Entry["kind"][]): string[] =>
		entries.flatMap((entry) =>
			entry.kind !== "agent" && kinds.includes(entry.kind) ? [`${entry.name}: ${whyUnusable(entry)}`] : [],
		);
	const broken = unusable(["broken"]);
	const shadowed = entries.filter((entry) => entry.kind === "agent" && catalog.winner(entry.name) !== entry);
	const strays = [...overrides.byAgent.keys()].filter((name) => !catalog.winner(name));

	return [
		`${plural(agents.length, "agent")}, ${plural(broken.length, "broken file")}`,
		section("Broken", broken),
		section("Settings", [
			...orCause(() => readSettings() && []),
			...overrides.problems.map((problem) => problem.text),
			...strays.map((name) => `subagent-isolation.json names "${name}", which is no agent`),
		]),
		section(
			"Could not be read, so no agent below them runs",
			catalog.unreadable.map(({ path, cause }) => `${path}: ${cause}`),
		),
		section("Not read, because pi does not trust the project", catalog.untrusted),
		section(
			"Shadowed",
			shadowed.map(
				(entry) => `${entry.name}: ${entry.source.path} is shadowed by ${catalog.winner(entry.name)?.source.path}`,
			),
		),
		section("Not subagents", unusable(["disabled", "primary"])),
		...agents.map(({ agent }) =>
			section(
				`${agent.name} (${agent.source.dialect}, ${agent.source.scope})`,
				describeAgent(host, agent, project, overrides),
			),
		),
	]
		.filter(Boolean)
		.join("\n\n");
}

function section(title: string, lines: string[]): string {
	return lines.length === 0 ? "" : [title, ...lines.map((line) => `  ${line}`)].join("\n");
}

function describeAgent({ pi, ctx }: Host, agent: Agent, project: Project, overrides: Overrides): string[] {
	const fact = (label: string, values: (string | number | boolean | undefined)[]): string[] => {
		const given = values.filter(Boolean);
		return given.length > 0 ? [`${label}: ${given.join(", ")}`] : [];
	};
	const model = orCause(() => {
		const choice = chooseModel(ctx, agent, { ...overrides, problems: [] });
		const names = [choice.model, ...choice.fallbacks].map(modelName).join(", then ");
		return [
			`model: ${names} (thinking ${choice.thinking})`,
			...choice.notes.map((note) => note.replace("it ran on", "it runs on")),
		];
	});
	const tools = agent.tools ?? ["pi's defaults", ...agent.extraTools];
	const rules = agent.rules.filter((rule) => !agent.deniedTools.includes(rule.tool));
	return [
		`file: ${agent.source.path}`,
		...model,
		`tools: ${[...tools, ...(agent.canDelegate ? ["subagent"] : [])].join(", ") || "none"}`,
		...fact("without", agent.deniedTools),
		...fact(
			"rules",
			rules.map(({ effect, tool, pattern }) => `${effect} ${tool}${pattern ? `(${pattern})` : ""}`),
		),
		...orCause(() =>
			fact(
				"skills",
				findSkills(pi, agent, project, ctx.cwd).map((skill) => skill.name),
			),
		),
		...fact("limits", [
			agent.permissionMode !== "default" && `permissionMode ${agent.permissionMode}`,
			agent.maxTurns && `maxTurns ${agent.maxTurns}`,
			agent.maxCostUsd && `maxCostUsd ${agent.maxCostUsd}`,
		]),
		...fact("runs", [
			agent.check,
			...agent.hooks.map((hook) => `${hook.event} hook`),
			...Object.keys(agent.mcpServers).map((name) => `MCP server ${name}`),
		]),
		...fact("dropped, as pi lacks them", agent.droppedTools),
		...fact("not honoured", agent.unhonoured),
	];
}

function orCause(describe: () => string[]): string[] {
	try {
		return describe();
	} catch (error) {
		return [`problem: ${errorMessage(error)}`];
	}
}
