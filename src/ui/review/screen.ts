/** The review screen: a run's files above the diff of one of them, with keys to move, keep, drop and write notes. */
import { getSelectListTheme } from "@earendil-works/pi-coding-agent";
import {
	type Component,
	type Focusable,
	Input,
	type KeyId,
	matchesKey,
	type SelectItem,
	SelectList,
} from "@earendil-works/pi-tui";
import type { Review, ReviewedFile } from "../../history/review.ts";
import { oneLine, pluralize } from "../../util/text.ts";
import { renderHorizontalRule, renderViewHeading, renderWithinWidth, truncateToColumns } from "../layout.ts";
import type { TerminalPanelContext } from "../panel.ts";
import { type DiffPosition, renderDiffPane } from "./diff-pane.ts";

/** The terminal rows left to pi for its footer and status line. */
const RESERVED_ROWS = 4;
const CONTEXT_LINES = 3;
const MOVE_HINTS = "n/p hunk · ←→ file · ↑↓ scroll · / search · esc leave";
const DECISION_HINTS = "space keep/drop hunk · f keep/drop file · c note · enter carry out";

/** The screen's result is true if the user wants the decisions carried out. They are stored in the review itself. */
export class ReviewScreen implements Component, Focusable {
	readonly capturesViewportInput = true;
	readonly #review: Review;
	readonly #panel: TerminalPanelContext<boolean>;
	readonly #input = new Input();
	#fileIndex = 0;
	#position: DiffPosition = { top: 0, hunk: 0 };
	/** The index after the last line of the diff that was drawn. */
	#visibleEnd = 0;
	/** What the line at the bottom is being used to type, if anything. */
	#typing: "Search" | "Note" | undefined;
	#query = "";
	#notice = "";
	#hasWarnedOfLeaving = false;

