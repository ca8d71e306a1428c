/** Writes to stdout and stderr and sets the exit code, for when pi runs without its terminal UI. */
import { writeSync } from "node:fs";
import { errorCode, sanitizeForTerminal } from "../util/text.ts";
import { sleepSync } from "../util/waiting.ts";

/** pi's exit codes for scripts: 1 if a run did not complete or a command failed, and 2 if a call was refused. */
export const SCRIPT_EXIT_CODES = { notCompleted: 1, refused: 2 } as const;

export function setExitCode(code: (typeof SCRIPT_EXIT_CODES)[keyof typeof SCRIPT_EXIT_CODES]): void {
	process.exitCode = code;
}

/** Writes text straight to file descriptor 1, because in print mode pi redirects `process.stdout` to stderr. */
export const printToStdout = (text: string): void => writeAll(1, text);
export const printToStderr = (line: string): void => writeAll(2, `${sanitizeForTerminal(line)}\n`);

function writeAll(descriptor: number, text: string): void {
	for (let rest = Buffer.from(text); rest.length > 0; ) {
		try {
			rest = rest.subarray(writeSync(descriptor, rest));
		} catch (error) {
			// EAGAIN means that the pipe is full, so wait and retry. Any other error ends the write, as when the reader has
			// closed the pipe after `| head`.
			if (errorCode(error) !== "EAGAIN") return;
			sleepSync(10);
		}
	}
}
