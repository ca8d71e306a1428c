/** Executes a `subagent` tool call. Foreground and background calls differ only in whether the call waits. */
import type { AgentToolResult, AgentToolUpdateCallback } from "@earendil-works/pi-agent-core";
import { adviceForModel } from "../domain/advice.ts";
import { currentActivityOf, type RunView } from "../domain/view.ts";
import type { SubagentCallOrigin } from "../host/dispatcher.ts";
import type { Host } from "../host/host.ts";
import {
	type RunResultDetails,
	runResultDetailsOf,
	toolResultOfBackgroundRun,
	toolResultOfEndedRun,
} from "../host/result-text.ts";
import type { SubagentCall } from "../plan/caller.ts";
import { ENDING_TURN_ABORTED } from "../runs/endings.ts";
import { Run } from "../runs/run.ts";
import { onAbort } from "../util/waiting.ts";
import { refusalWithCallToMake } from "./refusals.ts";

/**
 * Starts the run for a `subagent` tool call. A background call returns at once. A foreground call streams progress to
 * `onUpdate` until the run ends or the user sends the run to the background.
 */
export async function executeSubagentCall(
	host: Host,
	call: SubagentCall,
	origin: SubagentCallOrigin,
	onUpdate?: AgentToolUpdateCallback<RunResultDetails>,
): Promise<AgentToolResult<RunResultDetails>> {
	const run = await host.dispatcher.start(call, origin).catch((error: unknown) => {
		throw origin.isScripted ? error : refusalWithCallToMake(error, call, host.runs.all());
	});
	if (!(run instanceof Run) || host.delivery.undeliveredRuns.includes(run))
		return toolResultOfBackgroundRun(run.view, false);

	const movedToBackground = Promise.withResolvers<undefined>();
	let lastProgress = "";
	const onChange = (view: RunView): void => {
		if (view.sessionId !== run.identity.sessionId) return;
		if (host.delivery.undeliveredRuns.includes(run)) movedToBackground.resolve(undefined);
		const text = `${view.handle}: ${currentActivityOf(view)}`;
		if (text !== lastProgress && !run.signal.aborted)
			onUpdate?.({ content: [{ type: "text", text }], details: runResultDetailsOf(view) });
		lastProgress = text;
	};
	host.runs.on("change", onChange);
	onChange(run.view);
	const stopListening = onAbort(origin.signal, () => run.stop(ENDING_TURN_ABORTED));
	const result = await host.whileWaitingForRuns(Promise.race([movedToBackground.promise, run.ended]));
	stopListening();
	host.runs.off("change", onChange);
	if (!result) return toolResultOfBackgroundRun(run.view, true);
	host.delivery.markDelivered(result.view);
	return toolResultOfEndedRun(result, adviceForModel(host.pi));
}
