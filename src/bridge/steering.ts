/** Hands the host's messages to the agent before its next request. */
import { contentText } from "@earendil-works/pi-ai";
import type { Scope } from "./bridge.ts";

export function acceptSteering({ pi, ctx, bridge }: Scope): void {
	let isRunning = false;
	/** pi delivers one queued message a turn, so only one is queued, and the rest join it when it is delivered. */
	let queued: string | undefined;

	bridge.onSteer = () => {
		if (!isRunning || bridge.hasSettled || queued !== undefined || bridge.inbox[0] === undefined) return;
		queued = bridge.inbox[0];
		pi.sendUserMessage(queued, { deliverAs: "steer" });
		setImmediate(() => bridge.below?.wake());
	};

	pi.on("agent_start", async () => {
		// A message that lost the race with the end would start a second run, which nobody watches.
		if (bridge.hasSettled) ctx.abort();
	});

	pi.on("message_end", async ({ message }) => {
		if (message.role !== "user") return undefined;
		if (!isRunning) {
			// This is the task. What arrived before it can be queued now, in time for the first request.
			isRunning = true;
			bridge.onSteer();
			if (queued !== undefined) await new Promise(setImmediate);
			return undefined;
		}
		if (queued === undefined || !contentText(message.content).includes(queued)) return undefined;
		queued = undefined;
		const texts = bridge.inbox.splice(0);
		bridge.send({ type: "steered", count: texts.length });
		return texts.length > 1
			? { message: { ...message, content: [{ type: "text", text: texts.join("\n\n") }] } }
			: undefined;
	});
}
