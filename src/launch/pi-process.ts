/** Manages one pi subprocess: reads its output, and ends it together with every process that it started. */

import { readEnvVariable } from "../domain/environment.ts";
import { hasUnkillableProcessGroup } from "../processes/groups.ts";
import { killProcessTree } from "../processes/kill-tree.ts";
import { removeScratchDirectory } from "../processes/marks.ts";
import { descendantProcessesOf, endRunProcesses, MAX_EXIT_WAIT_MS, SIGKILL_AFTER_MS } from "../processes/sweep.ts";
import { WindowsJob } from "../processes/windows-job.ts";
import { IpcChannel } from "../protocol/channel.ts";
import type { HostMessage } from "../protocol/messages.ts";
import { adviceForResourceError } from "../util/files.ts";
import { errorMessage, joinFirstItems, oneLine } from "../util/text.ts";
import { awaitWithTimeout } from "../util/waiting.ts";
import { createChildEventReader } from "./events.ts";
import type { Child, ChildExit, StdoutListener } from "./launcher.ts";
import { removeStaleSandboxPlaceholders } from "./placeholders.ts";
import type { MarkedSubprocess } from "./spawn.ts";

/**
 * How long a child that has answered gets to exit by itself. An extension with a running timer would otherwise keep the
 * child alive forever.
 */
const EXIT_GRACE_MS = 1000;
/**
 * How long to wait for a child's remaining output after it exits. The wait is bounded because a process that escaped
 * the clean-up may hold the pipes open.
 */
const DRAIN_MS = 500;
const STDERR_KEPT = 4000;

/** A running pi subprocess, with its IPC channel, its stdout events and its clean-up. */
export class PiProcess implements Child {
	readonly channel: IpcChannel<HostMessage>;
	readonly exited: Promise<void>;
	hasExited = false;
	readonly marks: string[];
	readonly #command: string;
	readonly #process: MarkedSubprocess["subprocess"];
	/** On Windows, the job that holds the child's processes, or the error that kept the job from being made. */
	readonly #job: WindowsJob | Error | undefined;
	/** Says which of the child's processes may have outlived it, once that is known. */
	#survivors: string | undefined;
	#listener: StdoutListener | undefined;
	#stderr = "";
	#ended: Promise<ChildExit> | undefined;

	constructor({ subprocess, command, marks }: MarkedSubprocess) {
		this.#process = subprocess;
		this.#command = command;
		this.marks = marks;
		const { nodeChildProcess, stdout, stderr, pid } = this.#process;
		this.#job = process.platform === "win32" && pid !== undefined ? windowsJobFor(pid) : undefined;
		this.channel = new IpcChannel(nodeChildProcess);
		// `exited` listens for Node's `exit` event, because execa's promise also waits for the pipes to close, and a
		// process that the child left behind may hold them open.
		const exit = new Promise((resolve) => nodeChildProcess.once("exit", resolve));
		this.exited = Promise.race([exit, this.#process]).then(() => {
			this.hasExited = true;
		});
		const read = createChildEventReader((event) => this.#listener?.onEvent(event));
		stdout.on("data", (chunk: Buffer) => {
			this.#listener?.onOutput();
			read(chunk);
		});
		stderr.setEncoding("utf8").on("data", (text: string) => {
			this.#stderr = (this.#stderr + text).slice(-STDERR_KEPT);
		});
	}

	watch(listener: StdoutListener): void {
		this.#listener = listener;
	}

	kill(): Promise<ChildExit> {
		this.#ended ??= this.#endWithAllProcesses().then(() => this.#release());
		return this.#ended;
	}

	reap(keepProcesses: boolean): Promise<ChildExit> {
		this.#ended ??= awaitWithTimeout(EXIT_GRACE_MS, this.exited)
			.then(() => (keepProcesses ? this.#endChildOnly() : this.#endWithAllProcesses()))
			.then(() => this.#release());
		return this.#ended;
	}

	mayLeaveProcesses(): boolean {
		return this.#job instanceof Error || hasUnkillableProcessGroup(this.marks);
	}

	async #endWithAllProcesses(): Promise<void> {
		if (this.#job instanceof WindowsJob) {
			if (await this.#job.terminate(MAX_EXIT_WAIT_MS)) return this.#endChildOnly();
			this.#survivors = "Windows did not end all of its processes. Look for them in Task Manager.";
		}
		const root = (): number | undefined => (this.hasExited ? undefined : this.#process.pid);
		const [pid, { marks }] = [root(), this];
		const known = pid === undefined ? [] : descendantProcessesOf(pid, marks.at(-1) ?? "");
		const isTreeSignalled = pid !== undefined && known?.length !== 0 && (await killProcessTree(pid));
		const childIsGone = isTreeSignalled ? this.#killAfterGrace() : this.#endChildOnly();
		// Processes that have left the child's process tree, such as daemons, are found by their mark or their group.
		const left = await endRunProcesses({ marks, root, known, alreadySignalled: isTreeSignalled ? known : [] });
		await childIsGone;
		const ids = left.map((survivor) => String(survivor.pid));
		if (ids.length > 0)
			this.#survivors = `these processes of its run could not be ended, and may be another user's: ${joinFirstItems(ids, 10)}`;
		// Without a job, only `taskkill` is left, which misses each process whose parent has exited.
		if (this.#job instanceof Error)
			this.#survivors = `commands that it started may still be running, because its processes could not be followed (${oneLine(this.#job.message, 100)}). Look for them in Task Manager, and reinstall this extension with its optional packages.`;
	}

	/** Ends the child but not its descendants. execa sends SIGTERM, and SIGKILL later if the child is still alive. */
	async #endChildOnly(): Promise<void> {
		if (!this.hasExited) this.#process.kill();
		await awaitWithTimeout(MAX_EXIT_WAIT_MS, this.exited);
	}

	async #killAfterGrace(): Promise<void> {
		await awaitWithTimeout(SIGKILL_AFTER_MS, this.exited);
		if (!this.hasExited) this.#process.kill("SIGKILL");
		await awaitWithTimeout(MAX_EXIT_WAIT_MS - SIGKILL_AFTER_MS, this.exited);
	}

	/** Closes the ended child's pipes, removes its temporary files, and returns how it exited. */
	async #release(): Promise<ChildExit> {
		const { nodeChildProcess, stdout, stderr, pid } = this.#process;
		await awaitWithTimeout(DRAIN_MS, this.#process);
		stdout.destroy();
		stderr.destroy();
		if (nodeChildProcess.connected) nodeChildProcess.disconnect();
		nodeChildProcess.unref();
		if (this.#job instanceof WindowsJob) this.#job.release();
		removeScratchDirectory(this.marks);
		removeStaleSandboxPlaceholders();
		if (pid === undefined) return { failedToStart: this.#startErrorOf(await this.#process) };
		const { exitCode, signalCode } = nodeChildProcess;
		return {
			code: exitCode ?? undefined,
			signal: signalCode ?? undefined,
			stderr: this.#stderr,
			survivors: this.#survivors,
		};
	}

	#startErrorOf({ cause }: { cause?: unknown }): Error {
		const advice =
			adviceForResourceError(cause) ?? (readEnvVariable("PI_SUBAGENT_COMMAND") && "Check PI_SUBAGENT_COMMAND");
		return new Error(`Could not start ${this.#command}: ${errorMessage(cause)}.${advice ? ` ${advice}.` : ""}`, {
			cause,
		});
	}
}

function windowsJobFor(pid: number): WindowsJob | Error {
	try {
		return new WindowsJob(pid);
	} catch (error) {
		return new Error(errorMessage(error), { cause: error });
	}
}
