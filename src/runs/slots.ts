import pLimit, { type LimitFunction } from "p-limit";
import { unlessAborted } from "../util/abort.ts";

/** Limits the number of live children. The rest wait in the order of their calls. */
export class Slots {
	readonly #limit: LimitFunction = pLimit(1);

	/** Set at each call, since a bad setting has to refuse that call and not the creation of this. */
	set size(size: number) {
		this.#limit.concurrency = size;
	}

	get isFull(): boolean {
		return this.#limit.activeCount + this.#limit.pendingCount >= this.#limit.concurrency;
	}

	/** Resolves with the way to give the slot back, or with undefined if the signal aborts first. */
	async take(signal?: AbortSignal): Promise<(() => void) | undefined> {
		const granted = Promise.withResolvers<() => void>();
		void this.#limit(() => new Promise<void>((release) => granted.resolve(release)));
		const release = await unlessAborted(granted.promise, signal);
		if (!release) void granted.promise.then((late) => late());
		return release;
	}
}
