import type { AssistantMessage } from "@earendil-works/pi-ai";
import type { Scope } from "./bridge.ts";

export function textOf(message: AssistantMessage): string {
	return message.content
		.flatMap((block) => (block.type === "text" && block.text !== "" ? [block.text] : []))
		.join("\n\n");
}

/** Why a run's last message is not an answer, if it is not. */
export function flawOf(message: AssistantMessage): string | undefined {
	if (message.stopReason === "error")
		return `The provider failed: ${message.errorMessage?.slice(0, 2000) ?? "no cause given"}`;
	if (message.stopReason === "length")
		return 'The answer was cut off at the model\'s output limit (stop reason "length").';
	if (message.content.some((block) => block.type === "toolCall")) return "It ended on a tool call, without an answer.";
	return textOf(message).trim() === "" ? "The model gave an empty answer." : undefined;
}

/** Asks each guard, when the agent says that it is done, whether it is. */
export function guardTheFinish(scope: Scope): void {
	const { pi, ctx, bridge, finishGuards } = scope;
	if (finishGuards.length === 0) return;
	pi.on("agent_before_settle", async (event) => {
		const last = event.context.llmMessages.findLast((message) => message.role === "assistant");
		// With a message to read, or background runs to hear from, it is not done yet.
		const goesOn = ctx.hasPendingMessages() || bridge.below?.hasUnreported();
		if (scope.ending || goesOn || !last || flawOf(last) !== undefined) return undefined;
		for (const guard of finishGuards) {
			// pi only logs an error in a handler, and the run would pass unchecked.
			const verdict = await guard(textOf(last)).catch((error: unknown) => ({ fail: String(error) }));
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
