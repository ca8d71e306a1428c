/** Ends a run at the host's request at a point from which a resume loses nothing: when no tool call is in progress. */
import { ENDING_PAUSED } from "../../domain/status.ts";
import type { BridgeContext } from "../bridge-context.ts";

export function pauseWhenAsked(bridge: BridgeContext): void {
	const { pi, ctx, link } = bridge;
	let isAskingModel = false;
	link.onPause = () => {
		// The run's own subagents would end with it, so their results are awaited first.
		if (!link.isPauseRequested || !isAskingModel || link.limit || link.nested?.hasUndelivered()) return;
		bridge.ending ??= ENDING_PAUSED;
		ctx.abort();
	};
	pi.on("context_with_system", () => {
		isAskingModel = true;
		link.onPause();
	});
	pi.on("message_end", ({ message }) => {
		if (message.role === "assistant") isAskingModel = false;
	});
}
