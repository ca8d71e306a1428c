/** Copies the host's conversation to be the history of a fork, which is a run that starts with the host's context. */

import { randomUUID } from "node:crypto";
import { getCurrentSystemPrompt, type ToolResultMessage } from "@earendil-works/pi-ai";
import type { ExtensionContext, SessionEntry } from "@earendil-works/pi-coding-agent";
import type { LaunchSpec } from "../launch/launch.ts";
import { transcriptHeaderLine } from "../store/transcript.ts";
import { jsonLine } from "../util/text.ts";

/**
 * The result given to a tool call that is unanswered at the fork. The text is constant, so that sibling forks have an
 * identical history and share the provider's prompt cache.
 */
const PLACEHOLDER = "This call is handled outside this conversation.";

/** Returns the host's current conversation branch as JSONL, with a placeholder result for each unanswered tool call. */
export function copyConversationForFork(ctx: ExtensionContext, at: number): string {
	const entries: SessionEntry[] = [...ctx.sessionManager.getBranch()];
	const messages = entries.flatMap((entry) => (entry.type === "message" ? [entry.message] : []));
	const position = messages.findLastIndex((message) => message.role === "assistant");
	const last = messages[position];
	const answered = new Set(
		messages.slice(position).flatMap((message) => (message.role === "toolResult" ? [message.toolCallId] : [])),
	);

	for (const block of last?.role === "assistant" ? last.content : []) {
		if (block.type !== "toolCall" || answered.has(block.id)) continue;
		const content = [{ type: "text", text: PLACEHOLDER } as const];
		const message: ToolResultMessage = {
			role: "toolResult",
			toolCallId: block.id,
			toolName: block.name,
			content,
			isError: false,
			timestamp: at,
		};
		entries.push({
			type: "message",
			id: randomUUID(),
			parentId: entries.at(-1)?.id ?? null,
			timestamp: new Date(at).toISOString(),
			message,
		});
	}
	return entries.map(jsonLine).join("");
}

/**
 * The text that precedes the task in a fork's first message. The agent's prompt goes here and not into the system
 * prompt, so that the request's prefix still matches the host's in the provider's prompt cache.
 */
export function forkPreamble(prompt: string, tools: string[] | undefined): string {
	const names = tools?.filter((tool) => !tool.includes("*"));
	return [
		"You are a fork of the conversation above, in a process of your own. The original goes on without you. " +
			"Do just the task below. You cannot fork again.",
		prompt,
		names && `Of the tools, you may use only: ${names.join(", ") || "none"}.`,
		"Task:\n",
	]
		.filter(Boolean)
		.join("\n\n");
}

/**
 * The host's system prompt if an extension has replaced the prompt that the transcript records, and otherwise
 * undefined.
 */
export function replacedSystemPromptOf(ctx: ExtensionContext): string | undefined {
	const prompt = ctx.getSystemPrompt();
	return prompt === getCurrentSystemPrompt(ctx.sessionManager.buildSessionProjection().messages) ? undefined : prompt;
}

/**
 * The history that a new fork's child loads. Its header has the host's session ID, because model providers key their
 * prompt cache on that ID.
 */
export function forkHistory(ctx: ExtensionContext, cwd: string, entries: string | undefined): LaunchSpec["history"] {
	if (entries === undefined) return undefined;
	return { text: transcriptHeaderLine(ctx.sessionManager.getSessionId(), cwd, Date.now()) + entries };
}
