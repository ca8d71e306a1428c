/** Mends a transcript that has lost lines. pi follows each entry to its parent, and would drop all before a gap. */
import { copyFileSync, readFileSync } from "node:fs";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { replaceFile } from "../util/files.ts";
import { jsonLine, plural } from "../util/text.ts";
import { linesOf, parseLine } from "./transcript.ts";

/** What the record says that the transcript holds. The count serves for a record that names no entry. */
export interface Expected {
	entryId?: string;
	turns: number;
}

/**
 * Returns what the result is to say, if the file needed repair. The file as it was is kept beside it.
 *
 * @param header The first line, for a file that has lost its own.
 */
export function repairTranscript(path: string, header: string, expected: Expected = { turns: 0 }): string | undefined {
	const bytes = readFileSync(path);
	const gaps = countGaps(bytes, expected);
	if (gaps === 0) return undefined;

	const whole = [...linesOf(bytes)].flatMap((line) => parseLine(line) ?? []);
	const entries = relink(whole.filter((entry) => entry.type !== "session"));
	if (!entries.some((entry) => entry.type === "message")) {
		throw new Error(`${path} is damaged, and none of its messages can be read. Start a new session.`);
	}
	const original = `${path}.damaged-${Date.now()}`;
	copyFileSync(path, original);
	const [first] = whole;
	replaceFile(path, (first?.type === "session" ? jsonLine(first) : header) + entries.map(jsonLine).join(""));
	return (
		`Warning: its stored history was damaged in ${plural(gaps, "place")}, and was repaired. ` +
		`It went on without what stood there. The damaged file is kept as ${original}`
	);
}

/** The places where a line is unreadable or missing. A last line with no end is no gap, unless it was once whole. */
function countGaps(bytes: Buffer, expected: Expected): number {
	const ids = new Set<string>();
	let [gaps, isInGap, turns] = [0, false, 0];
	for (const line of linesOf(bytes)) {
		const entry = parseLine(line);
		if (!entry && !line.endsWith("\n") && ids.size > 0) break;
		const follows =
			entry?.type === "session" || (ids.size > 0 && entry && (!entry.parentId || ids.has(entry.parentId)));
		if (!follows && !isInGap) gaps++;
		isInGap = !entry;
		if (entry) ids.add(entry.id);
		if (entry?.type === "message" && entry.message.role === "assistant") turns++;
	}
	const isComplete = expected.entryId === undefined ? turns >= expected.turns : ids.has(expected.entryId);
	return isComplete ? gaps : Math.max(gaps, 1);
}

/** Joins the entries around each gap. A tool result whose call is lost goes too, since providers reject it. */
function relink(entries: SessionEntry[]): SessionEntry[] {
	const kept: SessionEntry[] = [];
	const ids = new Set<string>();
	const calls = new Set<string>();
	/** By the ID of an entry that is lost, the first one after it. */
	const successors = new Map<string, string>();
	let lost: string[] = [];
	for (const entry of entries) {
		const message = entry.type === "message" ? entry.message : undefined;
		const isCutOff = entry.parentId !== null && !ids.has(entry.parentId);
		if (isCutOff && entry.parentId) lost.push(entry.parentId);
		if (message?.role === "toolResult" && !calls.has(message.toolCallId)) continue;
		for (const block of message?.role === "assistant" ? message.content : []) {
			if (block.type === "toolCall") calls.add(block.id);
		}
		for (const id of lost) successors.set(id, entry.id);
		lost = [];

		const linked = isCutOff ? { ...entry, parentId: kept.at(-1)?.id ?? null } : entry;
		if (linked.type === "compaction" && !ids.has(linked.firstKeptEntryId)) {
			linked.firstKeptEntryId = successors.get(linked.firstKeptEntryId) ?? [...successors.values()][0] ?? linked.id;
		}
		kept.push(linked);
		ids.add(entry.id);
	}
	return kept;
}
