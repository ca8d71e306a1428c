/** The child's end of the IPC channel to its host. */
import type { Job } from "../../domain/job.ts";
import { resultNoteOf } from "../../domain/note.ts";
import { IpcChannel, type IpcPort } from "../../protocol/channel.ts";
import type { ChildMessage, ChildReport, QuestionForUser } from "../../protocol/child-messages.ts";
import type { HostMessage, NestedRuns, RunAssignment, Uplink, UserAnswer } from "../../protocol/messages.ts";
import { codePointBoundary } from "../../util/text.ts";
import { awaitWithTimeout, unlessAborted } from "../../util/waiting.ts";

/**
 * The most characters of transcript in one IPC message. The host handles one IPC message at a time, so its memory use
 * does not depend on the length of a session entry.
 */
const TRANSCRIPT_CHUNK_LENGTH = 64 * 1024;
/** A wait shorter than this is not reported to the host, because it is not worth showing to the user. */
const SHORTEST_REPORTED_WAIT_MS = 200;

/**
 * The child's connection to its host: receives the job and steering, and sends transcript entries, reports and
 * questions.
 */
export class HostLink implements Uplink {
	/** The job and task, once the host has sent them. */
	assignment: RunAssignment | undefined;
	/** The sentence that says which limit the run has reached, once it has reached one. */
	limit: string | undefined;
	nested: NestedRuns | undefined;
	/** Steering messages from the host that have not been added to the agent's conversation yet. */
	readonly steeringInbox: string[] = [];
	/** True once the run's ending has been sent to the host. No transcript entry is sent after that. */
	hasSettled = false;
	/** Called when a steering message has been added to `steeringInbox`. */
	onSteer: () => void = () => {};
	/** True once the host has asked for a pause. `onPause` is called at that moment. */
	isPauseRequested = false;
	onPause: () => void = () => {};
	/** Called when the host ends the run early and waits for a remote executor's changes to be copied back. */
	onWindDown: () => Promise<void> = async () => {};
	flush: () => void = () => {};
	/** Returns the last text that the agent wrote, or the text that it is still streaming. */
	partialOutput: () => string = () => "";
	readonly #channel: IpcChannel<ChildMessage>;
	readonly #assigned = Promise.withResolvers<RunAssignment>();
	readonly #askedToPrepare = Promise.withResolvers<void>();
	readonly #exitSignal = new AbortController();
	/** The reasons of the declared waits that are in progress. The host shows the last one. */
	readonly #waitReasons: string[] = [];
	/** The transcript entries and reports that were sent, and that the host has not yet confirmed it has stored. */
	readonly #unconfirmed = new Set<{ line: string } | ChildReport>();

	constructor(port: IpcPort) {
		this.#channel = new IpcChannel(port);
		// The host's messages are not validated: the host runs this same package, and validating would make every child
		// load zod.
		this.#channel.listen((message) => this.#receive(message as HostMessage));
	}

	get job(): Job | undefined {
		return this.assignment?.job;
	}

	get assigned(): Promise<RunAssignment> {
		return this.#assigned.promise;
	}

	get hasReceivedExitSignal(): boolean {
		return this.#exitSignal.signal.aborted;
	}

