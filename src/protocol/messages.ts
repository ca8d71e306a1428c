/** What a host and the bridge in its child say to each other on the side channel. */
import type { Job } from "../domain/job.ts";
import type { Ending } from "../domain/status.ts";
import type { Briefing } from "../domain/worktree.ts";
import type { ChildMessage, Question, Report } from "./child-messages.ts";

export interface Answer {
	choice: "once" | "always" | "deny" | "nobody";
	/** What was chosen or typed in a dialog, or why a call was denied. */
	text?: string;
	/** What went wrong in asking, or in remembering the choice. */
	problem?: string;
}

export type Control = { action: "stop"; ending: Ending } | { action: "steer"; text: string };

/** What a child is handed when its run begins. */
export interface Assignment extends Omit<Briefing, "news"> {
	job: Job;
	task: string;
	/** The last entry of the session that the store already has. */
	lastEntryId?: string;
	/** Where an answer goes that is too long for a result. */
	answerFile: string;
	/** Where the child leaves what its host did not live to read. */
	unreadFile: string;
}

export type HostMessage =
	/** The task is still being written, so there is time to get ready for it. */
	| { type: "prepare" }
	| ({ type: "start" } & Assignment)
	| { type: "steer"; text: string }
	| { type: "limit"; cause: string }
	/** A request. The run is over, and the reply comes once its work is back from the other machine. */
	| { type: "wind_down" }
	/** A request, for a run further down. The reply says whether that run was still going. */
	| { type: "control"; sessionId: string; control: Control };

/** What the bridge can ask of the runs that its own child has started. */
export interface NestedRuns {
	control(sessionId: string, control: Control): Promise<boolean>;
	limit(cause: string): void;
	hasUndelivered(): boolean;
	/** Ends a wait for background runs, because the agent has a message to read. */
	interruptWait(): void;
}

/** What the extension in a child gets from its bridge, to act as a host in turn. */
export interface Uplink {
	/** Undefined while a child that started early waits for its task. */
	readonly job?: Job;
	/** Why this run may start no others, once it has reached a limit. */
	readonly limit?: string;
	send(message: ChildMessage): void;
	/** Sends a fact about this run, and keeps it until the host has stored it. */
	report(report: Report): void;
	ask(question: Question, signal?: AbortSignal): Promise<Answer>;
	/** Declares a wait, which the host does not count as inactivity. */
	waitFor<T>(reason: string, work: Promise<T>): Promise<T>;
	/** Sends the session's new entries, and so the cost that they record. */
	flush(): void;
	/** Set by the extension once it has runs. */
	nested?: NestedRuns;
}
