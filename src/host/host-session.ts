/** What this extension keeps in the host's own session. It lasts as that does, through a restart or a kill. */

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { z } from "zod";
import { isSubagentUsage, SUBAGENT_USAGE } from "../domain/spending.ts";
import { completeUsage, type Spending } from "../domain/usage.ts";
import type { Identity } from "../domain/view.ts";
import type { KnownSession } from "../runs/registry.ts";
import { isSessionId } from "../store/locations.ts";
import { writing } from "../util/files.ts";
import { HANDLE_ENTRY } from "./entry-types.ts";

export const HOST_SESSION = "the host's session";

const identitySchema = z.object({
	sessionId: z.string().refine(isSessionId),
	handle: z.string(),
	parent: z.string().optional(),
});

export function recordHandle(pi: ExtensionAPI, identity: Identity): void {
	writing(HOST_SESSION, () => pi.appendEntry(HANDLE_ENTRY, identity));
}

/** @param forkedAt In a fork, the entries up to this time are its host's. */
export function knownSessions(ctx: ExtensionContext, forkedAt = 0): KnownSession[] {
	return ctx.sessionManager.getEntries().flatMap((entry) => {
		if (entry.type !== "custom" || entry.customType !== HANDLE_ENTRY) return [];
		const { data } = identitySchema.safeParse(entry.data);
		return data ? { ...data, isInherited: Date.parse(entry.timestamp) <= forkedAt } : [];
	});
}

/** Adds a response to pi's own total as it arrives, and nowhere else, so that it counts once however its run ends. */
export function recordSpending(pi: ExtensionAPI, handle: string, spending: Spending): void {
	writing(HOST_SESSION, () => pi.appendUsage({ kind: SUBAGENT_USAGE, ...spending, note: handle }));
}

export function spentOnSubagents(ctx: ExtensionContext): number {
	const entries = ctx.sessionManager.getEntries().filter(isSubagentUsage);
	return entries.reduce((sum, { usage }) => sum + completeUsage(usage).cost.total, 0);
}
