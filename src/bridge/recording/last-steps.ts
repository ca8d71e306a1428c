/**
 * A pi extension that ends a run's open recording steps and then exits. A child whose host is gone runs it in a
 * separate pi from its exit handler, which can wait for a subprocess but not for a promise. If the steps stayed open,
 * the user's later edits could be attributed to the run.
 */
import { logDebugError } from "../../util/debug.ts";
import { endOpenSteps } from "../../workspace/recording/timeline.ts";

export default async function (): Promise<void> {
	const [sessionId = "", endedAt] = process.env.PI_SUBAGENT_LAST_STEPS?.split(" ") ?? [];
	await endOpenSteps(sessionId, Number(endedAt)).catch((error: unknown) => logDebugError("ending open steps", error));
	process.exit(0);
}
