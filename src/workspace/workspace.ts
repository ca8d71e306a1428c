/** The seam between a run and the files that it works on. */
import type { Note } from "../domain/note.ts";
import type { Worktree } from "../domain/worktree.ts";

/** How a run has left its workspace. */
export interface Outcome {
	files: string[];
	notes: Note[];
	/** The worktree, if it is kept, and the diffstat of what the user does not have yet. */
	kept?: { worktree: Worktree; unapplied: string };
}

/** The workspace of one call. */
export interface Workspace {
	/** Whether `conclude` has to wait until no process of the run can write any more. */
	readonly concludesAfterExit: boolean;
	/** Makes the run's directory. `record` hears of a worktree before it exists, so that no crash leaves an unknown one. */
	prepare(record: (worktree: Worktree) => void): Promise<void>;
	noteEdit(absolutePath: string): void;
	/** Called once for each call, whether it was prepared or not, with the files that the agent's tools edited. */
	conclude(edited: string[]): Promise<Outcome>;
}
