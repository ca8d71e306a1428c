/** Decides whether the process that wrote a file, such as a session lock or an open step, is still alive. */
import { once } from "../util/lazy.ts";
import { pidNamespaceId, processStartTime, UNKNOWN_START_TIME } from "./table.ts";

/** A process that cannot be identified through the operating system counts as dead once its heartbeat is this old. */
export const HEARTBEAT_TIMEOUT_MS = 30_000;

/** Identifies a process to a reader that comes later or is on another machine, for whom a PID alone is ambiguous. */
export interface ProcessIdentity {
	pid: number;
	/** The start time of the process, which distinguishes it from a later process that reuses the PID. */
	started: string;
	/** The PID namespace, from `pidNamespaceId`, in which `pid` is valid. */
	space: string;
}

export const ownProcessIdentity = once(
	(): ProcessIdentity => ({ pid: process.pid, started: processStartTime(process.pid) ?? "", space: pidNamespaceId() }),
);

/**
 * Whether a process is still running. The operating system decides wherever it can, so a killed process is dead at once
 * and a suspended process stays alive. The heartbeat decides only for a process in another PID namespace, and for a
 * live PID whose start time is unknown, since that PID may have been reused.
 *
 * @param lastHeartbeatAt When the process last touched its file, in epoch milliseconds.
 */
export function isProcessAlive({ pid, started, space }: ProcessIdentity, lastHeartbeatAt: number): boolean {
	const own = ownProcessIdentity();
	const hasRecentHeartbeat = Date.now() - lastHeartbeatAt < HEARTBEAT_TIMEOUT_MS;
	if (space !== own.space) return hasRecentHeartbeat;
	if (pid === own.pid && started === own.started) return true;
	const actualStart = processStartTime(pid);
	if (actualStart === undefined) return false;
	return [started, actualStart].includes(UNKNOWN_START_TIME) ? hasRecentHeartbeat : actualStart === started;
}
