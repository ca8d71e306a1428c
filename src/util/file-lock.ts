/** A short-lived lock on a path, which excludes both other processes and other callers in this process. */
import { withFileMutationQueue } from "@earendil-works/pi-coding-agent";
import lockfile from "proper-lockfile";
import { logDebugError } from "./debug.ts";

/**
 * Runs `work` while holding an exclusive lock on `path`. `work` must not block the event loop for 10 s, or other
 * processes will consider the lock stale and take it.
 */
export function withFileLock<T>(path: string, work: () => T | Promise<T>): Promise<T> {
	return withFileMutationQueue(`${path}.lock`, async () => {
		const release = await lockfile.lock(path, {
			realpath: false,
			retries: { retries: 1200, minTimeout: 20, maxTimeout: 250, randomize: true },
			// proper-lockfile's default `onCompromised` throws from a timer, which would crash pi when a laptop wakes.
			onCompromised: (error) => logDebugError(`holding the lock on ${path}`, error),
		});
		try {
			return await work();
		} finally {
			await release().catch((error: unknown) => logDebugError(`releasing the lock on ${path}`, error));
		}
	});
}