	/** The transcript lines and reports that the host may not have stored, which the child saves to a file at exit. */
	get unconfirmed(): { lines: string[]; reports: ChildReport[] } {
		const items = [...this.#unconfirmed];
		return {
			lines: items.flatMap((item) => ("line" in item ? item.line : [])),
			reports: items.flatMap((item) => ("line" in item ? [] : item)),
		};
	}

	/**
	 * Resolves with the job and task once the host sends them.
	 * @param prepare Runs during the wait, if the host has said that its model is still writing the task.
	 */
	async untilAssigned(prepare: () => Promise<void>): Promise<RunAssignment> {
		await Promise.race([this.#assigned.promise, this.#askedToPrepare.promise]);
		if (!this.assignment) await prepare();
		return this.#assigned.promise;
	}

	send(message: ChildMessage): void {
		this.#channel.send(message);
	}

	report(report: ChildReport): void {
		this.#unconfirmed.add(report);
		this.send(report);
	}

	/** Adds a note to the run's result. A later note with the same `topic` replaces the earlier one. */
	note(text: string, topic?: string): void {
		this.report({ type: "note", note: resultNoteOf(text, topic) });
	}

	/** Sends one JSONL line of the session to the host, split into chunks that never cut a character in two. */
	sendEntry(line: string): void {
		if (this.hasSettled) return;
		this.#unconfirmed.add({ line });
		for (let start = 0; start < line.length; ) {
			const end = codePointBoundary(line, start + TRANSCRIPT_CHUNK_LENGTH);
			this.send({ type: "transcript", text: line.slice(start, end) });
			start = end;
		}
	}

	/**
	 * Waits until the host has stored the session so far. Resolves with true if the run may continue, and with false if
	 * the run was stopped, the host is gone or storing failed.
	 */
	async sync(): Promise<boolean> {
		this.flush();
		const sent = [...this.#unconfirmed];
		const reply = await unlessAborted(this.#channel.request({ type: "sync" }), this.#exitSignal.signal);
		if (reply !== undefined) for (const item of sent) this.#unconfirmed.delete(item);
		return reply === true;
	}

	/**
	 * Asks the host to snapshot the files, and resolves when it has. A large project's first snapshot is slow, so the
	 * wait is declared to the host and does not count as inactivity.
	 */
	requestSnapshot(message: Extract<ChildMessage, { type: "begin_step" | "end_step" | "set_up" }>): Promise<unknown> {
		return this.declareWaitIfSlow(
			"a snapshot of the files",
			unlessAborted(this.#channel.request(message), this.#exitSignal.signal),
		);
	}

	/** Awaits `work`, and declares the wait to the host only if it takes long enough to be worth showing. */
	async declareWaitIfSlow<T>(reason: string, work: Promise<T>): Promise<T> {
		const isQuick = await awaitWithTimeout(
			SHORTEST_REPORTED_WAIT_MS,
			work.then(() => true),
		);
		return isQuick ? work : this.waitFor(reason, work);
	}

	/**
	 * Makes all waits for the host's `sync` and snapshot replies give up. Call `stopWaitingForHost` on SIGTERM or SIGHUP:
	 * a host that is exiting cannot reply and waits for the child to exit, so the two would deadlock.
	 */
	stopWaitingForHost(): void {
		this.#exitSignal.abort();
	}

	async ask(question: QuestionForUser, signal?: AbortSignal): Promise<UserAnswer> {
		const reply = unlessAborted(this.#channel.request({ type: "ask", question }), signal);
		return ((await this.waitFor("approval", reply)) || { choice: "deny" }) as UserAnswer;
	}

	async waitFor<T>(reason: string, work: Promise<T>): Promise<T> {
		this.#waitReasons.push(reason);
		this.send({ type: "waiting", reason });
		try {
			return await work;
		} finally {
			this.#waitReasons.splice(this.#waitReasons.indexOf(reason), 1);
			this.send({ type: "waiting", reason: this.#waitReasons.at(-1) });
		}
	}

	/** Records that the run has reached a limit, keeping the first cause, and passes the limit on to its nested runs. */
	reachLimit(cause: string): void {
		this.limit ??= cause;
		this.nested?.limit(cause);
	}

	/**
	 * Sends the run's ending and output, and resolves once the host has stored them. Until then the child holds the only
	 * copy that would survive if the host died.
	 */
	async settle(outcome: Omit<Extract<ChildReport, { type: "settled" }>, "type">): Promise<void> {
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
				this.steeringInbox.push(message.text);
				return this.onSteer();
			case "limit":
				return this.reachLimit(message.cause);
			case "pause":
				this.isPauseRequested = true;
				return this.onPause();
			case "wind_down":
				return this.onWindDown();
			case "control":
				return this.nested?.control(message.sessionId, message.control) ?? false;
		}
	}
}
