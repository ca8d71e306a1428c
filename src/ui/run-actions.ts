/**
 * The actions that the user can take on a run from the live view, the run viewer or a command, such as stop, steer,
 * diff and undo.
 */

import type { KeyId } from "@earendil-works/pi-tui";
import { isAwaitingApply } from "../domain/changes.ts";
import { isRunActive } from "../domain/status.ts";
import { hasOpenQuestion, type RunView } from "../domain/view.ts";
import type { Host } from "../host/host.ts";
import { startTurnAndWaitIfHeadless } from "../host/turn.ts";
import type { SubagentCall } from "../plan/caller.ts";
import { ENDING_STOPPED_BY_USER } from "../runs/endings.ts";
import { importSerially } from "../util/lazy.ts";
import { truncateText } from "../util/text.ts";
import { notifyUser, notifyUserOfError, reportUserActionToModel } from "./notify.ts";
import { SCRIPT_EXIT_CODES, setExitCode } from "./stdio.ts";
import type { ApplyUndoOrDiscard } from "./work-dialogs.ts";

/**
 * Loads the diff, apply, undo and discard dialogs on first use, because they import the git code, which the live view
 * does not otherwise need.
 */
const loadWorkDialogs = (): Promise<typeof import("./work-dialogs.ts")> =>
	importSerially(() => import("./work-dialogs.ts"));

/** An action that the user can take on a run, by pressing `key` in a list or typing `/name` in the run viewer. */
export interface RunAction {
	name: string;
	key: KeyId;
	isPossible(host: Host, view: RunView): boolean;
	/** Performs the action on a run. Resolves with a message to show the user, if there is one. */
	run(host: Host, view: RunView): Promise<string | undefined>;
}

const ACTIONS: RunAction[] = [
	{
		name: "dismiss",
		key: "x",
		isPossible: (_host, view) => hasOpenQuestion(view),
		async run(host, view) {
			await host.dismissQuestion(view.sessionId);
			return `Put aside. /agent ${view.handle} <answer> still answers it.`;
		},
	},
	{
		name: "stop",
		key: "x",
		isPossible: (_host, view) => isRunActive(view) && !view.elsewhere,
		async run(host, view) {
			const isSure = await host.ctx.ui.confirm(
				`Stop ${view.handle}?`,
				`${view.description}\nIts work so far is kept, and it can be resumed.`,
			);
			return isSure ? stopRunForUser(host, view) : undefined;
		},
	},
	{
		name: "background",
		key: "b",
		isPossible: (host, view) => host.canSendToBackground(view),
		async run(host, view) {
			host.sendToBackground(view.sessionId);
			return `${view.handle} goes on in the background.`;
		},
	},
	{
		name: "diff",
		key: "d",
		isPossible: (_host, view) => view.hasWorktree || isRunActive(view) || (view.work ?? "discarded") !== "discarded",
		async run(host, view) {
			await (await loadWorkDialogs()).showRunDiff(host, view.handle);
			return undefined;
		},
	},
	workAction("apply", "a", ({ work, hasWorktree }) => isAwaitingApply(work) || work === "undone" || hasWorktree),
	workAction("undo", "u", ({ work }) => work === "applied"),
	workAction("discard", "r", ({ hasWorktree }) => hasWorktree),
];

function workAction(name: ApplyUndoOrDiscard, key: KeyId, isPossible: (view: RunView) => boolean): RunAction {
	return {
		name,
		key,
		isPossible: (_host, view) => !isRunActive(view) && isPossible(view),
		run: async (host, view) => (await loadWorkDialogs()).applyUndoOrDiscardWork(host, name, view.handle),
	};
}

export function availableRunActionsOf(host: Host, view: RunView): RunAction[] {
	return ACTIONS.filter((action) => action.isPossible(host, view));
}

/**
 * Performs the user's action on a run, and shows the outcome or the error. A run from another pi session is first added
 * to this session, so that the user and the model have a handle for it.
 */
export async function performRunAction(host: Host, view: RunView, action: RunAction): Promise<void> {
	try {
		const outcome = await action.run(host, host.history.adopt(view) ?? view);
		if (outcome) notifyUser(host, outcome);
	} catch (error) {
		notifyUserOfError(host, error);
	}
}

/** Stops a run at the user's request and waits for it to end. Resolves with a message to show the user. */
export async function stopRunForUser(host: Host, view: RunView): Promise<string> {
	if (view.elsewhere) throw new Error(`${view.handle} is running ${view.elsewhere}, and only that pi can stop it.`);
	const wasActive = await host.stopOrSteer(view.sessionId, { action: "stop", ending: ENDING_STOPPED_BY_USER });
	await host.runs.whenEnded(view.sessionId);
	return wasActive ? `Stopped ${view.handle}.` : `${view.handle} had already ended.`;
}

/**
 * Sends the user's message to a run. An active run is steered, and an ended run is resumed, so the message arrives even
 * if the run has just ended. Resolves with the run's session ID.
 */
export async function steerOrResumeRun(host: Host, reference: string, text: string): Promise<string> {
	const view = host.runs.find(reference);
	if (view && (await host.stopOrSteer(view.sessionId, { action: "steer", text }))) {
		reportUserActionToModel(host, `steered subagent ${view.handle}: ${truncateText(text, 2000)}`);
		return view.sessionId;
	}
	if (view) await host.runs.whenEnded(view.sessionId);
	return startBackgroundRunForUser(
		host,
		{ sessionId: reference, task: text },
		(handle) => `resumed subagent ${handle} in the background: ${truncateText(text, 2000)}`,
	);
}

/**
 * Starts a background run for the user. The host's model receives the result as it does for any background run.
 * Resolves with the run's session ID.
 * @param announce Given the run's handle, returns the description of the user's action that the model is told.
 */
export async function startBackgroundRunForUser(
	host: Host,
	call: SubagentCall,
	announce?: (handle: string) => string,
): Promise<string> {
	const run = await host.dispatcher.start({ ...call, background: true, isByPerson: true });
	if (announce) reportUserActionToModel(host, announce(run.view.handle));
	if (!host.ctx.hasUI) {
		// In print or JSON mode pi would exit when the command returns, so wait for the run and then for the model's reply.
		// The callback below is empty because the delivery of the run's result starts that turn.
		if ((await run.ended).status !== "completed") setExitCode(SCRIPT_EXIT_CODES.notCompleted);
		await startTurnAndWaitIfHeadless(host.pi, host.ctx, () => {});
	}
	return run.identity.sessionId;
}
