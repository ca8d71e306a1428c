/** Draws one file's diff on the review screen. Only the visible lines are drawn, so the diff's length costs nothing. */
import type { Theme, ThemeColor } from "@earendil-works/pi-coding-agent";
import { wrapTextWithAnsi } from "@earendil-works/pi-tui";
import type { ReviewedFile } from "../../history/review.ts";
import { sanitizeForTerminal, truncateText } from "../../util/text.ts";
import type { DiffLine } from "../../workspace/archive/hunks.ts";
import { MIN_RENDER_WIDTH } from "../layout.ts";

/** The most characters of one line that are shown. A minified file has lines that would fill many screens. */
const LONGEST_LINE = 600;

const STYLES: Record<DiffLine["kind"], [sign: string, color: ThemeColor]> = {
	context: [" ", "toolDiffContext"],
	added: ["+", "toolDiffAdded"],
	removed: ["-", "toolDiffRemoved"],
	gap: ["⋮", "dim"],
	remark: [" ", "warning"],
};

/** The place in a file's diff that the user is looking at. */
export interface DiffPosition {
	/** The index of the first visible line. */
	top: number;
	/** The index of the hunk that the keys act on. */
	hunk: number;
	/** The index of the line that a search has found. */
	match?: number;
}

/** Draws `height` rows from the line `top` on. `end` is the index of the first line that did not fit whole. */
export function renderDiffPane(
	theme: Theme,
	file: ReviewedFile,
	position: DiffPosition,
	{ width, height }: { width: number; height: number },
): { rows: string[]; end: number } {
	const rows: string[] = [];
	let end = position.top;
	for (let line = file.lines[end]; line && rows.length < height; line = file.lines[end]) {
		rows.push(...renderLine(theme, file, end, position, width));
		if (rows.length <= height) end++;
	}
	return { rows: Array.from({ length: height }, (_, row) => rows[row] ?? ""), end };
}

/** Spells out the characters that would control the terminal or reorder the text, since a reviewer has to see them. */
const withVisibleControls = (text: string): string =>
	text
		.replaceAll("\t", "   ")
		.replace(/[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu, (character) =>
			character === "\r" ? "␍" : `<${character.charCodeAt(0).toString(16).padStart(2, "0")}>`,
		);

function renderLine(theme: Theme, file: ReviewedFile, index: number, position: DiffPosition, width: number): string[] {
	const { kind, text, number, hunk } = file.lines[index] ?? { kind: "gap", text: "" };
	const isDropped = hunk !== undefined && !file.isKept[hunk];
	const [sign, color] = STYLES[kind];
	// The margin shows the current hunk and the dropped ones by signs, so that they can be told apart without colour.
	const margin = theme.fg("accent", hunk === position.hunk ? "▌" : " ") + theme.fg("error", isDropped ? "✗" : " ");
	const digits = String((file.hunks.at(-1)?.after[1] ?? 0) + 3).length + 1;
	const wrap = (plain: string): string[] => wrapTextWithAnsi(plain, Math.max(MIN_RENDER_WIDTH, width - digits - 4));
	const rows = wrap(
		withVisibleControls(truncateText(kind === "context" ? text.replace(/\r$/, "") : text, LONGEST_LINE)),
	).map((part, row) => {
		const body = theme.fg(isDropped ? "dim" : color, (row === 0 ? sign : " ") + part);
		const label = String((row === 0 && number) || "").padStart(digits);
		return `${margin}${theme.fg("dim", label)} ${index === position.match ? theme.inverse(body) : body}`;
	});
	const note = hunk !== undefined && file.hunks[hunk]?.firstLine === index ? file.notes[hunk] : "";
	const noteRows = note ? wrap(`Note: ${sanitizeForTerminal(note)}`) : [];
	return [...noteRows.map((part) => `${margin}${" ".repeat(digits + 2)}${theme.fg("warning", part)}`), ...rows];
}
