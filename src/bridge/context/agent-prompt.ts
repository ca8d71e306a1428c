/** Appends the agent's prompt again when another extension in the child replaces the whole system prompt. */
import type { BridgeContext } from "../bridge-context.ts";

/** The system prompt sections that the bridge adds, which are also lost when an extension replaces the prompt. */
const BRIDGE_SECTIONS = ["memory", "worktree", "place"];

export function preserveAgentPrompt({ pi, job }: BridgeContext): void {
	// The bridge's `before_agent_start` handler runs before those of other extensions, so the prompt is repaired at
	// `agent_start`, the first event after theirs.
	pi.on("before_agent_start", ({ systemPromptOptions: options }) => {
		const stopListening = pi.on("agent_start", () => {
			stopListening();
			const forced = options.forceSystemPrompt;
			if (forced === undefined) return;
			const agentTexts = [job.prompt, ...BRIDGE_SECTIONS.map((name) => options.sections[name])];
			options.forceSystemPrompt = [forced, ...agentTexts.filter((text) => text && !forced.includes(text))].join("\n\n");
		});
	});
}
