import pLimit, { type LimitFunction } from "p-limit";
import { unlessAborted } from "../util/waiting.ts";

/** Gives a slot back. A second call does nothing. */
export type Release = () => void;

/** Limits the number of live children. The rest wait in the order of their calls. */
export class Queue {
	readonly #limit: LimitFunction = pLimit(1);

	/** Called for each call, since a bad setting has to refuse that call and not the creation of the queue. */
	resize(slots: number): void {
		this.#limit.concurrency = slots;
	}

	get isFull(): boolean {
		return this.#limit.activeCount + this.#limit.pendingCount >= this.#limit.concurrency;
	}

	/** Resolves with a slot, or with undefined if the signal aborts first. */
	async take(signal?: AbortSignal): Promise<Release | undefined> {
		const granted = Promise.withResolvers<Release>();
		void this.#limit(() => new Promise<void>((release) => granted.resolve(release)));
		const release = await unlessAborted(granted.promise, signal);
		if (!release) void granted.promise.then((late) => late());
		return release;
	}
}
