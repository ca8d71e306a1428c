/** What the person sees when a session begins and ends. */

import { existsSync } from "node:fs";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { HANDLE_ENTRY } from "../host/entry-types.ts";
import type { Host, OpenHost } from "../host/host.ts";
import { isSessionId, worktreesDirectory } from "../store/locations.ts";
import { load } from "../util/lazy.ts";
import { isRecord } from "../util/text.ts";

/** @param openedHost Undefined while nothing has used it, and then no agent is running. */
export function followSession(pi: ExtensionAPI, openHost: OpenHost, openedHost: () => Promise<Host> | undefined): void {
	pi.on("session_start", async ({ reason }, ctx) => {
		if (reason === "startup" && ctx.hasUI && existsSync(worktreesDirectory()))
			(await load(() => import("./waiting-work.ts"))).mentionWaitingWork(ctx);
		const sessionIds = ctx.mode === "tui" ? subagentSessionIds(ctx) : [];
		if (sessionIds.length > 0)
			await (await load(() => import("./waiting-work.ts"))).restoreWaitingRows(ctx, sessionIds, openHost);
	});
	const askFirst = async (): Promise<{ cancel: boolean } | undefined> => {
		const host = await openedHost();
		// An RPC client that asks for another session may not answer dialogs, and would wait for ever.
		if (host?.ctx.mode !== "tui") return undefined;
		return (await (await load(() => import("./leaving.ts"))).mayLeave(host)) ? undefined : { cancel: true };
	};
	pi.on("session_before_switch", askFirst);
	pi.on("session_before_fork", askFirst);
}

/** The sessions that have a handle in this pi session. `knownSessions` validates the same entries, but loads zod. */
function subagentSessionIds(ctx: ExtensionContext): string[] {
	return ctx.sessionManager.getEntries().flatMap((entry) => {
		const data = entry.type === "custom" && entry.customType === HANDLE_ENTRY ? entry.data : undefined;
		return isRecord(data) && typeof data.sessionId === "string" && isSessionId(data.sessionId) ? data.sessionId : [];
	});
}
