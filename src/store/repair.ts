/**
 * Repairs a transcript that has lost lines. pi loads a session by following each entry's `parentId`, so without the
 * repair it would silently drop everything before a gap.
 */
import { copyFileSync, readFileSync } from "node:fs";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { writeFileAtomically } from "../util/files.ts";
import { jsonLine, pluralize } from "../util/text.ts";
import { nonBlankLinesOf, parseTranscriptLine } from "./transcript.ts";

/**
 * What `run.json` says the transcript must contain, for detecting a lost end: the entry `entryId` or, if the record
 * names no entry, at least `turns` assistant messages.
 */
export interface ExpectedTranscriptEnd {
	entryId?: string;
	turns: number;
}

/**
 * Repairs a transcript in place, and keeps a copy of the damaged file beside it. Returns a warning for the run's
 * result, or undefined if the transcript needed no repair.
 *
 * @param header The header line to write if the transcript has lost its own.
 */
export function repairTranscript(
	path: string,
	header: string,
	expected: ExpectedTranscriptEnd = { turns: 0 },
): string | undefined {
	const bytes = readFileSync(path);
	const gaps = countGaps(bytes, expected);
	if (gaps === 0) return undefined;

	const whole = [...nonBlankLinesOf(bytes)].flatMap((line) => parseTranscriptLine(line) ?? []);
	const entries = relink(whole.filter((entry) => entry.type !== "session"));
	if (!entries.some((entry) => entry.type === "message")) {
		throw new Error(`${path} is damaged, and none of its messages can be read. Start a new session.`);
	}
	const original = `${path}.damaged-${Date.now()}`;
	copyFileSync(path, original);
	const [first] = whole;
	writeFileAtomically(path, (first?.type === "session" ? jsonLine(first) : header) + entries.map(jsonLine).join(""));
	return (
		`Warning: its stored history was damaged in ${pluralize(gaps, "place")}, and was repaired. ` +
		`It went on without what stood there. The damaged file is kept as ${original}`
	);
}

/**
 * Counts the points in a transcript at which lines are unreadable or missing. A last line that a crash cut short is not
 * counted, unless the record shows that the line was once complete.
 */
function countGaps(bytes: Buffer, expected: ExpectedTranscriptEnd): number {
	const ids = new Set<string>();
	let [gaps, isInGap, turns] = [0, false, 0];
	for (const line of nonBlankLinesOf(bytes)) {
		const entry = parseTranscriptLine(line);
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

/**
 * Links each entry after a gap to the entry before the gap. A tool result whose tool call was lost is dropped, because
 * model providers reject such a result.
 */
function relink(entries: SessionEntry[]): SessionEntry[] {
	const kept: SessionEntry[] = [];
	const ids = new Set<string>();
	const calls = new Set<string>();
	/** Maps the ID of each lost entry to the ID of the first surviving entry after it. */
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
