/**
 * Spawns a child process with its marks, the random values in its environment by which its descendants are found later.
 * This module is loaded early, so execa is the only heavy package that it may import.
 */
import { randomUUID } from "node:crypto";
import { execa, type Options, type ResultPromise } from "execa";
import type { EnvVariableChanges } from "../domain/worktree.ts";
import { inheritedProcessMarks, PROCESS_MARKS_VARIABLE } from "../processes/marks.ts";
import { SIGKILL_AFTER_MS } from "../processes/sweep.ts";

const SPAWN_OPTIONS = {
	stdin: "ignore",
	ipc: true,
	serialization: "json",
	// With buffering on, execa would keep all of the child's output and IPC messages in memory for its result.
	buffer: false,
	reject: false,
	forceKillAfterDelay: SIGKILL_AFTER_MS,
	// The child gets its own process group. In the terminal's group, Ctrl+C would kill the child before it could end the
	// commands that it started.
	detached: process.platform !== "win32",
	// execa must not kill the child when the host exits: the child notices that itself, and saves its work first.
	cleanup: false,
} as const satisfies Options;

/** A spawned subprocess, with the name of its program and the marks in its environment. */
export interface MarkedSubprocess {
	subprocess: ResultPromise<typeof SPAWN_OPTIONS>;
	command: string;
	/** The marks in the subprocess's environment: those inherited from its ancestors first, and its own last. */
	marks: string[];
}

/** The marks for a new child: those that this process inherited, followed by a new random one. */
export const newChildProcessMarks = (): string[] => [...inheritedProcessMarks(), randomUUID()];

export function spawnWithProcessMarks(
	[command, ...args]: [string, ...string[]],
	marks: string[],
	{ cwd, variables }: { cwd?: string; variables?: EnvVariableChanges } = {},
): MarkedSubprocess {
	const changes = Object.entries(variables ?? {}).map(([name, value]) => [name, value ?? undefined]);
	const env = { ...Object.fromEntries(changes), [PROCESS_MARKS_VARIABLE]: marks.join(",") };
	const subprocess = execa(command, args, { ...SPAWN_OPTIONS, cwd, env });
	// execa's IPC listener is removed. It queues every message and handles only one per turn of the event loop, so a long
	// transcript would pile up in memory.
	subprocess.nodeChildProcess.removeAllListeners("message");
	return { subprocess, command, marks };
}
