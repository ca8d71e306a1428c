/** A longer timer would fire at once. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Resolves as `work` does, or with undefined as soon as `signal` aborts. The work itself goes on. */
export function unlessAborted<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T | undefined> {
	return new Promise((resolve, reject) => {
		const stopListening = onAbort(signal, () => resolve(undefined));
		work.then(resolve, reject).finally(stopListening);
	});
}

/** Calls the listener when the signal aborts, or now if it has. Returns the way to stop listening. */
export function onAbort(signal: AbortSignal | undefined, listener: () => void): () => void {
	if (signal?.aborted) listener();
	else signal?.addEventListener("abort", listener, { once: true });
	return () => signal?.removeEventListener("abort", listener);
}

/** Resolves as `work` does, or with undefined when the time is up, and leaves no timer behind. */
export async function atMost<T>(milliseconds: number, work: Promise<T>): Promise<T | undefined> {
	const timeUp = Promise.withResolvers<undefined>();
	const timer = setTimeout(() => timeUp.resolve(undefined), milliseconds);
	try {
		return await Promise.race([work, timeUp.promise]);
	} finally {
		clearTimeout(timer);
	}
}

/** Waits without the event loop, for code that cannot await, such as an exit handler. */
export function blockFor(milliseconds: number): void {
	Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, milliseconds);
}
