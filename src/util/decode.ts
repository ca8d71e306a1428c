import { isUtf8 } from "node:buffer";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";

/** The text of a file that a person saved: UTF-8, UTF-16 with a byte-order mark, or Windows-1252. Line ends become LF. */
export function decodeSavedFile(bytes: Buffer): string {
	// This is the WHATWG "decode", in which a byte-order mark overrides the encoding that is given.
	const text = legacyHookDecode(bytes, isUtf8(bytes) ? "utf-8" : "windows-1252").replace(/^\ufeff+/, "");
	return text.includes("\r") ? text.replace(/\r+\n|\r/g, "\n") : text;
}
