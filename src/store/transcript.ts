/** `session.jsonl`, which is in pi's own format. */

import { appendFileSync, closeSync, openSync, readFileSync, readSync, statSync, truncateSync } from "node:fs";
import {
	CURRENT_SESSION_VERSION,
	type FileEntry,
	type SessionEntry,
	type SessionHeader,
} from "@earendil-works/pi-coding-agent";
import { isRecord, jsonLine, parseRecord } from "../util/text.ts";

const LINE_FEED = 0x0a;

export interface Tail {
	/** Undefined when the file has only its header. */
	lastEntryId?: string;
	/** Where the last whole entry ends, before its line feed. */
	end: number;
}

export function headerLine(id: string, cwd: string, at: number): string {
	const header: SessionHeader = {
		type: "session",
		version: CURRENT_SESSION_VERSION,
		id,
		timestamp: new Date(at).toISOString(),
		cwd,
	};
	return jsonLine(header);
}

/** Finds the last whole entry, reading no more of the file than it must. */
export function readTail(path: string): Tail {
	const { size } = statSync(path);
	for (let length = 64 * 1024; ; length *= 4) {
		const from = Math.max(0, size - length);
		const bytes = readBytes(path, from, size);
		for (let end = bytes.length; end > 0; ) {
			const start = bytes.lastIndexOf(LINE_FEED, end - 1) + 1;
			if (start === 0 && from > 0) break;
			const entry = parseLine(bytes.toString("utf8", start, end));
			if (entry) return { lastEntryId: entry.type === "session" ? undefined : entry.id, end: from + end };
			end = start - 1;
		}
		if (from === 0) throw new Error(`${path} holds no session. Start a new one.`);
	}
}

/** Cuts off a line that a crash tore, so that the next entry starts on a line of its own. */
export function mendTail(path: string, { end }: Tail): void {
	if (statSync(path).size === end + 1) return;
	truncateSync(path, end);
	appendFileSync(path, "\n");
}

/** The whole lines from `offset` on, or from the last `most` bytes if there are more, and the offset after them. */
export function readFrom(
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
		.map(parseLine)
		.filter((entry) => entry !== undefined);
	return { entries, offset: from + end, skipped: from > offset };
}

/** Each line that is not blank, without holding the whole file as one string. */
export function* linesOf(bytes: Buffer): Generator<string> {
	for (let start = 0; start < bytes.length; ) {
		const feed = bytes.indexOf(LINE_FEED, start);
		const end = feed === -1 ? bytes.length : feed + 1;
		const line = bytes.toString("utf8", start, end);
		if (line.trim() !== "") yield line;
		start = end;
	}
}

/** The entries that are whole, after the header. */
export function* readEntries(path: string): Generator<SessionEntry> {
	for (const line of linesOf(readFileSync(path))) {
		const entry = parseLine(line);
		if (entry && entry.type !== "session") yield entry;
	}
}

/** Appends those of these lines that the file lacks, if they go on from its last entry. */
export function appendMissing(path: string, lines: string[]): void {
	const tail = readTail(path);
	const next = lines.findIndex((line) => {
		const entry = parseLine(line);
		return entry !== undefined && entry.type !== "session" && (entry.parentId ?? undefined) === tail.lastEntryId;
	});
	if (next === -1) return;
	mendTail(path, tail);
	appendFileSync(path, lines.slice(next).join(""));
}

/** Only what ties the entries together is checked. The rest is pi's to read. */
export function parseLine(line: string): FileEntry | undefined {
	const entry = parseRecord(line);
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

/** Throws unless the file starts with a session's header. */
export function readHeader(path: string): { cwd?: string } {
	const header = parseLine(
		readBytes(path, 0, 64 * 1024)
			.toString("utf8")
			.split("\n")[0] ?? "",
	);
	if (header?.type !== "session") throw new Error(`${path} is not a pi session. Start a new one.`);
	return { cwd: typeof header.cwd === "string" && header.cwd !== "" ? header.cwd : undefined };
}
