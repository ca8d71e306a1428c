/**
 * Handles pi's session events for the UI: reminds the user of waiting runs when a session starts, asks for
 * confirmation before a session switch or fork interrupts running subagents, and follows a move with `/tree`.
 */

import { existsSync } from "node:fs";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { RUN_HANDLE_ENTRY_TYPE } from "../host/entry-types.ts";
import type { GetOrCreateHost, Host } from "../host/host.ts";
import { isSessionId, unseenDirectory, worktreesDirectory } from "../store/locations.ts";
import { importSerially } from "../util/lazy.ts";
import { isRecord } from "../util/text.ts";

/**
 * Registers the UI's handlers for the start, switch and fork of a pi session, and for a move within it.
 * @param openedHost Returns the `Host` without creating it. If there is no `Host` yet, no subagent is running.
 */
export function registerSessionUiHandlers(
	pi: ExtensionAPI,
	openHost: GetOrCreateHost,
	openedHost: () => Promise<Host> | undefined,
): void {
	pi.on("session_start", async ({ reason }, ctx) => {
		if (reason === "startup" && ctx.hasUI && [worktreesDirectory(), unseenDirectory()].some(existsSync))
			await (await importSerially(() => import("./waiting-work.ts"))).notifyOfWaitingRuns(ctx);
		const sessionIds = ctx.mode === "tui" ? subagentSessionIds(ctx) : [];
		if (sessionIds.length > 0)
			await (await importSerially(() => import("./waiting-work.ts"))).restoreLiveViewRows(ctx, sessionIds, openHost);
	});
	const confirmLeaving = async (): Promise<{ cancel: boolean } | undefined> => {
		const host = await openedHost();
		// Ask for confirmation only in the terminal UI. An RPC client that switches sessions may not answer dialogs, and
		// would then hang.
		if (host?.ctx.mode !== "tui") return undefined;
		return (await (await importSerially(() => import("./leaving.ts"))).confirmLeavingSession(host))
			? undefined
			: { cancel: true };
	};
	pi.on("session_before_switch", confirmLeaving);
	pi.on("session_before_fork", confirmLeaving);
	pi.on("session_tree", async (event, ctx) => {
		if (subagentSessionIds(ctx).length > 0)
			await (await importSerially(() => import("./tree-navigation.ts"))).followTreeNavigation(
				await openHost(ctx),
				event,
			);
	});
}

/**
 * The IDs of the subagent sessions that have a handle in this pi session. `readKnownSessions` reads the same session
 * entries, but it imports zod, which must not load at pi's start.
 */
function subagentSessionIds(ctx: ExtensionContext): string[] {
	return ctx.sessionManager.getEntries().flatMap((entry) => {
		const data = entry.type === "custom" && entry.customType === RUN_HANDLE_ENTRY_TYPE ? entry.data : undefined;
		return isRecord(data) && typeof data.sessionId === "string" && isSessionId(data.sessionId) ? data.sessionId : [];
	});
}
