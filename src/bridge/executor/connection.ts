/**
 * The client of an executor shell, which is one long-lived bash in a sandbox or on another machine. The client sends it
 * scripts to run, in the protocol that `serve.sh` describes.
 */
import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { Readable, Writable } from "node:stream";
import pLimit from "p-limit";
import { PACKAGE_ROOT } from "../../util/paths.ts";
import { errorMessage, sanitizeForTerminal } from "../../util/text.ts";
import { onAbort } from "../../util/waiting.ts";
import { createFrameReader, type ExecutorFrame, escapeScriptForPrintf } from "./frames.ts";

const INPUT_CHUNK_BYTES = 512 * 1024;
const PINGS_PER_TIMEOUT = 6;
const STDERR_KEPT = 1500;

/** The subprocess, such as ssh or the sandbox runtime, whose stdin and stdout are connected to an executor shell. */
export interface TransportProcess {
	stdin: Writable;
	stdout: Readable;
	stderr: Readable;
	/** Resolves when the transport process has exited, with a description such as "exit code 255". */
	ended: Promise<string>;
}

/** The directories that an executor shell reports when it is ready. */
export interface ExecutorShellPaths {
	/** The executor shell's temporary directory, which the shell removes when it exits. */
	root: string;
	home: string;
}

export interface ShellScriptOptions {
	onData(data: Buffer): void;
	/** The bytes for the script's stdin. They are all uploaded before the script starts. */
	input?: AsyncIterable<Buffer> | Iterable<Buffer>;
	signal?: AbortSignal;
	/** How long to wait, after the script exits, for output from background processes that it left running. */
	lingerMs?: number;
}

/** The absolute path of one of the shell scripts in the executor's source directory. */
export const executorScriptPath = (name: string): string => join(PACKAGE_ROOT, "src", "bridge", "executor", name);

/** A connection to an executor shell, over which several scripts can run at once. */
export class ExecutorConnection {
	/**
	 * Called with the transport process's latest stderr line while the executor shell is not ready yet, as when a Slurm
	 * job is queued.
	 */
	onWaiting: (line: string) => void = () => {};
	readonly #transport: TransportProcess;
	readonly #title: string;
	/** A random token that delimits frames and exit codes, so that no command's output can be mistaken for one. */
	readonly #frameToken = randomUUID();
	readonly #lost = new AbortController();
	readonly #ready = Promise.withResolvers<ExecutorShellPaths>();
	readonly #listeners = new Map<number, (frame: ExecutorFrame) => void>();
	/** Serializes the writes to the executor shell's stdin. */
	readonly #writeQueue = pLimit(1);
	#state: "starting" | "open" | "closed" = "starting";
	#stderrTail = "";
	#lastId = 0;
	#unansweredPings = 0;

