/** Derives the result of an ended run from its state. */
import type { JsonValue } from "@earendil-works/pi-ai";
import type { ChangedFileList } from "../domain/changes.ts";
import { type ResultNote, resultNoteOf } from "../domain/note.ts";
import type { RunReceipt } from "../domain/receipt.ts";
import type { RunEnding } from "../domain/status.ts";
import type { RunView, SessionIdentity } from "../domain/view.ts";
import { oneLine } from "../util/text.ts";
import { ENDING_UNKNOWN_CAUSE } from "./endings.ts";
import { type RunState, type SavedRunFacts, unreadSteeringMessages } from "./state.ts";
import { runViewOf } from "./view.ts";

export interface RunResult extends RunEnding {
	view: RunView;
	/** The agent's answer or, if the run was cut short, the last text that the agent wrote. */
	output: string;
	/** What the agent wrote before a much shorter `output`. The result's text shows both. */
	earlierReport?: string;
	/** The agent's answer as JSON, if the call gave a schema and the run completed. */
	data?: JsonValue;
	notes: ResultNote[];
	/**
	 * A summary of what the run really did, such as its tool calls and last command. `tokens` includes nested runs.
	 * Absent for a call stored by a release that kept no receipts.
	 */
	receipt?: RunReceipt & { tokens: number };
	/**
	 * Whether the agent received its task. If not, `stored` means that resuming the session will send the task, and
	 * `lost` means that the caller must send it again.
	 */
	task: "delivered" | "stored" | "lost";
	/**
	 * The run's file changes. Absent if none were recorded, if they were discarded, or if the run ended before they were
	 * read.
	 */
	changes?: ChangedFileList;
	worktree?: { path: string; branch: string };
}

/** Builds the result of an ended run, from either a live state or a state that was restored from disk. */
export function runResultOf(identity: SessionIdentity, state: RunState): RunResult {
	const { facts } = state;
	const { ending = ENDING_UNKNOWN_CAUSE, pendingTask, worktree } = facts;
	return {
		...ending,
		view: runViewOf(identity, state),
		output: facts.output,
		earlierReport: facts.earlierReport,
		data: ending.status === "completed" ? facts.data : undefined,
		notes: collectResultNotes(facts),
		receipt: facts.receipt && { ...facts.receipt, tokens: facts.tally.usage.totalTokens },
		task: pendingTask === undefined ? "delivered" : pendingTask === "" ? "lost" : "stored",
		changes: facts.work === "discarded" ? undefined : facts.changes,
		worktree: worktree && { path: worktree.path, branch: worktree.branch },
	};
}

/** The notes for a run's result, preceded by a warning for each steering message that the agent never read. */
export function collectResultNotes(facts: SavedRunFacts): ResultNote[] {
	const unread = facts.endedAt === undefined ? [] : unreadSteeringMessages(facts);
	return [
		...unread.map((text) => resultNoteOf(`It ended before it read this message: "${oneLine(text, 300)}"`)),
		...facts.notes,
	];
}
