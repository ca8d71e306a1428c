/** Warms up a child that was started early, while the host's model is still writing the child's task. */
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { logDebugError } from "../../util/debug.ts";
import { warmUpModelRequest, warmUpPiSession } from "./rehearsals.ts";

/** Exercises the model client and pi's session code, and stops early once the task has arrived. */
export async function warmUpEarlyChild(ctx: ExtensionContext, hasTask: () => boolean): Promise<void> {
	try {
		if (ctx.model) await warmUpModelRequest(ctx.model.api);
		if (!hasTask()) await warmUpPiSession();
	} catch (error) {
		logDebugError("warming up", error);
	}
}
