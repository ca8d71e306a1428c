/**
 * Computes what a project's runs have cost from their transcripts, which record each response's model, time and usage.
 */
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { qualifiedModelName } from "../domain/model.ts";
import { isSubagentUsageEntry, spendingOfSessionEntry } from "../domain/spending.ts";
import { findStoredSession, readStoredRun } from "../store/sessions.ts";
import { type SessionSummary, summarizeProjectSessions } from "../store/summaries.ts";
import { parseTranscriptLine, readTranscriptEntries } from "../store/transcript.ts";
import { logDebugError } from "../util/debug.ts";

/** The cost of one model response in a subagent's session. `at` is in epoch milliseconds. */
export interface ModelResponseCost {
	sessionId: string;
	agent: string;
	model: string;
	at: number;
	costUsd: number;
	tokens: number;
}

export function listResponseCostsSince(
	cwd: string,
	since: number,
): { charges: ModelResponseCost[]; unreadable: string[] } {
	const { summaries, damaged: unreadable } = summarizeProjectSessions(cwd);
	const charges = summaries
		.filter(({ endedAt = since }) => endedAt >= since)
		.flatMap((summary) => {
			try {
				return responseCostsOf(summary);
			} catch (error) {
				logDebugError(`adding up the cost of ${summary.sessionId}`, error);
				unreadable.push(summary.sessionId);
				return [];
			}
		});
	return { charges: charges.filter(({ at }) => at >= since), unreadable };
}

/**
 * Lists the cost of each model response in one session. To avoid counting twice, it skips the usage of nested runs,
 * which have their own sessions, and the entries that a fork copied from its host.
 */
function responseCostsOf({ sessionId, agent }: SessionSummary): ModelResponseCost[] {
	const { record, unread } = readStoredRun(sessionId) ?? {};
	const unconfirmed = (unread?.lines ?? [])
		.map(parseTranscriptLine)
		.filter((entry): entry is SessionEntry => !!entry && entry.type !== "session");
	const entries = [...readTranscriptEntries(findStoredSession(sessionId)?.transcript ?? ""), ...unconfirmed];
	let model = { provider: "unknown", id: "unknown" };
	return [...new Map(entries.map((entry) => [entry.id, entry])).values()].flatMap((entry) => {
		const at = Date.parse(entry.timestamp);
		const spending = spendingOfSessionEntry(entry, model);
		if (!spending || isSubagentUsageEntry(entry) || at <= (record?.fork?.at ?? 0)) return [];
		model = { provider: spending.provider, id: spending.model };
		const { cost, totalTokens: tokens } = spending.usage;
		return { sessionId, agent, model: qualifiedModelName(model), at, costUsd: cost.total, tokens };
	});
}
