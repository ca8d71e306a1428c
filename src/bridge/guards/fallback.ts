/** Continues a run with the agent's next fallback model once pi's own retries of the current model have failed. */
import { qualifiedModelName } from "../../domain/model.ts";
import type { BridgeContext } from "../bridge-context.ts";

export function switchModelOnFailure(bridge: BridgeContext): void {
	const { pi, ctx, link, job } = bridge;
	const remaining = [...job.fallbacks];
	pi.on("agent_before_settle", async (event) => {
		const failed = ctx.sessionManager
			.getBranch()
			.findLast((entry) => entry.type === "message" && entry.message.role === "assistant");
		if (event.outcome !== "error" || bridge.ending || failed?.type !== "message" || failed.message.role !== "assistant")
			return undefined;

		const { provider, model, errorMessage = "" } = failed.message;
		for (let next = remaining.shift(); next; next = remaining.shift()) {
			const candidate = ctx.modelRegistry.find(next.provider, next.id);
			if (!candidate || !(await pi.setModel(candidate))) continue;
			pi.setThinkingLevel(job.thinking);
			const text = `${provider}/${model} failed (${errorMessage.slice(0, 200)}), so it went on with ${qualifiedModelName(next)}.`;
			link.note(text);
			// pi cannot continue when the last message is the assistant's, so the failed reply is removed from the context.
			return {
				entries: [...event.entries, { type: "context_edit", targetId: failed.id, replacement: null }],
				continue: true,
			};
		}
		return undefined;
	});
}
