import { isWaiting, type WorkState } from "./changes.ts";
import type { Status } from "./status.ts";

/** How one host knows a session. */
export interface Identity {
	sessionId: string;
	handle: string;
	/** The session ID of the run that started this one. */
	parent?: string;
}

/** A session's latest call as lists and the live view show it. A nested run reaches the top host in this form. */
export interface RunView extends Identity {
	agent: string;
	description: string;
	status: Status;
	/** Where it is going, if that is in another pi. */
	elsewhere?: string;
	background: boolean;
	/** Times are in milliseconds since the epoch. This one also tells the calls of a session apart. */
	calledAt: number;
	/** The time of the call, until the run leaves the queue. */
	startedAt: number;
	endedAt?: number;
	lastActivityAt: number;
	/** What it does now or, once it has ended, how it ended. */
	activity: string;
	waitingFor?: string;
	/** The end of the message that it is writing. */
	draft?: string;
	/** Its receipt, as one line. */
	receipt?: string;
	/** `turns` and `costUsd` are of this call alone. The cost includes nested runs. */
	turns: number;
	costUsd: number;
	earlierCostUsd: number;
	files: string[];
	hasWorktree: boolean;
	/** Where the changes of all its calls stand. Absent while it is going, and if it has none. */
	work?: WorkState;
	/** The person has put its question aside. */
	isDismissed?: boolean;
}

/** A nested run's question is for its parent. */
export const hasOpenQuestion = (view: RunView): boolean =>
	view.status === "needs_input" && !view.parent && !view.isDismissed;
export const waitsForPerson = (view: RunView): boolean => isWaiting(view.work) || hasOpenQuestion(view);

export const elapsedMs = (view: RunView, now: number = Date.now()): number => (view.endedAt ?? now) - view.startedAt;
export const sessionCostUsd = (view: RunView): number => view.earlierCostUsd + view.costUsd;
export const workLabels = ({ work, hasWorktree }: RunView): string[] => [
	...(work ? [work] : []),
	...(hasWorktree ? ["worktree"] : []),
];
export const doingNow = (view: RunView): string => (view.waitingFor ? `waiting for ${view.waitingFor}` : view.activity);

/** A stretch of a run's time, for the trace. */
export interface Span {
	sessionId: string;
	category: "queue" | "startup" | "turn" | "tool";
	name: string;
	start: number;
	end: number;
}
