/** The timeouts of a run, on a clock that stands still while the host is suspended. */
import type { Ending } from "../domain/status.ts";
import type { Settings } from "../settings.ts";
import { onAbort } from "../util/waiting.ts";
import { overtime, silence } from "./endings.ts";
import type { Run } from "./run.ts";

const LONGEST_TICK_MS = 1000;
/** A tick that comes this much too late has slept through a suspension. */
const LATE_MS = 500;

type Timeouts = Pick<Settings, "activityTimeoutMs" | "hardTimeoutMs"> & { agentTimeoutMs?: number };

/**
 * Stops the run when a limit passes. No clock of Node leaves out the time for which a process was stopped, so the
 * time is added up in ticks. A tick after a suspension counts for nothing, and the output that piled up meanwhile is
 * read before the next.
 */
export function enforceTimeouts(
	run: Pick<Run, "state" | "signal"> & { stop(ending: Ending): unknown },
	{ activityTimeoutMs, hardTimeoutMs, agentTimeoutMs = 0 }: Timeouts,
	now: () => number = () => performance.now(),
): void {
	const limits = [activityTimeoutMs, hardTimeoutMs, agentTimeoutMs].filter((limit) => limit > 0);
	if (limits.length === 0) return;
	const tickMs = Math.min(LONGEST_TICK_MS, Math.ceil(Math.min(...limits) / 20));
	let [lastTickAt, lastActivityAt] = [now(), run.state.progress.lastActivityAt];
	let [runningMs, quietMs] = [0, 0];

	const timer = setInterval(() => {
		const elapsed = now() - lastTickAt;
		lastTickAt += elapsed;
		if (elapsed > tickMs + LATE_MS) return;
		const { progress } = run.state;
		runningMs += elapsed;
		quietMs = progress.waitingFor || progress.lastActivityAt !== lastActivityAt ? 0 : quietMs + elapsed;
		lastActivityAt = progress.lastActivityAt;
		if (hardTimeoutMs > 0 && runningMs >= hardTimeoutMs)
			run.stop(overtime(hardTimeoutMs, "PI_SUBAGENT_HARD_TIMEOUT_MS"));
		else if (agentTimeoutMs > 0 && runningMs >= agentTimeoutMs)
			run.stop(overtime(agentTimeoutMs, "its agent's timeout"));
		else if (activityTimeoutMs > 0 && quietMs >= activityTimeoutMs)
			run.stop(
				silence(
					activityTimeoutMs,
					progress.tools.map(({ label }) => label),
				),
			);
	}, tickMs);
	onAbort(run.signal, () => clearInterval(timer));
}
