/** The queue of concurrency slots, which limits how many child processes a host and its keepers run at once. */
import { setTimeout as delay } from "node:timers/promises";
import pLimit, { type LimitFunction } from "p-limit";
import { isMemoryNearlyFull } from "../processes/memory.ts";
import type { FileSemaphore } from "../processes/semaphore.ts";
import { logDebugError, tryOrLog } from "../util/debug.ts";
import { unlessAborted } from "../util/waiting.ts";

/** What a child takes once it has loaded pi, and how long it takes to get there. */
const CHILD_BYTES = 150 * 2 ** 20;
const CHILD_START_MS = 3000;
const MEMORY_POLL_MS = 500;

/** Returns a concurrency slot to the queue. Calling the function a second time does nothing. */
export type ReleaseConcurrencySlot = () => void;

/** Limits the number of child processes that run at once. Other runs wait for a slot in the order of their calls. */
export class ConcurrencyQueue {
	readonly #limit: LimitFunction = pLimit(1);
	/** The slots that are held, each with the function that releases its claim on the shared semaphore, if it has one. */
	readonly #held = new Set<{ releaseShared?: () => void }>();
	#shared: FileSemaphore | undefined;
	/** The takers that have passed the check of free memory and not yet released their slot, each with its time. */
	readonly #admitted = new Set<{ at: number }>();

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
		return (
			Math.max(shared, this.#limit.activeCount + this.#limit.pendingCount) >= this.#limit.concurrency ||
			this.lacksMemory
		);
	}

	/** Whether a further child has to wait for memory. With none running there is nothing to wait for. */
	get lacksMemory(): boolean {
		const starting = [...this.#admitted].filter(({ at }) => Date.now() - at < CHILD_START_MS);
		const isHeldElsewhere = (): boolean =>
			tryOrLog("counting shared slots", () => this.#shared?.claims().some((name) => name.endsWith(".holding"))) ??
			false;
		return (this.#admitted.size > 0 || isHeldElsewhere()) && isMemoryNearlyFull(starting.length * CHILD_BYTES);
	}

	/**
	 * Waits for a free slot, and resolves with the function that releases it, or with undefined if `signal` aborts first.
	 *
	 * @param onMemoryWait Called with true when the wait for free memory begins, and with false when it ends.
	 */
	async take(
		signal?: AbortSignal,
		onMemoryWait?: (isWaiting: boolean) => void,
	): Promise<ReleaseConcurrencySlot | undefined> {
		const granted = Promise.withResolvers<ReleaseConcurrencySlot>();
		void this.#limit(() => new Promise<void>((release) => granted.resolve(release)));
		const release = await unlessAborted(granted.promise, signal);
		if (!release) return void granted.promise.then((late) => late());
		const admission = await this.#admitWhenMemoryIsFree(signal, onMemoryWait);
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
			this.#admitted.delete(admission);
			slot.releaseShared?.();
			release();
		};
		return signal?.aborted ? void releaseSlot() : releaseSlot;
	}

	async #admitWhenMemoryIsFree(signal?: AbortSignal, onWait?: (isWaiting: boolean) => void): Promise<{ at: number }> {
		const mustWait = this.lacksMemory;
		if (mustWait) onWait?.(true);
		while (mustWait && !signal?.aborted && this.lacksMemory)
			await delay(MEMORY_POLL_MS, undefined, { signal }).catch(() => {});
		const admission = { at: Date.now() };
		this.#admitted.add(admission);
		if (mustWait) onWait?.(false);
		return admission;
	}
}
