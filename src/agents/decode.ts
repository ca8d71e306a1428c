import { isUtf8 } from "node:buffer";

/** The text of a file as any editor may have saved it, with LF line ends. */
export function decodeText(bytes: Buffer): string {
	const text = decode(bytes).replace(/^\ufeff+/, "");
	return text.includes("\r") ? text.replace(/\r+\n|\r/g, "\n") : text;
}

/** A whole file that was pasted from a chat may still be inside its code fence. The line numbers stay. */
export function unfenced(text: string): string {
	return /^\s*```/.test(text) ? text.replace(/^(\s*)(`{3,})\w*(\n.*\n)\2\s*$/s, "$1$3") : text;
}

function decode(bytes: Buffer): string {
	const [first, second] = bytes;
	// Without a byte-order mark, UTF-16 shows in the zero half of a first character that is ASCII.
	if ((first === 0xff && second === 0xfe) || (first !== 0 && second === 0)) return bytes.toString("utf16le");
	if ((first === 0xfe && second === 0xff) || (first === 0 && second !== 0)) {
		return new TextDecoder("utf-16be").decode(bytes);
	}
	const text = bytes.toString("utf8");
	// A file with real UTF-8 in it has a damaged byte; one without is from an older Windows editor.
	if (isUtf8(bytes) || /[^\p{ASCII}\ufffd]/u.test(text)) return text;
	// Streaming, because Node 22's shortcut for this encoding reads it as Latin-1 and loses quotes and dashes.
	return new TextDecoder("windows-1252").decode(bytes, { stream: true });
}
