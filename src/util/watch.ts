/** Reacts to changes in a folder. */
import { watch } from "node:fs";
import { logDebugError, tryOrLog } from "./debug.ts";

const POLL_MS = 1000;

/**
 * Calls `onChange` when a file whose name matches changes, and besides once a second, because some file systems report
 * no changes. Returns the function that stops watching. Watching does not keep the process alive.
 */
export function watchFolder(folder: string, names: RegExp, onChange: () => void): () => void {
	const react = (): void => tryOrLog(`reacting to a change in ${folder}`, onChange);
	const timer = setInterval(react, POLL_MS).unref();
	const watcher = tryOrLog(`watching ${folder}`, () =>
		watch(folder, { persistent: false }, (_event, name) => names.test(name ?? "") && react()).on("error", (error) =>
			logDebugError(`watching ${folder}`, error),
		),
	);
	return () => {
		clearInterval(timer);
		watcher?.close();
	};
}
