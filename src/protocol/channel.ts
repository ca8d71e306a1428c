/** One-way messages and request-reply calls between a host and its child, over Node's IPC channel. */
import { logDebugError } from "../util/debug.ts";
import { isRecord } from "../util/text.ts";

/** One end of a Node IPC channel: a `ChildProcess` in the host, or `process` in the child. */
export interface IpcPort {
	send?(message: object, callback: (error: Error | null) => void): boolean;
	on(event: "message", listener: (message: unknown) => void): unknown;
	on(event: "disconnect", listener: () => void): unknown;
}

/** Sends and receives this extension's IPC messages, and matches each reply to its request. */
export class IpcChannel<Outgoing> {
	/** True once any of this extension's messages has arrived from the other process. */
	hasReceived = false;
	readonly #port: IpcPort;
	readonly #pending = new Map<unknown, (reply: unknown) => void>();
	#handler: (message: unknown) => unknown = () => undefined;
	#lastRequest = 0;

	constructor(port: IpcPort) {
		this.#port = port;
		port.on("message", (data) => {
			// Only messages under the `subagent` key are ours, since another extension in the child may call `process.send`.
			if (isRecord(data) && isRecord(data.subagent)) void this.#receive(data.subagent);
		});
		port.on("disconnect", () => {
			for (const request of this.#pending.keys()) this.#settle(request, undefined);
		});
	}

	/**
	 * Sets the handler for incoming IPC messages. For a request, the handler's return value is sent back as the reply.
	 */
	listen(handler: (message: unknown) => unknown): void {
		this.#handler = handler;
	}

	/** Sends an IPC message that expects no reply. The message is dropped if the other process has disconnected. */
	send(message: Outgoing): void {
		this.#post({ message });
	}

	/** Sends an IPC request. Resolves with the reply, or with undefined if the other process disconnects first. */
	request(message: Outgoing): Promise<unknown> {
		const request = ++this.#lastRequest;
		return new Promise((resolve) => {
			this.#pending.set(request, resolve);
			this.#post({ message, request }, () => this.#settle(request, undefined));
		});
	}

	async #receive(envelope: Record<string, unknown>): Promise<void> {
		this.hasReceived = true;
		if ("reply" in envelope) return this.#settle(envelope.reply, envelope.value);
		let value: unknown;
		try {
			value = await this.#handler(envelope.message);
		} catch (error) {
			logDebugError("handling a message from the side channel", error);
		}
		if ("request" in envelope) this.#post({ reply: envelope.request, value });
	}

	#settle(request: unknown, reply: unknown): void {
		this.#pending.get(request)?.(reply);
		this.#pending.delete(request);
	}

	#post(envelope: object, onFailure: () => void = () => {}): void {
		if (this.#port.send) this.#port.send({ subagent: envelope }, (error) => error && onFailure());
		else onFailure();
	}
}
