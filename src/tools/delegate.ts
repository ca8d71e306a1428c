/** Executes a `subagent` tool call. Foreground and background calls differ only in whether the call waits. */
import type { AgentToolResult, AgentToolUpdateCallback } from "@earendil-works/pi-agent-core";
import { adviceForModel } from "../domain/advice.ts";
import { doingNow, type RunView } from "../domain/view.ts";
import type { Origin } from "../host/dispatcher.ts";
import type { Host } from "../host/host.ts";
import { backgroundResult, type Details, detailsOf, endedResult } from "../host/result-text.ts";
import type { Call } from "../plan/caller.ts";
import { ABORTED } from "../runs/endings.ts";
import { onAbort } from "../util/waiting.ts";

/**
 * Starts the run for a `subagent` tool call. A background call returns at once. A foreground call streams progress to
 * `onUpdate` until the run ends or the user sends the run to the background.
 */
export async function executeSubagentCall(
	host: Host,
	call: Call,
	origin: Origin,
	onUpdate?: AgentToolUpdateCallback<Details>,
): Promise<AgentToolResult<Details>> {
	const run = await host.dispatcher.start(call, origin);
	if (host.delivery.pending.includes(run)) return backgroundResult(run.view, false);

	const movedToBackground = Promise.withResolvers<undefined>();
	let lastProgress = "";
	const onChange = (view: RunView): void => {
		if (view.sessionId !== run.identity.sessionId) return;
		if (host.delivery.pending.includes(run)) movedToBackground.resolve(undefined);
		const text = `${view.handle}: ${doingNow(view)}`;
		if (text !== lastProgress && !run.signal.aborted)
			onUpdate?.({ content: [{ type: "text", text }], details: detailsOf(view) });
		lastProgress = text;
	};
	host.runs.on("change", onChange);
	onChange(run.view);
	const stopListening = onAbort(origin.signal, () => run.stop(ABORTED));
	const result = await host.whileWaitingForRuns(Promise.race([movedToBackground.promise, run.ended]));
	stopListening();
	host.runs.off("change", onChange);
	if (!result) return backgroundResult(run.view, true);
	host.delivery.markCollected(result.view);
	return endedResult(result, adviceForModel(host.pi));
}
