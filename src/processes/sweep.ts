/** Ends the processes of one run: those that descend from its child or carry its mark, and no others. */
import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { listProcesses, type ProcessInfo } from "./table.ts";

export const KILL_AFTER_MS = 5000;
/** A process stuck in the kernel outlasts SIGKILL; waiting for it would hang the host. */
const GIVE_UP_AFTER_MS = KILL_AFTER_MS + 2000;
const POLL_MS = 25;

/**
 * Sends SIGTERM to the tree, then SIGKILL to what is left after five seconds. It yields the times to wait, because
 * a host waits with timers and an exiting child can only block.
 *
 * @param root The child's process ID while it lives. After that the ID may be someone else's.
 */
export function* endTree(mark: string, root: () => number | undefined): Generator<number, void> {
	const began = performance.now();
	const signalled = new Set<string>();
	const identity = (info: ProcessInfo): string => `${info.pid}@${info.started}`;

	for (let waited = 0; waited < GIVE_UP_AFTER_MS; waited = performance.now() - began) {
		const signal = waited < KILL_AFTER_MS ? "SIGTERM" : "SIGKILL";
		const rootPid = root();
		const table = listProcesses(mark);
		if (!table) {
			if (rootPid === undefined || rootPid === process.pid) return;
			if (signalled.size === 0 || signal === "SIGKILL") signalUnlisted(rootPid, signal);
			signalled.add("root");
		} else {
			// One that was signalled stays a member, though the end of its parent has cut it from the tree.
			const seeds = table.filter((info) => info.marked || info.pid === rootPid || signalled.has(identity(info)));
			const spared = lineage(table, process.pid);
			const members = withDescendants(
				table,
				seeds.filter((info) => info.pid === rootPid || !spared.has(info.pid)),
			);
			const targets = members.filter((info) => !spared.has(info.pid));
			if (targets.length === 0) return;
			// The child hears first, so that it does not take the end of its command for a result and go on.
			targets.sort((a, b) => Number(b.pid === rootPid) - Number(a.pid === rootPid));
			for (const target of targets) {
				// pi skips its clean-up on a second SIGTERM.
				if (signal === "SIGKILL" || !signalled.has(identity(target))) send(target.pid, signal);
				signalled.add(identity(target));
			}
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

function signalUnlisted(pid: number, signal: NodeJS.Signals): void {
	if (process.platform === "win32") {
		const taskkill = join(process.env.SystemRoot ?? "C:\\Windows", "System32", "taskkill.exe");
		spawnSync(taskkill, ["/pid", String(pid), "/t", "/f"], { stdio: "ignore", windowsHide: true });
	} else {
		send(-pid, signal);
	}
}

function send(pid: number, signal: NodeJS.Signals): void {
	try {
		process.kill(pid, signal);
	} catch {
		// It ended by itself after the listing.
	}
}
