/** What the person can do to a run, from the widget, the viewer or a command. The host's model is told of each. */

import type { KeyId } from "@earendil-works/pi-tui";
import { isActive } from "../domain/status.ts";
import type { RunView } from "../domain/view.ts";
import { STOPPED_BY_USER } from "../runs/endings.ts";
import type { Call } from "../runs/host.ts";
import type { Runs } from "../runs/runs.ts";
import { runTurn } from "../tools/turn.ts";
import { load } from "../util/lazy.ts";
import { clip, errorMessage } from "../util/text.ts";
import { showPage } from "./pager.ts";
import { say } from "./say.ts";

export interface Action {
	name: string;
	key: KeyId;
	isPossible(runs: Runs, view: RunView): boolean;
	/** Resolves with what to tell the person, if anything. */
	run(runs: Runs, view: RunView): Promise<string | undefined>;
}

const isolation = (): Promise<typeof import("../runs/isolation.ts")> => load(() => import("../runs/isolation.ts"));

const ACTIONS: Action[] = [
	{
		name: "stop",
		key: "x",
		isPossible: (_runs, view) => isActive(view),
		async run(runs, view) {
			const isSure = await runs.ctx.ui.confirm(
				`Stop ${view.handle}?`,
				`${view.description}\nIts work so far is kept, and it can be resumed.`,
			);
			return isSure ? stopRun(runs, view) : undefined;
		},
	},
	{
		name: "background",
		key: "b",
		isPossible: (runs, view) => !view.background && runs.ownRun(view.sessionId) !== undefined,
		async run(runs, view) {
			const run = runs.ownRun(view.sessionId);
			if (run) runs.sendToBackground(run);
			return `${view.handle} goes on in the background.`;
		},
	},
	{
		name: "diff",
		key: "d",
		isPossible: (_runs, view) => view.hasWorktree,
		async run(runs, view) {
			await showPage(
				runs.ctx,
				`Changes of ${view.handle}`,
				await (await isolation()).diffOf(runs, view.handle),
				"diff",
			);
			return undefined;
		},
	},
	worktreeAction("apply", "a", "Apply", "They are merged into your working tree."),
	worktreeAction("discard", "r", "Discard", "Its worktree and branch are removed."),
];

function worktreeAction(name: "apply" | "discard", key: KeyId, verb: string, effect: string): Action {
	return {
		name,
		key,
		isPossible: (_runs, view) => view.hasWorktree && !isActive(view),
		async run(runs, view) {
			if (!(await runs.ctx.ui.confirm(`${verb} the changes of ${view.handle}?`, effect))) return undefined;
			return tellModel(runs, await (await isolation())[name](runs, view.handle), `The user ran ${name}. `);
		},
	};
}

export function actionsFor(runs: Runs, view: RunView): Action[] {
	return ACTIONS.filter((action) => action.isPossible(runs, view));
}

export async function perform(runs: Runs, view: RunView, action: Action): Promise<void> {
	try {
		const outcome = await action.run(runs, view);
		if (outcome) say(runs, outcome);
	} catch (error) {
		say(runs, errorMessage(error), "error");
	}
}

export async function stopRun(runs: Runs, view: RunView): Promise<string> {
	const wasGoing = await runs.control(view.sessionId, { action: "stop", ending: STOPPED_BY_USER });
	await runs.whenEnded(view);
	return wasGoing ? `Stopped ${view.handle}.` : `${view.handle} had already ended.`;
}

/** Steers a run that is going, and resumes one that is not. So a message that comes too late still arrives. */
export async function sendToRun(runs: Runs, reference: string, text: string): Promise<void> {
	const view = runs.roll.find(reference);
	if (view && (await runs.control(view.sessionId, { action: "steer", text }))) {
		tellModel(runs, `The user steered subagent ${view.handle}: ${clip(text, 2000)}`);
		return;
	}
	if (view) await runs.whenEnded(view);
	await startForPerson(
		runs,
		{ sessionId: reference, task: text },
		(handle) => `The user resumed subagent ${handle} in the background: ${clip(text, 2000)}`,
	);
}

/** Starts a background run, whose result reaches the host's model like any other. */
export async function startForPerson(runs: Runs, call: Call, announce?: (handle: string) => string): Promise<void> {
	const run = await runs.start({ ...call, background: true });
	if (announce) tellModel(runs, announce(run.view.handle));
	if (runs.ctx.hasUI) return;
	// A print or JSON host would exit now. The report itself starts the turn that this waits for.
	await run.ended;
	await runTurn(runs.host.pi, runs.ctx, () => {});
}

function tellModel(runs: Runs, text: string, preface = ""): string {
	runs.host.pi.sendMessage(
		{ customType: "subagent-note", content: preface + text, display: preface === "" },
		{ triggerTurn: false },
	);
	return text;
}
