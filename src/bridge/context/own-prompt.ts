/** Keeps the agent's prompt where another extension replaces the whole system prompt. */
import type { Scope } from "../scope.ts";

/** The sections that the bridge adds, which such a prompt loses as well. */
const OWN_SECTIONS = ["memory", "worktree", "place"];

export function keepOwnPrompt({ pi, job }: Scope): void {
	// This handler runs before the other extensions', and `agent_start` is the first event after theirs.
	pi.on("before_agent_start", ({ systemPromptOptions: options }) => {
		const stopListening = pi.on("agent_start", () => {
			stopListening();
			const forced = options.forceSystemPrompt;
			if (forced === undefined) return;
			const own = [job.prompt, ...OWN_SECTIONS.map((name) => options.sections[name])];
			options.forceSystemPrompt = [forced, ...own.filter((text) => text && !forced.includes(text))].join("\n\n");
		});
	});
}
