/** Wiring. This loads in every child too, so all that a run needs loads later, at the first call. */

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { UPLINK_EVENT, whyNoDelegation } from "./domain/environment.ts";
import type { Uplink } from "./protocol/messages.ts";
import { preloadedOr } from "./util/lazy.ts";

export default async function (pi: ExtensionAPI): Promise<void> {
	let uplink: Uplink | null | undefined;
	pi.events.emit(UPLINK_EVENT, (given: Uplink | null) => {
		uplink = given;
	});
	if (uplink === null) return;

	const reason = whyNoDelegation();
	if (reason !== undefined) {
		explainRefusal(pi, reason);
		return;
	}
	const { setUpHost } = await preloadedOr("setup", () => import("./setup.ts"));
	await setUpHost(pi, uplink);
}

/** A model may call a tool that it was not offered, and pi would say only that there is no such tool. */
function explainRefusal(pi: ExtensionAPI, reason: string): void {
	pi.on("message_end", ({ message }) => {
		if (message.role !== "toolResult" || message.toolName !== "subagent") return undefined;
		return { message: { ...message, content: [{ type: "text", text: `Refused: ${reason}. Do the work yourself.` }] } };
	});
}
