/**
 * Blank processes: Node processes that load pi's code before their agent is known, which is most of a child's start-up
 * time. The host keeps at most one that no call has reserved, called the spare. This module is loaded early, so execa
 * is the only heavy package that it may import.
 */
import { statSync } from "node:fs";
import type { Socket } from "node:net";
import { join } from "node:path";
import { isEarlyStartAllowed, readEnvVariable } from "../domain/environment.ts";
import type { EnvVariableChanges } from "../domain/worktree.ts";
import { isMemoryNearlyFull } from "../processes/memory.ts";
import { tryOrLog } from "../util/debug.ts";
import { PACKAGE_ROOT } from "../util/paths.ts";
import { piCommand, piLibraryFilesOf } from "./host-command.ts";
import { type MarkedSubprocess, newChildProcessMarks, spawnWithProcessMarks } from "./spawn.ts";

const SPARE_IDLE_MS = 3 * 60_000;

/**
 * The IPC message that turns a blank process into a child: its working directory, arguments and environment variables.
 */
export interface ChildInvocation {
	cwd: string;
	args: string[];
	variables: EnvVariableChanges;
}

/** A process that has preloaded pi's code, and waits for the arguments with which to run pi as a child. */
export class BlankProcess {
	readonly #spawned: MarkedSubprocess;
	readonly #piFiles: string[];
	readonly #startFingerprint: string;

	/**
	 * Starts a blank process. Returns undefined if early start is off, if children do not run pi's own bundle under Node,
	 * or if spawning fails.
	 */
	static start(): BlankProcess | undefined {
		const isAllowed = isEarlyStartAllowed() && !readEnvVariable("PI_SUBAGENT_COMMAND");
		return tryOrLog("starting a blank process", () => {
			const piFiles = isAllowed ? piLibraryFilesOf(piCommand()[1]) : undefined;
			return piFiles && new BlankProcess(piFiles);
		});
	}

	private constructor(piFiles: string[]) {
		this.#piFiles = piFiles;
		this.#startFingerprint = startFingerprintOf(piFiles);
		this.#spawned = spawnWithProcessMarks(
			[process.execPath, join(PACKAGE_ROOT, "src", "launch", "load-pi.mjs"), ...piFiles],
			newChildProcessMarks(),
		);
		this.#setRef("unref");
	}

	get marks(): string[] {
		return this.#spawned.marks;
	}

	/**
	 * Whether the blank process can still become a child: false once it has died, or once the host's environment
	 * variables or pi's files have changed since it started.
	 */
	get isUsable(): boolean {
		return (
			this.#spawned.subprocess.nodeChildProcess.connected &&
			startFingerprintOf(this.#piFiles) === this.#startFingerprint
		);
	}

	/** Makes the blank process run pi with the given directory, arguments and variables, and returns the subprocess. */
	becomeChild(invocation: ChildInvocation): MarkedSubprocess {
		this.#setRef("ref");
		// A send error is ignored: it means that the process has just died, and its exit reports that.
		this.#spawned.subprocess.nodeChildProcess.send(invocation, () => {});
		return this.#spawned;
	}

	/** Kills the blank process with SIGKILL, which is safe because it has run no job and has nothing to clean up. */
	async discard(): Promise<void> {
		this.#setRef("ref");
		this.#spawned.subprocess.kill("SIGKILL");
		await this.#spawned.subprocess;
	}

	/** Sets whether the blank process and its pipes keep the host's event loop alive. An idle spare must not. */
	#setRef(method: "ref" | "unref"): void {
		const { nodeChildProcess } = this.#spawned.subprocess;
		const { channel, stdout, stderr } = nodeChildProcess;
		for (const handle of [nodeChildProcess, channel, stdout as Socket | null, stderr as Socket | null])
			handle?.[method]?.();
	}
}

/**
 * A fingerprint of what a blank process fixes at its start: the host's environment variables, and the inode and change
 * time of pi's files.
 */
function startFingerprintOf(piFiles: string[]): string {
	const versions = piFiles
		.map((file) => statSync(file, { throwIfNoEntry: false }))
		.map((stat) => [stat?.ino, stat?.ctimeMs]);
	return JSON.stringify([process.env, versions]);
}

let spare: { blank: BlankProcess; idleTimer: NodeJS.Timeout } | undefined;

/** Makes sure that a usable spare process exists, and restarts the timer that discards it when it stays idle. */
export function ensureSpareProcess(): void {
	if (isMemoryNearlyFull()) return;
	const blank = takeBlankProcess();
	if (blank) spare = { blank, idleTimer: setTimeout(discardSpareProcess, SPARE_IDLE_MS).unref() };
}

/** Hands over the spare process if it is still usable, and otherwise starts a new blank process. */
export function takeBlankProcess(): BlankProcess | undefined {
	const blank = removeSpare();
	if (blank?.isUsable) return blank;
	void blank?.discard();
	return BlankProcess.start();
}

/** Kills the spare process, if there is one, and resolves when it has exited. */
export async function discardSpareProcess(): Promise<void> {
	await removeSpare()?.discard();
}

function removeSpare(): BlankProcess | undefined {
	const { blank, idleTimer } = spare ?? {};
	clearTimeout(idleTimer);
	spare = undefined;
	return blank;
}
