/** Reads and appends to `session.jsonl`, a session's transcript, which is in pi's own session format. */

import { appendFileSync, closeSync, openSync, readFileSync, readSync, statSync, truncateSync } from "node:fs";
import {
	CURRENT_SESSION_VERSION,
	type FileEntry,
	type SessionEntry,
	type SessionHeader,
} from "@earendil-works/pi-coding-agent";
import { isRecord, jsonLine, parseJsonObject } from "../util/text.ts";

const LINE_FEED = 0x0a;

export interface TranscriptTail {
	/** The ID of the transcript's last complete entry, or undefined if the transcript has only its header. */
	lastEntryId?: string;
	/** The byte offset at which the last complete entry ends, not counting its line feed. */
	end: number;
}

export function transcriptHeaderLine(id: string, cwd: string, at: number): string {
	const header: SessionHeader = {
		type: "session",
		version: CURRENT_SESSION_VERSION,
		id,
		timestamp: new Date(at).toISOString(),
		cwd,
	};
	return jsonLine(header);
}

/** Finds a transcript's last complete entry. Reads backwards from the end, since the file may be very large. */
export function readTranscriptTail(path: string): TranscriptTail {
	const { size } = statSync(path);
	for (let length = 64 * 1024; ; length *= 4) {
		const from = Math.max(0, size - length);
		const bytes = readBytes(path, from, size);
		for (let end = bytes.length; end > 0; ) {
			const start = bytes.lastIndexOf(LINE_FEED, end - 1) + 1;
			if (start === 0 && from > 0) break;
			const entry = parseTranscriptLine(bytes.toString("utf8", start, end));
			if (entry) return { lastEntryId: entry.type === "session" ? undefined : entry.id, end: from + end };
			end = start - 1;
		}
		if (from === 0) throw new Error(`${path} holds no session. Start a new one.`);
	}
}

/** Removes a last line that a crash left incomplete, so that the next entry starts on a line of its own. */
export function trimIncompleteLastLine(path: string, { end }: TranscriptTail): void {
	if (statSync(path).size === end + 1) return;
	truncateSync(path, end);
	appendFileSync(path, "\n");
}

/**
 * Reads a transcript's complete entries from the byte `offset` on, and returns them with the offset for the next read.
 * If more than `most` bytes follow `offset`, only the last `most` are read, and `skipped` is true.
 */
export function readTranscriptFrom(
	path: string,
	offset: number,
	most: number,
): { entries: FileEntry[]; offset: number; skipped: boolean } {
	const { size } = statSync(path);
	const from = Math.min(size, Math.max(offset, size - most));
	const bytes = readBytes(path, from, size);
	const end = bytes.lastIndexOf(LINE_FEED) + 1;
	const entries = bytes
		.toString("utf8", 0, end)
		.split("\n")
		.map(parseTranscriptLine)
		.filter((entry) => entry !== undefined);
	return { entries, offset: from + end, skipped: from > offset };
}

/** Yields each non-blank line of a buffer, with its line feed, without decoding the whole buffer into one string. */
export function* nonBlankLinesOf(bytes: Buffer): Generator<string> {
	for (let start = 0; start < bytes.length; ) {
		const feed = bytes.indexOf(LINE_FEED, start);
		const end = feed === -1 ? bytes.length : feed + 1;
		const line = bytes.toString("utf8", start, end);
		if (line.trim() !== "") yield line;
		start = end;
	}
}

/** Yields the entries of a transcript, skipping the header and any line that cannot be parsed. */
export function* readTranscriptEntries(path: string): Generator<SessionEntry> {
	for (const line of nonBlankLinesOf(readFileSync(path))) {
		const entry = parseTranscriptLine(line);
		if (entry && entry.type !== "session") yield entry;
	}
}

/**
 * Appends the JSONL `lines` that a transcript lacks, starting with the line whose parent is the transcript's last
 * entry. Appends nothing if no line continues from that entry.
 */
export function appendMissingEntries(path: string, lines: string[]): void {
	const tail = readTranscriptTail(path);
	const next = lines.findIndex((line) => {
		const entry = parseTranscriptLine(line);
		return entry !== undefined && entry.type !== "session" && (entry.parentId ?? undefined) === tail.lastEntryId;
	});
	if (next === -1) return;
	trimIncompleteLastLine(path, tail);
	appendFileSync(path, lines.slice(next).join(""));
}

/**
 * Parses one line of a transcript, or returns undefined if the line is damaged. Only the entry's `type`, `id` and
 * `message` are checked, because the rest of the format belongs to pi.
 */
export function parseTranscriptLine(line: string): FileEntry | undefined {
	const entry = parseJsonObject(line);
	const isWhole = typeof entry?.type === "string" && typeof entry.id === "string";
	return isWhole && (entry.type !== "message" || isRecord(entry.message)) ? (entry as unknown as FileEntry) : undefined;
}

function readBytes(path: string, from: number, to: number): Buffer {
	const descriptor = openSync(path, "r");
	try {
		const buffer = Buffer.allocUnsafe(to - from);
		return buffer.subarray(0, readSync(descriptor, buffer, 0, buffer.length, from));
	} finally {
		closeSync(descriptor);
	}
}

/** Reads the working directory from a transcript's header. Throws if the file does not start with a session header. */
export function readTranscriptHeader(path: string): { cwd?: string } {
	const header = parseTranscriptLine(
		readBytes(path, 0, 64 * 1024)
			.toString("utf8")
			.split("\n")[0] ?? "",
	);
	if (header?.type !== "session") throw new Error(`${path} is not a pi session. Start a new one.`);
	return { cwd: typeof header.cwd === "string" && header.cwd !== "" ? header.cwd : undefined };
}
