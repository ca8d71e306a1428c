/** Writes files atomically, and turns file system errors into messages that say what to do next. */
import { chmodSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tryOrLog } from "./debug.ts";
import { realPath } from "./paths.ts";
import { errorCode } from "./text.ts";
import { sleepSync } from "./waiting.ts";

/** The error codes with which Windows refuses a rename while a virus scanner or an indexer has the file open. */
const BUSY_CODES = ["EPERM", "EACCES", "EBUSY"];
const RETRY_PAUSES_MS = [5, 20, 75, 200, 500];

/**
 * Replaces a file atomically, so that a reader or a crash sees either the old content or the new. By default only the
 * owner can read the file.
 */
export function writeFileAtomically(path: string, content: string | Uint8Array, mode = 0o600): void {
	const temporary = `${path}.${process.pid}.tmp`;
	try {
		writeFileSync(temporary, content, { mode });
		renameWhenFree(temporary, path);
	} catch (error) {
		tryOrLog(`removing ${temporary}`, () => rmSync(temporary, { force: true }));
		throw error;
	}
}

/**
 * Atomically replaces the content of a file that the user maintains, and keeps its permissions. If the path is a
 * symlink, as into the user's dotfiles, the symlink stays and its target is written.
 */
export function replaceUserFile(path: string, content: string): void {
	const target = realPath(path);
	const mode = statSync(target, { throwIfNoEntry: false })?.mode;
	writeFileAtomically(target, content, mode);
	// The umask has removed bits from the mode of the new file.
	if (mode !== undefined) chmodSync(target, mode);
}

function renameWhenFree(from: string, to: string, [pause, ...later]: number[] = RETRY_PAUSES_MS): void {
	try {
		renameSync(from, to);
	} catch (error) {
		if (pause === undefined || !BUSY_CODES.includes(errorCode(error) ?? "")) throw error;
		sleepSync(pause);
		renameWhenFree(from, to, later);
	}
}

const ADVICE: Record<string, string> = {
	ENOSPC: "The disk is full; free some space",
	EDQUOT: "The disk is full; free some space",
	EMFILE: "pi has too many files open; raise the limit (ulimit -n) or run fewer agents at once",
	ENFILE: "The system has too many files open; close some programs",
	EAGAIN: "The system has too many processes; end some, or run fewer agents at once",
	ENOMEM: "The system is out of memory; free some, or run fewer agents at once",
};

/** Advice for an error that means the machine is out of disk space, file descriptors, processes or memory. */
export const adviceForResourceError = (error: unknown): string | undefined => ADVICE[errorCode(error) ?? ""];

/** Runs `write`, and rethrows a file system error with a message that names `what` and advises the user what to do. */
export function explainWriteErrors<T>(what: string, write: () => T): T {
	try {
		return write();
	} catch (error) {
		if (errorCode(error) === undefined || !(error instanceof Error)) throw error;
		const advice = adviceForResourceError(error) ?? "Make it writable";
		throw new Error(`Could not write ${what} (${error.message}). ${advice}, and try again.`, { cause: error });
	}
}
