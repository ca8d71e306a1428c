/** What a run has changed, and where that stands. */

export const WORK_STATES = ["not applied", "applied", "in conflict", "undone", "discarded"] as const;
export type WorkState = (typeof WORK_STATES)[number];

export const isWaiting = (work: WorkState | undefined): boolean => work === "not applied" || work === "in conflict";

/** Starts the topic of each note about changes that `diff` and `undo` do not have. */
export const GAP_TOPIC = "unrecorded";

/** A directory whose files are recorded. */
export interface Place {
	root: string;
	/** The checkout whose archive holds the bytes. It differs from `root` where that is a worktree of it. */
	home: string;
}

/** Lines are not counted in a binary file, or in one that was not recorded. */
export interface FileChange {
	path: string;
	kind?: "added" | "deleted" | "modified";
	added?: number;
	removed?: number;
}

export interface ChangeList {
	files: FileChange[];
	/** The path of a file that has them as a patch. */
	patch?: string;
}
