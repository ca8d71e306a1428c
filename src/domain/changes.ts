/** Types for the file changes that a run made, and for whether those changes are in the user's checkout. */

import type { z } from "zod";
import type { changedFileListSchema, recordedDirectorySchema, workStateSchema } from "./schemas.ts";

export { WORK_STATES } from "./enums.ts";

/** Whether the file changes of a session are applied to the user's checkout, waiting, undone or discarded. */
export type WorkState = z.infer<typeof workStateSchema>;

/** Whether a session has file changes that are still waiting to be applied to the user's checkout. */
export const isAwaitingApply = (work: WorkState | undefined): boolean =>
	work === "not applied" || work === "in conflict";

/** Whether any of a session's file changes are in the user's checkout. */
export const isAnyWorkApplied = (work: WorkState | undefined): boolean =>
	work === "applied" || work === "partly applied";

/** The topic prefix of every result note about file changes that were not recorded, which `diff` and `undo` miss. */
export const UNRECORDED_CHANGES_NOTE_TOPIC = "unrecorded";

/** A directory in which the file changes of runs are recorded: the user's checkout, or a worktree of it. */
export type RecordedDirectory = z.infer<typeof recordedDirectorySchema>;

/** A command line that a shell tool is about to run, with the tool's name and its working directory. */
export interface ShellCommand {
	text: string;
	shell: string;
	cwd: string;
}

/** What is known, when a recording step begins, about the files that the step may change. */
export interface ExpectedStepWrites {
	/** The only file that the step changes, if the step is an edit. */
	file?: string;
	command?: ShellCommand;
	/** The only paths that the step can write, if a sandbox confines the step. */
	within?: string[];
}

/** The files that a call changed, as its result lists them. */
export type ChangedFileList = z.infer<typeof changedFileListSchema>;
export type FileChange = ChangedFileList["files"][number];
