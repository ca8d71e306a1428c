/** Delivers steering messages, which the host sends during a run, to the agent before its next model request. */
import { contentText } from "@earendil-works/pi-ai";
import { nextEventLoopTurn } from "../../util/pi-workarounds.ts";
import type { BridgeContext } from "../bridge-context.ts";

export function deliverSteeringMessages({ pi, ctx, link }: BridgeContext): void {
	let isRunning = false;
	/**
	 * Whether a steering message is in pi's queue. pi delivers only one queued message per turn, so the bridge queues
	 * one, and appends the others to it when it is delivered.
	 */
	let isQueued = false;
	/**
	 * How many steering messages were added to the session. pi also moves queued messages there when it aborts, so a
	 * message is reported as read only once the model responds after it.
	 */
	let deliveredCount = 0;
	let readCount = 0;

	link.onSteer = () => {
		const [first] = link.steeringInbox;
		if (!isRunning || isQueued || link.hasSettled || first === undefined) return;
		isQueued = true;
		pi.sendUserMessage(first, { deliverAs: "steer" });
		void nextEventLoopTurn().then(() => link.nested?.interruptWait());
	};

	pi.on("agent_start", () => {
		// A steering message that was queued just as the run ended would start the agent again, with no host watching.
		if (link.hasSettled) ctx.abort();
	});

	pi.on("message_update", () => {
		if (deliveredCount > readCount) link.report({ type: "read_steering", count: deliveredCount });
		readCount = deliveredCount;
	});

	pi.on("message_end", async ({ message }) => {
		if (message.role !== "user") return undefined;
		if (!isRunning) {
			// The first user message is the task. Steering messages that arrived earlier are queued at this point, in time
			// for the first model request.
			isRunning = true;
			link.onSteer();
			if (isQueued) await nextEventLoopTurn();
			return undefined;
		}
		if (!isQueued) return undefined;
		isQueued = false;
		const [, ...rest] = link.steeringInbox.splice(0);
		deliveredCount += rest.length + 1;
		if (rest.length === 0) return undefined;
		return {
			message: { ...message, content: [{ type: "text", text: [contentText(message.content), ...rest].join("\n\n") }] },
		};
	});
}
