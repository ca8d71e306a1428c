/** Decides whether an agent's last message is a valid final answer, and runs the finish guards on that answer. */
import type { AssistantMessage } from "@earendil-works/pi-ai";
import { logDebugError } from "../../util/debug.ts";
import { errorMessage } from "../../util/text.ts";
import type { BridgeContext } from "../bridge-context.ts";
import { needsInputQuestionOf } from "../conversation/answer.ts";

/**
 * Matches Node's error message for a failed file operation. pi reports its own failure to write a file as a provider
 * error, and this pattern tells the two apart.
 */
const FILE_ERROR = /^E[A-Z]+: [^,]+, (open|write|mkdir)\b/;

/** The text blocks of an assistant message, joined by blank lines. */
export function assistantTextOf(message: AssistantMessage): string {
	return message.content
		.flatMap((block) => (block.type === "text" && block.text !== "" ? [block.text] : []))
		.join("\n\n");
}

/**
 * Says why a run's last message is not a usable answer (an error, cut off, a tool call or empty), or returns undefined
 * if the message is one.
 */
export function whyNotAnAnswer(message: AssistantMessage): string | undefined {
	if (message.stopReason === "error") {
		const cause = message.errorMessage?.slice(0, 2000) ?? "no cause given";
		return FILE_ERROR.test(cause) ? `Its pi could not use a file: ${cause}` : `The provider failed: ${cause}`;
	}
	if (message.stopReason === "length")
		return 'The answer was cut off at the model\'s output limit (stop reason "length").';
	if (message.content.some((block) => block.type === "toolCall")) return "It ended on a tool call, without an answer.";
	return assistantTextOf(message).trim() === "" ? "The model gave an empty answer." : undefined;
}

/**
 * Runs the finish guards (Stop hooks, the schema and checks) each time that the agent gives a final answer. The first
 * guard that objects either sends the agent back to work or fails the run.
 */
export function installFinishGuards(bridge: BridgeContext): void {
	const { pi, ctx, link, finishGuards } = bridge;
	if (finishGuards.length === 0) return;
	pi.on("agent_before_settle", async (event) => {
		const lastMessage = event.context.llmMessages.findLast((message) => message.role === "assistant");
		// An agent that has an unread message, or background runs whose results are still to come, has not finished yet.
		const willContinue = ctx.hasPendingMessages() || link.nested?.hasUndelivered();
		if (bridge.ending || willContinue || !lastMessage || whyNotAnAnswer(lastMessage) !== undefined) return undefined;
		// An agent that ends with a `NEEDS INPUT` question does not claim to be done, so the finish guards are skipped.
		if (needsInputQuestionOf(assistantTextOf(lastMessage)) !== undefined) return undefined;
		for (const guard of finishGuards) {
			// A finish guard that throws fails the run. pi would only log the error, and the answer would pass unchecked.
			const verdict = await guard(assistantTextOf(lastMessage)).catch((error: unknown) => {
				logDebugError("judging the answer", error);
				return { fail: errorMessage(error) };
			});
			if (!verdict) continue;
			if ("fail" in verdict) {
				bridge.ending = { status: "failed", cause: verdict.fail };
				return undefined;
			}
			const feedback = {
				type: "custom_message",
				customType: "subagent-feedback",
				content: verdict.retry,
				display: true,
			} as const;
			return { entries: [...event.entries, feedback], continue: true };
		}
		bridge.passedAnswerTimestamp = lastMessage.timestamp;
		return undefined;
	});
}
