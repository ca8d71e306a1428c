/** The results that the host's model has been promised. Kept in its session, they outlast a kill. */

import type { ExtensionAPI, ExtensionContext, SessionEntry } from "@earendil-works/pi-coding-agent";
import { isRecord } from "../util/text.ts";
import { OWED_ENTRY, RESULT_MESSAGE } from "./entry-types.ts";

/** One call of a session. Entries of version 0.1 have no `calledAt`, and stand for any call. */
export interface Debt {
	sessionId: string;
	calledAt?: number;
}

export function recordDebt(pi: ExtensionAPI, { sessionId, calledAt }: Debt, isOwed: boolean): void {
	pi.appendEntry(OWED_ENTRY, { sessionId, calledAt, isOwed });
}

/**
 * The message with a result settles its debt by itself, so a result that could not be written is still owed.
 *
 * @param forkedAt In a fork, the entries up to this time are its host's.
 */
export function openDebts(ctx: ExtensionContext, forkedAt = 0): Debt[] {
	const debts = new Map<string, Debt>();
	for (const entry of ctx.sessionManager.getEntries()) {
		const data = debtDataOf(entry);
		if (!isRecord(data) || typeof data.sessionId !== "string" || Date.parse(entry.timestamp) <= forkedAt) continue;
		const debt = { sessionId: data.sessionId, calledAt: typeof data.calledAt === "number" ? data.calledAt : undefined };
		const owedCall = debts.get(debt.sessionId)?.calledAt ?? debt.calledAt;
		if (data.isOwed) debts.set(debt.sessionId, debt);
		else if (owedCall === (debt.calledAt ?? owedCall)) debts.delete(debt.sessionId);
	}
	return [...debts.values()];
}

function debtDataOf(entry: SessionEntry): unknown {
	if (entry.type === "custom" && entry.customType === OWED_ENTRY) return entry.data;
	return entry.type === "custom_message" && entry.customType === RESULT_MESSAGE ? entry.details : undefined;
}
