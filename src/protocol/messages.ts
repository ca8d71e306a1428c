/**
 * The IPC messages that a host sends to the bridge in its child, and the interfaces through which a child becomes a
 * host.
 */
import type { Job } from "../domain/job.ts";
import type { RunEnding } from "../domain/status.ts";
import type { WorkspaceBriefing } from "../domain/worktree.ts";
import type { ChildMessage, ChildReport, QuestionForUser } from "./child-messages.ts";

/**
 * The user's answer to a permission, consent or dialog question. The choice `nobody` means that no user could be asked.
 */
export interface UserAnswer {
	choice: "once" | "always" | "deny" | "nobody";
	/** What the user chose or typed in a dialog, or the reason that the user gave for denying a tool call. */
	text?: string;
	/** An error that occurred while asking the user, or while saving the user's approval. */
	problem?: string;
	/** True if the choice is `deny` only because the dialog was closed without a choice. */
	isDismissed?: boolean;
	/** With the choice `always` for a permission, whether the user has allowed every call of the tool or only this command. */
	allows?: "tool" | "command";
}

/** An order to stop an active run, or to steer it with a message. */
export type StopOrSteer = { action: "stop"; ending: RunEnding } | { action: "steer"; text: string };

/** The job, the task and the file paths that a host sends to its child when the run starts. */
export interface RunAssignment extends Omit<WorkspaceBriefing, "news"> {
	job: Job;
	task: string;
	/** The ID of the last entry in the stored transcript. The child sends only the entries that come after it. */
	lastEntryId?: string;
	/** The file to which the child writes its full answer, if the answer is too long for a tool result. */
	answerFile: string;
	/** The file in which an exiting child saves the session entries and reports that its host has not confirmed. */
	unreadFile: string;
}

export type HostMessage =
	/** The host's model is still writing the task, so a child that was started early can use the time to warm up. */
	| { type: "prepare" }
	| ({ type: "start" } & RunAssignment)
	| { type: "steer"; text: string }
	/** A limit that was reached above this run, such as the host's cost limit, ends this run and its nested runs too. */
	| { type: "limit"; cause: string }
	/** `pause` asks the child to end the run as soon as no tool call is in progress, so that a keeper can resume it. */
	| { type: "pause" }
	/**
	 * `wind_down` is a request that the host sends before it kills the child of a remote run. The child replies once it
	 * has fetched the agent's work from the remote machine.
	 */
	| { type: "wind_down" }
	/** `control` is a request to stop or steer a nested run. The reply says whether the nested run was still active. */
	| { type: "control"; sessionId: string; control: StopOrSteer };

/** The bridge's access to the nested runs that its own pi process has started as a host. */
export interface NestedRuns {
	control(sessionId: string, control: StopOrSteer): Promise<boolean>;
	limit(cause: string): void;
	/** Whether any nested run is still active, or has a result that the agent has not yet received. */
	hasUndelivered(): boolean;
	/** Stops waiting for background runs, because a steering message has arrived that the agent should read. */
	interruptWait(): void;
}

/**
 * A child's connection to its host. The bridge gives it to this extension in the child, which can then be a host too.
 */
export interface Uplink {
	/** The child's job. Undefined while a child that was started early is still waiting for its task. */
	readonly job?: Job;
	/** Describes the limit that the run has reached, if it has reached one. The run may then start no more subagents. */
	readonly limit?: string;
	send(message: ChildMessage): void;
	/** Sends a report about this run to the host, and keeps a copy until the host confirms that it is stored. */
	report(report: ChildReport): void;
	ask(question: QuestionForUser, signal?: AbortSignal): Promise<UserAnswer>;
	/** Awaits `work`, and tells the host the reason for the wait, so that the inactivity timeout does not count it. */
	waitFor<T>(reason: string, work: Promise<T>): Promise<T>;
	/** Sends the session's new entries to the host at once, and with them the costs that they record. */
	flush(): void;
	/**
	 * Access to the child's own subagent runs. This extension sets `nested` when it begins to act as a host in the child.
	 */
	nested?: NestedRuns;
}
