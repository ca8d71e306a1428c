import type { JsonValue } from "@earendil-works/pi-ai";
import type { ExtensionAPI, ExtensionContext, ToolCallEventResult } from "@earendil-works/pi-coding-agent";
import type { Job } from "../domain/job.ts";
import type { Ending } from "../domain/status.ts";
import type { Executor } from "./executor/executor.ts";
import type { HostLink } from "./link/host-link.ts";
import type { Steps } from "./recording/steps.ts";

/** A guard's word on an agent that says it is done: nothing, something to do first, or the end of the run. */
export type Verdict = undefined | { retry: string } | { fail: string };

export type CallGuard = (
	call: { toolName: string; toolCallId: string; input: Record<string, unknown> },
	ctx: ExtensionContext,
) => Promise<ToolCallEventResult | undefined>;

/** What each part of the bridge works with during the job. */
export interface Scope {
	pi: ExtensionAPI;
	ctx: ExtensionContext;
	link: HostLink;
	job: Job;
	executor: Executor;
	steps: Steps;
	/** The guards that judge a tool call by what it does, in their order. */
	callGuards: CallGuard[];
	finishGuards: ((answer: string) => Promise<Verdict>)[];
	/** Set by a guard that decides how the run ends. */
	ending?: Ending;
	/** The executor has been told to end, so its end is no loss. */
	isClosing?: boolean;
	/** The timestamp of the answer that passed every guard. */
	vetted?: number;
	data?: JsonValue;
}

/** A stop ends the run's commands too. Ask this before taking a command's end for its result. */
export async function abortIfStopped({ link, ctx }: Pick<Scope, "link" | "ctx">): Promise<boolean> {
	const isStopped = !(await link.sync());
	if (isStopped) ctx.abort();
	return isStopped;
}

export function refuse(cause: string): ToolCallEventResult {
	return {
		block: true,
		reason: `Refused: ${cause} Do not work around this; go on without it, or report what you need.`,
	};
}

export function guardCalls({ pi, callGuards }: Scope, guard: CallGuard): void {
	callGuards.push(guard);
	pi.on("tool_call", guard);
}
