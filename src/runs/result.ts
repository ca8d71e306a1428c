import type { JsonValue } from "@earendil-works/pi-ai";
import type { ChangeList } from "../domain/changes.ts";
import { type Note, noteOf } from "../domain/note.ts";
import type { Receipt } from "../domain/receipt.ts";
import type { Ending } from "../domain/status.ts";
import type { Identity, RunView } from "../domain/view.ts";
import { oneLine } from "../util/text.ts";
import { UNEXPLAINED } from "./endings.ts";
import { type Facts, type RunState, unreadSteering } from "./state.ts";
import { viewOf } from "./view.ts";

export interface RunResult extends Ending {
	view: RunView;
	/** The answer, or as much of it as there was. */
	output: string;
	data?: JsonValue;
	notes: Note[];
	/** Absent for a call that an earlier release stored. The tokens include those of nested runs. */
	receipt?: Receipt & { tokens: number };
	/** Whether the agent got its task, and if it did not, whether a resume will give it. */
	task: "delivered" | "stored" | "lost";
	/** Absent if nothing was recorded, or the run ended before its changes were read. */
	changes?: ChangeList;
	worktree?: { path: string; branch: string };
}

/** For a run that has ended, in this process or in any before it. */
export function resultOf(identity: Identity, state: RunState): RunResult {
	const { facts } = state;
	const { ending = UNEXPLAINED, pendingTask, worktree } = facts;
	return {
		...ending,
		view: viewOf(identity, state),
		output: facts.output,
		data: ending.status === "completed" ? facts.data : undefined,
		notes: notesOf(facts),
		receipt: facts.receipt && { ...facts.receipt, tokens: facts.tally.usage.totalTokens },
		task: pendingTask === undefined ? "delivered" : pendingTask === "" ? "lost" : "stored",
		changes: facts.work === "discarded" ? undefined : facts.changes,
		worktree: worktree && { path: worktree.path, branch: worktree.branch },
	};
}

export function notesOf(facts: Facts): Note[] {
	const unread = facts.endedAt === undefined ? [] : unreadSteering(facts);
	return [
		...unread.map((text) => noteOf(`It ended before it read this message: "${oneLine(text, 300)}"`)),
		...facts.notes,
	];
}
