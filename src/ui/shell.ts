/** The streams and the exit code of a pi without a terminal UI. */
import { writeSync } from "node:fs";
import { errorCode, inert } from "../util/text.ts";
import { blockFor } from "../util/waiting.ts";

export const EXIT_CODES = { notCompleted: 1, refused: 2 } as const;

export function exitWith(code: (typeof EXIT_CODES)[keyof typeof EXIT_CODES]): void {
	process.exitCode = code;
}

/** pi sends `process.stdout` to stderr in print mode. */
export const printOutput = (text: string): void => writeAll(1, text);
export const printError = (line: string): void => writeAll(2, `${inert(line)}\n`);

function writeAll(descriptor: number, text: string): void {
	for (let rest = Buffer.from(text); rest.length > 0; ) {
		try {
			rest = rest.subarray(writeSync(descriptor, rest));
		} catch (error) {
			// A full pipe is tried again. A closed one, as after `| head`, wants no more.
			if (errorCode(error) !== "EAGAIN") return;
			blockFor(10);
		}
	}
}
