/** Status icons and text layout helpers that all terminal views share. Widths are in terminal columns. */
import type { Theme, ThemeColor } from "@earendil-works/pi-coding-agent";
import { type Component, truncateToWidth, visibleWidth, wrapTextWithAnsi } from "@earendil-works/pi-tui";
import type { RunStatus } from "../domain/status.ts";

/** The time between redraws of the live list of runs and of the run viewer, and between spinner frames. */
export const REDRAW_INTERVAL_MS = 120;
const SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
/** The smallest width to pass to pi's text components, which cannot wrap a double-width character in less. */
export const MIN_RENDER_WIDTH = 12;

const STATUS_ICONS: Record<RunStatus, [string, ThemeColor]> = {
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

/** Returns the coloured icon for a run status. If `now` is given, a running run's icon is a spinner frame. */
export function renderStatusIcon(theme: Theme, status: RunStatus, now?: number): string {
	const [icon, color] = STATUS_ICONS[status];
	return theme.fg(
		color,
		status === "running" && now !== undefined
			? SPINNER.charAt(Math.floor(now / REDRAW_INTERVAL_MS) % SPINNER.length)
			: icon,
	);
}

/** Cuts a line to at most `width` terminal columns, and ends it with an ellipsis if it was too long. */
export function truncateToColumns(line: string, width: number): string {
	return visibleWidth(line) <= width ? line : truncateToWidth(line, width, width > 1 ? "…" : "");
}

/** Wraps text to `width` columns and keeps the first `rows` lines, adding an ellipsis if lines were dropped. */
export function wrapToMaxLines(text: string, width: number, rows: number): string[] {
	const lines = wrapTextWithAnsi(text, Math.max(width, MIN_RENDER_WIDTH));
	const shown = lines.length <= rows ? lines : [...lines.slice(0, rows - 1), `${lines[rows - 1]}…`];
	return shown.map((line) => truncateToColumns(line, width));
}

/** Pads or truncates text to exactly `width` terminal columns, for use as a table cell. */
export function padOrTruncate(text: string, width: number): string {
	const fitted = truncateToColumns(text, width);
	return fitted + " ".repeat(Math.max(0, width - visibleWidth(fitted)));
}

/** Builds a line with `left` left-aligned and `right` right-aligned. `right` is omitted if both do not fit. */
export function alignLeftAndRight(left: string, right: string, width: number): string {
	const gap = width - visibleWidth(left) - visibleWidth(right);
	return gap >= 2 ? left + " ".repeat(gap) + right : truncateToColumns(left, width);
}

export const renderHorizontalRule = (theme: Theme, width: number): string => theme.fg("border", "─".repeat(width));

/**
 * Renders the header of a view that replaces pi's prompt editor: a horizontal rule, then the title with dimmed text on
 * its right.
 */
export function renderViewHeading(theme: Theme, title: string, rightText: string, width: number): string[] {
	const titleWidth = Math.max(Math.floor(width / 3), width - visibleWidth(rightText) - 2);
	return [
		renderHorizontalRule(theme, width),
		alignLeftAndRight(truncateToColumns(title, titleWidth), theme.fg("dim", rightText), width),
	];
}

/** Renders a pi component so that no line exceeds `width`, even in a terminal too narrow for the component. */
export function renderWithinWidth(component: Component, width: number): string[] {
	return component.render(Math.max(width, MIN_RENDER_WIDTH)).map((line) => truncateToColumns(line, width));
}
