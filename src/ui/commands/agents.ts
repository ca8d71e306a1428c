/** `/agents` and its subcommands. */

import { join } from "node:path";
import { getAgentDir, getSelectListTheme } from "@earendil-works/pi-coding-agent";
import { type SelectItem, SelectList } from "@earendil-works/pi-tui";
import { usableAgents } from "../../agents/catalog.ts";
import { rosterLine } from "../../agents/roster.ts";
import { isActive } from "../../domain/status.ts";
import { sessionCostUsd } from "../../domain/view.ts";
import type { Host } from "../../host/host.ts";
import { listRuns } from "../../host/run-list.ts";
import { load } from "../../util/lazy.ts";
import { resolveUserPath } from "../../util/paths.ts";
import { dollars, nameKey, oneLine, plural } from "../../util/text.ts";
import { heading, renderWithin } from "../layout.ts";
import { openViewer } from "../live-view/viewer.ts";
import { notify } from "../notify.ts";
import { showPage } from "../pager.ts";
import { stopRun } from "../run-actions.ts";
import { doctorReport } from "./doctor.ts";

const VISIBLE_ITEMS = 12;

export async function agentsCommand(host: Host, text: string): Promise<void> {
	const [, word = "", rest = ""] = /^(\S*)\s*(.*)$/s.exec(text.trim()) ?? [];
	const isTerminal = host.ctx.mode === "tui";
	switch (word) {
		case "":
			host.adoptOrphans();
			return isTerminal ? pick(host) : notify(host, overview(host));
		case "stop":
			return notify(host, await stop(host, rest));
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
				`/agents has no "${word}". Use /agents [stop <handle|all> | doctor [name] | trace [file] | prune <days>].`,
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

async function pick(host: Host): Promise<void> {
	const unreadable = host.unreadableRuns();
	if (unreadable.length > 0) notify(host, unreadable.join("\n"), "error");
	const views = host.runs.all();
	const agents = usableAgents(host.catalog());
	const total = views.reduce((sum, view) => sum + (view.parent ? 0 : sessionCostUsd(view)), 0);
	const items: SelectItem[] = [
		...views.map((view) => ({
			value: view.sessionId,
			label: view.handle,
			description: [
				view.elsewhere ? view.activity : view.status,
				dollars(sessionCostUsd(view)),
				...(view.hasWorktree ? ["worktree"] : []),
				view.description,
			].join(" · "),
		})),
		...agents.map(({ name, description }) => ({
			value: `/agent ${nameKey(name)} `,
			label: `+ ${name}`,
			description: oneLine(description, 200),
		})),
	];
	const title = `${plural(views.length, "run")} · ${dollars(total)} · ${plural(agents.length, "agent")}`;

	const chosen = await host.ctx.ui.custom<string | undefined>((tui, theme, _keys, done) => {
		const list = new SelectList(items, VISIBLE_ITEMS, getSelectListTheme(), {
			minPrimaryColumnWidth: 16,
			maxPrimaryColumnWidth: 32,
		});
		list.onSelect = (item) => done(item.value);
		list.onCancel = () => done(undefined);
		return {
			capturesViewportInput: true,
			render: (width) => [
				...heading(theme, theme.bold(title), "enter open or start · esc close", width),
				...renderWithin(list, width),
			],
			handleInput(data) {
				list.handleInput(data);
				tui.requestRender();
			},
			invalidate: () => list.invalidate(),
		};
	});
	if (chosen?.startsWith("/")) host.ctx.ui.setEditorText(chosen);
	else if (chosen) await openViewer(host, chosen);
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
