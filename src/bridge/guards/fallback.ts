/** Goes on with the next model once pi's own retries of this one have failed. */
import { modelName } from "../../domain/model.ts";
import type { Scope } from "../scope.ts";

export function fallBackOnFailure(scope: Scope): void {
	const { pi, ctx, link, job } = scope;
	const remaining = [...job.fallbacks];
	pi.on("agent_before_settle", async (event) => {
		const failed = ctx.sessionManager
			.getBranch()
			.findLast((entry) => entry.type === "message" && entry.message.role === "assistant");
		if (event.outcome !== "error" || scope.ending || failed?.type !== "message" || failed.message.role !== "assistant")
			return undefined;

		const { provider, model, errorMessage = "" } = failed.message;
		for (let next = remaining.shift(); next; next = remaining.shift()) {
			const candidate = ctx.modelRegistry.find(next.provider, next.id);
			if (!candidate || !(await pi.setModel(candidate))) continue;
			pi.setThinkingLevel(job.thinking);
			const text = `${provider}/${model} failed (${errorMessage.slice(0, 200)}), so it went on with ${modelName(next)}.`;
			link.note(text);
			// pi continues only from a message that is not the assistant's.
			return {
				entries: [...event.entries, { type: "context_edit", targetId: failed.id, replacement: null }],
				continue: true,
			};
		}
		return undefined;
	});
}
