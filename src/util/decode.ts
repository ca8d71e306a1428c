/** Decodes text files in the encodings that users' editors save them in. */
import { isUtf8 } from "node:buffer";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";

/**
 * Decodes a text file in UTF-8, UTF-16 with a byte-order mark, or Windows-1252, and converts its line endings to LF.
 */
export function decodeTextFile(bytes: Buffer): string {
	// `legacyHookDecode` is the WHATWG "decode" algorithm, in which a byte-order mark overrides the given encoding.
	const text = legacyHookDecode(bytes, isUtf8(bytes) ? "utf-8" : "windows-1252").replace(/^\ufeff+/, "");
	return text.includes("\r") ? text.replace(/\r+\n|\r/g, "\n") : text;
}
