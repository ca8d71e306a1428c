/** The seam between a run and the files that it works on. */
import type { ChangeList, Place, WorkState } from "../domain/changes.ts";
import type { Note } from "../domain/note.ts";
import type { Briefing, Worktree } from "../domain/worktree.ts";

/** What a run's state knows about its files. */
export interface WorkFacts {
	session: { sessionId: string; agent: string; project: { cwd: string } };
	description: string;
	calledAt: number;
	/** Until the workspace is concluded, the files that `edit` and `write` were used on. */
	files: string[];
	filesBase: string;
	/** Absent until the workspace is concluded. */
	changes?: ChangeList;
	places?: Place[];
	work?: WorkState;
	worktree?: Worktree;
}

/** How a run has left its workspace. */
export interface Outcome {
	files: string[];
	notes: Note[];
	changes?: ChangeList;
	work?: WorkState;
	/** Absent if there is none, or it was removed. */
	worktree?: Worktree;
}

export type WorkspaceEvent =
	| { type: "recording"; place: Place }
	| { type: "note"; note: Note }
	/** A worktree is announced before it exists, so that no crash leaves an unknown one. */
	| { type: "work_changed"; work?: WorkState; worktree?: Worktree };

/** One call of a session. */
export interface Subject {
	readonly sessionId: string;
	readonly facts: WorkFacts;
	/** The start of the path of each of its patches. */
	readonly fileStem: string;
}

/** A workspace's hold on a call that is going. */
export interface RunLink extends Subject {
	/** Aborts once it is decided how the run ends. */
	readonly signal: AbortSignal;
	report(event: WorkspaceEvent): void;
}

/** A step is a time in which a run may write: a command or a hook, or an edit of one `file`. None of these rejects. */
export interface StepRecorder {
	begin(name: string, file?: string): Promise<void>;
	end(name: string): Promise<void>;
	/** Resolves, once it has nothing under way, with the files whose edits it could not record. */
	close(): Promise<string[]>;
}

/** The workspace of one call. */
export interface Workspace {
	/** Whether `conclude` has to wait until no process of the run can write any more. */
	readonly concludesAfterExit: boolean;
	/** Makes the run's directory. */
	prepare(): Promise<Briefing>;
	/** Made on first use, so that a run which only reads pays nothing. */
	recorder(): Promise<StepRecorder>;
	noteEdit(absolutePath: string): void;
	/** The ignored files that are there now came from `setup`, and are not the agent's work. */
	noteSetup?(): Promise<void>;
	/** Called once for each call, whether it was prepared or not. */
	conclude(): Promise<Outcome>;
}
