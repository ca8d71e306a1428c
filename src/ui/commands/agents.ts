/** `/agents` and its subcommands. */

import { join } from "node:path";
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import { usableAgents } from "../../agents/catalog.ts";
import { rosterLine } from "../../agents/roster.ts";
import { isActive } from "../../domain/status.ts";
import type { RunView } from "../../domain/view.ts";
import { describePastRun } from "../../history/project-runs.ts";
import type { Host } from "../../host/host.ts";
import { listRuns } from "../../host/run-list.ts";
import { catalogOf } from "../../plan/target.ts";
import { load } from "../../util/lazy.ts";
import { resolveUserPath } from "../../util/paths.ts";
import { plural } from "../../util/text.ts";
import { notify } from "../notify.ts";
import { showPage } from "../pager.ts";
import { stopRun } from "../run-actions.ts";
import { helpText, SUBCOMMANDS } from "./subcommands.ts";

export async function agentsCommand(host: Host, text: string): Promise<void> {
	const [word, rest] = splitWord(text);
	const show = (title: string, page: string): Promise<void> | void =>
		host.ctx.mode === "tui" ? showPage(host.ctx, title, page) : notify(host, page);
	switch (word) {
		case "": {
			const ofOthers = await host.history.catchUp();
			if (host.ctx.mode !== "tui") return notify(host, overview(host, ofOthers));
			return (await load(() => import("./picker.ts"))).pick(host, ofOthers);
		}
		case "help":
		case "--help":
			return show("Help", helpText());
		case "history":
			return (await load(() => import("./history.ts"))).historyCommand(host, rest);
		case "cost":
			return show("Cost", (await load(() => import("./cost.ts"))).costReport(host.ctx.cwd, rest));
		case "stop":
			return notify(host, await stop(host, rest));
		case "diff":
		case "apply":
		case "undo":
		case "discard":
			return (await load(() => import("./work.ts"))).workCommand(host, word, rest);
		case "new":
			return notify(host, (await load(() => import("./agent-file.ts"))).newAgent(host, rest));
		case "edit":
			return (await load(() => import("./agent-file.ts"))).editAgent(host, rest);
		case "model": {
			const [name, model] = splitWord(rest);
			return (await load(() => import("./tuning.ts"))).chooseAgentModel(host, name, model || undefined);
		}
		case "on":
		case "off":
			return (await load(() => import("./tuning.ts"))).switchAgent(host, rest, word);
		case "doctor": {
			const { text: report, failure } = await (await load(() => import("./doctor.ts"))).doctorCommand(host, rest);
			await show("Agent files", report);
			if (failure) throw new Error(failure);
			return;
		}
		case "trace":
			return notify(host, writeTrace(host, rest));
		case "prune":
			return notify(host, await (await load(() => import("./prune.ts"))).pruneCommand(host, rest));
		default:
			throw new Error(
				`/agents has no "${word}". It has ${Object.keys(SUBCOMMANDS).join(", ")}. /agents help explains them.`,
			);
	}
}

function splitWord(text: string): [word: string, rest: string] {
	const [, word = "", rest = ""] = /^(\S*)\s*(.*)$/s.exec(text.trim()) ?? [];
	return [word, rest];
}

function overview(host: Host, ofOthers: RunView[]): string {
	const agents = usableAgents(catalogOf(host));
	return [
		"Runs:",
		listRuns(host.runs.all(), host.unreadableRuns()),
		...(ofOthers.length > 0 ? ["", "Waiting from other sessions:", ...ofOthers.map(describePastRun)] : []),
		"",
		"Agents:",
		...agents.map((agent) => rosterLine(agent, 120)),
	].join("\n");
}

async function stop(host: Host, which: string): Promise<string> {
	// Stopping a run stops those under it.
	const views =
		which === "all" ? host.runs.seen().filter((view) => isActive(view) && !view.parent) : [host.runs.find(which)];
	const outcomes = views.map((view) => {
		if (!view) throw new Error(`${which ? `No run is called "${which}". ` : ""}Usage: /agents stop <handle|all>`);
		return stopRun(host, view);
	});
	return (await Promise.all(outcomes)).join("\n") || "No run is going.";
}

function writeTrace(host: Host, file: string): string {
	const path = file
		? resolveUserPath(file, host.ctx.cwd)
		: join(getAgentDir(), "subagent-traces", `${host.ctx.sessionManager.getSessionId()}.json`);
	const spans = host.trace.write(path, host.runs.all());
	return `Wrote ${plural(spans, "span")} to ${path}\nOpen it in Perfetto.`;
}
