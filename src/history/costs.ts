/**
 * Computes what a project's runs have cost from their transcripts, which record each response's model, time and usage.
 */
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { modelName } from "../domain/model.ts";
import { isSubagentUsage, spendingOf } from "../domain/spending.ts";
import { findSession, readRun } from "../store/sessions.ts";
import { type Summary, surveyProject } from "../store/summaries.ts";
import { parseLine, readEntries } from "../store/transcript.ts";
import { debug } from "../util/debug.ts";

/** The cost of one model response in a subagent's session. `at` is in epoch milliseconds. */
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
				return responseCostsOf(summary);
			} catch (error) {
				debug(`adding up the cost of ${summary.sessionId}`, error);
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
function responseCostsOf({ sessionId, agent }: Summary): Charge[] {
	const { record, unread } = readRun(sessionId) ?? {};
	const unconfirmed = (unread?.lines ?? [])
		.map(parseLine)
		.filter((entry): entry is SessionEntry => !!entry && entry.type !== "session");
	const entries = [...readEntries(findSession(sessionId)?.transcript ?? ""), ...unconfirmed];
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
