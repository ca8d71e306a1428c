/** The body of a `subagent` call. Foreground and background differ only in whether it waits. */

import type { AgentToolResult, AgentToolUpdateCallback } from "@earendil-works/pi-agent-core";
import { doingNow, type RunView } from "../domain/view.ts";
import { ABORTED } from "../runs/endings.ts";
import type { Call } from "../runs/host.ts";
import type { Origin, Runs } from "../runs/runs.ts";
import { onAbort } from "../util/abort.ts";
import { backgroundResult, type Details, detailsOf, endedResult } from "./result.ts";

export async function delegate(
	runs: Runs,
	call: Call,
	origin: Origin,
	onUpdate?: AgentToolUpdateCallback<Details>,
): Promise<AgentToolResult<Details>> {
	const run = await runs.start(call, origin);
	const { view } = run;
	if (view.background) return backgroundResult(view, false);

	let shown = "";
	const showProgress = (changed: RunView): void => {
		if (changed !== view) return;
		const text = `${view.handle}: ${doingNow(view)}`;
		if (text !== shown && !run.ending) onUpdate?.({ content: [{ type: "text", text }], details: detailsOf(view) });
		shown = text;
	};
	runs.on("change", showProgress);
	showProgress(view);
	const stopListening = onAbort(origin.signal, () => run.end(ABORTED));
	const result = await runs.waitingForChildren(Promise.race([run.ended, run.detached]));
	stopListening();
	runs.off("change", showProgress);
	if (!result) return backgroundResult(view, true);
	runs.markReported(run);
	return endedResult(result);
}
