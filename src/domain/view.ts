import type { Status } from "./status.ts";

/** One run as the live view shows it. A nested run reaches the top host in this form. */
export interface RunView {
	sessionId: string;
	handle: string;
	/** The session ID of the run that started this one. */
	parent?: string;
	agent: string;
	description: string;
	status: Status;
	background: boolean;
	/** Milliseconds since the epoch. `startedAt` is the time of the call until the run leaves the queue. */
	startedAt: number;
	endedAt?: number;
	lastActivityAt: number;
	/** What it does now or, once it has ended, how it ended. */
	activity: string;
	waitingFor?: string;
	/** The end of the message that it is writing. */
	draft?: string;
	turns: number;
	/** This call's cost, nested runs included, and that of the session's calls before it. */
	costUsd: number;
	earlierCostUsd: number;
	files: string[];
	hasWorktree: boolean;
}

export const elapsedMs = (view: RunView, now: number = Date.now()): number => (view.endedAt ?? now) - view.startedAt;
export const sessionCostUsd = (view: RunView): number => view.earlierCostUsd + view.costUsd;
export const doingNow = (view: RunView): string => (view.waitingFor ? `waiting for ${view.waitingFor}` : view.activity);

export interface Span {
	sessionId: string;
	category: "queue" | "startup" | "turn" | "tool";
	name: string;
	start: number;
	end: number;
}
