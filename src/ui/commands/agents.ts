/** `/agents` and its subcommands. */

import { join } from "node:path";
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import { usableAgents } from "../../agents/catalog.ts";
import { rosterLine } from "../../agents/roster.ts";
import { isActive } from "../../domain/status.ts";
import type { Host } from "../../host/host.ts";
import { listRuns } from "../../host/run-list.ts";
import { load } from "../../util/lazy.ts";
import { resolveUserPath } from "../../util/paths.ts";
import { plural } from "../../util/text.ts";
import { notify } from "../notify.ts";
import { showPage } from "../pager.ts";
import { stopRun } from "../run-actions.ts";
import { doctorReport } from "./doctor.ts";
import { pick } from "./picker.ts";
import { workCommand } from "./work.ts";

export async function agentsCommand(host: Host, text: string): Promise<void> {
	const [, word = "", rest = ""] = /^(\S*)\s*(.*)$/s.exec(text.trim()) ?? [];
	const isTerminal = host.ctx.mode === "tui";
	switch (word) {
		case "":
			host.adoptOrphans();
			return isTerminal ? pick(host) : notify(host, overview(host));
		case "stop":
			return notify(host, await stop(host, rest));
		case "diff":
		case "apply":
		case "undo":
		case "discard":
			host.adoptOrphans();
			return workCommand(host, word, rest);
		case "doctor":
			return isTerminal
				? showPage(host.ctx, "Agent files", doctorReport(host, rest))
				: notify(host, doctorReport(host, rest));
		case "trace":
			return notify(host, writeTrace(host, rest));
		case "prune":
			return notify(host, await (await load(() => import("./prune.ts"))).pruneCommand(host, rest));
		default:
			throw new Error(
				`/agents has no "${word}". Use /agents [stop <handle|all> | diff, apply, undo or discard <handle> | doctor [name] | trace [file] | prune <days>].`,
			);
	}
}

function overview(host: Host): string {
	const agents = usableAgents(host.catalog());
	return [
		"Runs:",
		listRuns(host.runs.all(), host.unreadableRuns()),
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
	const spans = host.writeTrace(path);
	return `Wrote ${plural(spans, "span")} to ${path}\nOpen it in Perfetto.`;
}
