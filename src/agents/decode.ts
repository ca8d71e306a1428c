/** From the bytes of a file that a person saved to its text. */
import { isUtf8 } from "node:buffer";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { FileError } from "./agent.ts";

/** Reads UTF-8, UTF-16 with a byte-order mark, and Windows-1252. Line ends become LF. */
export function decodeText(bytes: Buffer): string {
	// This is the WHATWG "decode", in which a byte-order mark overrides the encoding that is given.
	const text = legacyHookDecode(bytes, isUtf8(bytes) ? "utf-8" : "windows-1252").replace(/^\ufeff+/, "");
	if (text.slice(0, 2).includes("\0"))
		throw new FileError(1, "the file is binary, or UTF-16 without a byte-order mark; save it as UTF-8");
	return text.includes("\r") ? text.replace(/\r+\n|\r/g, "\n") : text;
}

/** A whole file that was pasted from a chat may still be inside its code fence. The line numbers stay. */
export function withoutCodeFence(text: string): string {
	return /^\s*```/.test(text) ? text.replace(/^(\s*)(`{3,})\w*(\n.*\n)\2\s*$/s, "$1$3") : text;
}