	/**
	 * @param title The subject of error messages about the connection, such as "The link to box".
	 * @param folderName The name of the executor shell's temporary directory.
	 * @param silenceTimeoutSeconds How long the client and the executor shell each wait without hearing from the other
	 * before giving up. Without it, the connection is lost only when the transport process exits.
	 */
	constructor(transport: TransportProcess, title: string, folderName: string, silenceTimeoutSeconds?: number) {
		this.#transport = transport;
		this.#title = title;
		const read = createFrameReader(this.#frameToken, (frame) => this.#receive(frame));
		transport.stdout.on("data", (chunk: Buffer) => {
			this.#unansweredPings = 0;
			try {
				read(chunk);
			} catch (error) {
				this.#markLost(errorMessage(error));
			}
			// If the text of `serve.sh` comes back on stdout, the transport has allocated a terminal, which echoes its input
			// and would corrupt the protocol.
			if (this.#state === "starting" && chunk.includes("send_frame() {"))
				this.#markLost("it has a terminal; leave out -t or --pty");
		});
		transport.stderr.setEncoding("utf8").on("data", (text: string) => {
			this.#stderrTail = (this.#stderrTail + text).slice(-STDERR_KEPT);
			if (this.#state === "starting")
				this.onWaiting(sanitizeForTerminal(this.#stderrTail).trim().split("\n").at(-1) ?? "");
		});
		// A write error on stdin is ignored, because the transport process's exit reports the cause.
		transport.stdin.on("error", () => {});
		void transport.ended.then((cause) => this.#markLost(cause));
		const serve = `serve ${this.#frameToken} '${silenceTimeoutSeconds ?? ""}' ${folderName} ${process.umask()}\n`;
		transport.stdin.write(readFileSync(executorScriptPath("serve.sh"), "utf8").replace(/^\s*#.*\n/gm, "") + serve);
		if (silenceTimeoutSeconds) this.ready.then(() => this.#keepPinging(silenceTimeoutSeconds)).catch(() => {});
	}

	get ready(): Promise<ExecutorShellPaths> {
		return this.#ready.promise;
	}

	/** A signal that aborts when the executor shell is gone, with an error that gives the cause as its reason. */
	get lost(): AbortSignal {
		return this.#lost.signal;
	}

	/**
	 * Runs a script in the executor shell, and resolves with its exit code. `onData` gets stdout and stderr merged.
	 * Aborting `signal` kills the script and rejects the promise.
	 */
	async run(script: string, { onData, input = [], signal, lingerMs }: ShellScriptOptions): Promise<number> {
		const [id, line] = [++this.#lastId, escapeScriptForPrintf(script)];
		const abortSignal = AbortSignal.any([this.lost, ...(signal ? [signal] : [])]);
		for await (const chunk of input) {
			for (let start = 0; start < chunk.length; start += INPUT_CHUNK_BYTES) {
				abortSignal.throwIfAborted();
				await this.#writeQueue(() => this.#uploadChunk(id, chunk.subarray(start, start + INPUT_CHUNK_BYTES)));
			}
		}
		abortSignal.throwIfAborted();
		const { promise, resolve, reject } = Promise.withResolvers<number>();
		const exitCodeMarker = new RegExp(`=${this.#frameToken}=(\\d+)=`);
		let exitCode: number | undefined;
		this.#listeners.set(id, ({ kind, body }) => {
			if (kind === "closed")
				return exitCode === undefined
					? reject(new Error("The command's output was lost. The disk may be full."))
					: resolve(exitCode);
			const markerMatch = body.includes(this.#frameToken) ? exitCodeMarker.exec(body.toString("latin1")) : null;
			const data = markerMatch
				? Buffer.concat([body.subarray(0, markerMatch.index), body.subarray(markerMatch.index + markerMatch[0].length)])
				: body;
			if (data.length > 0) onData(data);
			if (!markerMatch) return;
			exitCode = Number(markerMatch[1]);
			if (lingerMs) setTimeout(resolve, lingerMs, exitCode).unref();
			else resolve(exitCode);
		});
		this.#send(`run ${id} ${line}`);
		const stopListening = onAbort(abortSignal, () => {
			this.#send(`kill ${id}`);
			reject(abortSignal.reason);
		});
		return promise.finally(() => {
			stopListening();
			this.#listeners.delete(id);
		});
	}

	/**
	 * Runs a script with less overhead than `run`. The script must exit at once and print under 1 MB. Resolves with its
	 * stdout, or with undefined if it fails.
	 */
	runQuickScript(script: string): Promise<Buffer | undefined> {
		const id = ++this.#lastId;
		this.#send(`try ${id} ${escapeScriptForPrintf(script)}`);
		return this.#replyTo(id).then((frame) => (frame?.kind === "did" ? frame.body : undefined));
	}

	/**
	 * Closes the executor shell's stdin, which makes it end its processes and remove its temporary directory. Resolves
	 * when the transport process has exited.
	 */
	async close(): Promise<void> {
		this.#state = "closed";
		this.#transport.stdin.end();
		await this.#transport.ended;
	}

	#send(line: string): void {
		void this.#writeQueue(() => this.#transport.stdin.writable && this.#transport.stdin.write(`${line}\n`));
	}

	/**
	 * Uploads one chunk of a script's stdin, and resolves when the executor shell has stored it. The shell reads the
	 * chunk with `head -c`, which may consume extra bytes, so nothing else may be sent until then.
	 */
	#uploadChunk(id: number, chunk: Buffer): Promise<unknown> {
		this.#transport.stdin.write(Buffer.concat([Buffer.from(`put ${id} ${chunk.length}\n`), chunk]));
		return this.#replyTo(id);
	}

	/** Resolves with the executor shell's next frame for the request `id`, or with undefined if the shell is gone. */
	#replyTo(id: number): Promise<ExecutorFrame | undefined> {
		const { promise, resolve } = Promise.withResolvers<ExecutorFrame | undefined>();
		this.#listeners.set(id, resolve);
		return promise.finally(onAbort(this.lost, () => resolve(undefined))).finally(() => this.#listeners.delete(id));
	}

	#receive(frame: ExecutorFrame): void {
		if (frame.kind === "full")
			this.#markLost("it could not store a file: its disk is full, or it has a file-size limit");
		this.#listeners.get(frame.id)?.(frame);
		if (frame.kind !== "ready" || this.#state !== "starting") return;
		const [root = "", home = ""] = frame.body.toString().split("\0");
		this.#state = "open";
		this.#stderrTail = "";
		this.#ready.resolve({ root, home });
	}

	/**
	 * Pings the executor shell, and drops the connection when too many pings go unanswered. Pings are counted instead of
	 * timed, so that a suspend of the local machine is not mistaken for silence from the shell.
	 */
	#keepPinging(silenceTimeoutSeconds: number): void {
		const timer = setInterval(
			() => {
				if (++this.#unansweredPings > PINGS_PER_TIMEOUT) this.#markLost(`no answer for ${silenceTimeoutSeconds} s`);
				else this.#send("ping");
			},
			(silenceTimeoutSeconds * 1000) / PINGS_PER_TIMEOUT,
		).unref();
		onAbort(this.lost, () => clearInterval(timer));
	}

	/** Marks the connection as lost, with an error that gives the cause and the end of the transport process's stderr. */
	#markLost(cause: string): void {
		const stderrTail = sanitizeForTerminal(this.#stderrTail).trim();
		const lacksStdin = this.#state === "starting" && cause === "exit code 0" && stderrTail === "";
		const failure = { starting: "could not start", open: "broke off", closed: "was closed" }[this.#state];
		const hint = lacksStdin
			? " The command must run its last argument, bash, with stdin attached, as `docker exec -i` does."
			: "";
		const error = new Error(`${this.#title} ${failure} (${cause}).${hint}${stderrTail && `\n${stderrTail}`}`);
		this.#ready.reject(error);
		this.#lost.abort(error);
		this.#transport.stdin.destroy();
	}
}
