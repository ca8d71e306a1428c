/**
 * The extension's entry point. pi loads this file in every host and every child, so it only decides whether this pi may
 * delegate. The code that runs subagents is imported later, to keep pi's start fast.
 */

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { UPLINK_REQUEST_EVENT, whyNoDelegation } from "./domain/environment.ts";
import type { Uplink } from "./protocol/messages.ts";
import { preloadedOrImport } from "./util/lazy.ts";

export default async function (pi: ExtensionAPI): Promise<void> {
	// In a child, the bridge answers this event with its link to the host, or with null if another copy of this extension
	// has already taken the link. In the top host nothing answers, and `uplink` stays undefined.
	let uplink: Uplink | null | undefined;
	pi.events.emit(UPLINK_REQUEST_EVENT, (given: Uplink | null) => {
		uplink = given;
	});
	if (uplink === null) return;

	const reason = whyNoDelegation();
	if (reason !== undefined) {
		explainRefusal(pi, reason);
		return;
	}
	const { setUpHost } = await preloadedOrImport("setup", () => import("./setup.ts"));
	await setUpHost(pi, uplink);
}

/**
 * Tells a model that calls `subagent` why it may not delegate. A model can call a tool that it was not offered, and
 * pi's own error would say only that there is no such tool.
 */
function explainRefusal(pi: ExtensionAPI, reason: string): void {
	pi.on("message_end", ({ message }) => {
		if (message.role !== "toolResult" || message.toolName !== "subagent") return undefined;
		return { message: { ...message, content: [{ type: "text", text: `Refused: ${reason}. Do the work yourself.` }] } };
	});
}
