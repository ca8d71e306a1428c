/** The near end of an executor: runs scripts in one long-lived bash, in a sandbox or on another machine. */
import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { Readable, Writable } from "node:stream";
import pLimit from "p-limit";
import { PACKAGE_ROOT } from "../../util/paths.ts";
import { errorMessage, inert } from "../../util/text.ts";
import { onAbort } from "../../util/waiting.ts";
import { escapeScript, type Frame, frameReader } from "./frames.ts";

const PIECE_BYTES = 512 * 1024;
const PINGS_PER_PATIENCE = 6;
const STDERR_KEPT = 1500;

/** A process whose stdin and stdout are those of a bash. */
export interface Carrier {
	stdin: Writable;
	stdout: Readable;
	stderr: Readable;
	/** Resolves with how it ended, such as "exit code 255". */
	ended: Promise<string>;
}

export interface Greeting {
	/** The far end's own folder, which goes when it ends. */
	root: string;
	home: string;
}

export interface RunOptions {
	onData(data: Buffer): void;
	input?: AsyncIterable<Buffer> | Iterable<Buffer>;
	signal?: AbortSignal;
	/** How long to wait, after the script's end, for the output of what it has left running. */
	lingerMs?: number;
}

export const scriptFile = (name: string): string => join(PACKAGE_ROOT, "src", "bridge", "executor", name);

export class Connection {
	/** Hears each line that the carrier prints while the far end has not answered. */
	onWaiting: (line: string) => void = () => {};
	readonly #carrier: Carrier;
	readonly #title: string;
	readonly #word = randomUUID();
	readonly #lost = new AbortController();
	readonly #ready = Promise.withResolvers<Greeting>();
	readonly #listeners = new Map<number, (frame: Frame) => void>();
	readonly #inTurn = pLimit(1);
	#state: "starting" | "open" | "closed" = "starting";
	#said = "";
	#lastId = 0;
	#silentPings = 0;

