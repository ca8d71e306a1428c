/** One pi process, from its start until nothing of it is left. */
import { rmSync, statSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import { execa, type Options, type Result, type ResultPromise } from "execa";
import { v4 as randomUuid } from "uuid";
import { variable } from "../domain/environment.ts";
import { killTree } from "../processes/kill-tree.ts";
import { inheritedMarks, MARKS_VARIABLE, scratchDirectory } from "../processes/marks.ts";
import { descendantsOf, GIVE_UP_AFTER_MS, KILL_AFTER_MS, sweep } from "../processes/sweep.ts";
import { Channel } from "../protocol/channel.ts";
import type { HostMessage } from "../protocol/messages.ts";
import { attempt } from "../util/debug.ts";
import { adviceOnShortage, writing } from "../util/files.ts";
import { errorMessage } from "../util/text.ts";
import { atMost } from "../util/waiting.ts";
import { eventReader } from "./events.ts";
import { piCommand } from "./host-command.ts";
import { type Launch, prepareArguments } from "./launch.ts";
import type { Child, Exit, Launcher, StdoutListener } from "./launcher.ts";

/** How long a child that has answered gets to exit by itself. An extension with a timer would keep it for ever. */
const EXIT_GRACE_MS = 1000;
/** How long to wait for the rest of the output. A process that escaped the clean-up may hold the pipes open. */
const DRAIN_MS = 500;
const STDERR_KEPT = 4000;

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

/** Starts a whole pi for each child. */
export const coldLauncher: Launcher = {
	start: (launch) => new PiProcess(launch),
	fingerprint(launch) {
		const { history } = launch;
		const stored = history && "path" in history ? statSync(history.path, { throwIfNoEntry: false }) : undefined;
		return JSON.stringify([launch, stored?.size, stored?.mtimeMs]);
	},
};

class PiProcess implements Child {
	readonly channel: Channel<HostMessage>;
	readonly exited: Promise<void>;
	hasExited = false;
	readonly #mark = randomUuid();
	readonly #scratch: string;
	readonly #command: string;
	readonly #process: ResultPromise<typeof OPTIONS>;
	#listener: StdoutListener | undefined;
	#stderr = "";
	#ended: Promise<Exit> | undefined;

	constructor(launch: Launch) {
		const marks = [...inheritedMarks(), this.#mark];
		const [command, ...prefix] = piCommand();
		this.#command = command;
		this.#scratch = scratchDirectory(marks);
		try {
			const args = writing("its temporary files", () => prepareArguments(launch, this.#scratch));
			const env = { ...launch.variables, [MARKS_VARIABLE]: marks.join(",") };
			this.#process = execa(command, [...prefix, ...args], { ...OPTIONS, cwd: launch.cwd, env });
		} catch (error) {
			this.#removeScratch();
			throw error;
		}

		const { nodeChildProcess, stdout, stderr } = this.#process;
		this.channel = new Channel(nodeChildProcess);
		// execa's own promise also waits for the pipes, which a process that the child left behind may hold.
		const exit = new Promise((resolve) => nodeChildProcess.once("exit", resolve));
		this.exited = Promise.race([exit, this.#process]).then(() => {
			this.hasExited = true;
		});
		const read = eventReader((event) => this.#listener?.onEvent(event));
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

	kill(): Promise<Exit> {
		this.#ended ??= this.#endWithAllProcesses().then(() => this.#release());
		return this.#ended;
	}

	reap(keepProcesses: boolean): Promise<Exit> {
		this.#ended ??= atMost(EXIT_GRACE_MS, this.exited)
			.then(() => (keepProcesses ? this.#endAlone() : this.#endWithAllProcesses()))
			.then(() => this.#release());
		return this.#ended;
	}

	async #endWithAllProcesses(): Promise<void> {
		const root = (): number | undefined => (this.hasExited ? undefined : this.#process.pid);
		const pid = root();
		const known = pid === undefined ? [] : descendantsOf(pid, this.#mark);
		const isTreeSignalled = pid !== undefined && known?.length !== 0 && (await killTree(pid));
		const childIsGone = isTreeSignalled ? this.#forceIfItStays() : this.#endAlone();
		// What has left the tree is found by its mark.
		for (const pause of sweep({ mark: this.#mark, root, known, warned: isTreeSignalled ? known : [] })) {
			await delay(pause);
		}
		await childIsGone;
	}

	/** execa follows its SIGTERM with SIGKILL by itself. */
	async #endAlone(): Promise<void> {
		if (!this.hasExited) this.#process.kill();
		await atMost(GIVE_UP_AFTER_MS, this.exited);
	}

	async #forceIfItStays(): Promise<void> {
		await atMost(KILL_AFTER_MS, this.exited);
		if (!this.hasExited) this.#process.kill("SIGKILL");
		await atMost(GIVE_UP_AFTER_MS - KILL_AFTER_MS, this.exited);
	}

	async #release(): Promise<Exit> {
		const { nodeChildProcess, stdout, stderr, pid } = this.#process;
		await atMost(DRAIN_MS, this.#process);
		stdout.destroy();
		stderr.destroy();
		if (nodeChildProcess.connected) nodeChildProcess.disconnect();
		nodeChildProcess.unref();
		this.#removeScratch();
		if (pid === undefined) return { failedToStart: this.#whyNotStarted(await this.#process) };
		const { exitCode, signalCode } = nodeChildProcess;
		return { code: exitCode ?? undefined, signal: signalCode ?? undefined, stderr: this.#stderr };
	}

	#whyNotStarted({ cause }: Result<typeof OPTIONS>): Error {
		const advice = adviceOnShortage(cause) ?? (variable("PI_SUBAGENT_COMMAND") && "Check PI_SUBAGENT_COMMAND");
		return new Error(`Could not start ${this.#command}: ${errorMessage(cause)}.${advice ? ` ${advice}.` : ""}`, {
			cause,
		});
	}

	#removeScratch(): void {
		attempt(`removing ${this.#scratch}`, () => rmSync(this.#scratch, { recursive: true, force: true }));
	}
}
