/** Renders the text of the live view, the list of runs under pi's prompt editor: a header, then a row for each run. */

import type { Theme } from "@earendil-works/pi-coding-agent";
import { visibleWidth } from "@earendil-works/pi-tui";
import { isAwaitingApply } from "../../domain/changes.ts";
import { isRunActive } from "../../domain/status.ts";
import { currentActivityOf, elapsedMs, type RunView } from "../../domain/view.ts";
import { rewordStopCauseForUser } from "../../runs/endings.ts";
import { formatDollars, formatMinutesSeconds } from "../../util/text.ts";
import { alignLeftAndRight, padOrTruncate, renderStatusIcon, truncateToColumns } from "../layout.ts";

export const MAX_LIVE_VIEW_ROWS = 5;
/** How long a running agent can show no activity before its row warns that it is quiet. */
const QUIET_AFTER_MS = 60_000;
const GAP = "  ";
const MIN_ACTIVITY_WIDTH = 10;

/** What one frame of the live view shows: the runs, the selected run, the key hints, and the current time. */
export interface LiveViewContent {
	views: RunView[];
	selected?: RunView;
	hint: string;
	now: number;
}

export function renderLiveView(theme: Theme, { views, selected, hint, now }: LiveViewContent, width: number): string[] {
	const first = Math.max(0, (selected ? views.indexOf(selected) : 0) - MAX_LIVE_VIEW_ROWS + 1);
	const shown = views.slice(first, first + MAX_LIVE_VIEW_ROWS);
	// Column widths are measured over all runs, not only the visible ones, so that columns do not shift on scrolling.
	const widest = (text: (view: RunView) => string): number =>
		Math.max(0, ...views.map((view) => visibleWidth(text(view))));
	const timeAndCost = (view: RunView): string =>
		`${formatMinutesSeconds(elapsedMs(view, now))}${GAP}${formatDollars(view.costUsd)}`;
	const nameWidth = Math.min(widest(nameOf), 28);
	const afterName = width - 2 - nameWidth - GAP.length;
	const taskWidth = Math.max(
		0,
		Math.min(
			widest((view) => view.description),
			Math.max(24, Math.floor(afterName / 3)),
			afterName,
		),
	);
	// As the terminal narrows, the time and cost column is dropped first, then the activity, and the task last.
	const afterTask = afterName - taskWidth - GAP.length;
	const timeAndCostWidth = afterTask >= MIN_ACTIVITY_WIDTH + GAP.length + widest(timeAndCost) ? widest(timeAndCost) : 0;
	const activityWidth = afterTask - (timeAndCostWidth && timeAndCostWidth + GAP.length);

	const rows = shown.map((view) => {
		const isSelected = view === selected;
		const name = padOrTruncate(nameOf(view), nameWidth);
		const columns = [
			`${isSelected ? theme.fg("accent", "›") : renderStatusIcon(theme, view.status, now)} ${isSelected ? theme.bold(theme.fg("accent", name)) : name}`,
			activityWidth >= MIN_ACTIVITY_WIDTH
				? padOrTruncate(view.description, taskWidth)
				: padOrTruncate(view.status === "needs_input" ? view.activity : view.description, Math.max(0, afterName)),
			...(activityWidth >= MIN_ACTIVITY_WIDTH ? [activityOf(theme, view, now, activityWidth)] : []),
			...(timeAndCostWidth > 0 ? [theme.fg("dim", timeAndCost(view).padStart(timeAndCostWidth))] : []),
		];
		return truncateToColumns(columns.join(GAP), width);
	});
	const more =
		views.length > MAX_LIVE_VIEW_ROWS
			? [truncateToColumns(theme.fg("dim", `  +${views.length - MAX_LIVE_VIEW_ROWS} more`), width)]
			: [];
	const hints = theme.fg("dim", hint);
	const summary = summaryOf(theme, views);
	// If a row is selected and the header cannot fit both the totals and the key hints, show only the key hints.
	const header =
		selected && visibleWidth(summary) + visibleWidth(hint) + 2 > width
			? truncateToColumns(hints, width)
			: alignLeftAndRight(summary, hints, width);
	return [header, ...rows, ...more];
}

function nameOf({ handle, parent }: RunView): string {
	return parent ? `${GAP}${handle.slice(handle.lastIndexOf("/") + 1)}` : handle;
}

function summaryOf(theme: Theme, views: RunView[]): string {
	const counts = (["running", "queued"] as const).flatMap((status) => {
		const count = views.filter((view) => view.status === status).length;
		return count > 0 ? [`${count} ${status}`] : [];
	});
	const waiting = views.filter((view) => isAwaitingApply(view.work)).length;
	const detached = views.filter((view) => view.kept === "detached").length;
	if (detached > 0) counts.push(`${detached} detached`);
	const asking = views.filter((view) => view.status === "needs_input").length;
	if (asking > 0) counts.push(`${asking} asking`);
	if (waiting > 0) counts.push(`${waiting} to apply`);
	// A run's cost already includes the cost of its nested runs, so only top-level runs are summed.
	const cost = views.reduce((sum, view) => sum + (view.parent ? 0 : view.costUsd), 0);
	return theme.bold("Agents") + theme.fg("muted", ["", ...counts, formatDollars(cost)].join(" · "));
}

function activityOf(theme: Theme, view: RunView, now: number, width: number): string {
	const quietMs = now - view.lastActivityAt;
	if (view.waitingFor)
		return theme.fg(
			view.waitingFor === "approval" ? "warning" : "muted",
			padOrTruncate(currentActivityOf(view), width),
		);
	if (view.status === "running" && quietMs >= QUIET_AFTER_MS) {
		return theme.fg("warning", padOrTruncate(`quiet ${Math.floor(quietMs / 60_000)}m · ${view.activity}`, width));
	}
	if (view.status === "needs_input") return theme.fg("warning", padOrTruncate(view.activity, width));
	const activity = rewordStopCauseForUser(view.activity);
	if (view.work)
		return theme.fg(isAwaitingApply(view.work) ? "warning" : "dim", padOrTruncate(`${view.work} · ${activity}`, width));
	return theme.fg(isRunActive(view) ? "muted" : "dim", padOrTruncate(activity, width));
}