	/**
	 * @param title Starts a sentence about it, as "The link to box" does.
	 * @param patienceSeconds How long either end bears silence. Without it, only the end of the carrier counts.
	 */
	constructor(carrier: Carrier, title: string, folderName: string, patienceSeconds?: number) {
		this.#carrier = carrier;
		this.#title = title;
		const read = frameReader(this.#word, (frame) => this.#receive(frame));
		carrier.stdout.on("data", (chunk: Buffer) => {
			this.#silentPings = 0;
			try {
				read(chunk);
			} catch (error) {
				this.#lose(errorMessage(error));
			}
			// A terminal echoes the script.
			if (this.#state === "starting" && chunk.includes("say() {"))
				this.#lose("it has a terminal; leave out -t or --pty");
		});
		carrier.stderr.setEncoding("utf8").on("data", (text: string) => {
			this.#said = (this.#said + text).slice(-STDERR_KEPT);
			if (this.#state === "starting") this.onWaiting(inert(this.#said).trim().split("\n").at(-1) ?? "");
		});
		// The carrier's end says why.
		carrier.stdin.on("error", () => {});
		void carrier.ended.then((how) => this.#lose(how));
		const serve = `serve ${this.#word} '${patienceSeconds ?? ""}' ${folderName}\n`;
		carrier.stdin.write(readFileSync(scriptFile("serve.sh"), "utf8").replace(/^\s*#.*\n/gm, "") + serve);
		if (patienceSeconds) this.ready.then(() => this.#keepPinging(patienceSeconds)).catch(() => {});
	}

	get ready(): Promise<Greeting> {
		return this.#ready.promise;
	}

	/** Aborts, with an error that says why, when the far end is gone. */
	get lost(): AbortSignal {
		return this.#lost.signal;
	}

	/** Resolves with the exit code. The script's stderr is part of its output. An abort kills it, and rejects. */
	async run(script: string, { onData, input = [], signal, lingerMs }: RunOptions): Promise<number> {
		const [id, line] = [++this.#lastId, escapeScript(script)];
		const until = AbortSignal.any([this.lost, ...(signal ? [signal] : [])]);
		for await (const chunk of input) {
			for (let start = 0; start < chunk.length; start += PIECE_BYTES) {
				until.throwIfAborted();
				await this.#inTurn(() => this.#put(id, chunk.subarray(start, start + PIECE_BYTES)));
			}
		}
		until.throwIfAborted();
		const { promise, resolve, reject } = Promise.withResolvers<number>();
		const ending = new RegExp(`=${this.#word}=(\\d+)=`);
		let exitCode: number | undefined;
		this.#listeners.set(id, ({ kind, body }) => {
			if (kind === "closed")
				return exitCode === undefined
					? reject(new Error("The command's output was lost. The disk may be full."))
					: resolve(exitCode);
			const found = body.includes(this.#word) ? ending.exec(body.toString("latin1")) : null;
			const data = found
				? Buffer.concat([body.subarray(0, found.index), body.subarray(found.index + found[0].length)])
				: body;
			if (data.length > 0) onData(data);
			if (!found) return;
			exitCode = Number(found[1]);
			if (lingerMs) setTimeout(resolve, lingerMs, exitCode).unref();
			else resolve(exitCode);
		});
		this.#send(`run ${id} ${line}`);
		const stopListening = onAbort(until, () => {
			this.#send(`kill ${id}`);
			reject(until.reason);
		});
		return promise.finally(() => {
			stopListening();
			this.#listeners.delete(id);
		});
	}

	/** A quicker way for a script that ends at once and prints under 1 MB. Resolves with its stdout, unless it fails. */
	attempt(script: string): Promise<Buffer | undefined> {
		const id = ++this.#lastId;
		this.#send(`try ${id} ${escapeScript(script)}`);
		return this.#answerTo(id).then((frame) => (frame?.kind === "did" ? frame.body : undefined));
	}

	/** Resolves when the far end has ended its processes and removed its folder, or cannot be waited for. */
	async close(): Promise<void> {
		this.#state = "closed";
		this.#carrier.stdin.end();
		await this.#carrier.ended;
	}

	#send(line: string): void {
		void this.#inTurn(() => this.#carrier.stdin.writable && this.#carrier.stdin.write(`${line}\n`));
	}

	/** `head` may read past its share, so nothing follows a piece until it is stored. */
	#put(id: number, piece: Buffer): Promise<unknown> {
		this.#carrier.stdin.write(Buffer.concat([Buffer.from(`put ${id} ${piece.length}\n`), piece]));
		return this.#answerTo(id);
	}

	/** Undefined if the far end is gone. */
	#answerTo(id: number): Promise<Frame | undefined> {
		const { promise, resolve } = Promise.withResolvers<Frame | undefined>();
		this.#listeners.set(id, resolve);
		return promise.finally(onAbort(this.lost, () => resolve(undefined))).finally(() => this.#listeners.delete(id));
	}

	#receive(frame: Frame): void {
		this.#listeners.get(frame.id)?.(frame);
		if (frame.kind !== "ready" || this.#state !== "starting") return;
		const [root = "", home = ""] = frame.body.toString().split("\0");
		this.#state = "open";
		this.#said = "";
		this.#ready.resolve({ root, home });
	}

	/** Pings are counted and not timed, so that a suspended host does not take its own sleep for the other's silence. */
	#keepPinging(patienceSeconds: number): void {
		const timer = setInterval(
			() => {
				if (++this.#silentPings > PINGS_PER_PATIENCE) this.#lose(`no answer for ${patienceSeconds} s`);
				else this.#send("ping");
			},
			(patienceSeconds * 1000) / PINGS_PER_PATIENCE,
		).unref();
		onAbort(this.lost, () => clearInterval(timer));
	}

	#lose(how: string): void {
		const said = inert(this.#said).trim();
		const isDeaf = this.#state === "starting" && how === "exit code 0" && said === "";
		const what = { starting: "could not start", open: "broke off", closed: "was closed" }[this.#state];
		const hint = isDeaf
			? " The command must run its last argument, bash, with stdin attached, as `docker exec -i` does."
			: "";
		const error = new Error(`${this.#title} ${what} (${how}).${hint}${said && `\n${said}`}`);
		this.#ready.reject(error);
		this.#lost.abort(error);
		this.#carrier.stdin.destroy();
	}
}
