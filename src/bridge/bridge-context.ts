/** The state that all parts of the bridge share during a job, and the helpers that the guards have in common. */
import type { JsonValue } from "@earendil-works/pi-ai";
import type { ExtensionAPI, ExtensionContext, ToolCallEventResult } from "@earendil-works/pi-coding-agent";
import type { Job } from "../domain/job.ts";
import type { RunEnding } from "../domain/status.ts";
import type { Executor } from "./executor/executor.ts";
import type { HostLink } from "./link/host-link.ts";
import type { RecordingStepReporter } from "./recording/steps.ts";

/**
 * A finish guard's decision on the agent's final answer: `undefined` accepts the answer, `retry` sends the agent
 * feedback and lets it continue, and `fail` ends the run as failed with that cause.
 */
export type FinalAnswerVerdict = undefined | { retry: string } | { fail: string };

/** Judges a tool call before it runs. Resolves with a result that blocks the call, or with undefined to allow it. */
export type ToolCallGuard = (
	call: { toolName: string; toolCallId: string; input: Record<string, unknown> },
	ctx: ExtensionContext,
) => Promise<ToolCallEventResult | undefined>;

/** The pi API, host connection, job and mutable state that every part of the bridge shares during the job. */
export interface BridgeContext {
	pi: ExtensionAPI;
	ctx: ExtensionContext;
	link: HostLink;
	job: Job;
	executor: Executor;
	steps: RecordingStepReporter;
	/**
	 * The guards that judge a tool call by its arguments (hooks and permissions), in the order in which they run. They
	 * are listed so that a check command chosen by a model can be put through them too.
	 */
	toolCallGuards: ToolCallGuard[];
	/**
	 * The guards that judge the agent's final answer (Stop hooks, the schema and checks), in the order in which they run.
	 */
	finishGuards: ((answer: string) => Promise<FinalAnswerVerdict>)[];
	/** The run's final status and cause, once a guard has decided them. `ending` overrides the agent's last message. */
	ending?: RunEnding;
	/** True once the executor was asked to close, so that its disconnecting is not reported as a failure. */
	isExecutorClosing?: boolean;
	/** The timestamp of the assistant message that passed every finish guard. */
	passedAnswerTimestamp?: number;
	/** The agent's final answer parsed as JSON, once it has been validated against the call's schema. */
	parsedAnswer?: JsonValue;
}

/**
 * Asks the host whether the run was stopped, aborts the agent if so, and returns the answer. Stopping a run also kills
 * its commands, so call `abortIfRunStopped` before reporting a check's or hook's failure as real.
 */
export async function abortIfRunStopped({ link, ctx }: Pick<BridgeContext, "link" | "ctx">): Promise<boolean> {
	const isStopped = !(await link.sync());
	if (isStopped) ctx.abort();
	return isStopped;
}

/** Builds the result that blocks a tool call, and tells the model the cause and not to work around it. */
export function refuseToolCall(cause: string): ToolCallEventResult {
	return {
		block: true,
		reason: `Refused: ${cause} Do not work around this; go on without it, or report what you need.`,
	};
}

/** Registers a guard with pi for every tool call, and lists it in `toolCallGuards`. */
export function addToolCallGuard({ pi, toolCallGuards }: BridgeContext, guard: ToolCallGuard): void {
	toolCallGuards.push(guard);
	pi.on("tool_call", guard);
}
