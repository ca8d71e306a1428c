/** A view that takes the editor's place, and that of the list of runs too. */
import type { ExtensionContext, KeybindingsManager, Theme } from "@earendil-works/pi-coding-agent";
import type { Component, TUI } from "@earendil-works/pi-tui";

export interface Screen<Result = void> {
	tui: TUI;
	theme: Theme;
	keys: KeybindingsManager;
	done(result: Result): void;
}

let open = 0;
export const isStageTaken = (): boolean => open > 0;

/** Not an overlay: that would cover a question from an agent, and leave it taking keys unseen. */
export async function takeStage<Result>(
	ctx: ExtensionContext,
	make: (screen: Screen<Result>) => Component,
): Promise<Result> {
	let redraw = (): void => {};
	open++;
	try {
		return await ctx.ui.custom<Result>((tui, theme, keys, done) => {
			redraw = () => tui.requestRender();
			return make({ tui, theme, keys, done });
		});
	} finally {
		open--;
		// pi may have drawn its frame already, without the list.
		redraw();
	}
}
