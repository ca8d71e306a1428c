/** What the operating system says about running processes. */
import { readdirSync, readFileSync, readlinkSync } from "node:fs";
import { hostname } from "node:os";
import { attempt } from "../util/debug.ts";
import { requireLibrary } from "../util/lazy.ts";
import { errorCode } from "../util/text.ts";
import { MARKS_VARIABLE } from "./marks.ts";

/** The start time of a process on a system that does not tell it. */
export const UNKNOWN_START = "0";
const PS = "/bin/ps";

export interface ProcessInfo {
	pid: number;
	parent: number;
	/** Tells this process from a later one with the same ID. */
	started: string;
}

/**
 * The live processes, or undefined where they cannot be listed.
 *
 * @param isOlder Whether the mark's run began before this process did.
 */
export function listProcesses(mark: string, isOlder = false): (ProcessInfo & { marked: boolean })[] | undefined {
	const marking = new RegExp(`(?:^|[\\0 ])${MARKS_VARIABLE}=[\\w,-]*${mark}`);
	if (process.platform === "linux") {
		// A process older than this one cannot be of a run that this one started, or is part of.
		const since = isOlder ? 0 : Number(linuxProcess(process.pid)?.started);
		return attempt("listing processes", () => readdirSync("/proc"))?.flatMap((name) => {
			const info = /^\d+$/.test(name) ? linuxProcess(Number(name)) : undefined;
			return info
				? [{ ...info, marked: Number(info.started) >= since && marking.test(readProc(info.pid, "environ")) }]
				: [];
		});
	}
	if (process.platform === "win32") return undefined;
	const withEnvironment = process.platform === "darwin" ? "-E" : "-e";
	const table = ps(["-axww", withEnvironment, "-o", "pid=,ppid=,stat=,lstart=,command="]);
	if (table === undefined) return undefined;
	return [...table.matchAll(/^ *(\d+) +(\d+) +[^Z ]\S* +(.{24})(.*)$/gm)]
		.filter((row) => !(Number(row[2]) === process.pid && row[4]?.trim().startsWith(PS)))
		.map((row) => ({
			pid: Number(row[1]),
			parent: Number(row[2]),
			started: row[3] ?? "",
			marked: marking.test(row[4] ?? ""),
		}));
}

/** When a process started, which tells it from a later one with its ID. Undefined if no process has the ID. */
export function startOfProcess(pid: number): string | undefined {
	if (process.platform === "linux") return linuxProcess(pid)?.started;
	try {
		process.kill(pid, 0);
	} catch (error) {
		if (errorCode(error) !== "EPERM") return undefined;
	}
	if (process.platform === "win32") return UNKNOWN_START;
	return ps(["-o", "lstart=", "-p", String(pid)])?.replace(/\W/g, "") || UNKNOWN_START;
}

/** Equal for two processes only if a process ID means the same to both. On Linux, a new host name does not change it. */
export function processSpace(): string {
	const kernel = (): string =>
		`${readFileSync("/proc/sys/kernel/random/boot_id", "latin1").trim()} ${readlinkSync("/proc/self/ns/pid")}`;
	return (process.platform === "linux" ? attempt("identifying the kernel", kernel) : undefined) ?? hostname();
}

/** Synchronous, since an exit handler needs it too. */
function ps(args: string[]): string | undefined {
	const { execaSync } = requireLibrary<typeof import("execa")>("execa");
	const options = { env: { LC_ALL: "C", TZ: "UTC" }, extendEnv: false, maxBuffer: 256 * 1024 * 1024 };
	return attempt("listing processes", () => execaSync(PS, args, options).stdout);
}

function linuxProcess(pid: number): ProcessInfo | undefined {
	const stat = readProc(pid, "stat");
	// The command name, in brackets, may itself hold spaces and brackets.
	const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
	const [state, parent, started] = [fields[0], fields[1], fields[19]];
	return started === undefined || state === "Z" ? undefined : { pid, parent: Number(parent), started };
}

function readProc(pid: number, file: string): string {
	try {
		return readFileSync(`/proc/${pid}/${file}`, "latin1");
	} catch {
		// It has ended, or it is another user's.
		return "";
	}
}
