/** The text of the widget. */

import type { Theme } from "@earendil-works/pi-coding-agent";
import { visibleWidth } from "@earendil-works/pi-tui";
import { isWaiting } from "../../domain/changes.ts";
import { isActive } from "../../domain/status.ts";
import { doingNow, elapsedMs, type RunView } from "../../domain/view.ts";
import { causeForUser } from "../../runs/endings.ts";
import { clock, dollars } from "../../util/text.ts";
import { cell, fit, spread, statusMark } from "../layout.ts";

export const MAX_ROWS = 5;
const QUIET_AFTER_MS = 60_000;
const GAP = "  ";
const LEAST_ACTIVITY = 10;

export interface Board {
	views: RunView[];
	selected?: RunView;
	hint: string;
	now: number;
}

export function renderBoard(theme: Theme, { views, selected, hint, now }: Board, width: number): string[] {
	const first = Math.max(0, (selected ? views.indexOf(selected) : 0) - MAX_ROWS + 1);
	const shown = views.slice(first, first + MAX_ROWS);
	// Measured over all rows, so that the columns stay put while the selection scrolls.
	const widest = (text: (view: RunView) => string): number =>
		Math.max(0, ...views.map((view) => visibleWidth(text(view))));
	const numbers = (view: RunView): string => `${clock(elapsedMs(view, now))}${GAP}${dollars(view.costUsd)}`;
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
	// As the room shrinks, the numbers go first, then the activity, and the task last.
	const afterTask = afterName - taskWidth - GAP.length;
	const numbersWidth = afterTask >= LEAST_ACTIVITY + GAP.length + widest(numbers) ? widest(numbers) : 0;
	const activityWidth = afterTask - (numbersWidth && numbersWidth + GAP.length);

	const rows = shown.map((view) => {
		const isSelected = view === selected;
		const name = cell(nameOf(view), nameWidth);
		const columns = [
			`${isSelected ? theme.fg("accent", "›") : statusMark(theme, view.status, now)} ${isSelected ? theme.bold(theme.fg("accent", name)) : name}`,
			activityWidth >= LEAST_ACTIVITY
				? cell(view.description, taskWidth)
				: cell(view.status === "needs_input" ? view.activity : view.description, Math.max(0, afterName)),
			...(activityWidth >= LEAST_ACTIVITY ? [activityOf(theme, view, now, activityWidth)] : []),
			...(numbersWidth > 0 ? [theme.fg("dim", numbers(view).padStart(numbersWidth))] : []),
		];
		return fit(columns.join(GAP), width);
	});
	const more = views.length > MAX_ROWS ? [fit(theme.fg("dim", `  +${views.length - MAX_ROWS} more`), width)] : [];
	const hints = theme.fg("dim", hint);
	const summary = summaryOf(theme, views);
	// While the person is choosing, the keys matter more than the totals.
	const header =
		selected && visibleWidth(summary) + visibleWidth(hint) + 2 > width
			? fit(hints, width)
			: spread(summary, hints, width);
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
	const waiting = views.filter((view) => isWaiting(view.work)).length;
	const asking = views.filter((view) => view.status === "needs_input").length;
	if (asking > 0) counts.push(`${asking} asking`);
	if (waiting > 0) counts.push(`${waiting} to apply`);
	// A run's cost holds that of the runs under it.
	const cost = views.reduce((sum, view) => sum + (view.parent ? 0 : view.costUsd), 0);
	return theme.bold("Agents") + theme.fg("muted", ["", ...counts, dollars(cost)].join(" · "));
}

function activityOf(theme: Theme, view: RunView, now: number, width: number): string {
	const quietMs = now - view.lastActivityAt;
	if (view.waitingFor)
		return theme.fg(view.waitingFor === "approval" ? "warning" : "muted", cell(doingNow(view), width));
	if (view.status === "running" && quietMs >= QUIET_AFTER_MS) {
		return theme.fg("warning", cell(`quiet ${Math.floor(quietMs / 60_000)}m · ${view.activity}`, width));
	}
	if (view.status === "needs_input") return theme.fg("warning", cell(view.activity, width));
	const activity = causeForUser(view.activity);
	if (view.work) return theme.fg(isWaiting(view.work) ? "warning" : "dim", cell(`${view.work} · ${activity}`, width));
	return theme.fg(isActive(view) ? "muted" : "dim", cell(activity, width));
}
