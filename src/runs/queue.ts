/** The queue of concurrency slots, which limits how many child processes a host runs at once. */
import pLimit, { type LimitFunction } from "p-limit";
import { unlessAborted } from "../util/waiting.ts";

/** Returns a concurrency slot to the queue. Calling the function a second time does nothing. */
export type ReleaseConcurrencySlot = () => void;

/** Limits the number of child processes that run at once. Other runs wait for a slot in the order of their calls. */
export class ConcurrencyQueue {
	readonly #limit: LimitFunction = pLimit(1);

	/**
	 * Sets the number of slots. The limit is set at each subagent call and not in the constructor, so that an invalid
	 * setting refuses that call and does not break the creation of the host.
	 */
	resize(slots: number): void {
		this.#limit.concurrency = slots;
	}

	get isFull(): boolean {
		return this.#limit.activeCount + this.#limit.pendingCount >= this.#limit.concurrency;
	}

	/**
	 * Waits for a free slot, and resolves with the function that releases it, or with undefined if `signal` aborts first.
	 */
	async take(signal?: AbortSignal): Promise<ReleaseConcurrencySlot | undefined> {
		const granted = Promise.withResolvers<ReleaseConcurrencySlot>();
		void this.#limit(() => new Promise<void>((release) => granted.resolve(release)));
		const release = await unlessAborted(granted.promise, signal);
		if (!release) void granted.promise.then((late) => late());
		return release;
	}
}
