/** Keeps the host's system prompt and tool declarations in a fork, so that the provider's cache is hit. */
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import { getCurrentSystemMessage, type SystemMessage } from "@earendil-works/pi-ai";
import { MEMORY_TOOL, mcpPrefix } from "../../domain/tool-kinds.ts";
import type { Scope } from "../scope.ts";

/** These describe where and as what the fork runs. They change only if the call changes them. */
const OWN_SECTIONS = ["cwd", "model", "memory", "worktree", "place"];

export function keepHostPrefix({ pi, ctx, job }: Scope, forkedAt: number): void {
	const inherited = ctx.sessionManager
		.getBranch()
		.flatMap((entry) => (entry.type === "message" && entry.message.role === "system" ? [entry.message] : []))
		.filter((message) => message.timestamp <= forkedAt);
	const { preamble = "", ...sections } = getCurrentSystemMessage(inherited)?.sections ?? {};

	// The child's own prompt becomes the host's too: a compaction, and an extension that extends the prompt, use that.
	pi.on("before_agent_start", ({ systemPrompt, systemPromptOptions: options }) => {
		if (preamble && !systemPrompt.startsWith(preamble)) options.customPrompt = preamble;
		for (const [name, text] of Object.entries(sections)) {
			if (text && !OWN_SECTIONS.includes(name)) options.sections[name] = text.slice(name.length + 3, -name.length - 4);
		}
		options.appendSystemPrompt = options.sections.addendum ?? "";
		if (!sections.project_context) options.contextFiles = [];
		if (!sections.skills) options.skills = [];
		// Later, so that no extension extends it a second time.
		if (job.forcedPrompt !== undefined)
			pi.on("agent_start", () => {
				options.forceSystemPrompt = job.forcedPrompt;
			});
	});

	const isOwnTool = (name: string): boolean =>
		(name === MEMORY_TOOL && job.memory !== undefined) ||
		Object.keys(job.mcpServers).some((server) => name.startsWith(mcpPrefix(server)));
	const ownPart = (message: SystemMessage): SystemMessage[] => {
		const kept = Object.entries(message.sections ?? {}).filter(([name, text]) => text && OWN_SECTIONS.includes(name));
		const toolsAdded = message.toolsAdded?.filter((tool) => isOwnTool(tool.name)) ?? [];
		if (kept.length === 0 && toolsAdded.length === 0) return [];
		return [
			{ role: "system", content: "", timestamp: message.timestamp, sections: Object.fromEntries(kept), toolsAdded },
		];
	};
	pi.on("context_with_system", ({ messages }) => ({
		messages: messages.flatMap((message, index): AgentMessage[] =>
			message.role === "system" && index > 0 && message.timestamp > forkedAt ? ownPart(message) : [message],
		),
	}));
}
