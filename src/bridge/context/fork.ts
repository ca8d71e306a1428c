/**
 * Keeps the host's system prompt and tool declarations in a fork, which is a child that continues a copy of the host's
 * conversation. The requests of both then start alike, so the provider's prompt cache hits.
 */
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import { getCurrentSystemMessage, type SystemMessage } from "@earendil-works/pi-ai";
import { MEMORY_TOOL, mcpToolPrefix } from "../../domain/tool-kinds.ts";
import type { BridgeContext } from "../bridge-context.ts";

/**
 * The system prompt sections that a fork does not inherit from its host, because they describe the fork's own
 * directory, model, memory and tool location. They differ from the host's only if the call changes them.
 */
const FORK_SECTIONS = ["cwd", "model", "memory", "worktree", "place"];

/**
 * Makes a fork's model requests start with the same system prompt and tool declarations as its host's.
 * @param forkedAt When the host's conversation was copied. System messages up to that time are the host's.
 */
export function keepHostPromptPrefix({ pi, ctx, job }: BridgeContext, forkedAt: number): void {
	const inherited = ctx.sessionManager
		.getBranch()
		.flatMap((entry) => (entry.type === "message" && entry.message.role === "system" ? [entry.message] : []))
		.filter((message) => message.timestamp <= forkedAt);
	const { preamble = "", ...sections } = getCurrentSystemMessage(inherited)?.sections ?? {};

	// The fork's own prompt options are set to the host's prompt as well, because compaction and extensions that extend
	// the system prompt read those options and not the transcript.
	pi.on("before_agent_start", ({ systemPrompt, systemPromptOptions: options }) => {
		if (preamble && !systemPrompt.startsWith(preamble)) options.customPrompt = preamble;
		for (const [name, text] of Object.entries(sections)) {
			// The slice removes the `<name>` and `</name>` lines that pi has put around the section's text.
			if (text && !FORK_SECTIONS.includes(name)) options.sections[name] = text.slice(name.length + 3, -name.length - 4);
		}
		options.appendSystemPrompt = options.sections.addendum ?? "";
		if (!sections.project_context) options.contextFiles = [];
		if (!sections.skills) options.skills = [];
		// The host's forced system prompt is set at `agent_start`, after the other extensions have run, because it already
		// contains their additions and they must not add them again.
		if (job.forcedPrompt !== undefined)
			pi.on("agent_start", () => {
				options.forceSystemPrompt = job.forcedPrompt;
			});
	});

	const isForkTool = (name: string): boolean =>
		(name === MEMORY_TOOL && job.memory !== undefined) ||
		Object.keys(job.mcpServers).some((server) => name.startsWith(mcpToolPrefix(server)));
	/** Reduces a system message that the fork's pi added to the sections and tools that only the fork has. */
	const forkPartOf = (message: SystemMessage): SystemMessage[] => {
		const kept = Object.entries(message.sections ?? {}).filter(([name, text]) => text && FORK_SECTIONS.includes(name));
		const toolsAdded = message.toolsAdded?.filter((tool) => isForkTool(tool.name)) ?? [];
		if (kept.length === 0 && toolsAdded.length === 0) return [];
		return [
			{ role: "system", content: "", timestamp: message.timestamp, sections: Object.fromEntries(kept), toolsAdded },
		];
	};
	pi.on("context_with_system", ({ messages }) => ({
		messages: messages.flatMap((message, index): AgentMessage[] =>
			message.role === "system" && index > 0 && message.timestamp > forkedAt ? forkPartOf(message) : [message],
		),
	}));
}
