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

/** Resolves when `work` does or when the time is up, and leaves no timer behind. */
export async function atMost(milliseconds: number, work: Promise<unknown>): Promise<void> {
	let timer: NodeJS.Timeout | undefined;
	await Promise.race([work, new Promise((resolve) => (timer = setTimeout(resolve, milliseconds)))]);
	clearTimeout(timer);
}

/** Waits without the event loop, for code that cannot await, such as an exit handler. */
export function blockFor(milliseconds: number): void {
	Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, milliseconds);
}
