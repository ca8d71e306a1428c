/** Builds the text that a child's model receives: the agent's system prompt, and the message with the task. */
import { existsSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { CONFIG_DIR_NAME, getAgentDir, getDocsPath } from "@earendil-works/pi-coding-agent";
import type { Agent } from "../agents/agent.ts";
import { substituteClaudeVariables } from "../agents/skills/placeholders.ts";
import { formatSkillForPrompt, readSkillBody, type SkillFile } from "../agents/skills/skills.ts";
import { wouldPiTrustDirectory } from "../agents/sources/trust.ts";
import type { Grant } from "../domain/grant.ts";
import type { JsonObject } from "../domain/job.ts";
import { PACKAGE_ROOT } from "../util/paths.ts";
import type { SubagentCall } from "./caller.ts";
import { forkPreamble } from "./fork.ts";

/** The instructions that end every agent's prompt, on how to answer and how to ask a question. */
const SUBAGENT_INSTRUCTIONS =
	"You are a subagent. Only your final message is returned to whoever gave you the task, so it must stand alone: " +
	"they have seen none of your other messages or tool results. If you cannot go on without a decision from them, " +
	"start your final message with `NEEDS INPUT:` and the question. You are then resumed with the answer.";

/** Builds an agent's prompt from its file's body, the text of any preloaded skills, and the common instructions. */
export function buildAgentPrompt(
	agent: Agent,
	skills: SkillFile[],
	grant: Grant,
	isFork: boolean,
	cwd: string,
): string {
	const { tools, deniedTools } = grant;
	// pi gives the model only a list of skills, and only if it has a tool to open them. Otherwise they are preloaded.
	const canOpen = ["read", "bash"].some((tool) => (tools?.includes(tool) ?? true) && !deniedTools.includes(tool));
	const { dialect, bundle, root } = agent.source;
	const preloads = dialect === "claude" || dialect === "copilot" || isFork || !canOpen;
	const ofPlugin = bundle?.kind === "plugin" ? { CLAUDE_PLUGIN_ROOT: root, CLAUDE_PROJECT_DIR: cwd } : {};
	const loaded = (preloads ? skills : []).map((skill) => {
		const variables = { ...ofPlugin, CLAUDE_PROJECT_DIR: cwd, CLAUDE_SKILL_DIR: dirname(skill.filePath) };
		return formatSkillForPrompt(skill, substituteClaudeVariables(readSkillBody(skill), variables));
	});
	return [substituteClaudeVariables(bodyOf(agent), ofPlugin), ...loaded, SUBAGENT_INSTRUCTIONS]
		.filter(Boolean)
		.join("\n\n");
}

/** The path of the `APPEND_SYSTEM.md` that pi would append to its system prompt in `cwd`, if there is one. */
export function findAppendSystemFile(cwd: string, trust: boolean | undefined): string | undefined {
	const project = join(cwd, CONFIG_DIR_NAME, "APPEND_SYSTEM.md");
	if (existsSync(project) && (trust ?? wouldPiTrustDirectory(cwd))) return project;
	return [resolve(getAgentDir(), "APPEND_SYSTEM.md")].find(existsSync);
}

/**
 * The user message with the task. A fork keeps the host's system prompt, so its agent's prompt and tool list go here.
 */
export function buildTaskMessage(
	call: SubagentCall,
	agent: Agent,
	prompt: string,
	{ tools, deniedTools }: Grant,
): string {
	const isRestricted = agent.tools !== undefined || agent.deniedTools.length > 0;
	const usable = isRestricted ? tools?.filter((tool) => !deniedTools.includes(tool)) : undefined;
	return (call.fork ? forkPreamble(prompt, usable) : "") + call.task;
}

/** The instruction to answer with JSON that satisfies `schema`, or an empty string if the call has no schema. */
export function answerFormatInstruction(schema: JsonObject | undefined): string {
	if (!schema) return "";
	return `\n\nYour final answer must be one JSON value, and nothing else, that fits this JSON Schema:\n${JSON.stringify(schema)}`;
}

/**
 * The prompt in an agent's file. A bundled agent has placeholders for the paths of pi's docs and of this package, which
 * differ between machines and are filled in here.
 */
function bodyOf({ prompt, source }: Agent): string {
	if (source.scope !== "bundled") return prompt;
	return prompt.replaceAll("{{PI_DOCS}}", () => getDocsPath()).replaceAll("{{PACKAGE}}", () => PACKAGE_ROOT);
}
