import { withFileMutationQueue } from "@earendil-works/pi-coding-agent";
import lockfile from "proper-lockfile";
import { debug } from "./debug.ts";

/** Runs work while no other process, and no other caller in this one, works on `path`. It must not block for 10 s. */
export function withFileLock<T>(path: string, work: () => T | Promise<T>): Promise<T> {
	return withFileMutationQueue(`${path}.lock`, async () => {
		const release = await lockfile.lock(path, {
			realpath: false,
			retries: { retries: 1200, minTimeout: 20, maxTimeout: 250, randomize: true },
			// The default throws from a timer, which would end pi after a laptop's sleep.
			onCompromised: (error) => debug(`holding the lock on ${path}`, error),
		});
		try {
			return await work();
		} finally {
			await release().catch((error: unknown) => debug(`releasing the lock on ${path}`, error));
		}
	});
}
