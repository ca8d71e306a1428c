/**
 * Saves subagent handles and costs as entries in the host's own pi session, and reads them back, so that they survive a
 * restart or a kill of the host.
 */

import type { ExtensionAPI, ExtensionContext, SessionEntry } from "@earendil-works/pi-coding-agent";
import { z } from "zod";
import { isSubagentUsageEntry, SUBAGENT_USAGE_KIND } from "../domain/spending.ts";
import { type ModelSpending, normalizeUsage } from "../domain/usage.ts";
import type { SessionIdentity } from "../domain/view.ts";
import type { KnownSubagentSession } from "../runs/registry.ts";
import { isSessionId } from "../store/locations.ts";
import { explainWriteErrors } from "../util/files.ts";
import { RUN_HANDLE_ENTRY_TYPE } from "./entry-types.ts";

/** How error messages refer to the host's session file when it cannot be written. */
export const HOST_SESSION_LABEL = "the host's session";

const identitySchema = z.object({
	sessionId: z.string().refine(isSessionId),
	handle: z.string(),
	parent: z.string().optional(),
});

export function saveRunHandle(pi: ExtensionAPI, identity: SessionIdentity): void {
	explainWriteErrors(HOST_SESSION_LABEL, () => pi.appendEntry(RUN_HANDLE_ENTRY_TYPE, identity));
}

/**
 * Lists the subagent sessions that have a handle in the host's pi session.
 *
 * @param forkedAt If this pi is a forked subagent, the time of the fork. Entries up to then were copied from its host.
 */
export function readKnownSessions(ctx: ExtensionContext, forkedAt = 0): KnownSubagentSession[] {
	return ctx.sessionManager.getEntries().flatMap((entry) => {
		if (entry.type !== "custom" || entry.customType !== RUN_HANDLE_ENTRY_TYPE) return [];
		const { data } = identitySchema.safeParse(entry.data);
		return data ? { ...data, isInherited: Date.parse(entry.timestamp) <= forkedAt } : [];
	});
}

/**
 * Adds the usage of one subagent model response to pi's total for the host's session. Usage is recorded as each
 * response arrives, and not with the run's result, so that it counts exactly once however the run ends.
 *
 * @param costKey For a kept call, its key, by which a later pi sees how many of the call's responses have been recorded.
 */
export function recordSubagentSpending(
	pi: ExtensionAPI,
	handle: string,
	spending: ModelSpending,
	costKey?: string,
): void {
	const note = costKey ? `${handle} ${costKey}` : handle;
	explainWriteErrors(HOST_SESSION_LABEL, () => pi.appendUsage({ kind: SUBAGENT_USAGE_KIND, ...spending, note }));
}

/** The cost of each subagent response among `entries`. A response of a kept call has that call's `costKey`. */
export function listSubagentSpending(entries: SessionEntry[]): { costKey?: string; usd: number }[] {
	return entries
		.filter(isSubagentUsageEntry)
		.map(({ usage, note = "" }) => ({ costKey: note.split(" ")[1], usd: normalizeUsage(usage).cost.total }));
}
