/** The child's end of the side channel. */
import type { JsonValue } from "@earendil-works/pi-ai";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Job } from "../domain/job.ts";
import type { Ending } from "../domain/status.ts";
import { Channel } from "../protocol/channel.ts";
import type { Answer, ChildMessage, HostMessage, Question, Uplink } from "../protocol/messages.ts";
import { unlessAborted } from "../util/abort.ts";
import { wholeCharacters } from "../util/text.ts";

/** The host handles one piece at a time, so that its memory does not depend on the length of a message. */
const PIECE_LENGTH = 64 * 1024;

/** A guard's word on an agent that says it is done: nothing, something to do first, or the end of the run. */
export type Verdict = undefined | { retry: string } | { fail: string };

/** What each part of the bridge works with during the job. */
export interface Scope {
	pi: ExtensionAPI;
	ctx: ExtensionContext;
	bridge: Bridge;
	job: Job;
	finishGuards: ((answer: string) => Promise<Verdict>)[];
	/** Set by a guard that decides how the run ends. */
	ending?: Ending;
	/** The timestamp of the answer that passed every guard. */
	vetted?: number;
	data?: JsonValue;
}

export class Bridge implements Uplink {
	job: Job | undefined;
	limit: string | undefined;
	below: Uplink["below"];
	readonly started: Promise<{ job: Job; task: string }>;
	/** Messages from the host that the agent has not read yet. */
	readonly inbox: string[] = [];
	hasSettled = false;
	onSteer: () => void = () => {};
	flush: () => void = () => {};
	readonly #channel = new Channel<ChildMessage, HostMessage>(process);
	readonly #waits: string[] = [];

	constructor() {
		const { promise, resolve } = Promise.withResolvers<{ job: Job; task: string }>();
		this.started = promise;
		this.#channel.handler = (message) => {
			switch (message.type) {
				case "start":
					this.job = message.job;
					return resolve(message);
				case "steer":
					this.inbox.push(message.text);
					return this.onSteer();
				case "limit":
					return this.reachLimit(message.cause);
				case "control":
					return this.below?.control(message.sessionId, message.control) ?? false;
			}
		};
	}

	send(message: ChildMessage): void {
		void this.#channel.send(message);
	}

	sendText(type: "transcript" | "answer", text: string): void {
		for (let start = 0; start < text.length; ) {
			const end = wholeCharacters(text, start + PIECE_LENGTH);
			this.send({ type, text: text.slice(start, end) });
			start = end;
		}
	}

	/** Resolves once the host has stored the session so far, with whether the run is to go on. */
	async sync(): Promise<boolean> {
		this.flush();
		return (await this.#channel.request<boolean>({ type: "sync" })) ?? false;
	}

	async ask(question: Question, signal?: AbortSignal): Promise<Answer> {
		const answer = unlessAborted(this.#channel.request<Answer>({ type: "ask", question }), signal);
		return (await this.waitFor("approval", answer)) ?? "deny";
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
		this.below?.limit(cause);
	}

	async settle(ending: Ending, answer = "", data?: JsonValue): Promise<void> {
		this.hasSettled = true;
		this.flush();
		this.sendText("answer", answer);
		await this.#channel.send({ type: "settled", ending, data });
	}
}
