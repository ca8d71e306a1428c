/** What the person sees when a session begins and ends. */
import { existsSync } from "node:fs";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import type { Host } from "../host/host.ts";
import { worktreesDirectory } from "../store/locations.ts";
import { load } from "../util/lazy.ts";

/** @param openedHost Undefined while nothing has used it, and then no agent is running. */
export function followSession(pi: ExtensionAPI, openedHost: () => Promise<Host> | undefined): void {
	pi.on("session_start", async ({ reason }, ctx) => {
		if (reason === "startup" && ctx.hasUI && existsSync(worktreesDirectory()))
			(await load(() => import("./waiting-work.ts"))).mentionWaitingWork(ctx);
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
