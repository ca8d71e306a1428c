/** The `/agents` command, which lists runs and agents, or dispatches to a subcommand such as `/agents undo`. */

import { join } from "node:path";
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import { listUsableAgents } from "../../agents/catalog.ts";
import { formatAgentRosterLine } from "../../agents/roster.ts";
import { isRunActive } from "../../domain/status.ts";
import type { RunView } from "../../domain/view.ts";
import { formatHistoryLine } from "../../history/project-runs.ts";
import { readStoredRunView } from "../../history/stored-runs.ts";
import type { Host } from "../../host/host.ts";
import { formatRunList } from "../../host/run-list.ts";
import { agentCatalogOf } from "../../plan/target.ts";
import { findStoredSession } from "../../store/sessions.ts";
import { importSerially } from "../../util/lazy.ts";
import { resolveUserPath } from "../../util/paths.ts";
import { pluralize } from "../../util/text.ts";
import { notifyUser } from "../notify.ts";
import { showInPager } from "../pager.ts";
import { detachRunForUser, stopRunForUser } from "../run-actions.ts";
import { formatJsonForScript, runAsJson } from "./json-output.ts";
import { AGENTS_SUBCOMMANDS, formatCommandHelp } from "./subcommands.ts";

export async function handleAgentsCommand(host: Host, text: string): Promise<void> {
	const isJson = /^\s*(|history\s.*|cost\s.*|wait\s.*)(?<!\S)--json(\s|$)/s.test(text);
	const [word, rest] = splitWord(isJson ? text.replace(/(?<!\S)--json(\s|$)/, "") : text);
	const show = (title: string, page: string): Promise<void> | void =>
		host.ctx.mode === "tui" ? showInPager(host.ctx, title, page) : notifyUser(host, page);
	switch (word) {
		case "": {
			const otherSessionRuns = await host.history.adoptOrphansAndListWaiting();
			if (isJson) return notifyUser(host, overviewAsJson(host, otherSessionRuns));
			if (host.ctx.mode !== "tui") return notifyUser(host, overview(host, otherSessionRuns));
			return (await importSerially(() => import("./picker.ts"))).showRunsAndAgentsMenu(host, otherSessionRuns);
		}
		case "help":
		case "--help":
			return show("Help", formatCommandHelp());
		case "history":
			return (await importSerially(() => import("./history.ts"))).handleHistoryCommand(host, rest, isJson);
		case "cost": {
			const report = (await importSerially(() => import("./cost.ts"))).formatCostReport(host.ctx.cwd, rest, isJson);
			return isJson ? notifyUser(host, report) : show("Cost", report);
		}
		case "wait":
			return (await importSerially(() => import("./wait.ts"))).handleWaitCommand(host, rest, isJson);
		case "detach":
			return notifyUser(host, await detachRunForUser(host, findRun(host, rest, "detach <handle>")));
		case "stop":
			return notifyUser(host, await stopRuns(host, rest));
		case "diff":
		case "apply":
		case "undo":
		case "discard":
		case "review":
		case "commit":
			return (await importSerially(() => import("./work.ts"))).handleRunChangesCommand(host, word, rest);
		case "clean":
			return notifyUser(host, await (await importSerially(() => import("./clean.ts"))).handleCleanCommand(host, rest));
		case "new":
			return notifyUser(host, (await importSerially(() => import("./agent-file.ts"))).createAgentFile(host, rest));
		case "edit":
			return (await importSerially(() => import("./agent-file.ts"))).editAgentFile(host, rest);
		case "model": {
			const [name, model] = splitWord(rest);
			return (await importSerially(() => import("./agent-overrides.ts"))).setAgentModelOverride(
				host,
				name,
				model || undefined,
			);
		}
		case "on":
		case "off":
			return (await importSerially(() => import("./agent-overrides.ts"))).turnAgentOnOrOff(host, rest, word);
		case "doctor": {
			const { text: report, failure } = await (await importSerially(() => import("./doctor.ts"))).handleDoctorCommand(
				host,
				rest,
			);
			await show("Agent files", report);
			if (failure) throw new Error(failure);
			return;
		}
		case "trace":
			return notifyUser(host, writeTrace(host, rest));
		case "prune":
			return notifyUser(host, await (await importSerially(() => import("./prune.ts"))).handlePruneCommand(host, rest));
		default:
			throw new Error(
				`/agents has no "${word}". It has ${Object.keys(AGENTS_SUBCOMMANDS).join(", ")}. /agents help explains them.`,
			);
	}
}

function splitWord(text: string): [word: string, rest: string] {
	const [, word = "", rest = ""] = /^(\S*)\s*(.*)$/s.exec(text.trim()) ?? [];
	return [word, rest];
}

function overview(host: Host, otherSessionRuns: RunView[]): string {
	const agents = listUsableAgents(agentCatalogOf(host));
	return [
		"Runs:",
		formatRunList(host.runs.all(), host.describeUnreadableRuns()),
		...(otherSessionRuns.length > 0
			? ["", "Waiting from other sessions:", ...otherSessionRuns.map(formatHistoryLine)]
			: []),
		"",
		"Agents:",
		...agents.map((agent) => formatAgentRosterLine(agent, 120)),
	].join("\n");
}

function overviewAsJson(host: Host, otherSessionRuns: RunView[]): string {
	const agents = listUsableAgents(agentCatalogOf(host)).map(({ name, description }) => ({ name, description }));
	return formatJsonForScript({ runs: [...host.runs.all(), ...otherSessionRuns].map(runAsJson), agents });
}

/** Finds a run of this conversation or, by its session ID, of any other. */
function findRun({ runs }: Host, name: string, usage: string): RunView {
	const sessionId = name && runs.resolve(name);
	const view = runs.find(name) ?? (findStoredSession(sessionId) && readStoredRunView({ sessionId, handle: sessionId }));
	if (!view) throw new Error(`${name ? `No run is called "${name}". ` : ""}Usage: /agents ${usage}`);
	return view;
}

async function stopRuns(host: Host, which: string): Promise<string> {
	// Stopping a run also stops its nested runs, so `all` needs to stop only the top-level runs.
	const views =
		which === "all"
			? host.runs.viewsInMemory().filter((view) => isRunActive(view) && !view.parent)
			: [findRun(host, which, "stop <handle|all>")];
	const outcomes = views.map((view) => stopRunForUser(host, view));
	const stopped = await Promise.all(outcomes);
	const others = which === "all" ? (await host.history.adoptOrphansAndListWaiting()).filter(isRunActive) : [];
	if (others.length === 0) return stopped.join("\n") || "No run is going.";
	const heading = "These runs of other conversations go on. /agents stop <ID> stops one:";
	return [...stopped, heading, ...others.map(formatHistoryLine)].join("\n");
}

function writeTrace(host: Host, file: string): string {
	const path = file
		? resolveUserPath(file, host.ctx.cwd)
		: join(getAgentDir(), "subagent-traces", `${host.ctx.sessionManager.getSessionId()}.json`);
	const spans = host.trace.write(path, host.runs.all());
	return `Wrote ${pluralize(spans, "span")} to ${path}\nOpen it in Perfetto.`;
}
