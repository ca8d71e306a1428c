/** Messages and requests over Node's IPC. Both ends are this package, so what arrives needs no validation. */
import { isRecord } from "../util/text.ts";

interface Port {
	send?(message: object, callback: (error: Error | null) => void): boolean;
	on(event: "message", listener: (message: unknown) => void): unknown;
	on(event: "disconnect", listener: () => void): unknown;
}

type Envelope<Message> = { message: Message; request?: number } | { reply: number; value: unknown };

export class Channel<Outgoing, Incoming> {
	/** For a request, what the handler returns is the reply. */
	handler: (message: Incoming) => unknown = () => undefined;
	readonly #port: Port;
	readonly #pending = new Map<number, (value: unknown) => void>();
	#lastRequest = 0;

	constructor(port: Port) {
		this.#port = port;
		port.on("message", (data) => {
			// Another extension in the child may find `process.send` and use it.
			if (isRecord(data) && "subagent" in data) void this.#receive(data.subagent as Envelope<Incoming>);
		});
		port.on("disconnect", () => {
			for (const request of this.#pending.keys()) this.#settle(request, undefined);
		});
	}

	/** Resolves once the message has left this process, with false if the other end is gone. */
	send(message: Outgoing): Promise<boolean> {
		return this.#post({ message });
	}

	/** Resolves with the reply, or with undefined if the other end goes first. */
	request<Reply>(message: Outgoing): Promise<Reply | undefined> {
		const request = ++this.#lastRequest;
		return new Promise((resolve) => {
			this.#pending.set(request, (value) => resolve(value as Reply | undefined));
			void this.#post({ message, request }).then((sent) => sent || this.#settle(request, undefined));
		});
	}

	async #receive(envelope: Envelope<Incoming>): Promise<void> {
		if ("reply" in envelope) return this.#settle(envelope.reply, envelope.value);
		const value = await this.handler(envelope.message);
		if (envelope.request !== undefined) await this.#post({ reply: envelope.request, value });
	}

	#settle(request: number, value: unknown): void {
		this.#pending.get(request)?.(value);
		this.#pending.delete(request);
	}

	#post(envelope: Envelope<Outgoing>): Promise<boolean> {
		return new Promise((resolve) => {
			if (this.#port.send) this.#port.send({ subagent: envelope }, (error) => resolve(!error));
			else resolve(false);
		});
	}
}
