/** The read-only view of a run that lists, the live view and the trace display. */

import type { z } from "zod";
import { isAwaitingApply } from "./changes.ts";
import type { runViewSchema, sessionIdentitySchema, traceSpanSchema } from "./schemas.ts";

/** A session's ID, together with the short handle (such as `coder-1`) by which one host knows the session. */
export type SessionIdentity = z.infer<typeof sessionIdentitySchema>;

/** A session's latest call, as lists and the live view show it. Nested runs are sent to the top host in this form. */
export type RunView = z.infer<typeof runViewSchema>;

/**
 * Whether a run ended with a question that the user has to answer. A nested run's question goes to its parent instead.
 */
export const hasOpenQuestion = (view: RunView): boolean =>
	view.status === "needs_input" && !view.parent && !view.isDismissed;
/** Whether a run needs the user, either to apply its changes or to answer its question. */
export const needsUserAction = (view: RunView): boolean => isAwaitingApply(view.work) || hasOpenQuestion(view);

export const elapsedMs = (view: RunView, now: number = Date.now()): number => (view.endedAt ?? now) - view.startedAt;
export const sessionCostUsd = (view: RunView): number => view.earlierCostUsd + view.costUsd;
export const workStateLabels = ({ work, hasWorktree }: RunView): string[] => [
	...(work ? [work] : []),
	...(hasWorktree ? ["worktree"] : []),
];
/** A run's status for a list. Of a kept run, it also says whether the run is detached, and whether it waits for the user. */
export const describeStatus = ({ status, kept, waitingFor }: RunView): string =>
	[kept && waitingFor === "approval" ? "waiting for approval" : status, ...(kept === "detached" ? [kept] : [])].join(
		", ",
	);
export const currentActivityOf = (view: RunView): string =>
	view.waitingFor ? `waiting for ${view.waitingFor}` : view.activity;

/** One timed phase of a run, such as a turn or a tool call, for the trace file that `PI_SUBAGENT_TRACE` names. */
export type TraceSpan = z.infer<typeof traceSpanSchema>;
