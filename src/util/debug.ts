/** The debug log, for errors that are deliberately not shown to the user. */
import { appendFileSync } from "node:fs";
import { inspect } from "node:util";

/** Logs a swallowed error, with its stack and causes, to the file that `PI_SUBAGENT_DEBUG` names. */
export function logDebugError(doing: string, error: unknown): void {
	const file = process.env.PI_SUBAGENT_DEBUG?.trim();
	if (!file) return;
	const line = `${new Date().toISOString()} [${process.pid}] ${doing}: ${inspect(error, { maxStringLength: 2000 })}\n`;
	try {
		appendFileSync(file, line, { mode: 0o600 });
	} catch {
		// A failure to write the debug log is ignored, because there is no other log to report it in.
	}
}

/** Runs a function whose failure is harmless. If the function throws, logs the error and returns undefined. */
export function tryOrLog<T>(doing: string, work: () => T): T | undefined {
	try {
		return work();
	} catch (error) {
		logDebugError(doing, error);
		return undefined;
	}
}
