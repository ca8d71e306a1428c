/** One pi process, from its start until nothing of it is left. */
import { type ChildProcess, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { rmSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import { endTree, KILL_AFTER_MS } from "../processes/sweep.ts";
import { MARKS_VARIABLE } from "../processes/table.ts";
import { Channel } from "../protocol/channel.ts";
import type { ChildMessage, HostMessage } from "../protocol/messages.ts";
import { atMost } from "../util/abort.ts";
import { scratchDirectory } from "../util/paths.ts";
import { type ChildEvent, eventReader } from "./events.ts";
import { piCommand } from "./host-command.ts";
import { type Launch, prepareArguments } from "./launch.ts";

/** How long a child that has answered gets to exit by itself. An extension with a timer would keep it for ever. */
const EXIT_GRACE_MS = 1000;
/** How long to wait for the rest of the output. A process that escaped the clean-up may hold the pipes open. */
const DRAIN_MS = 500;
const STDERR_KEPT = 4000;

export type Exit = { code: number | null; signal: NodeJS.Signals | null } | { error: Error; command: string };

export class Child {
	readonly channel: Channel<HostMessage, ChildMessage>;
	readonly exited: Promise<Exit>;
	onEvent: (event: ChildEvent) => void = () => {};
	onOutput: () => void = () => {};
	stderr = "";
	readonly #mark = randomUUID();
	readonly #process: ChildProcess;
	readonly #closed: Promise<unknown>;
	#exit: Exit | undefined;
	#ended: Promise<void> | undefined;

	constructor(launch: Launch) {
		const [command, ...prefix] = piCommand();
		const marks = [process.env[MARKS_VARIABLE], this.#mark].filter(Boolean).join(",");
		try {
			this.#process = spawn(command, [...prefix, ...prepareArguments(launch, scratchDirectory(this.#mark))], {
				cwd: launch.cwd,
				env: { ...process.env, ...launch.variables, [MARKS_VARIABLE]: marks },
				stdio: ["ignore", "pipe", "pipe", "ipc"],
				// Out of the terminal's process group: Ctrl+C would end it before it could end its commands.
				detached: process.platform !== "win32",
				windowsHide: true,
			});
		} catch (error) {
			this.#removeScratch();
			throw error;
		}
		this.channel = new Channel(this.#process);
		this.#closed = new Promise((resolve) => this.#process.once("close", resolve));
		this.exited = new Promise((resolve) => {
			const record = (exit: Exit): void => {
				this.#exit ??= exit;
				resolve(exit);
			};
			this.#process.on("error", (error) => record({ error, command }));
			this.#process.once("exit", (code, signal) => record({ code, signal }));
		});
		const read = eventReader((event) => this.onEvent(event));
		this.#process.stdout?.on("data", (chunk: Buffer) => {
			this.onOutput();
			read(chunk);
		});
		this.#process.stderr?.setEncoding("utf8").on("data", (text: string) => {
			this.stderr = (this.stderr + text).slice(-STDERR_KEPT);
		});
	}

	get hasExited(): boolean {
		return this.#exit !== undefined;
	}

	/** Ends it now, with all that it started. Resolves when they are gone and their output is read. */
	kill(): Promise<void> {
		this.#ended ??= this.#endTree().then(() => this.#release());
		return this.#ended;
	}

	/** Lets a child that has answered exit, and then ends what is left. */
	reap(keepProcesses: boolean): Promise<void> {
		this.#ended ??= atMost(EXIT_GRACE_MS, this.exited)
			.then(() => (keepProcesses ? this.#endChildAlone() : this.#endTree()))
			.then(() => this.#release());
		return this.#ended;
	}

	async #endTree(): Promise<void> {
		for (const pause of endTree(this.#mark, () => (this.hasExited ? undefined : this.#process.pid))) await delay(pause);
	}

	async #endChildAlone(): Promise<void> {
		for (const signal of ["SIGTERM", "SIGKILL"] as const) {
			if (!this.hasExited) this.#process.kill(signal);
			await atMost(KILL_AFTER_MS, this.exited);
		}
	}

	async #release(): Promise<void> {
		await atMost(DRAIN_MS, this.#closed);
		this.#process.stdout?.destroy();
		this.#process.stderr?.destroy();
		if (this.#process.connected) this.#process.disconnect();
		this.#process.unref();
		this.#removeScratch();
	}

	#removeScratch(): void {
		try {
			rmSync(scratchDirectory(this.#mark), { recursive: true, force: true });
		} catch {
			// It is in the temporary folder, which the system clears.
		}
	}
}
