import { isUtf8 } from "node:buffer";

/** The text of a file as any editor may have saved it, with LF line ends. */
export function decodeText(bytes: Buffer): string {
	return decode(bytes)
		.replace(/^\ufeff+/, "")
		.replace(/\r+\n|\r/g, "\n");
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
