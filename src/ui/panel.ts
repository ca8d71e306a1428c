/** Shows a panel: an interactive view that replaces pi's prompt editor and hides the live list of runs. */
import type { ExtensionContext, KeybindingsManager, Theme } from "@earendil-works/pi-coding-agent";
import type { Component, TUI } from "@earendil-works/pi-tui";

/** What pi gives a panel's component for drawing and key handling, and the `done` callback that closes the panel. */
export interface TerminalPanelContext<Result = void> {
	tui: TUI;
	theme: Theme;
	keys: KeybindingsManager;
	done(result: Result): void;
}

let openPanelCount = 0;
export const isTerminalPanelOpen = (): boolean => openPanelCount > 0;

/**
 * Shows a component instead of pi's prompt editor until the component calls `done`. A pi overlay is not used, because
 * it would hide an agent's question dialog while that dialog still received the user's keys.
 */
export async function showTerminalPanel<Result>(
	ctx: ExtensionContext,
	createComponent: (screen: TerminalPanelContext<Result>) => Component,
): Promise<Result> {
	let redraw = (): void => {};
	openPanelCount++;
	try {
		return await ctx.ui.custom<Result>((tui, theme, keys, done) => {
			redraw = () => tui.requestRender();
			return createComponent({ tui, theme, keys, done });
		});
	} finally {
		openPanelCount--;
		// pi may have redrawn before the panel was counted as closed, so redraw to bring back the live list of runs.
		redraw();
	}
}
