/** The live list of runs under the editor, and the keys that act on it. */
import { type Component, isKeyRelease, type KeyId, matchesKey, type TUI } from "@earendil-works/pi-tui";
import { isActive } from "../../domain/status.ts";
import { hasOpenQuestion, type RunView, waitsForPerson } from "../../domain/view.ts";
import type { Host } from "../../host/host.ts";
import { unreadSteering } from "../../runs/state.ts";
import { oneLine, someOf } from "../../util/text.ts";
import { FRAME_MS } from "../layout.ts";
import { notify } from "../notify.ts";
import { actionsFor, perform } from "../run-actions.ts";
import { isStageTaken } from "../stage.ts";
import { MAX_ROWS, renderBoard } from "./rows.ts";
import { openViewer } from "./viewer.ts";

/** How long an ended run keeps its row, if others go on or it changed files. Waiting work, or a question, keeps it for good. */
const LINGER_MS = 15_000;

export function showWidget(host: Host): void {
	const { ctx } = host;
	let tui: TUI | undefined;
	let timer: NodeJS.Timeout | undefined;
	let rows: RunView[] = [];
	let selectedId: string | undefined;
	const selection = (): RunView | undefined => rows.find((view) => view.sessionId === selectedId);
	const hasRow = ({ sessionId }: RunView): boolean => rows.some((view) => view.sessionId === sessionId);

	const refresh = (): void => {
		const all = host.runs.seen();
		if (selectedId) {
			// No row moves under the cursor: none leaves, and new ones join at the end.
			const current = rows.map((row) => all.find((view) => view.sessionId === row.sessionId) ?? row);
			rows = [...current, ...all.filter((view) => isActive(view) && !hasRow(view))];
		} else {
			const lingers = (view: RunView): boolean => hasRow(view) && Date.now() - (view.endedAt ?? 0) < LINGER_MS;
			const isAnyGoing = all.some(isActive);
			rows = all.filter(
				(view) => isActive(view) || waitsForPerson(view) || (lingers(view) && (isAnyGoing || view.work)),
			);
			// A run that has ended does not push one that is going out of sight.
			const crowdedOut = rows
				.filter((view) => !isActive(view) && !hasOpenQuestion(view))
				.slice(0, Math.max(0, rows.length - MAX_ROWS));
			rows = rows.filter((view) => !crowdedOut.includes(view));
		}
		if (rows.some((view) => !waitsForPerson(view))) {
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
			const hint = (selected: RunView | undefined): string => {
				const keys = selected && actionsFor(host, selected).map(({ key, name }) => `${key} ${name}`);
				return keys
					? [selected.status === "needs_input" ? "enter answer" : "enter open", ...keys, "esc back"].join(" · ")
					: "↓ manage";
			};
			return {
				render: (width) =>
					rows.length === 0 || isStageTaken()
						? []
						: renderBoard(
								theme,
								{ views: rows, selected: selection(), hint: hint(selection()), now: Date.now() },
								width,
							),
				invalidate: () => {},
			};
		},
		{ placement: "belowEditor" },
	);

	/** Returns whether the key was the widget's. */
	const press = (data: string): boolean => {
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
		// Any key that means nothing here leaves the list, and goes on to the editor.
		selectedId = undefined;
		const action = actionsFor(host, view).find(({ key }) => is(key));
		if (action) void perform(host, view, action);
		else if (is("enter")) void openViewer(host, view);
		return action !== undefined || is("enter") || is("escape");
	};

	ctx.ui.onTerminalInput((data) => {
		host.questions.noteKeyPress();
		if (isKeyRelease(data) || rows.length === 0) return undefined;
		// This listener also hears the keys of pi's dialogs.
		const isFree = tui !== undefined && editorHasFocus(tui) && ctx.ui.getEditorText() === "";
		if (!isFree) selectedId = undefined;
		const consume = isFree && press(data);
		refresh();
		return consume ? { consume } : undefined;
	});

	// The timer draws the rest, so that a busy child costs no more frames than a quiet one.
	host.runs.on("change", (view) => (hasRow(view) && timer) || refresh());
	host.on("end", ({ view, state }) => {
		const unread = unreadSteering(state.facts);
		if (unread.length > 0)
			notify(host, `${view.handle} ended before it read: ${oneLine(unread.join(" / "), 300)}`, "error");
	});
	host.on("closing", () => {
		clearInterval(timer);
		tui = undefined;
	});
	host.pi.on("agent_settled", ({ aborted }) => {
		const going = host.delivery.pending.filter((run) => !run.signal.aborted).map((run) => run.identity.handle);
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