	constructor(review: Review, panel: TerminalPanelContext<boolean>) {
		this.#review = review;
		this.#panel = panel;
		this.#input.onEscape = () => {
			this.#typing = undefined;
		};
		this.#input.onSubmit = (text) => this.#submit(text);
	}

	get focused(): boolean {
		return this.#input.focused;
	}

	set focused(focused: boolean) {
		this.#input.focused = focused;
	}

	get #file(): ReviewedFile {
		return this.#review.files[this.#fileIndex] as ReviewedFile;
	}

	render(width: number): string[] {
		const { theme, tui } = this.#panel;
		const { name, files } = this.#review;
		const sum = (count: (file: ReviewedFile) => number): number =>
			files.reduce((total, file) => total + count(file), 0);
		const dropped = sum(({ isKept }) => isKept.filter((kept) => !kept).length);
		const notes = sum((file) => file.notes.filter(Boolean).length);
		const facts = [
			`${pluralize(new Set(files.map(({ edit }) => edit.name)).size, "file")}, +${sum(({ added }) => added)} -${sum(({ removed }) => removed)}`,
			...(dropped > 0 ? [`${pluralize(dropped, "hunk")} dropped`] : []),
			...(notes > 0 ? [pluralize(notes, "note")] : []),
		];
		const place = `─ file ${this.#fileIndex + 1}/${files.length} · hunk ${this.#position.hunk + 1}/${this.#file.hunks.length} `;
		const above = [
			...renderViewHeading(theme, theme.bold(`Review of ${oneLine(name, 40)}`), facts.join(" · "), width),
			...this.#renderFileList(width),
			theme.fg("border", place.padEnd(width, "─")),
		];
		const below = [renderHorizontalRule(theme, width), ...this.#renderFooter(width)];
		const height = Math.max(3, tui.terminal.rows - RESERVED_ROWS - above.length - below.length);
		const { rows, end } = renderDiffPane(theme, this.#file, this.#position, { width, height });
		this.#visibleEnd = end;
		return [...above, ...rows, ...below].map((line) => truncateToColumns(line, width));
	}

	handleInput(data: string): void {
		const { keys, tui } = this.#panel;
		this.#notice = "";
		if (this.#typing) this.#input.handleInput(data);
		else if (keys.matches(data, "tui.select.cancel")) this.#leave();
		else {
			this.#hasWarnedOfLeaving = false;
			this.#actions().find(([key]) => matchesKey(data, key))?.[1]();
		}
		tui.requestRender();
	}

	invalidate(): void {
		this.#input.invalidate();
	}

	#actions(): [KeyId, () => void][] {
		const { isKept, notes } = this.#file;
		const { top, hunk } = this.#position;
		const page = Math.max(1, this.#visibleEnd - top - 1);
		const moves: [KeyId, () => void][] = [
			["down", () => this.#scroll(1)],
			["up", () => this.#scroll(-1)],
			["pageDown", () => this.#scroll(page)],
			["pageUp", () => this.#scroll(-page)],
			["n", () => this.#moveByHunk(1)],
			["p", () => this.#moveByHunk(-1)],
			["right", () => this.#showHunk(this.#fileIndex + 1, 0)],
			["left", () => this.#showHunk(this.#fileIndex - 1, 0)],
			["/", () => this.#startTyping("Search", "")],
		];
		if (this.#review.isReadOnly) return moves;
		return [
			...moves,
			["space", () => isKept.splice(hunk, 1, !isKept[hunk])],
			["f", () => isKept.fill(!isKept.includes(true))],
			["c", () => this.#startTyping("Note", notes[hunk] ?? "")],
			["enter", () => this.#panel.done(true)],
		];
	}

	/** pi's list measures every item whenever it is drawn, so it is given only the files around the current one. */
	#renderFileList(width: number): string[] {
		const { files } = this.#review;
		const rows = Math.min(files.length, Math.max(3, Math.floor(this.#panel.tui.terminal.rows / 6)));
		const first = Math.max(0, Math.min(this.#fileIndex - Math.floor(rows / 2), files.length - rows));
		const nameWidth = Math.max(12, width - 32);
		const items = files.slice(first, first + rows).map((file) => listItemOf(file, nameWidth - 6, this.#review));
		const list = new SelectList(items, rows, getSelectListTheme(), {
			minPrimaryColumnWidth: 24,
			maxPrimaryColumnWidth: nameWidth,
		});
		list.setSelectedIndex(this.#fileIndex - first);
		return renderWithinWidth(list, width);
	}

	#renderFooter(width: number): string[] {
		const { theme } = this.#panel;
		if (this.#typing) {
			const search = this.#query ? `Search (enter alone finds "${oneLine(this.#query, 30)}" again)` : "Search";
			const title = this.#typing === "Note" ? "Note for the agent on this hunk. A note resumes the run" : search;
			return [theme.fg("dim", `${title} · esc cancel`), ...renderWithinWidth(this.#input, width)];
		}
		const decisions = this.#review.isReadOnly
			? "It is still running, so its changes can only be read."
			: DECISION_HINTS;
		return [this.#notice ? theme.fg("warning", this.#notice) : theme.fg("dim", decisions), theme.fg("dim", MOVE_HINTS)];
	}

	#leave(): void {
		const hasDecisions = this.#review.files.some(
			({ isKept, startsKept, notes }) => isKept.includes(!startsKept) || notes.some(Boolean),
		);
		if (!hasDecisions || this.#hasWarnedOfLeaving) this.#panel.done(false);
		this.#hasWarnedOfLeaving = true;
		this.#notice = "Your choices and notes would be lost. esc again leaves, enter carries them out.";
	}

	/** Scrolls the diff, and makes a visible hunk the current one if the current one has gone out of sight. */
	#scroll(lines: number): void {
		const { top, hunk } = this.#position;
		const all = this.#file.lines;
		const step = Math.max(-top, Math.min(lines, all.length - this.#visibleEnd));
		this.#visibleEnd += step;
		const visible = all.slice(top + step, this.#visibleEnd).flatMap((line) => line.hunk ?? []);
		this.#position = {
			top: top + step,
			hunk: visible.includes(hunk) ? hunk : (visible.at(lines > 0 ? 0 : -1) ?? hunk),
		};
	}

	#moveByHunk(step: 1 | -1): void {
		const hunk = this.#position.hunk + step;
		if (this.#file.hunks[hunk]) this.#showHunk(this.#fileIndex, hunk);
		else
			this.#showHunk(
				this.#fileIndex + step,
				step > 0 ? 0 : (this.#review.files[this.#fileIndex - 1]?.hunks.length ?? 1) - 1,
			);
	}

	/** Makes a hunk the current one. The diff scrolls only if that hunk is not in full view already. */
	#showHunk(fileIndex: number, hunk: number): void {
		const file = this.#review.files[fileIndex];
		if (!file) {
			this.#notice = `This is the ${fileIndex < 0 ? "first" : "last"} file.`;
			return;
		}
		const [first, { top }] = [file.hunks[hunk]?.firstLine ?? 0, this.#position];
		const isInView =
			fileIndex === this.#fileIndex &&
			first >= top &&
			first < this.#visibleEnd &&
			file.lines[this.#visibleEnd]?.hunk !== hunk;
		this.#fileIndex = fileIndex;
		this.#position = { top: isInView ? top : Math.max(0, first - CONTEXT_LINES), hunk };
	}

	#startTyping(kind: "Search" | "Note", text: string): void {
		this.#typing = kind;
		this.#input.setValue(text);
	}

	#submit(text: string): void {
		if (this.#typing === "Note") this.#file.notes[this.#position.hunk] = text.trim();
		else this.#search(text || this.#query);
		this.#typing = undefined;
	}

	/** Goes to the next line or file name that has `query`, in any case, and starts again after the last file. */
	#search(query: string): void {
		this.#query = query;
		const { files } = this.#review;
		const hasQuery = (text: string): boolean => text.toLowerCase().includes(query.toLowerCase());
		const from = (this.#position.match ?? this.#position.top - 1) + 1;
		for (let offset = 0; query !== "" && offset <= files.length; offset++) {
			const fileIndex = (this.#fileIndex + offset) % files.length;
			const { edit, lines } = files[fileIndex] as ReviewedFile;
			if (offset > 0 && hasQuery(edit.name)) {
				this.#showHunk(fileIndex, 0);
				return;
			}
			const match = lines.findIndex(({ text }, index) => (offset > 0 || index >= from) && hasQuery(text));
			if (match < 0) continue;
			const top = Math.max(0, match - CONTEXT_LINES);
			const nearby = [lines[match], ...lines.slice(top, match + CONTEXT_LINES + 1)];
			this.#fileIndex = fileIndex;
			this.#position = { top, match, hunk: nearby.find((line) => line?.hunk !== undefined)?.hunk ?? 0 };
			return;
		}
		this.#notice = `"${oneLine(query, 40)}" is nowhere in the diff.`;
	}
}

function listItemOf({ edit, added, removed, isKept }: ReviewedFile, nameWidth: number, { files }: Review): SelectItem {
	const { before, after } = edit.change;
	const mark = !isKept.includes(false) ? "✓" : isKept.includes(true) ? "~" : "✗";
	// The end of a long path says more than its start.
	const name = oneLine(edit.name, 4096);
	const label = `${mark} ${!after ? "D" : before ? "M" : "A"} ${name.length > nameWidth ? `…${name.slice(1 - nameWidth).toWellFormed()}` : name}`;
	const isMixed = files.some((other) => other.edit.isApplied !== edit.isApplied);
	return {
		value: name,
		label,
		description: `${added + removed === 0 ? "no lines" : `+${added} -${removed}`}${isMixed && !edit.isApplied ? " · not applied" : ""}`,
	};
}
