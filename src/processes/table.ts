/** Reads the operating system's process table, from `/proc` on Linux and from `ps` on other POSIX systems. */

import { readdirSync, readFileSync, readlinkSync } from "node:fs";
import { hostname, uptime } from "node:os";
import { tryOrLog } from "../util/debug.ts";
import { requireLazily } from "../util/lazy.ts";
import { errorCode } from "../util/text.ts";
import { windowsStartTimeOf } from "./kernel32.ts";
import { PROCESS_MARKS_VARIABLE } from "./marks.ts";

/** Stands for the start time of a process when the operating system does not report one. */
export const UNKNOWN_START_TIME = "0";
const PS = "/bin/ps";

export interface ProcessInfo {
	pid: number;
	parent: number;
	/** The start time of the process, which distinguishes it from a later process that reuses the PID. */
	started: string;
	/** The start time in epoch milliseconds, to within a second. */
	startedAt: number;
	/** The ID of the process's group. */
	group: number;
}

/**
 * Lists the live processes, and says of each whether its environment has `mark`. Returns undefined if processes cannot
 * be listed, as on Windows.
 *
 * @param isOlder Whether the marked run began before the current process did.
 */
export function listProcesses(mark: string, isOlder = false): (ProcessInfo & { marked: boolean })[] | undefined {
	const markPattern = new RegExp(`(?:^|[\\0 ])${PROCESS_MARKS_VARIABLE}=[\\w,-]*${mark}`);
	if (process.platform === "linux") {
		// Skip reading the environment of processes older than this one, which cannot belong to a run that it started or is
		// in.
		const since = isOlder ? 0 : Number(linuxProcess(process.pid)?.started);
		const bootedAt = Date.now() - uptime() * 1000;
		return tryOrLog("listing processes", () => readdirSync("/proc"))?.flatMap((name) => {
			const info = /^\d+$/.test(name) ? linuxProcess(Number(name), bootedAt) : undefined;
			return info
				? [{ ...info, marked: Number(info.started) >= since && markPattern.test(readProc(info.pid, "environ")) }]
				: [];
		});
	}
	if (process.platform === "win32") return undefined;
	const withEnvironment = process.platform === "darwin" ? "-E" : "-e";
	const table = ps(["-axww", withEnvironment, "-o", "pid=,ppid=,pgid=,stat=,lstart=,command="]);
	if (table === undefined) return undefined;
	return [...table.matchAll(/^ *(\d+) +(\d+) +(\d+) +[^Z ]\S* +(.{24})(.*)$/gm)]
		.filter(([, , parent, , , command]) => !(Number(parent) === process.pid && command?.trim().startsWith(PS)))
		.map(([, pid, parent, group, lstart, command = ""]) => ({
			pid: Number(pid),
			parent: Number(parent),
			group: Number(group),
			started: compactStartTime(lstart),
			startedAt: Date.parse(`${lstart} UTC`),
			marked: markPattern.test(command),
		}));
}

/**
 * The start time of a process, which distinguishes it from a later one with its PID. Undefined if the PID is not in
 * use.
 */
export function processStartTime(pid: number): string | undefined {
	if (process.platform === "linux") return linuxProcess(pid)?.started;
	try {
		process.kill(pid, 0);
	} catch (error) {
		if (errorCode(error) !== "EPERM") return undefined;
	}
	if (process.platform === "win32")
		return tryOrLog("reading a start time", () => windowsStartTimeOf(pid)) ?? UNKNOWN_START_TIME;
	return compactStartTime(ps(["-o", "lstart=", "-p", String(pid)]));
}

/** Reduces a start time from `ps` to letters and digits, so that it can be part of a file name. */
const compactStartTime = (lstart: string | undefined): string => lstart?.replace(/\W/g, "") || UNKNOWN_START_TIME;

/**
 * Identifies the current PID namespace: two processes get the same value only if a PID means the same to both. On Linux
 * the value is the boot ID and the namespace's inode, so it survives a change of host name. Elsewhere it is the host
 * name.
 */
export function pidNamespaceId(): string {
	const kernel = (): string =>
		`${readFileSync("/proc/sys/kernel/random/boot_id", "latin1").trim()} ${readlinkSync("/proc/self/ns/pid")}`;
	return (process.platform === "linux" ? tryOrLog("identifying the kernel", kernel) : undefined) ?? hostname();
}

export const ps = (args: string[]): string | undefined => runSystemProgram(PS, args);

/** Runs a program and returns its stdout. The call is synchronous, because a child's exit handler also lists processes. */
export function runSystemProgram(program: string, args: string[]): string | undefined {
	const { execaSync } = requireLazily<typeof import("execa")>("execa");
	const options = { env: { LC_ALL: "C", TZ: "UTC" }, extendEnv: false, maxBuffer: 256 * 1024 * 1024 };
	return tryOrLog(`running ${program}`, () => execaSync(program, args, options).stdout);
}

function linuxProcess(pid: number, bootedAt = 0): ProcessInfo | undefined {
	const stat = readProc(pid, "stat");
	// The command name in `/proc/<pid>/stat` is in parentheses, and may itself contain spaces and parentheses.
	const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
	const [state, parent, group, started] = [fields[0], fields[1], fields[2], fields[19]];
	if (started === undefined || state === "Z") return undefined;
	// Linux counts the start time in hundredths of a second since it booted.
	return { pid, parent: Number(parent), group: Number(group), started, startedAt: bootedAt + Number(started) * 10 };
}

export function readProc(pid: number, file: string): string {
	try {
		return readFileSync(`/proc/${pid}/${file}`, "latin1");
	} catch {
		// The process has exited, or belongs to another user.
		return "";
	}
}
