/** From the bytes of a file that a person saved to its text. */
import { decodeSavedFile } from "../../util/decode.ts";
import { FileError } from "../agent.ts";

export function decodeText(bytes: Buffer): string {
	const text = decodeSavedFile(bytes);
	if (text.slice(0, 2).includes("\0"))
		throw new FileError(1, "the file is binary, or UTF-16 without a byte-order mark; save it as UTF-8");
	return text;
}

/** A whole file that was pasted from a chat may still be inside its code fence. The line numbers stay. */
export function withoutCodeFence(text: string): string {
	return /^\s*```/.test(text) ? text.replace(/^(\s*)(`{3,})\w*(\n.*\n)\2\s*$/s, "$1$3") : text;
}
