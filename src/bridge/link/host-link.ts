/** The child's end of the side channel. */
import type { Job } from "../../domain/job.ts";
import { noteOf } from "../../domain/note.ts";
import { Channel, type Port } from "../../protocol/channel.ts";
import type { ChildMessage, Question, Report } from "../../protocol/child-messages.ts";
import type { Answer, Assignment, HostMessage, NestedRuns, Uplink } from "../../protocol/messages.ts";
import { wholeCharacters } from "../../util/text.ts";
import { atMost, unlessAborted } from "../../util/waiting.ts";

/** The host handles one piece at a time, so that its memory does not depend on the length of a message. */
const PIECE_LENGTH = 64 * 1024;
/** A wait that is over sooner is not worth showing. */
const QUICK_MS = 200;

export class HostLink implements Uplink {
	assignment: Assignment | undefined;
	limit: string | undefined;
	nested: NestedRuns | undefined;
	/** Messages from the host that the agent has not read yet. */
	readonly inbox: string[] = [];
	hasSettled = false;
	onSteer: () => void = () => {};
	onWindDown: () => Promise<void> = async () => {};
	flush: () => void = () => {};
	/** The last text that the agent wrote, or is writing. */
	partialOutput: () => string = () => "";
	readonly #channel: Channel<ChildMessage>;
	readonly #assigned = Promise.withResolvers<Assignment>();
	readonly #askedToPrepare = Promise.withResolvers<void>();
	readonly #toldToEnd = new AbortController();
	readonly #waits: string[] = [];
	/** The entries and reports that the host has not yet said it has stored. */
	readonly #unconfirmed = new Set<{ line: string } | Report>();

	constructor(port: Port) {
		this.#channel = new Channel(port);
		// The host is this package too, and a check here would make every child load zod.
		this.#channel.listen((message) => this.#receive(message as HostMessage));
	}

	get job(): Job | undefined {
		return this.assignment?.job;
	}

	get assigned(): Promise<Assignment> {
		return this.#assigned.promise;
	}

	get isToldToEnd(): boolean {
		return this.#toldToEnd.signal.aborted;
	}

	get unconfirmed(): { lines: string[]; reports: Report[] } {
		const items = [...this.#unconfirmed];
		return {
			lines: items.flatMap((item) => ("line" in item ? item.line : [])),
			reports: items.flatMap((item) => ("line" in item ? [] : item)),
		};
	}

	/** @param prepare Runs first if the host has said that the task is still being written. */
	async untilAssigned(prepare: () => Promise<void>): Promise<Assignment> {
		await Promise.race([this.#assigned.promise, this.#askedToPrepare.promise]);
		if (!this.assignment) await prepare();
		return this.#assigned.promise;
	}

	send(message: ChildMessage): void {
		this.#channel.send(message);
	}

	report(report: Report): void {
		this.#unconfirmed.add(report);
		this.send(report);
	}

	note(text: string, topic?: string): void {
		this.report({ type: "note", note: noteOf(text, topic) });
	}

	sendEntry(line: string): void {
		if (this.hasSettled) return;
		this.#unconfirmed.add({ line });
		for (let start = 0; start < line.length; ) {
			const end = wholeCharacters(line, start + PIECE_LENGTH);
			this.send({ type: "transcript", text: line.slice(start, end) });
			start = end;
		}
	}

	/** Resolves once the host has stored the session so far, with whether the run is to go on. */
	async sync(): Promise<boolean> {
		this.flush();
		const sent = [...this.#unconfirmed];
		const reply = await unlessAborted(this.#channel.request({ type: "sync" }), this.#toldToEnd.signal);
		if (reply !== undefined) for (const item of sent) this.#unconfirmed.delete(item);
		return reply === true;
	}

	/** Resolves once the host has read the files. A large project's first snapshot takes long, and is no inactivity. */
	record(message: Extract<ChildMessage, { type: "begin_step" | "end_step" | "set_up" }>): Promise<unknown> {
		return this.waitIfSlow(
			"a snapshot of the files",
			unlessAborted(this.#channel.request(message), this.#toldToEnd.signal),
		);
	}

	async waitIfSlow<T>(reason: string, work: Promise<T>): Promise<T> {
		const isQuick = await atMost(
			QUICK_MS,
			work.then(() => true),
		);
		return isQuick ? work : this.waitFor(reason, work);
	}

	/** Call on a signal. A host that is itself exiting can no longer answer, and would wait for this process. */
	stopWaitingForHost(): void {
		this.#toldToEnd.abort();
	}

	async ask(question: Question, signal?: AbortSignal): Promise<Answer> {
		const reply = unlessAborted(this.#channel.request({ type: "ask", question }), signal);
		return ((await this.waitFor("approval", reply)) || { choice: "deny" }) as Answer;
	}

	async waitFor<T>(reason: string, work: Promise<T>): Promise<T> {
		this.#waits.push(reason);
		this.send({ type: "waiting", reason });
		try {
			return await work;
		} finally {
			this.#waits.splice(this.#waits.indexOf(reason), 1);
			this.send({ type: "waiting", reason: this.#waits.at(-1) });
		}
	}

	reachLimit(cause: string): void {
		this.limit ??= cause;
		this.nested?.limit(cause);
	}

	/** Resolves once the host has the ending. Until then this process holds the only copy that outlasts the host. */
	async settle(outcome: Omit<Extract<Report, { type: "settled" }>, "type">): Promise<void> {
		this.flush();
		this.hasSettled = true;
		this.report({ type: "settled", ...outcome });
		await this.sync();
	}

	#receive(message: HostMessage): unknown {
		switch (message.type) {
			case "prepare":
				return this.#askedToPrepare.resolve();
			case "start":
				this.assignment = message;
				return this.#assigned.resolve(message);
			case "steer":
				this.inbox.push(message.text);
				return this.onSteer();
			case "limit":
				return this.reachLimit(message.cause);
			case "wind_down":
				return this.onWindDown();
			case "control":
				return this.nested?.control(message.sessionId, message.control) ?? false;
		}
	}
}
