/** Shows lines in the editor's place, a screenful at a time. */

import { type ExtensionContext, highlightCode } from "@earendil-works/pi-coding-agent";
import { matchesKey, Text, type TUI } from "@earendil-works/pi-tui";
import { inert } from "../util/text.ts";
import { heading, renderWithin } from "./layout.ts";

/** The rows that pi keeps for its footer, its status line and a glimpse of the host's transcript. */
const RESERVED_ROWS = 7;

export class Scroller {
	/** The first line shown. Infinity follows the end. */
	#top: number;
	#last = 0;
	#height = 1;

	constructor(start: "top" | "end") {
		this.#top = start === "top" ? 0 : Number.POSITIVE_INFINITY;
	}

	/** Always the same number of lines, so that nothing around them moves. */
	window(lines: readonly string[], tui: TUI, ownRows: number): string[] {
		this.#height = Math.max(3, tui.terminal.rows - RESERVED_ROWS - ownRows);
		this.#last = Math.max(0, lines.length - this.#height);
		const top = Math.min(this.#top, this.#last);
		return Array.from({ length: this.#height }, (_, row) => lines[top + row] ?? "");
	}

	/** Returns whether the key scrolls. */
	press(data: string): boolean {
		const steps = [
			["up", -1],
			["down", 1],
			["pageUp", -this.#height],
			["pageDown", this.#height],
		] as const;
		const step = steps.find(([key]) => matchesKey(data, key))?.[1];
		if (step === undefined) return false;
		const top = Math.max(0, Math.min(this.#top, this.#last) + step);
		this.#top = top >= this.#last ? Number.POSITIVE_INFINITY : top;
		return true;
	}
}

export function showPage(ctx: ExtensionContext, title: string, text: string, language?: string): Promise<void> {
	return ctx.ui.custom<void>((tui, theme, keybindings, done) => {
		const scroller = new Scroller("top");
		const body = new Text(language ? highlightCode(inert(text), language).join("\n") : inert(text), 0, 0);
		return {
			capturesViewportInput: true,
			render: (width) => [
				...heading(theme, theme.bold(title), "↑↓ scroll · esc close", width),
				...scroller.window(renderWithin(body, width), tui, 2),
			],
			handleInput(data) {
				if (keybindings.matches(data, "tui.select.cancel")) done();
				else if (scroller.press(data)) tui.requestRender();
			},
			invalidate: () => body.invalidate(),
		};
	});
}
