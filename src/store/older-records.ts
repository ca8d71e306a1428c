/**
 * Upgrades a `run.json` from version 0.1, which has no `call` field, by reconstructing the latest call from the
 * transcript.
 */
import { statSync } from "node:fs";
import { contentText } from "@earendil-works/pi-ai";
import { resultNoteOf } from "../domain/note.ts";
import { countsAsTurn } from "../domain/spending.ts";
import { MAX_PARTIAL_OUTPUT_CHARS } from "../domain/status.ts";
import { normalizeUsage } from "../domain/usage.ts";
import { tryOrLog } from "../util/debug.ts";
import { truncateText } from "../util/text.ts";
import type { AnyVersionRunRecord, RunRecord } from "./record.ts";
import { readTranscriptEntries } from "./transcript.ts";

/**
 * Returns the record with a `call` that describes its latest call, reconstructing `call` if it is missing or out of
 * date.
 */
export function upgradeRunRecord(record: AnyVersionRunRecord, transcript: string): RunRecord {
	const calledAt = Date.parse(record.startedAt);
	// When version 0.1 resumes a session, it copies the old `call` unchanged, so `call` may describe an earlier call.
	if (record.call?.calledAt === calledAt) return { ...record, call: record.call };

	const { status, cause, worktree, endedAt, usage, costUsd } = record;
	const isCompletedFirstCall = status === "completed" && record.createdAt === record.startedAt;
	const seen = isCompletedFirstCall
		? undefined
		: tryOrLog(`reading ${transcript}`, () => latestCall(transcript, calledAt));
	const turns = Math.min(seen?.turns ?? record.turns, record.turns);
	const isSaved = worktree !== undefined && endedAt !== undefined;
	const isApplied = isSaved && worktree.applied === worktree.tip;
	return {
		...record,
		output: record.output || (seen?.lastText ?? ""),
		call: {
			calledAt,
			leftQueueAt: status === "queued" ? undefined : calledAt,
			changedAt: endedAt ? Date.parse(endedAt) : calledAt,
			ending: status === "queued" || status === "running" ? undefined : { status, cause },
			pendingTask: seen?.hasTask === false ? "" : undefined,
			tally: { turns, usage: normalizeUsage({ cost: { total: costUsd } }) },
			earlier: {
				turns: record.turns - turns,
				usage: { ...usage, cost: { ...usage.cost, total: usage.cost.total - costUsd } },
			},
			notes: (record.notes ?? []).map((text) => resultNoteOf(text)),
			steering: { sent: [], read: 0 },
			filesBase: worktree?.path ?? record.project.cwd,
			changes: isSaved ? { files: isApplied ? [] : record.files.map((path) => ({ path })) } : undefined,
			work: worktree && (isApplied ? "applied" : "not applied"),
		},
	};
}

interface LatestCall {
	turns: number;
	hasTask: boolean;
	lastText: string;
}

/**
 * Caches what was read from each transcript, because the viewer asks at every frame and a transcript can be megabytes.
 */
const cache = new Map<string, { version: string; seen: LatestCall }>();

function latestCall(transcript: string, calledAt: number): LatestCall {
	const version = `${calledAt} ${statSync(transcript).size}`;
	const cached = cache.get(transcript);
	const seen = cached?.version === version ? cached.seen : readLatestCall(transcript, calledAt);
	cache.set(transcript, { version, seen });
	return seen;
}

function readLatestCall(transcript: string, calledAt: number): LatestCall {
	const seen = { turns: 0, hasTask: false, lastText: "" };
	for (const entry of readTranscriptEntries(transcript)) {
		if (entry.type !== "message" || Date.parse(entry.timestamp) < calledAt) continue;
		const { message } = entry;
		seen.hasTask ||= message.role === "user";
		if (message.role !== "assistant") continue;
		if (countsAsTurn(message)) seen.turns++;
		seen.lastText = truncateText(contentText(message.content), MAX_PARTIAL_OUTPUT_CHARS) || seen.lastText;
	}
	return seen;
}
