/** Hands the host's messages to the agent before its next request. */
import { contentText } from "@earendil-works/pi-ai";
import type { Scope } from "./bridge.ts";

export function acceptSteering({ pi, ctx, bridge }: Scope): void {
	let isRunning = false;
	/** pi delivers one queued message a turn, so only one is queued, and the rest join it when it is delivered. */
	let isQueued = false;
	/** pi also empties its queue into the session when it aborts, so a message counts as read once the model responds. */
	let unanswered = 0;

	bridge.onSteer = () => {
		const [first] = bridge.inbox;
		if (!isRunning || isQueued || bridge.hasSettled || first === undefined) return;
		isQueued = true;
		pi.sendUserMessage(first, { deliverAs: "steer" });
		setImmediate(() => bridge.below?.wake());
	};

	pi.on("agent_start", () => {
		// A message that lost the race with the end would start a second run, which nobody watches.
		if (bridge.hasSettled) ctx.abort();
	});

	pi.on("message_update", () => {
		if (unanswered > 0) bridge.send({ type: "steered", count: unanswered });
		unanswered = 0;
	});

	pi.on("message_end", async ({ message }) => {
		if (message.role !== "user") return undefined;
		if (!isRunning) {
			// This is the task. What arrived before it can be queued now, in time for the first request.
			isRunning = true;
			bridge.onSteer();
			if (isQueued) await new Promise(setImmediate);
			return undefined;
		}
		if (!isQueued) return undefined;
		isQueued = false;
		const [, ...rest] = bridge.inbox.splice(0);
		unanswered += rest.length + 1;
		if (rest.length === 0) return undefined;
		return {
			message: { ...message, content: [{ type: "text", text: [contentText(message.content), ...rest].join("\n\n") }] },
		};
	});
}
