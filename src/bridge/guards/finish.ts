import type { AssistantMessage } from "@earendil-works/pi-ai";
import { debug } from "../../util/debug.ts";
import { errorMessage } from "../../util/text.ts";
import { questionIn } from "../conversation/answer.ts";
import type { Scope } from "../scope.ts";

/** How Node words the failure of a file operation. pi reports its own failure to write as the provider's. */
const FILE_ERROR = /^E[A-Z]+: [^,]+, (open|write|mkdir)\b/;

export function textOf(message: AssistantMessage): string {
	return message.content
		.flatMap((block) => (block.type === "text" && block.text !== "" ? [block.text] : []))
		.join("\n\n");
}

/** Why a run's last message is not an answer, if it is not. */
export function flawOf(message: AssistantMessage): string | undefined {
	if (message.stopReason === "error") {
		const cause = message.errorMessage?.slice(0, 2000) ?? "no cause given";
		return FILE_ERROR.test(cause) ? `Its pi could not use a file: ${cause}` : `The provider failed: ${cause}`;
	}
	if (message.stopReason === "length")
		return 'The answer was cut off at the model\'s output limit (stop reason "length").';
	if (message.content.some((block) => block.type === "toolCall")) return "It ended on a tool call, without an answer.";
	return textOf(message).trim() === "" ? "The model gave an empty answer." : undefined;
}

/** Asks each guard, when the agent says that it is done, whether it is. */
export function guardTheFinish(scope: Scope): void {
	const { pi, ctx, link, finishGuards } = scope;
	if (finishGuards.length === 0) return;
	pi.on("agent_before_settle", async (event) => {
		const last = event.context.llmMessages.findLast((message) => message.role === "assistant");
		// With a message to read, or background runs to hear from, it is not done yet.
		const goesOn = ctx.hasPendingMessages() || link.nested?.hasUndelivered();
		if (scope.ending || goesOn || !last || flawOf(last) !== undefined) return undefined;
		// A question is no claim to be done.
		if (questionIn(textOf(last)) !== undefined) return undefined;
		for (const guard of finishGuards) {
			// pi only logs an error in a handler, and the run would pass unchecked.
			const verdict = await guard(textOf(last)).catch((error: unknown) => {
				debug("judging the answer", error);
				return { fail: errorMessage(error) };
			});
			if (!verdict) continue;
			if ("fail" in verdict) {
				scope.ending = { status: "failed", cause: verdict.fail };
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
		scope.vetted = last.timestamp;
		return undefined;
	});
}
