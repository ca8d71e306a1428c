import { renameSync, rmSync, writeFileSync } from "node:fs";
import { attempt } from "./debug.ts";
import { errorCode } from "./text.ts";
import { blockFor } from "./waiting.ts";

/** What Windows answers while a virus scanner or an indexer has a file open. */
const BUSY_CODES = ["EPERM", "EACCES", "EBUSY"];
const RETRY_PAUSES_MS = [5, 20, 75, 200, 500];

/** Writes a file, private by default, so that a reader, or a crash, finds the old content or the new and nothing between. */
export function replaceFile(path: string, content: string | Uint8Array, mode = 0o600): void {
	const draft = `${path}.${process.pid}.tmp`;
	try {
		writeFileSync(draft, content, { mode });
		renameWhenFree(draft, path);
	} catch (error) {
		attempt(`removing ${draft}`, () => rmSync(draft, { force: true }));
		throw error;
	}
}

function renameWhenFree(from: string, to: string, [pause, ...later]: number[] = RETRY_PAUSES_MS): void {
	try {
		renameSync(from, to);
	} catch (error) {
		if (pause === undefined || !BUSY_CODES.includes(errorCode(error) ?? "")) throw error;
		blockFor(pause);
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

/** What to do about an error that says that the machine has run out of something. */
export const adviceOnShortage = (error: unknown): string | undefined => ADVICE[errorCode(error) ?? ""];

/** Runs `write`, and turns the system's refusal into an error that says what to do. */
export function writing<T>(what: string, write: () => T): T {
	try {
		return write();
	} catch (error) {
		if (errorCode(error) === undefined || !(error instanceof Error)) throw error;
		const advice = adviceOnShortage(error) ?? "Make it writable";
		throw new Error(`Could not write ${what} (${error.message}). ${advice}, and try again.`, { cause: error });
	}
}
