/** Fits long text into pi's size limit for a tool result, and saves the full text in a file. */
import { writeFileSync } from "node:fs";
import { DEFAULT_MAX_BYTES, DEFAULT_MAX_LINES, formatSize, truncateHead } from "@earendil-works/pi-coding-agent";
import { errorMessage } from "../util/text.ts";

/** pi's limits for a tool result, less room for the notes and the footer that surround the text. */
const LIMITS = { maxBytes: DEFAULT_MAX_BYTES - 2048, maxLines: DEFAULT_MAX_LINES - 20 };

/**
 * Truncates text to fit a tool result. If anything is cut, saves the full text to `path` and appends a line that says
 * so.
 * @param beside Other text of the same result, for which room is left.
 */
export function truncateToToolResult(text: string, path: string, beside = ""): string {
	const limits = {
		maxBytes: LIMITS.maxBytes - Buffer.byteLength(beside),
		maxLines: LIMITS.maxLines - (beside.match(/\n/g)?.length ?? 0),
	};
	// A character takes at least one byte, so this slice is either the whole text or already over the byte limit.
	const start = text.slice(0, limits.maxBytes + 1);
	const cut = truncateHead(start, limits);
	if (!cut.truncated) return text;
	// `truncateHead` keeps only whole lines, which leaves little or nothing if a line is very long. Cut by bytes then.
	const byLines = cut.truncatedBy === "lines" || cut.outputBytes > limits.maxBytes / 2;
	const bytes = Buffer.from(byLines ? cut.content : start).subarray(0, limits.maxBytes);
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
