/**
 * The actions that the user can take on a run from the live view, the run viewer or a command, such as stop, review
 * and undo.
 */

import type { KeyId } from "@earendil-works/pi-tui";
import { isAnyWorkApplied, isAwaitingApply } from "../domain/changes.ts";
import { isRunActive } from "../domain/status.ts";
import { hasOpenQuestion, type RunView } from "../domain/view.ts";
import { tryReadRunRecord } from "../history/stored-runs.ts";
import type { Host } from "../host/host.ts";
import { ENDING_STOPPED_BY_USER } from "../runs/endings.ts";
import { importSerially } from "../util/lazy.ts";
import { awaitWithTimeout } from "../util/waiting.ts";
import { steerOrResumeRun } from "./messages.ts";
import { notifyUser, notifyUserOfError } from "./notify.ts";
import type { ApplyUndoOrDiscard } from "./work-dialogs.ts";

/**
 * Loads the diff, apply, undo and discard dialogs on first use, because they import the git code, which the live view
 * does not otherwise need.
 */
const loadWorkDialogs = (): Promise<typeof import("./work-dialogs.ts")> =>
	importSerially(() => import("./work-dialogs.ts"));

const DETACH_WAIT_MS = 3000;

/** An action that the user can take on a run, by pressing `key` in a list or typing `/name` in the run viewer. */
export interface RunAction {
	name: string;
	/** Absent for an action that the lists do not offer. */
	key?: KeyId;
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
		name: "detach",
		key: "t",
		isPossible: (_host, view) => isRunActive(view) && !view.elsewhere && !view.parent && view.kept !== "detached",
		run: detachRunForUser,
	},
	{
		name: "continue",
		key: "g",
		isPossible: (_host, view) => view.status === "interrupted" && !view.parent,
		async run(host, view) {
			const detach = tryReadRunRecord(view.sessionId)?.call?.kept?.deadline !== undefined;
			await steerOrResumeRun(host, view.sessionId, "You were interrupted. Go on with your task.", detach);
			return undefined;
		},
	},
	{
		name: "review",
		key: "d",
		isPossible: mayHaveChanges,
		async run(host, view) {
			await (await importSerially(() => import("./review/review.ts"))).reviewRun(host, view.handle);
			return undefined;
		},
	},
	{
		name: "diff",
		isPossible: mayHaveChanges,
		async run(host, view) {
			await (await loadWorkDialogs()).showRunDiff(host, view.handle);
			return undefined;
		},
	},
	workAction(
		"apply",
		"a",
		({ work, hasWorktree }) => isAwaitingApply(work) || work === "undone" || work === "partly applied" || hasWorktree,
	),
	workAction("undo", "u", ({ work }) => isAnyWorkApplied(work)),
	{
		name: "commit",
		isPossible: (_host, view) => !isRunActive(view) && (isAnyWorkApplied(view.work) || isAwaitingApply(view.work)),
		run: async (host, view) =>
			(await importSerially(() => import("./commands/commit.ts"))).commitRun(host, view.handle, {}),
	},
	workAction("discard", "r", ({ hasWorktree }) => hasWorktree),
];

function mayHaveChanges(_host: Host, view: RunView): boolean {
	return view.hasWorktree || isRunActive(view) || (view.work ?? "discarded") !== "discarded";
}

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

/** The available actions that have a key in the lists of runs. */
export function runActionsWithKeysOf(host: Host, view: RunView): Required<RunAction>[] {
	return availableRunActionsOf(host, view).flatMap(({ key, ...action }) => (key ? { ...action, key } : []));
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
	await host.whileWaitingForRuns(host.runs.whenEnded(view.sessionId));
	return wasActive ? `Stopped ${view.handle}.` : `${view.handle} had already ended.`;
}

/** Detaches a run at the user's request. A run that has to finish a command first is reported when that has happened. */
export async function detachRunForUser(host: Host, { sessionId, handle, elsewhere, parent }: RunView): Promise<string> {
	if (parent)
		throw new Error(`${handle} is a subagent's run, and ends with that. Detach ${handle.split("/")[0]} instead.`);
	if (elsewhere) throw new Error(`${handle} is running ${elsewhere}, and only that pi can detach it.`);
	const outcome = host
		.detach(sessionId)
		.then((isDetached) =>
			isDetached ? `${handle} is detached, and goes on if pi quits.` : `${handle} has ended, and so was not detached.`,
		);
	const soon = await awaitWithTimeout(DETACH_WAIT_MS, outcome);
	if (soon) return soon;
	outcome.then(
		(text) => notifyUser(host, text),
		(error: unknown) => notifyUserOfError(host, error),
	);
	return `${handle} will be detached once its command has finished.`;
}
