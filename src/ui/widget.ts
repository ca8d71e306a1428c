/** The live list of runs under the editor, and the keys that act on it. */
import { type Component, isKeyRelease, type KeyId, matchesKey, type TUI } from "@earendil-works/pi-tui";
import { isActive } from "../domain/status.ts";
import type { RunView } from "../domain/view.ts";
import type { Runs } from "../runs/runs.ts";
import { oneLine, someOf } from "../util/text.ts";
import { FRAME_MS } from "./look.ts";
import { MAX_ROWS, renderBoard } from "./rows.ts";
import { actionsFor, perform } from "./run-actions.ts";
import { say } from "./say.ts";
import { isViewerOpen, openViewer } from "./viewer.ts";

/** How long an ended run keeps its row while others go on. */
const LINGER_MS = 15_000;

export function showWidget(runs: Runs): void {
	const { ctx } = runs;
	let tui: TUI | undefined;
	let timer: NodeJS.Timeout | undefined;
	let rows: RunView[] = [];
	let selected: RunView | undefined;

	const refresh = (): void => {
		const all = runs.roll.all();
		if (selected) {
			// No row moves under the cursor: none leaves, and new ones join at the end.
			rows = [...rows, ...all.filter((view) => isActive(view) && !rows.includes(view))];
		} else {
			const lingers = (view: RunView): boolean => rows.includes(view) && Date.now() - (view.endedAt ?? 0) < LINGER_MS;
			rows = all.some(isActive) ? all.filter((view) => isActive(view) || lingers(view)) : [];
			// A run that has ended does not push one that is going out of sight.
			const crowdedOut = rows.filter((view) => !isActive(view)).slice(0, Math.max(0, rows.length - MAX_ROWS));
			rows = rows.filter((view) => !crowdedOut.includes(view));
		}
		if (rows.length > 0) {
			timer ??= setInterval(refresh, FRAME_MS).unref();
		} else {
			clearInterval(timer);
			timer = undefined;
		}
		tui?.requestRender();
	};

	ctx.ui.setWidget(
		"subagents",
		(given, theme): Component => {
			tui = given;
			const hint = (): string =>
				selected
					? ["enter open", ...actionsFor(runs, selected).map(({ key, name }) => `${key} ${name}`), "esc back"].join(
							" · ",
						)
					: "↓ manage";
			return {
				render: (width) =>
					rows.length === 0 || isViewerOpen()
						? []
						: renderBoard(theme, { views: rows, selected, hint: hint(), now: Date.now() }, width),
				invalidate: () => {},
			};
		},
		{ placement: "belowEditor" },
	);

	/** Returns whether the key was the widget's. */
	const press = (data: string): boolean => {
		const is = (key: KeyId): boolean => matchesKey(data, key);
		const view = selected;
		if (!view) {
			if (is("down")) selected = rows[0];
			return selected !== undefined;
		}
		const index = rows.indexOf(view);
		if (is("down") || is("up")) {
			selected = is("up") ? rows[index - 1] : (rows[index + 1] ?? view);
			return true;
		}
		// Any key that means nothing here leaves the list, and goes on to the editor.
		selected = undefined;
		const action = actionsFor(runs, view).find(({ key }) => is(key));
		if (action) void perform(runs, view, action);
		else if (is("enter")) void openViewer(runs, view.sessionId);
		return action !== undefined || is("enter") || is("escape");
	};

	ctx.ui.onTerminalInput((data) => {
		runs.questions.noteKeyPress();
		if (isKeyRelease(data) || rows.length === 0) return undefined;
		// This listener also hears the keys of pi's dialogs.
		const isFree = tui !== undefined && editorHasFocus(tui) && ctx.ui.getEditorText() === "";
		if (!isFree) selected = undefined;
		const consume = isFree && press(data);
		refresh();
		return consume ? { consume } : undefined;
	});

	// The timer draws the rest, so that a busy child costs no more frames than a quiet one.
	runs.on("change", (view) => rows.includes(view) || refresh());
	runs.on("end", ({ view, unread }) => {
		if (unread.length > 0)
			say(runs, `${view.handle} ended before it read: ${oneLine(unread.join(" / "), 300)}`, "error");
	});
	runs.on("closing", () => {
		clearInterval(timer);
		tui = undefined;
	});
	runs.host.pi.on("agent_settled", ({ aborted }) => {
		const going = runs.active.filter((run) => !run.ending).map((run) => run.view.handle);
		if (aborted && going.length > 0)
			ctx.ui.notify(`Still running in the background: ${someOf(going, 5)}. /agents stop all stops them.`);
	});
}

function editorHasFocus(tui: TUI): boolean {
	const focused: unknown =
		"getFocusedComponent" in tui && typeof tui.getFocusedComponent === "function"
			? tui.getFocusedComponent()
			: undefined;
	// Only the main editor, or one that an extension put in its place, handles pi's own actions.
	return typeof focused === "object" && focused !== null && "actionHandlers" in focused;
}
