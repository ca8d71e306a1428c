/**
 * Finds and ends the processes of one run: those with the run's mark in their environment, those in the process groups
 * that it started, and their descendants.
 */
import { setTimeout as delay } from "node:timers/promises";
import { logDebugError } from "../util/debug.ts";
import { errorCode } from "../util/text.ts";
import { processesInRecordedGroups } from "./groups.ts";
import { listProcesses, type ProcessInfo } from "./table.ts";

/** How long a process has to exit after SIGTERM before it is sent SIGKILL. */
export const SIGKILL_AFTER_MS = 5000;
/**
 * When to stop waiting for a run's processes. A process stuck in the kernel survives SIGKILL, and would hang the host.
 */
export const MAX_EXIT_WAIT_MS = SIGKILL_AFTER_MS + 2000;
/** How often the sweep lists the processes. It has to poll, since only a process's parent is notified of its exit. */
const POLL_MS = 25;

/** A key that stays the same for one process across listings, and differs for a later process that reuses the PID. */
const processKey = (info: ProcessInfo): string => `${info.pid}@${info.started}`;

/** The descendants of the process `root`, or undefined on a platform where processes cannot be listed. */
export function descendantProcessesOf(root: number, mark: string): ProcessInfo[] | undefined {
	const table = listProcesses(mark);
	const children = table?.filter((info) => info.parent === root);
	return table && children && withDescendants(table, children);
}

export interface ProcessSweepOptions {
	/** The marks of the run's child, with its own last. */
	marks: string[];
	/**
	 * The child's PID, while the child is alive. The sweep waits for the child to exit, but leaves signalling it to the
	 * host.
	 */
	root(): number | undefined;
	/** Processes of the run from an earlier listing. Once its parent has exited, a process cannot be found by descent. */
	known?: ProcessInfo[];
	/** Processes that were already sent SIGTERM. Many programs, including pi, skip their clean-up on a second SIGTERM. */
	alreadySignalled?: ProcessInfo[];
	/** True if an earlier host started the run, so the run's processes may be older than the current process. */
	isFromEarlierHost?: boolean;
}

/**
 * Sends SIGTERM to every process of a run, and SIGKILL to any that is left after five seconds. The generator yields the
 * milliseconds to wait between polls, because a host waits with timers while an exiting child can only block. It
 * returns the processes that are still there when the time is up.
 */
export function* sweepRunProcesses({
	marks,
	root,
	known = [],
	alreadySignalled: warned = [],
	isFromEarlierHost: isOlder,
}: ProcessSweepOptions): Generator<number, ProcessInfo[]> {
	const began = performance.now();
	const seen = new Set(known.map(processKey));
	const terminated = new Set(warned.map(processKey));
	let members: ProcessInfo[] = [];

	for (let waited = 0; waited < MAX_EXIT_WAIT_MS; waited = performance.now() - began) {
		const rootPid = root();
		const table = listProcesses(marks.at(-1) ?? "", isOlder) ?? [];
		for (const member of processesInRecordedGroups(table, marks)) seen.add(processKey(member));
		const spared = selfAndAncestors(table, process.pid);
		const seeds = table.filter(
			(info) => info.pid === rootPid || (!spared.has(info.pid) && (info.marked || seen.has(processKey(info)))),
		);
		members = withDescendants(table, seeds).filter((info) => !spared.has(info.pid));
		if (members.length === 0) break;
		for (const member of members.filter((info) => info.pid !== rootPid)) {
			if (waited >= SIGKILL_AFTER_MS) sendSignal(member.pid, "SIGKILL");
			else if (!terminated.has(processKey(member))) sendSignal(member.pid, "SIGTERM");
			seen.add(processKey(member));
			terminated.add(processKey(member));
		}
		yield POLL_MS;
	}
	return members;
}

/** Sweeps a run's processes from its host, and resolves with those that could not be ended. */
export async function endRunProcesses(options: ProcessSweepOptions): Promise<ProcessInfo[]> {
	const sweep = sweepRunProcesses(options);
	let step = sweep.next();
	for (; !step.done; step = sweep.next()) await delay(step.value);
	return step.value;
}

export function withDescendants(table: ProcessInfo[], seeds: ProcessInfo[]): ProcessInfo[] {
	const members = new Set(seeds);
	for (const member of members) {
		for (const info of table) if (info.parent === member.pid) members.add(info);
	}
	return [...members];
}

/**
 * The PIDs of a process and its ancestors. A child that sweeps its own run has to spare these, although they may be
 * marked.
 */
function selfAndAncestors(table: ProcessInfo[], pid: number): Set<number> {
	const pids = new Set([pid]);
	for (const known of pids) pids.add(table.find((info) => info.pid === known)?.parent ?? known);
	return pids;
}

export function sendSignal(pid: number, signal: NodeJS.Signals): void {
	try {
		process.kill(pid, signal);
	} catch (error) {
		// ESRCH means that the process exited by itself after it was listed.
		if (errorCode(error) !== "ESRCH") logDebugError(`sending ${signal} to process ${pid}`, error);
	}
}
