/** `/agents` and its subcommands. */

import { join } from "node:path";
import { getAgentDir, getSelectListTheme } from "@earendil-works/pi-coding-agent";
import { type SelectItem, SelectList } from "@earendil-works/pi-tui";
import { usableAgents } from "../agents/catalog.ts";
import { isActive } from "../domain/status.ts";
import { sessionCostUsd } from "../domain/view.ts";
import type { Runs } from "../runs/runs.ts";
import { listRuns } from "../tools/actions.ts";
import { rosterLine } from "../tools/roster.ts";
import { load } from "../util/lazy.ts";
import { resolveUserPath } from "../util/paths.ts";
import { dollars, nameKey, oneLine, plural } from "../util/text.ts";
import { doctorReport } from "./doctor.ts";
import { heading, renderWithin } from "./look.ts";
import { showPage } from "./pager.ts";
import { stopRun } from "./run-actions.ts";
import { say } from "./say.ts";
import { openViewer } from "./viewer.ts";

const VISIBLE_ITEMS = 12;

export async function agentsCommand(runs: Runs, text: string): Promise<void> {
	const [, word = "", rest = ""] = /^(\S*)\s*(.*)$/s.exec(text.trim()) ?? [];
	const isTerminal = runs.ctx.mode === "tui";
	switch (word) {
		case "":
			runs.roll.adoptOrphans(runs.ctx.cwd);
			return isTerminal ? pick(runs) : say(runs, overview(runs));
		case "stop":
			return say(runs, await stop(runs, rest));
		case "doctor":
			return isTerminal
				? showPage(runs.ctx, "Agent files", doctorReport(runs, rest))
				: say(runs, doctorReport(runs, rest));
		case "trace":
			return say(runs, writeTrace(runs, rest));
		case "prune":
			return say(runs, await (await load(() => import("./prune-command.ts"))).pruneCommand(runs, rest));
		default:
			throw new Error(
				`/agents has no "${word}". Use /agents [stop <handle|all> | doctor [name] | trace [file] | prune <days>].`,
			);
	}
}

function overview(runs: Runs): string {
	const agents = usableAgents(runs.catalog());
	return ["Runs:", listRuns(runs), "", "Agents:", ...agents.map((agent) => rosterLine(agent, 120))].join("\n");
}

async function pick(runs: Runs): Promise<void> {
	const views = runs.roll.all();
	const agents = usableAgents(runs.catalog());
	const total = views.reduce((sum, view) => sum + (view.parent ? 0 : sessionCostUsd(view)), 0);
	const items: SelectItem[] = [
		...views.map((view) => ({
			value: view.sessionId,
			label: view.handle,
			description: [
				view.status,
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

	const chosen = await runs.ctx.ui.custom<string | undefined>((tui, theme, _keys, done) => {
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
	if (chosen?.startsWith("/")) runs.ctx.ui.setEditorText(chosen);
	else if (chosen) await openViewer(runs, chosen);
}

async function stop(runs: Runs, which: string): Promise<string> {
	// Stopping a run stops those under it.
	const views =
		which === "all" ? runs.roll.all().filter((view) => isActive(view) && !view.parent) : [runs.roll.find(which)];
	const outcomes = views.map((view) => {
		if (!view) throw new Error(`${which ? `No run is called "${which}". ` : ""}Usage: /agents stop <handle|all>`);
		return stopRun(runs, view);
	});
	return (await Promise.all(outcomes)).join("\n") || "No run is going.";
}

function writeTrace(runs: Runs, file: string): string {
	const path = file
		? resolveUserPath(file, runs.ctx.cwd)
		: join(getAgentDir(), "subagent-traces", `${runs.ctx.sessionManager.getSessionId()}.json`);
	const spans = runs.trace.write(path, runs.roll.all());
	return `Wrote ${plural(spans, "span")} to ${path}\nOpen it in Perfetto.`;
}
