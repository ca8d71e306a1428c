/** What this project's runs have cost, from their transcripts, which have each response with its model and time. */
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { modelName } from "../domain/model.ts";
import { isSubagentUsage, spendingOf } from "../domain/spending.ts";
import { findSession, readRun } from "../store/sessions.ts";
import { type Summary, surveyProject } from "../store/summaries.ts";
import { parseLine, readEntries } from "../store/transcript.ts";
import { debug } from "../util/debug.ts";

export interface Charge {
	sessionId: string;
	agent: string;
	model: string;
	at: number;
	costUsd: number;
	tokens: number;
}

export function chargesSince(cwd: string, since: number): { charges: Charge[]; unreadable: string[] } {
	const { summaries, damaged: unreadable } = surveyProject(cwd);
	const charges = summaries
		.filter(({ endedAt = since }) => endedAt >= since)
		.flatMap((summary) => {
			try {
				return chargesOf(summary);
			} catch (error) {
				debug(`adding up the cost of ${summary.sessionId}`, error);
				unreadable.push(summary.sessionId);
				return [];
			}
		});
	return { charges: charges.filter(({ at }) => at >= since), unreadable };
}

/** A nested run has a session of its own, and a fork starts with a copy of its host's entries. Neither counts here. */
function chargesOf({ sessionId, agent }: Summary): Charge[] {
	const { record, unread } = readRun(sessionId) ?? {};
	const unstored = (unread?.lines ?? [])
		.map(parseLine)
		.filter((entry): entry is SessionEntry => !!entry && entry.type !== "session");
	const entries = [...readEntries(findSession(sessionId)?.transcript ?? ""), ...unstored];
	let model = { provider: "unknown", id: "unknown" };
	return [...new Map(entries.map((entry) => [entry.id, entry])).values()].flatMap((entry) => {
		const at = Date.parse(entry.timestamp);
		const spending = spendingOf(entry, model);
		if (!spending || isSubagentUsage(entry) || at <= (record?.fork?.at ?? 0)) return [];
		model = { provider: spending.provider, id: spending.model };
		const { cost, totalTokens: tokens } = spending.usage;
		return { sessionId, agent, model: modelName(model), at, costUsd: cost.total, tokens };
	});
}
