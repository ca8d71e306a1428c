/** The endings (a final status and its cause) that the host assigns to runs, such as for a stop or a timeout. */

import type { RunEnding } from "../domain/status.ts";
import type { ChildExit } from "../launch/launcher.ts";
import { formatDollars, joinFirstItems, sanitizeForTerminal } from "../util/text.ts";

export const ENDING_TURN_ABORTED: RunEnding = { status: "stopped", cause: "The host's turn was aborted." };
export const ENDING_STOPPED_BY_USER: RunEnding = { status: "stopped", cause: "The user stopped it." };
export const ENDING_STOPPED_BY_MODEL: RunEnding = { status: "stopped", cause: "It was stopped with subagent_control." };
const CAUSES_FOR_USER = new Map([
	[ENDING_STOPPED_BY_USER.cause, "You stopped it."],
	[ENDING_STOPPED_BY_MODEL.cause, "The model stopped it."],
]);
/**
 * Rewords the cause of a run's ending, which is stored in the model's wording, for the user. Most causes read the same
 * for both, and are returned unchanged.
 */
export const rewordStopCauseForUser = (cause: string): string => CAUSES_FOR_USER.get(cause) ?? cause;
export const endingForHostSignal = (signal: string): RunEnding => ({
	status: "stopped",
	cause: `Its host got ${signal}.`,
});
export const ENDING_HOST_LEFT: RunEnding = {
	status: "interrupted",
	cause: "Its host quit, reloaded or left the session.",
};
export const ENDING_KEEPER_LOST: RunEnding = {
	status: "interrupted",
	cause: "The process that kept it going was killed, or the machine was shut down.",
};
export const ENDING_UNKNOWN_CAUSE: RunEnding = { status: "failed", cause: "It ended for no known cause." };

/**
 * The ending of a run that showed no activity for too long.
 *
 * @param running The labels of the tool calls that were in progress. A shell command's label starts with `$`.
 */
export function endingForInactivity(milliseconds: number, running: string[]): RunEnding {
	const during =
		running.length > 0
			? ` during ${joinFirstItems(
					running.map((label) => `\`${label}\``),
					3,
				)}`
			: "";
	const advice = running.some((label) => label.startsWith("$"))
		? " A command that is given a `timeout` may be quiet for that long."
		: "";
	return {
		status: "timed_out",
		cause: `It showed no activity for ${milliseconds / 1000} s (PI_SUBAGENT_ACTIVITY_TIMEOUT_MS)${during}.${advice}`,
	};
}

/** The ending of a run that exceeded its total time limit. `setting` names where that limit was set. */
export function endingForTimeLimit(milliseconds: number, setting: string): RunEnding {
	return {
		status: "timed_out",
		cause: `It ran for the longest time allowed, ${milliseconds / 1000} s (${setting}).`,
	};
}

export function describeCostLimitReached(limit: number): string {
	return `This session's subagents reached their cost limit of ${formatDollars(limit)} (PI_SUBAGENT_MAX_COST_USD).`;
}

/** The ending of a run whose child process exited before it had answered. Even exit code 0 is no success. */
export function endingForEarlyExit(exit: ChildExit): RunEnding {
	if ("failedToStart" in exit) return { status: "failed", cause: exit.failedToStart.message };
	const how = exit.signal ? `was killed by ${exit.signal}` : `exited with code ${exit.code}`;
	const stderrTail = sanitizeForTerminal(exit.stderr).trim().slice(-1500);
	// pi exits with code 143 on SIGTERM and with code 129 on SIGHUP.
	const wasSignalled = exit.code === 143 || exit.code === 129;
	return {
		status: wasSignalled ? "interrupted" : "failed",
		cause: `Its process ${how} before it had answered.${stderrTail && `\n${stderrTail}`}`,
	};
}
