/** Starts the process of a child, under a new mark. Of the packages, this loads only execa. */
import { randomUUID } from "node:crypto";
import { execa, type Options, type ResultPromise } from "execa";
import { inheritedMarks, MARKS_VARIABLE } from "../processes/marks.ts";
import { KILL_AFTER_MS } from "../processes/sweep.ts";

const OPTIONS = {
	stdin: "ignore",
	ipc: true,
	serialization: "json",
	// execa would keep all output and every message for its result.
	buffer: false,
	reject: false,
	forceKillAfterDelay: KILL_AFTER_MS,
	// Out of the terminal's process group: Ctrl+C would end it before it could end its commands.
	detached: process.platform !== "win32",
	// The child notices that its host is gone, and saves its work before it exits.
	cleanup: false,
} as const satisfies Options;

export interface Spawned {
	subprocess: ResultPromise<typeof OPTIONS>;
	command: string;
	/** Its own is last. */
	marks: string[];
}

export const newMarks = (): string[] => [...inheritedMarks(), randomUUID()];

export function spawnMarked(
	[command, ...args]: [string, ...string[]],
	marks: string[],
	{ cwd, variables }: { cwd?: string; variables?: Record<string, string> } = {},
): Spawned {
	const env = { ...variables, [MARKS_VARIABLE]: marks.join(",") };
	const subprocess = execa(command, args, { ...OPTIONS, cwd, env });
	// execa queues every message for readers of its own, one a turn of the event loop, so a long transcript would pile up.
	subprocess.nodeChildProcess.removeAllListeners("message");
	return { subprocess, command, marks };
}
