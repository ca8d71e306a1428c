/**
 * Saves subagent handles and costs as entries in the host's own pi session, and reads them back, so that they survive a
 * restart or a kill of the host.
 */

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { z } from "zod";
import { isSubagentUsage, SUBAGENT_USAGE } from "../domain/spending.ts";
import { completeUsage, type Spending } from "../domain/usage.ts";
import type { Identity } from "../domain/view.ts";
import type { KnownSession } from "../runs/registry.ts";
import { isSessionId } from "../store/locations.ts";
import { writing } from "../util/files.ts";
import { HANDLE_ENTRY } from "./entry-types.ts";

/** How error messages refer to the host's session file when it cannot be written. */
export const HOST_SESSION = "the host's session";

const identitySchema = z.object({
	sessionId: z.string().refine(isSessionId),
	handle: z.string(),
	parent: z.string().optional(),
});

export function recordHandle(pi: ExtensionAPI, identity: Identity): void {
	writing(HOST_SESSION, () => pi.appendEntry(HANDLE_ENTRY, identity));
}

/**
 * Lists the subagent sessions that have a handle in the host's pi session.
 *
 * @param forkedAt If this pi is a forked subagent, the time of the fork. Entries up to then were copied from its host.
 */
export function knownSessions(ctx: ExtensionContext, forkedAt = 0): KnownSession[] {
	return ctx.sessionManager.getEntries().flatMap((entry) => {
		if (entry.type !== "custom" || entry.customType !== HANDLE_ENTRY) return [];
		const { data } = identitySchema.safeParse(entry.data);
		return data ? { ...data, isInherited: Date.parse(entry.timestamp) <= forkedAt } : [];
	});
}

/**
 * Adds the usage of one subagent model response to pi's total for the host's session. Usage is recorded as each
 * response arrives, and not with the run's result, so that it counts exactly once however the run ends.
 */
export function recordSpending(pi: ExtensionAPI, handle: string, spending: Spending): void {
	writing(HOST_SESSION, () => pi.appendUsage({ kind: SUBAGENT_USAGE, ...spending, note: handle }));
}

export function spentOnSubagents(ctx: ExtensionContext): number {
	const entries = ctx.sessionManager.getEntries().filter(isSubagentUsage);
	return entries.reduce((sum, { usage }) => sum + completeUsage(usage).cost.total, 0);
}
