/**
 * The interfaces between a run and its workspace: the files that the run works on, in the user's checkout or in a
 * worktree.
 */
import type { ChangedFileList, ExpectedStepWrites, RecordedDirectory, WorkState } from "../domain/changes.ts";
import type { ResultNote } from "../domain/note.ts";
import type { WorkspaceBriefing, Worktree } from "../domain/worktree.ts";

/** The fields of a run's saved state that the workspace code reads. */
export interface WorkspaceFacts {
	session: { sessionId: string; agent: string; project: { cwd: string } };
	description: string;
	calledAt: number;
	/**
	 * The files that the run changed. Until the workspace is concluded, the list has only the files that the `edit` and
	 * `write` tools were used on.
	 */
	files: string[];
	/** The directory that the relative paths in `files` start from. */
	filesBase: string;
	/** The summary of the call's file changes. Absent until the workspace is concluded at the end of the call. */
	changes?: ChangedFileList;
	/** The directories in which file changes of the session have been recorded. */
	places?: RecordedDirectory[];
	work?: WorkState;
	worktree?: Worktree;
}

/** What a workspace reports when a call ends: the changed files, notes for the result, and the state of the work. */
export interface WorkspaceOutcome {
	files: string[];
	notes: ResultNote[];
	changes?: ChangedFileList;
	work?: WorkState;
	/** The session's git worktree. Absent if the run had no worktree, or if the worktree was removed. */
	worktree?: Worktree;
}

/** An event that a workspace sends to its run, to be saved in the run's state. */
export type WorkspaceEvent =
	| { type: "recording"; place: RecordedDirectory }
	| { type: "note"; note: ResultNote }
	/** A slow step, such as filling a worktree, has advanced. */
	| { type: "activity" }
	/**
	 * The state of the work, or the worktree, has changed. A new worktree is reported before it is created on disk, so
	 * that a crash cannot leave a worktree that no run record mentions.
	 */
	| { type: "work_changed"; work?: WorkState; worktree?: Worktree };

/** Identifies one run (a single call of a session), live or ended, and gives its saved state. */
export interface RunRef {
	readonly sessionId: string;
	readonly facts: WorkspaceFacts;
	/** The path prefix of the run's patch files. A suffix such as `.patch` or `-late.patch` completes each path. */
	readonly fileStem: string;
}

/** A workspace's view of a run in progress: the run's state, its abort signal, and a way to send it events. */
export interface LiveRunRef extends RunRef {
	/** Aborts as soon as the run's final status is decided, which may be before the run's processes have exited. */
	readonly signal: AbortSignal;
	report(event: WorkspaceEvent): void;
}

/**
 * Records the file changes of one run, step by step. A step is a period in which the run may write files: a command, a
 * hook, or an edit of one `file`. `name` pairs each `begin` with its `end`. No method ever rejects.
 */
export interface StepRecorder {
	begin(name: string, intent?: ExpectedStepWrites): Promise<void>;
	end(name: string): Promise<void>;
	/** Waits for pending `begin` and `end` calls, then resolves with the files whose edits could not be recorded. */
	close(): Promise<string[]>;
}

/** The files that one call works on: prepared before the run, recorded during it, and concluded after it. */
export interface Workspace {
	/** Whether `conclude` must wait until all of the run's processes have exited, so that none can still write files. */
	readonly concludesAfterExit: boolean;
	/** Creates the run's working directory if necessary, and resolves with what the agent must be told about it. */
	prepare(): Promise<WorkspaceBriefing>;
	/**
	 * The recorder of the run's file changes. The recorder is created on first use, so that a read-only run pays nothing.
	 */
	recorder(): Promise<StepRecorder>;
	/** Tells the workspace that the run's `edit` or `write` tool was used on a file. */
	noteEdit(absolutePath: string): void;
	/**
	 * Call after the agent's `setup` command has succeeded. Marks the git-ignored files that the command created, so that
	 * they are not reported as the agent's work.
	 */
	noteSetup?(): Promise<void>;
	/** Saves and summarizes the call's file changes. Called exactly once per call, even if `prepare` was never called. */
	conclude(): Promise<WorkspaceOutcome>;
	/** Resolves when the housekeeping that the call has caused is done. Its result does not wait for that. */
	finishHousekeeping(): Promise<void>;
}
