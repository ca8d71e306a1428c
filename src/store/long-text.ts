import { writeFileSync } from "node:fs";
import { DEFAULT_MAX_BYTES, DEFAULT_MAX_LINES, formatSize, truncateHead } from "@earendil-works/pi-coding-agent";
import { errorMessage } from "../util/text.ts";

/** Room for the notes and the footer that go around the text in a result. */
const LIMITS = { maxBytes: DEFAULT_MAX_BYTES - 2048, maxLines: DEFAULT_MAX_LINES - 20 };

/** As much of the text as fits a tool result. If that is not all, the whole goes to `path`, and the text says so. */
export function fitResult(text: string, path: string): string {
	// A character is at least a byte, so this much is either the whole text or over the limit.
	const start = text.slice(0, LIMITS.maxBytes + 1);
	const cut = truncateHead(start, LIMITS);
	if (!cut.truncated) return text;
	// pi cuts at a line's end, which leaves little or nothing where one line is very long.
	const byLines = cut.truncatedBy === "lines" || cut.outputBytes > LIMITS.maxBytes / 2;
	const bytes = Buffer.from(byLines ? cut.content : start).subarray(0, LIMITS.maxBytes);
	const head = new TextDecoder().decode(bytes, { stream: true });
	const [shown, whole] = [head, text].map((part) => formatSize(Buffer.byteLength(part)));
	return `${head}\n\n[Cut at ${shown} of ${whole}. ${saveWhole(text, path)}]`;
}

function saveWhole(text: string, path: string): string {
	try {
		writeFileSync(path, text, { mode: 0o600 });
		return `Read the whole in ${path}`;
	} catch (error) {
		return `The rest could not be saved: ${errorMessage(error)}`;
	}
}
