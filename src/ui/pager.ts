/** A pager that shows long text instead of pi's prompt editor, and the scrolling that the run viewer shares. */

import { type ExtensionContext, highlightCode } from "@earendil-works/pi-coding-agent";
import { matchesKey, Text, type TUI } from "@earendil-works/pi-tui";
import { sanitizeForTerminal } from "../util/text.ts";
import { renderViewHeading, renderWithinWidth } from "./layout.ts";

/** The terminal rows left to pi for its footer, its status line and the last lines of the host's conversation. */
const RESERVED_ROWS = 7;

/** Tracks the scroll position in a list of lines that may be taller than the terminal. */
export class LineScroller {
	/** The index of the first visible line. Infinity keeps the view at the end as more lines are added. */
	#top: number;
	#maxTop = 0;
	#height = 1;

	constructor(start: "top" | "end") {
		this.#top = start === "top" ? 0 : Number.POSITIVE_INFINITY;
	}

	/**
	 * Returns the lines at the current scroll position, padded to a constant height so that the surrounding UI does not
	 * move.
	 * @param ownRows The terminal rows that the calling view needs for its header and footer.
	 */
	visibleLines(lines: readonly string[], tui: TUI, ownRows: number): string[] {
		this.#height = Math.max(3, tui.terminal.rows - RESERVED_ROWS - ownRows);
		this.#maxTop = Math.max(0, lines.length - this.#height);
		const top = Math.min(this.#top, this.#maxTop);
		return Array.from({ length: this.#height }, (_, row) => lines[top + row] ?? "");
	}

	/** Scrolls if the terminal input is Up, Down, Page Up or Page Down. Returns whether it was one of those keys. */
	handleScrollKey(data: string): boolean {
		const steps = [
			["up", -1],
			["down", 1],
			["pageUp", -this.#height],
			["pageDown", this.#height],
		] as const;
		const step = steps.find(([key]) => matchesKey(data, key))?.[1];
		if (step === undefined) return false;
		const top = Math.max(0, Math.min(this.#top, this.#maxTop) + step);
		this.#top = top >= this.#maxTop ? Number.POSITIVE_INFINITY : top;
		return true;
	}
}

/** Shows text in a scrollable pager until the user closes it. `language` turns on syntax highlighting. */
export function showInPager(ctx: ExtensionContext, title: string, text: string, language?: string): Promise<void> {
	return ctx.ui.custom<void>((tui, theme, keybindings, done) => {
		const scroller = new LineScroller("top");
		const body = new Text(
			language ? highlightCode(sanitizeForTerminal(text), language).join("\n") : sanitizeForTerminal(text),
			0,
			0,
		);
		return {
			capturesViewportInput: true,
			render: (width) => [
				...renderViewHeading(theme, theme.bold(title), "↑↓ scroll · esc close", width),
				...scroller.visibleLines(renderWithinWidth(body, width), tui, 2),
			],
			handleInput(data) {
				if (keybindings.matches(data, "tui.select.cancel")) done();
				else if (scroller.handleScrollKey(data)) tui.requestRender();
			},
			invalidate: () => body.invalidate(),
		};
	});
}
