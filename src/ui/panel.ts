/** Shows a panel: an interactive view that replaces pi's prompt editor and hides the live list of runs. */
import {
	BorderedLoader,
	type ExtensionContext,
	type KeybindingsManager,
	type Theme,
} from "@earendil-works/pi-coding-agent";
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

/** Runs `work` while the terminal shows a spinner with `message`. Esc aborts the signal that `work` gets. */
export async function withSpinner<T>(
	ctx: ExtensionContext,
	message: string,
	work: (signal?: AbortSignal) => Promise<T>,
): Promise<T> {
	if (ctx.mode !== "tui") return work();
	const outcome = Promise.withResolvers<T>();
	const shown = showTerminalPanel<void>(ctx, ({ tui, theme, done }) => {
		const loader = new BorderedLoader(tui, theme, message);
		work(loader.signal).then(outcome.resolve, outcome.reject).finally(done);
		return loader;
	});
	return (await Promise.all([outcome.promise.finally(() => shown), shown]))[0];
}

/** Runs `work` with pi's terminal UI suspended, so that another program can use the terminal. */
export async function withTerminalSuspended<T>(ctx: ExtensionContext, work: () => Promise<T>): Promise<T> {
	const [outcome] = await ctx.ui.custom<PromiseSettledResult<T>[]>(async (tui, _theme, _keys, done) => {
		// Ctrl+C is meant for the other program, and would end pi too.
		const ignoreInterrupt = (): void => {};
		process.on("SIGINT", ignoreInterrupt);
		tui.stop();
		const settled = await Promise.allSettled([work()]);
		tui.start();
		process.off("SIGINT", ignoreInterrupt);
		tui.requestRender(true);
		done(settled);
		return { render: () => [], invalidate: () => {} };
	});
	if (outcome?.status !== "fulfilled") throw outcome?.reason;
	return outcome.value;
}
