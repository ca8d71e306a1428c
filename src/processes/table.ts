/** What the operating system says about running processes. */
import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";

/** Holds a run's mark after those of its ancestors. Every process that the run starts inherits it. */
export const MARKS_VARIABLE = "PI_SUBAGENT_MARKS";

export interface ProcessInfo {
	pid: number;
	parent: number;
	/** Tells this process from a later one with the same ID. */
	started: string;
}

/** The live processes, or undefined where they cannot be listed. */
export function listProcesses(mark: string): (ProcessInfo & { marked: boolean })[] | undefined {
	const marking = new RegExp(`(?:^|[\\0 ])${MARKS_VARIABLE}=[\\w,-]*${mark}`);
	if (process.platform === "linux") {
		// A process older than this one cannot be of a run that this one started, or is part of.
		const since = Number(linuxProcess(process.pid)?.started);
		return readdirSync("/proc").flatMap((name) => {
			const info = /^\d+$/.test(name) ? linuxProcess(Number(name)) : undefined;
			return info
				? [{ ...info, marked: Number(info.started) >= since && marking.test(readProc(info.pid, "environ")) }]
				: [];
		});
	}
	if (process.platform === "win32") return undefined;
	const withEnvironment = process.platform === "darwin" ? "-E" : "-e";
	const { stdout, status, pid } = spawnSync(
		"/bin/ps",
		["-axww", withEnvironment, "-o", "pid=,ppid=,stat=,lstart=,command="],
		{
			encoding: "latin1",
			env: { LC_ALL: "C" },
			maxBuffer: 256 * 1024 * 1024,
		},
	);
	if (status !== 0) return undefined;
	return [...stdout.matchAll(/^ *(\d+) +(\d+) +[^Z ]\S* +(.{24})(.*)$/gm)]
		.map((row) => ({
			pid: Number(row[1]),
			parent: Number(row[2]),
			started: row[3] ?? "",
			marked: marking.test(row[4] ?? ""),
		}))
		.filter((info) => info.pid !== pid);
}

/** A value that changes when the ID passes to another process, or undefined if no process has the ID. */
export function processIdentity(pid: number): string | undefined {
	if (process.platform === "linux") return linuxProcess(pid)?.started;
	try {
		process.kill(pid, 0);
		return "0";
	} catch {
		return undefined;
	}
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
