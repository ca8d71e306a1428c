/** The marks and measures that every view shares. */
import type { Theme, ThemeColor } from "@earendil-works/pi-coding-agent";
import { type Component, truncateToWidth, visibleWidth, wrapTextWithAnsi } from "@earendil-works/pi-tui";
import type { Status } from "../domain/status.ts";

export const FRAME_MS = 120;
const SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
/** Below this, pi's components cannot wrap a wide character. */
export const NARROWEST = 12;

const MARKS: Record<Status, [string, ThemeColor]> = {
	queued: ["·", "dim"],
	running: ["→", "accent"],
	completed: ["✓", "success"],
	needs_input: ["?", "warning"],
	failed: ["✗", "error"],
	timed_out: ["✗", "error"],
	stopped: ["■", "warning"],
	limited: ["■", "warning"],
	interrupted: ["■", "warning"],
};

/** Given the time, a running mark spins. */
export function statusMark(theme: Theme, status: Status, now?: number): string {
	const [mark, color] = MARKS[status];
	return theme.fg(
		color,
		status === "running" && now !== undefined ? SPINNER.charAt(Math.floor(now / FRAME_MS) % SPINNER.length) : mark,
	);
}

export function fit(line: string, width: number): string {
	return visibleWidth(line) <= width ? line : truncateToWidth(line, width, width > 1 ? "…" : "");
}

/** The text, wrapped, in at most `rows` lines. */
export function firstLines(text: string, width: number, rows: number): string[] {
	const lines = wrapTextWithAnsi(text, Math.max(width, NARROWEST));
	const shown = lines.length <= rows ? lines : [...lines.slice(0, rows - 1), `${lines[rows - 1]}…`];
	return shown.map((line) => fit(line, width));
}

/** Exactly `width` columns. */
export function cell(text: string, width: number): string {
	const fitted = fit(text, width);
	return fitted + " ".repeat(Math.max(0, width - visibleWidth(fitted)));
}

/** `left`, with `right` at the far end if there is room for both. */
export function spread(left: string, right: string, width: number): string {
	const gap = width - visibleWidth(left) - visibleWidth(right);
	return gap >= 2 ? left + " ".repeat(gap) + right : fit(left, width);
}

export const rule = (theme: Theme, width: number): string => theme.fg("border", "─".repeat(width));

/** The top of a view that takes the editor's place. */
export function heading(theme: Theme, title: string, aside: string, width: number): string[] {
	const room = Math.max(Math.floor(width / 3), width - visibleWidth(aside) - 2);
	return [rule(theme, width), spread(fit(title, room), theme.fg("dim", aside), width)];
}

export function renderWithin(component: Component, width: number): string[] {
	return component.render(Math.max(width, NARROWEST)).map((line) => fit(line, width));
}
