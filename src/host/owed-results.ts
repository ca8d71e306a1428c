/**
 * Records which run results the host's model has yet to receive. The records are entries in the host's pi session, so
 * they survive a kill of the host.
 */

import type { ExtensionAPI, ExtensionContext, SessionEntry } from "@earendil-works/pi-coding-agent";
import { isRecord } from "../util/text.ts";
import { OWED_RESULT_ENTRY_TYPE, RESULT_MESSAGE_TYPE } from "./entry-types.ts";

/**
 * Identifies the call whose result the host's model has yet to receive. Entries written by version 0.1 have no
 * `calledAt`, and match any call of the session.
 */
export interface OwedResult {
	sessionId: string;
	calledAt?: number;
}

export function recordOwedResult(pi: ExtensionAPI, { sessionId, calledAt }: OwedResult, isOwed: boolean): void {
	pi.appendEntry(OWED_RESULT_ENTRY_TYPE, { sessionId, calledAt, isOwed });
}

/**
 * Lists the results that the host's model has yet to receive, by replaying the host's session entries. A result message
 * itself counts as the record of delivery, so a result whose message could not be written is still owed.
 *
 * @param forkedAt If this pi is a forked subagent, the time of the fork. Entries up to then were copied from its host.
 */
export function listOwedResults(ctx: ExtensionContext, forkedAt = 0): OwedResult[] {
	const owedBySession = new Map<string, OwedResult>();
	for (const entry of ctx.sessionManager.getEntries()) {
		const data = owedResultDataOf(entry);
		if (!isRecord(data) || typeof data.sessionId !== "string" || Date.parse(entry.timestamp) <= forkedAt) continue;
		const call = { sessionId: data.sessionId, calledAt: typeof data.calledAt === "number" ? data.calledAt : undefined };
		const owedCalledAt = owedBySession.get(call.sessionId)?.calledAt ?? call.calledAt;
		if (data.isOwed) owedBySession.set(call.sessionId, call);
		else if (owedCalledAt === (call.calledAt ?? owedCalledAt)) owedBySession.delete(call.sessionId);
	}
	return [...owedBySession.values()];
}

/** The calls that were started among `entries`, such as those of one branch of the conversation, oldest first. */
export function listCallsIn(entries: SessionEntry[]): OwedResult[] {
	const calls = entries
		.map(owedResultDataOf)
		.flatMap((data) =>
			isRecord(data) && data.isOwed && typeof data.sessionId === "string"
				? { sessionId: data.sessionId, calledAt: typeof data.calledAt === "number" ? data.calledAt : undefined }
				: [],
		);
	return [...new Map(calls.map((call) => [`${call.sessionId} ${call.calledAt}`, call])).values()];
}

export const isSameCall = (one: OwedResult, other: OwedResult): boolean =>
	one.sessionId === other.sessionId && one.calledAt === other.calledAt;

/** Whether `entries` show that the model has received a call's result. */
export const isDeliveredIn = (entries: SessionEntry[], { sessionId, calledAt }: OwedResult): boolean =>
	entries
		.map(owedResultDataOf)
		.some((data) => isRecord(data) && !data.isOwed && data.sessionId === sessionId && data.calledAt === calledAt);

function owedResultDataOf(entry: SessionEntry): unknown {
	if (entry.type === "custom" && entry.customType === OWED_RESULT_ENTRY_TYPE) return entry.data;
	return entry.type === "custom_message" && entry.customType === RESULT_MESSAGE_TYPE ? entry.details : undefined;
}
