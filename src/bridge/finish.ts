import type { AssistantMessage } from "@earendil-works/pi-ai";
import type { Scope } from "./bridge.ts";

export function textOf(message: AssistantMessage): string {
	return message.content
		.flatMap((block) => (block.type === "text" && block.text !== "" ? [block.text] : []))
		.join("\n\n");
}

/** Asks each guard, when the agent says that it is done, whether it is. */
export function guardTheFinish(scope: Scope): void {
	const { pi, ctx, bridge, finishGuards } = scope;
	if (finishGuards.length === 0) return;
	pi.on("agent_before_settle", async (event) => {
		const last = event.context.llmMessages.findLast((message) => message.role === "assistant");
		// With a message to read, or background runs to hear from, it is not done yet.
		const goesOn = ctx.hasPendingMessages() || bridge.below?.hasUnreported();
		if (scope.ending || goesOn || last?.stopReason !== "stop") return undefined;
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
		return undefined;
	});
}
