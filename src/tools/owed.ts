/** The background results that the host's model has been promised. Kept in its session, they outlast a kill. */
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { isRecord } from "../util/text.ts";

const ENTRY = "subagent-owed";

export function recordDebt(pi: ExtensionAPI, sessionId: string, isOwed: boolean): void {
	pi.appendEntry(ENTRY, { sessionId, isOwed });
}

export function owedSessions(ctx: ExtensionContext): string[] {
	const owed = new Set<string>();
	for (const entry of ctx.sessionManager.getEntries()) {
		if (entry.type !== "custom" || entry.customType !== ENTRY || !isRecord(entry.data)) continue;
		if (entry.data.isOwed) owed.add(String(entry.data.sessionId));
		else owed.delete(String(entry.data.sessionId));
	}
	return [...owed];
}
