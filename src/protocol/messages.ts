/** What a host and the bridge in its child say to each other on the side channel. */
import type { JsonValue, Usage } from "@earendil-works/pi-ai";
import type { Job } from "../domain/job.ts";
import type { ModelRef } from "../domain/model.ts";
import type { Ending } from "../domain/status.ts";
import type { RunView, Span } from "../domain/view.ts";

/** The child's only prompt: a command of the bridge, which waits for the job. */
export const RUN_COMMAND = "subagent-bridge-run";
/** The `pi.events` channel on which the extension in a child asks its bridge for the `Uplink`. */
export const UPLINK_EVENT = "subagent-isolation:uplink";
export interface Spending extends ModelRef {
	usage: Usage;
}

export type Question =
	| { kind: "permission"; sessionId: string; tool: string; detail: string }
	| { kind: "consent"; agent: string; path: string; commands: string[] };
export type Answer = "once" | "always" | "deny" | "nobody";

export type Control = { action: "stop"; ending: Ending } | { action: "steer"; text: string };

export type HostMessage =
	| { type: "start"; job: Job; task: string }
	| { type: "steer"; text: string }
	| { type: "limit"; cause: string }
	/** A request, for a run further down. The reply says whether that run was still going. */
	| { type: "control"; sessionId: string; control: Control };

export type ChildMessage =
	/** A piece of JSONL to append to the stored session. */
	| { type: "transcript"; text: string }
	/** A request. The reply comes once all that was sent before it is stored, and says whether to go on. */
	| { type: "sync" }
	| { type: "begun" }
	| { type: "turn" }
	| { type: "spent"; spending: Spending }
	| { type: "edited"; path: string }
	| { type: "waiting"; reason?: string }
	| { type: "steered"; count: number }
	/** A line for the result. It replaces an earlier one on the same topic. */
	| { type: "note"; text: string; topic?: string }
	/** A request. The reply is an `Answer`. */
	| { type: "ask"; question: Question }
	| { type: "nested"; view: RunView }
	| { type: "span"; span: Span }
	/** A piece of the final answer. */
	| { type: "answer"; text: string }
	| { type: "settled"; ending: Ending; data?: JsonValue };

/** What the extension in a child gets from its bridge, to act as a host in turn. */
export interface Uplink {
	/** Undefined while a child that started early waits for its task. */
	job?: Job;
	/** Why this run may start no others, once it has reached a limit. */
	limit?: string;
	send(message: ChildMessage): void;
	ask(question: Question, signal?: AbortSignal): Promise<Answer>;
	/** Declares a wait, which the host does not count as inactivity. */
	waitFor<T>(reason: string, work: Promise<T>): Promise<T>;
	/** Sends the session's new entries, and so the cost that they record. */
	flush(): void;
	/** Set by the extension once it has runs. */
	below?: {
		control(sessionId: string, control: Control): Promise<boolean>;
		limit(cause: string): void;
		hasUnreported(): boolean;
		/** Ends a wait for background runs, because the agent has a message to read. */
		wake(): void;
	};
}
