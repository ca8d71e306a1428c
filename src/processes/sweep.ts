/** Finds and ends the processes of one run: those that carry its mark or descend from one that does, and no others. */
import { debug } from "../util/debug.ts";
import { errorCode } from "../util/text.ts";
import { listProcesses, type ProcessInfo } from "./table.ts";

export const KILL_AFTER_MS = 5000;
/** A process stuck in the kernel outlasts SIGKILL; waiting for it would hang the host. */
export const GIVE_UP_AFTER_MS = KILL_AFTER_MS + 2000;
/** The system announces the end of a process to its parent alone, so the rest are watched by looking again. */
const POLL_MS = 25;

const identity = (info: ProcessInfo): string => `${info.pid}@${info.started}`;

/** The processes under `root`, or undefined where they cannot be listed. */
export function descendantsOf(root: number, mark: string): ProcessInfo[] | undefined {
	const table = listProcesses(mark);
	const children = table?.filter((info) => info.parent === root);
	return table && children && withDescendants(table, children);
}

export interface SweepOptions {
	mark: string;
	/** The child's process ID while it lives. The sweep waits for the child, and leaves signalling it to its parent. */
	root(): number | undefined;
	/** Members that are known from an earlier look, since the end of its parent cuts a process from the tree. */
	known?: ProcessInfo[];
	/** Members that have had their SIGTERM. Many programs, pi among them, skip their clean-up on a second one. */
	warned?: ProcessInfo[];
	/** The run is of an earlier host. */
	isOlder?: boolean;
}

/**
 * Sends SIGTERM to each member, and SIGKILL to what is left after five seconds. It yields the times to wait, because
 * a host waits with timers and an exiting child can only block.
 */
export function* sweep({ mark, root, known = [], warned = [], isOlder }: SweepOptions): Generator<number, void> {
	const began = performance.now();
	const seen = new Set(known.map(identity));
	const terminated = new Set(warned.map(identity));

	for (let waited = 0; waited < GIVE_UP_AFTER_MS; waited = performance.now() - began) {
		const rootPid = root();
		const table = listProcesses(mark, isOlder) ?? [];
		const spared = lineage(table, process.pid);
		const seeds = table.filter(
			(info) => info.pid === rootPid || (!spared.has(info.pid) && (info.marked || seen.has(identity(info)))),
		);
		const members = withDescendants(table, seeds).filter((info) => !spared.has(info.pid));
		if (members.length === 0) return;
		for (const member of members.filter((info) => info.pid !== rootPid)) {
			if (waited >= KILL_AFTER_MS) send(member.pid, "SIGKILL");
			else if (!terminated.has(identity(member))) send(member.pid, "SIGTERM");
			seen.add(identity(member));
			terminated.add(identity(member));
		}
		yield POLL_MS;
	}
}

function withDescendants(table: ProcessInfo[], seeds: ProcessInfo[]): ProcessInfo[] {
	const members = new Set(seeds);
	for (const member of members) {
		for (const info of table) if (info.parent === member.pid) members.add(info);
	}
	return [...members];
}

/** This process and those above it. In a child they carry the mark too. */
function lineage(table: ProcessInfo[], pid: number): Set<number> {
	const pids = new Set([pid]);
	for (const known of pids) pids.add(table.find((info) => info.pid === known)?.parent ?? known);
	return pids;
}

function send(pid: number, signal: NodeJS.Signals): void {
	try {
		process.kill(pid, signal);
	} catch (error) {
		// ESRCH means that it ended by itself after the listing.
		if (errorCode(error) !== "ESRCH") debug(`sending ${signal} to process ${pid}`, error);
	}
}
