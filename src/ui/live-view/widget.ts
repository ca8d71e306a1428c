/** The live view's widget: chooses which runs are listed under pi's prompt editor, and handles the list's keys. */
import { type Component, isKeyRelease, type KeyId, matchesKey, type TUI } from "@earendil-works/pi-tui";
import { ENDING_PAUSED, isRunActive } from "../../domain/status.ts";
import { hasOpenQuestion, needsUserAction, type RunView } from "../../domain/view.ts";
import type { Host } from "../../host/host.ts";
import { unreadSteeringMessages } from "../../runs/state.ts";
import { joinFirstItems, oneLine } from "../../util/text.ts";
import { REDRAW_INTERVAL_MS } from "../layout.ts";
import { notifyUser } from "../notify.ts";
import { isTerminalPanelOpen } from "../panel.ts";
import { performRunAction, runActionsWithKeysOf } from "../run-actions.ts";
import { MAX_LIVE_VIEW_ROWS, renderLiveView } from "./rows.ts";
import { openRunViewer } from "./viewer.ts";

/**
 * How long an ended run stays in the live view, if it changed files or other runs are still active. A run with
 * unapplied changes or an open question has no such time limit.
 */
const LINGER_MS = 15_000;

export function showLiveViewWidget(host: Host): void {
	const { ctx } = host;
	let tui: TUI | undefined;
	let timer: NodeJS.Timeout | undefined;
	let rows: RunView[] = [];
	let selectedId: string | undefined;
	const selection = (): RunView | undefined => rows.find((view) => view.sessionId === selectedId);
	const hasRow = ({ sessionId }: RunView): boolean => rows.some((view) => view.sessionId === sessionId);

	const refresh = (): void => {
		const all = host.runs.viewsInMemory();
		if (selectedId) {
			// While a row is selected, keep the order stable under the cursor: remove no rows, and add new runs at the end.
			const current = rows.map((row) => all.find((view) => view.sessionId === row.sessionId) ?? row);
			rows = [...current, ...all.filter((view) => isRunActive(view) && !hasRow(view))];
		} else {
			const lingers = (view: RunView): boolean => hasRow(view) && Date.now() - (view.endedAt ?? 0) < LINGER_MS;
			const isAnyActive = all.some(isRunActive);
			rows = all.filter(
				(view) => isRunActive(view) || needsUserAction(view) || (lingers(view) && (isAnyActive || view.work)),
			);
			// When the list is too long, drop ended runs that have no open question, so that active runs stay visible.
			const crowdedOut = rows
				.filter((view) => !isRunActive(view) && !hasOpenQuestion(view))
				.slice(0, Math.max(0, rows.length - MAX_LIVE_VIEW_ROWS));
			rows = rows.filter((view) => !crowdedOut.includes(view));
		}
		if (rows.some((view) => !needsUserAction(view))) {
			timer ??= setInterval(refresh, REDRAW_INTERVAL_MS).unref();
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
			const hint = (selected: RunView | undefined): string => {
				const keys = selected && runActionsWithKeysOf(host, selected).map(({ key, name }) => `${key} ${name}`);
				return keys
					? [selected.status === "needs_input" ? "enter answer" : "enter open", ...keys, "esc back"].join(" · ")
					: "↓ manage";
			};
			return {
				render: (width) =>
					rows.length === 0 || isTerminalPanelOpen()
						? []
						: renderLiveView(
								theme,
								{ views: rows, selected: selection(), hint: hint(selection()), now: Date.now() },
								width,
							),
				invalidate: () => {},
			};
		},
		{ placement: "belowEditor" },
	);

	/** Handles a key press for the live view. Returns true if the key was consumed and must not reach the editor. */
	const handleKey = (data: string): boolean => {
		const is = (key: KeyId): boolean => matchesKey(data, key);
		const view = selection();
		if (!view) {
			if (is("down")) selectedId = rows[0]?.sessionId;
			return selectedId !== undefined;
		}
		const index = rows.indexOf(view);
		if (is("down") || is("up")) {
			selectedId = (is("up") ? rows[index - 1] : (rows[index + 1] ?? view))?.sessionId;
			return true;
		}
		// Every key but Up and Down clears the selection. A key that has no action in the list is passed on to the editor.
		selectedId = undefined;
		const action = runActionsWithKeysOf(host, view).find(({ key }) => is(key));
		if (action) void performRunAction(host, view, action);
		else if (is("enter")) void openRunViewer(host, view);
		return action !== undefined || is("enter") || is("escape");
	};

	ctx.ui.onTerminalInput((data) => {
		host.questions.noteKeyPress();
		if (isKeyRelease(data) || rows.length === 0) return undefined;
		// `onTerminalInput` also receives keys that are meant for pi's dialogs, so act only if the prompt editor has focus
		// and is empty.
		const isEditorEmptyAndFocused = tui !== undefined && editorHasFocus(tui) && ctx.ui.getEditorText() === "";
		if (!isEditorEmptyAndFocused) selectedId = undefined;
		const consume = isEditorEmptyAndFocused && handleKey(data);
		refresh();
		return consume ? { consume } : undefined;
	});

	// A change to a run that already has a row is drawn at the timer's next tick, so that a busy child causes no more
	// redraws than a quiet one.
	host.runs.on("change", (view) => (hasRow(view) && timer) || refresh());
	host.on("end", (facts, { handle }) => {
		// The keeper that resumes a paused run gives the agent those messages.
		const unread = facts.ending?.cause === ENDING_PAUSED.cause ? [] : unreadSteeringMessages(facts);
		if (unread.length > 0)
			notifyUser(host, `${handle} ended before it read: ${oneLine(unread.join(" / "), 300)}`, "error");
	});
	host.on("closing", () => {
		clearInterval(timer);
		tui = undefined;
	});
	host.pi.on("agent_settled", ({ aborted }) => {
		const active = host.delivery.undeliveredRuns.filter((run) => !run.hasEnded).map((run) => run.identity.handle);
		if (aborted && active.length > 0)
			ctx.ui.notify(`Still running in the background: ${joinFirstItems(active, 5)}. /agents stop all stops them.`);
	});
}

function editorHasFocus(tui: TUI): boolean {
	const focused: unknown =
		"getFocusedComponent" in tui && typeof tui.getFocusedComponent === "function"
			? tui.getFocusedComponent()
			: undefined;
	// Only pi's prompt editor, or an extension's replacement for that editor, has an `actionHandlers` property.
	return typeof focused === "object" && focused !== null && "actionHandlers" in focused;
}
