/** Measures the memory of processes, and tells whether the machine or its container is about to run out. */
import { existsSync, readFileSync } from "node:fs";
import { freemem, totalmem } from "node:os";
import { ps, readProc, runSystemProgram } from "./table.ts";

/** Below this much free memory, no further child starts. */
const RESERVE_BYTES = 400 * 2 ** 20;

/** Maps each PID to the bytes that its process uses. Works on Linux and macOS. */
export function memoryOfProcesses(pids: number[]): Map<number, number> {
	if (process.platform === "linux") return new Map(pids.map((pid) => [pid, proportionalSetSizeOf(pid)]));
	const rows = (pids.length > 0 && ps(["-o", "pid=,rss=", "-p", pids.join(",")])) || "";
	return new Map(
		[...rows.matchAll(/(\d+) +(\d+)/g)].map(([, pid, kilobytes]) => [Number(pid), Number(kilobytes) * 1024]),
	);
}

/** The PSS divides a page among the processes that share it. Pages of files are left out, since Linux can drop them. */
function proportionalSetSizeOf(pid: number): number {
	const rollup = readProc(pid, "smaps_rollup");
	const kilobytesOf = (field: string): number => Number(new RegExp(`^${field}: +(\\d+)`, "m").exec(rollup)?.[1] ?? 0);
	return (kilobytesOf("Pss") - kilobytesOf("Pss_File") + kilobytesOf("SwapPss")) * 1024;
}

export const commandLineOf = (pid: number): string =>
	(process.platform === "linux"
		? readProc(pid, "cmdline")
		: (ps(["-o", "command=", "-p", String(pid)]) ?? "")
	).replaceAll("\0", " ");

/** @param promisedBytes What processes that have just started will take, and do not use yet. */
export function isMemoryNearlyFull(promisedBytes = 0): boolean {
	const needed = RESERVE_BYTES + promisedBytes;
	if (freemem() < needed) return process.platform !== "darwin" || isMacUnderMemoryPressure();
	const isInContainer = process.constrainedMemory() > 0 && process.constrainedMemory() < totalmem();
	return (
		isInContainer &&
		process.availableMemory() < needed &&
		process.availableMemory() + containerFileCacheBytes() < needed
	);
}

/** macOS fills its memory with caches, so little is ever free. Its own pressure level is 1, 2 or, if critical, 4. */
function isMacUnderMemoryPressure(): boolean {
	return Number(runSystemProgram("/usr/sbin/sysctl", ["-n", "kern.memorystatus_vm_pressure_level"])) >= 4;
}

/** A container's usage includes cached files, which Linux drops when it needs the room. */
function containerFileCacheBytes(): number {
	const group = /^0::(.*)$/m.exec(readProc(process.pid, "cgroup"))?.[1] ?? "";
	// The first path is for version 2 of cgroups, and the second for version 1.
	const path = [`/sys/fs/cgroup${group}/memory.stat`, "/sys/fs/cgroup/memory/memory.stat"].find(existsSync);
	const fields = path ? readFileSync(path, "utf8").matchAll(/^(?:in)?active_file (\d+)$/gm) : [];
	return [...fields].reduce((sum, [, bytes]) => sum + Number(bytes), 0);
}
