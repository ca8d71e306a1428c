/** The queue of concurrency slots, which limits how many child processes a host and its keepers run at once. */
import pLimit, { type LimitFunction } from "p-limit";
import type { FileSemaphore } from "../processes/semaphore.ts";
import { logDebugError, tryOrLog } from "../util/debug.ts";
import { unlessAborted } from "../util/waiting.ts";

/** Returns a concurrency slot to the queue. Calling the function a second time does nothing. */
export type ReleaseConcurrencySlot = () => void;

/** Limits the number of child processes that run at once. Other runs wait for a slot in the order of their calls. */
export class ConcurrencyQueue {
	readonly #limit: LimitFunction = pLimit(1);
	/** The slots that are held, each with the function that releases its claim on the shared semaphore, if it has one. */
	readonly #held = new Set<{ releaseShared?: () => void }>();
	#shared: FileSemaphore | undefined;

	/**
	 * Sets the number of slots. The limit is set at each subagent call and not in the constructor, so that an invalid
	 * setting refuses that call and does not break the creation of the host.
	 */
	resize(slots: number): void {
		this.#limit.concurrency = slots;
	}

	/** Counts the slots together with the other processes that use `semaphore`, or alone again if it is undefined. */
	shareThrough(semaphore: FileSemaphore | undefined): void {
		if (semaphore?.directory === this.#shared?.directory) return;
		this.#shared = semaphore;
		for (const slot of this.#held) {
			slot.releaseShared?.();
			slot.releaseShared = tryOrLog("sharing a slot", () => semaphore?.hold());
		}
	}

	get isFull(): boolean {
		const shared = tryOrLog("counting shared slots", () => this.#shared?.claims().length) ?? 0;
		return Math.max(shared, this.#limit.activeCount + this.#limit.pendingCount) >= this.#limit.concurrency;
	}

	/**
	 * Waits for a free slot, and resolves with the function that releases it, or with undefined if `signal` aborts first.
	 */
	async take(signal?: AbortSignal): Promise<ReleaseConcurrencySlot | undefined> {
		const granted = Promise.withResolvers<ReleaseConcurrencySlot>();
		void this.#limit(() => new Promise<void>((release) => granted.resolve(release)));
		const release = await unlessAborted(granted.promise, signal);
		if (!release) return void granted.promise.then((late) => late());
		// On a disk that cannot be written, the slot counts in this process alone.
		const releaseShared =
			this.#shared &&
			(await this.#shared
				.take(this.#limit.concurrency, signal)
				.catch((error: unknown) => void logDebugError("taking a shared slot", error)));
		if (!this.#shared) releaseShared?.();
		const slot = { releaseShared };
		this.#held.add(slot);
		const releaseSlot = (): void => {
			this.#held.delete(slot);
			slot.releaseShared?.();
			release();
		};
		return signal?.aborted ? void releaseSlot() : releaseSlot;
	}
}
