/** What the person can do to a run, from the widget, the viewer or a command. The host's model is told of each. */

import type { KeyId } from "@earendil-works/pi-tui";
import { isWaiting } from "../domain/changes.ts";
import { isActive } from "../domain/status.ts";
import { hasOpenQuestion, type RunView } from "../domain/view.ts";
import type { Host } from "../host/host.ts";
import { runTurn } from "../host/turn.ts";
import type { Call } from "../plan/caller.ts";
import { STOPPED_BY_USER } from "../runs/endings.ts";
import { load } from "../util/lazy.ts";
import { clip } from "../util/text.ts";
import { notify, notifyOfError, recordUserAction } from "./notify.ts";
import { EXIT_CODES, exitWith } from "./shell.ts";
import type { Move } from "./work-dialogs.ts";

/** The actions on files bring in the git code, which the live view does not need until one is used. */
const loadWorkDialogs = (): Promise<typeof import("./work-dialogs.ts")> => load(() => import("./work-dialogs.ts"));

export interface Action {
	name: string;
	key: KeyId;
	isPossible(host: Host, view: RunView): boolean;
	/** Resolves with what to tell the person, if anything. */
	run(host: Host, view: RunView): Promise<string | undefined>;
}

const ACTIONS: Action[] = [
	{
		name: "dismiss",
		key: "x",
		isPossible: (_host, view) => hasOpenQuestion(view),
		async run(host, view) {
			await host.dismiss(view.sessionId);
			return `Put aside. /agent ${view.handle} <answer> still answers it.`;
		},
	},
	{
		name: "stop",
		key: "x",
		isPossible: (_host, view) => isActive(view) && !view.elsewhere,
		async run(host, view) {
			const isSure = await host.ctx.ui.confirm(
				`Stop ${view.handle}?`,
				`${view.description}\nIts work so far is kept, and it can be resumed.`,
			);
			return isSure ? stopRun(host, view) : undefined;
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
		isPossible: (_host, view) => view.hasWorktree || isActive(view) || (view.work ?? "discarded") !== "discarded",
		async run(host, view) {
			await (await loadWorkDialogs()).showDiff(host, view.handle);
			return undefined;
		},
	},
	workAction("apply", "a", ({ work, hasWorktree }) => isWaiting(work) || work === "undone" || hasWorktree),
	workAction("undo", "u", ({ work }) => work === "applied"),
	workAction("discard", "r", ({ hasWorktree }) => hasWorktree),
];

function workAction(name: Move, key: KeyId, isPossible: (view: RunView) => boolean): Action {
	return {
		name,
		key,
		isPossible: (_host, view) => !isActive(view) && isPossible(view),
		run: async (host, view) => (await loadWorkDialogs()).moveWork(host, name, view.handle),
	};
}

export function actionsFor(host: Host, view: RunView): Action[] {
	return ACTIONS.filter((action) => action.isPossible(host, view));
}

/** A run of another pi session joins this one, so that the person and the model have a handle for it. */
export async function perform(host: Host, view: RunView, action: Action): Promise<void> {
	try {
		const outcome = await action.run(host, host.history.adopt(view) ?? view);
		if (outcome) notify(host, outcome);
	} catch (error) {
		notifyOfError(host, error);
	}
}

export async function stopRun(host: Host, view: RunView): Promise<string> {
	if (view.elsewhere) throw new Error(`${view.handle} is running ${view.elsewhere}, and only that pi can stop it.`);
	const wasGoing = await host.control(view.sessionId, { action: "stop", ending: STOPPED_BY_USER });
	await host.runs.whenEnded(view.sessionId);
	return wasGoing ? `Stopped ${view.handle}.` : `${view.handle} had already ended.`;
}

/** Steers a run that is going, and resumes one that is not, so a late message still arrives. Resolves with the session ID. */
export async function sendToRun(host: Host, reference: string, text: string): Promise<string> {
	const view = host.runs.find(reference);
	if (view && (await host.control(view.sessionId, { action: "steer", text }))) {
		recordUserAction(host, `steered subagent ${view.handle}: ${clip(text, 2000)}`);
		return view.sessionId;
	}
	if (view) await host.runs.whenEnded(view.sessionId);
	return startForPerson(
		host,
		{ sessionId: reference, task: text },
		(handle) => `resumed subagent ${handle} in the background: ${clip(text, 2000)}`,
	);
}

/** Starts a background run, whose result reaches the host's model like any other. Resolves with its session ID. */
export async function startForPerson(host: Host, call: Call, announce?: (handle: string) => string): Promise<string> {
	const run = await host.dispatcher.start({ ...call, background: true, isByPerson: true });
	if (announce) recordUserAction(host, announce(run.view.handle));
	if (!host.ctx.hasUI) {
		// A print or JSON host would exit now. The report itself starts the turn that this waits for.
		if ((await run.ended).status !== "completed") exitWith(EXIT_CODES.notCompleted);
		await runTurn(host.pi, host.ctx, () => {});
	}
	return run.identity.sessionId;
}
