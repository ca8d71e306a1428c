/** The longest delay that `setTimeout` accepts. Node fires a timer with a longer delay at once. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Settles as `work` does, or resolves with undefined as soon as `signal` aborts. `work` itself is not cancelled. */
export function unlessAborted<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T | undefined> {
	return new Promise((resolve, reject) => {
		const stopListening = onAbort(signal, () => resolve(undefined));
		work.then(resolve, reject).finally(stopListening);
	});
}

/**
 * Calls `listener` when `signal` aborts, or at once if it already has. Returns a function that removes the listener.
 */
export function onAbort(signal: AbortSignal | undefined, listener: () => void): () => void {
	if (signal?.aborted) listener();
	else signal?.addEventListener("abort", listener, { once: true });
	return () => signal?.removeEventListener("abort", listener);
}

/** Settles as `work` does, or resolves with undefined after `milliseconds`. The timer is cleared in either case. */
export async function awaitWithTimeout<T>(milliseconds: number, work: Promise<T>): Promise<T | undefined> {
	const timeUp = Promise.withResolvers<undefined>();
	const timer = setTimeout(() => timeUp.resolve(undefined), milliseconds);
	try {
		return await Promise.race([work, timeUp.promise]);
	} finally {
		clearTimeout(timer);
	}
}

/** Sleeps synchronously, blocking the event loop. For code that cannot await, such as an exit handler. */
export function sleepSync(milliseconds: number): void {
	Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, milliseconds);
}

/** Waits until `isMet` returns true or the time is up, for a condition that no event announces. Resolves with `isMet()`. */
export async function pollUntil(isMet: () => boolean, milliseconds: number): Promise<boolean> {
	for (const deadline = Date.now() + milliseconds; !isMet() && Date.now() < deadline; )
		await new Promise((resolve) => setTimeout(resolve, 25));
	return isMet();
}

/**
 * Like `Promise.all`, but rejects only after both promises have settled. Otherwise the process behind the slower promise
 * could still be writing after the caller has released a lock or removed a folder.
 */
export async function awaitBoth<One, Other>(one: Promise<One>, other: Promise<Other>): Promise<[One, Other]> {
	await Promise.allSettled([one, other]);
	return [await one, await other];
}
