/** Enforces a run's inactivity timeout and time limits, without counting time during which the host is suspended. */
import type { RunEnding } from "../domain/status.ts";
import type { EnvSettings } from "../settings.ts";
import { onAbort } from "../util/waiting.ts";
import { endingForInactivity, endingForTimeLimit } from "./endings.ts";
import type { Run } from "./run.ts";

const LONGEST_TICK_MS = 1000;
/** A timer tick that is later than this is taken to mean that the host process was suspended. */
const SUSPENSION_THRESHOLD_MS = 500;

type Timeouts = Pick<EnvSettings, "activityTimeoutMs" | "hardTimeoutMs"> & {
	agentTimeoutMs?: number;
	/** How long the run had been going before it was paused and resumed. */
	usedMs?: number;
};

/**
 * Stops a run when one of its timeouts expires. Every Node clock keeps counting while the process is suspended, so the
 * time is summed over short timer ticks. The late tick after a suspension is skipped, which also lets the host read the
 * child's buffered output before inactivity is judged.
 */
export function enforceRunTimeouts(
	run: Pick<Run, "state" | "signal"> & { stop(ending: RunEnding): unknown },
	{ activityTimeoutMs, hardTimeoutMs, agentTimeoutMs = 0, usedMs = 0 }: Timeouts,
	now: () => number = () => performance.now(),
): void {
	const limits = [activityTimeoutMs, hardTimeoutMs, agentTimeoutMs].filter((limit) => limit > 0);
	if (limits.length === 0) return;
	const tickMs = Math.min(LONGEST_TICK_MS, Math.ceil(Math.min(...limits) / 20));
	let [lastTickAt, lastActivityAt] = [now(), run.state.progress.lastActivityAt];
	let [runningMs, quietMs] = [usedMs, 0];

	const timer = setInterval(() => {
		const elapsed = now() - lastTickAt;
		lastTickAt += elapsed;
		if (elapsed > tickMs + SUSPENSION_THRESHOLD_MS) return;
		const { progress } = run.state;
		runningMs += elapsed;
		quietMs = progress.waitingFor || progress.lastActivityAt !== lastActivityAt ? 0 : quietMs + elapsed;
		lastActivityAt = progress.lastActivityAt;
		if (hardTimeoutMs > 0 && runningMs >= hardTimeoutMs)
			run.stop(endingForTimeLimit(hardTimeoutMs, "PI_SUBAGENT_HARD_TIMEOUT_MS"));
		else if (agentTimeoutMs > 0 && runningMs >= agentTimeoutMs)
			run.stop(endingForTimeLimit(agentTimeoutMs, "its agent's timeout"));
		else if (activityTimeoutMs > 0 && quietMs >= activityTimeoutMs)
			run.stop(
				endingForInactivity(
					activityTimeoutMs,
					progress.tools.map(({ label }) => label),
				),
			);
	}, tickMs);
	onAbort(run.signal, () => clearInterval(timer));
}
