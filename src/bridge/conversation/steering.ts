/** Hands the host's messages to the agent before its next request. */
import { contentText } from "@earendil-works/pi-ai";
import { untilPiHasActed } from "../../util/pi-workarounds.ts";
import type { Scope } from "../scope.ts";

export function acceptSteering({ pi, ctx, link }: Scope): void {
	let isRunning = false;
	/** pi delivers one queued message a turn, so only one is queued, and the rest join it when it is delivered. */
	let isQueued = false;
	/** pi also empties its queue into the session when it aborts, so a message counts as read once the model responds. */
	let delivered = 0;
	let read = 0;

	link.onSteer = () => {
		const [first] = link.inbox;
		if (!isRunning || isQueued || link.hasSettled || first === undefined) return;
		isQueued = true;
		pi.sendUserMessage(first, { deliverAs: "steer" });
		void untilPiHasActed().then(() => link.nested?.interruptWait());
	};

	pi.on("agent_start", () => {
		// A message that lost the race with the end would start a second run, which nobody watches.
		if (link.hasSettled) ctx.abort();
	});

	pi.on("message_update", () => {
		if (delivered > read) link.report({ type: "read_steering", count: delivered });
		read = delivered;
	});

	pi.on("message_end", async ({ message }) => {
		if (message.role !== "user") return undefined;
		if (!isRunning) {
			// This is the task. What arrived before it can be queued now, in time for the first request.
			isRunning = true;
			link.onSteer();
			if (isQueued) await untilPiHasActed();
			return undefined;
		}
		if (!isQueued) return undefined;
		isQueued = false;
		const [, ...rest] = link.inbox.splice(0);
		delivered += rest.length + 1;
		if (rest.length === 0) return undefined;
		return {
			message: { ...message, content: [{ type: "text", text: [contentText(message.content), ...rest].join("\n\n") }] },
		};
	});
}
