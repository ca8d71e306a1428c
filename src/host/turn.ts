/** Starts a turn of the host's model from extension code, in both interactive and non-interactive pi. */
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { sendPromptAndWait } from "../util/pi-workarounds.ts";

const START_TIMEOUT_MS = 5000;

/**
 * Calls `start`, which triggers a model turn. Without a UI, also waits for the turn to finish, because pi in print or
 * JSON mode would otherwise exit before a turn that an extension started.
 */
export async function startTurnAndWaitIfHeadless(
	pi: ExtensionAPI,
	ctx: ExtensionContext,
	start: () => void,
): Promise<void> {
	if (ctx.hasUI) start();
	else await sendPromptAndWait(pi, ctx, START_TIMEOUT_MS, start);
}
