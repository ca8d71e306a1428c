/**
 * An extension that ends a run's open steps, and then exits. A child whose host is gone runs it from its exit handler,
 * where it can wait for a process but not for a promise. Without it, what the user does next could pass for the run's.
 */
import { debug } from "../../util/debug.ts";
import { endOpenSteps } from "../../workspace/recording/timeline.ts";

export default async function (): Promise<void> {
	const [sessionId = "", endedAt] = process.env.PI_SUBAGENT_LAST_STEPS?.split(" ") ?? [];
	await endOpenSteps(sessionId, Number(endedAt)).catch((error: unknown) => debug("ending open steps", error));
	process.exit(0);
}
