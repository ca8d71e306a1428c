import { appendFileSync } from "node:fs";
import { inspect } from "node:util";

/** Logs an error that is not passed on, with its stack and causes, to the file that `PI_SUBAGENT_DEBUG` names. */
export function debug(doing: string, error: unknown): void {
	const file = process.env.PI_SUBAGENT_DEBUG?.trim();
	if (!file) return;
	const line = `${new Date().toISOString()} [${process.pid}] ${doing}: ${inspect(error, { maxStringLength: 2000 })}\n`;
	try {
		appendFileSync(file, line, { mode: 0o600 });
	} catch {
		// A log that cannot be written has nowhere to say so.
	}
}

/** Runs work that may fail without harm. Returns undefined, and logs why, if it does. */
export function attempt<T>(doing: string, work: () => T): T | undefined {
	try {
		return work();
	} catch (error) {
		debug(doing, error);
		return undefined;
	}
}
