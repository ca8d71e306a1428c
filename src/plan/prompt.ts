/** The words that a child gets: its agent's prompt, and the task with what the call adds to it. */
import { getDocsPath } from "@earendil-works/pi-coding-agent";
import type { Agent } from "../agents/agent.ts";
import { type SkillFile, skillText } from "../agents/skills.ts";
import type { Grant } from "../domain/grant.ts";
import type { JsonObject } from "../domain/job.ts";
import { PACKAGE_ROOT } from "../util/paths.ts";
import type { Call } from "./caller.ts";
import { forkPreamble } from "./fork.ts";

export function agentPrompt(agent: Agent, skills: SkillFile[], { tools, deniedTools }: Grant, isFork: boolean): string {
	// pi only lists skills, and only for an agent that can open them.
	const canOpen = ["read", "bash"].some((tool) => (tools?.includes(tool) ?? true) && !deniedTools.includes(tool));
	const preloads = agent.source.dialect === "claude" || isFork || !canOpen;
	return [bodyOf(agent), ...(preloads ? skills.map(skillText) : [])].filter(Boolean).join("\n\n");
}

/** A fork keeps the host's system prompt, so its agent's prompt and limits go in the message. */
export function taskMessage(call: Call, agent: Agent, prompt: string, { tools, deniedTools }: Grant): string {
	const isRestricted = agent.tools !== undefined || agent.deniedTools.length > 0;
	const usable = isRestricted ? tools?.filter((tool) => !deniedTools.includes(tool)) : undefined;
	return (call.fork ? forkPreamble(prompt, usable) : "") + call.task;
}

export function answerFormat(schema: JsonObject | undefined): string {
	if (!schema) return "";
	return `\n\nYour final answer must be one JSON value, and nothing else, that fits this JSON Schema:\n${JSON.stringify(schema)}`;
}

/** A bundled prompt may name the two manuals, whose place differs from one machine to the next. */
function bodyOf({ prompt, source }: Agent): string {
	if (source.scope !== "bundled") return prompt;
	return prompt.replaceAll("{{PI_DOCS}}", () => getDocsPath()).replaceAll("{{PACKAGE}}", () => PACKAGE_ROOT);
}
