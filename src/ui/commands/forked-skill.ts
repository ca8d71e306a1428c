/**
 * Runs a skill whose frontmatter has `context: fork` in a subagent, so that only the skill's result enters the host's
 * conversation.
 */

import { readFileSync } from "node:fs";
import { dirname } from "node:path";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { AgentFileError } from "../../agents/agent.ts";
import type { ParsedAgentFile } from "../../agents/fields/fields.ts";
import { stringListSchema, textFieldSchema } from "../../agents/fields/schemas.ts";
import { decodeConfigFile } from "../../agents/formats/decode.ts";
import { parseFrontmatterFile } from "../../agents/formats/frontmatter.ts";
import { substituteClaudeVariables, substituteSkillArguments } from "../../agents/skills/placeholders.ts";
import { SKILL_FIELDS_KEPT_FOR_SESSION } from "../../agents/skills/skill-limits.ts";
import { findLoadedSkill, formatSkillForPrompt, type SkillFile } from "../../agents/skills/skills.ts";
import type { Host } from "../../host/host.ts";
import type { SubagentCall } from "../../plan/caller.ts";
import { importSerially } from "../../util/lazy.ts";
import { mapStringsDeep } from "../../util/text.ts";

/**
 * If the input is `/skill:name args` for a skill with `context: fork`, returns a function that runs the skill in a
 * subagent. Returns undefined for any other input, which pi then handles as usual.
 */
export function forkedSkillRunnerOf(pi: ExtensionAPI, input: string): ((host: Host) => Promise<void>) | undefined {
	const [, name = "", request = ""] = /^\/skill:(\S+)\s*(.*)$/s.exec(input) ?? [];
	const skill = findLoadedSkill(pi, name);
	if (!skill) return undefined;
	const source = decodeConfigFile(readFileSync(skill.filePath));
	const document = /^\s*context\s*:/im.test(source) ? parseFrontmatterFile(source) : undefined;
	if (!document || String(document.fields.find("context")?.value).toLowerCase() !== "fork") return undefined;

	return async (host) => {
		try {
			const call = { ...callOfSkill(skill, document, request, host.ctx), description: input };
			await (await importSerially(() => import("../messages.ts"))).startBackgroundRunForUser(host, call);
		} catch (error) {
			throw error instanceof AgentFileError
				? new Error(`${skill.filePath}:${error.line}: ${error.message}`, { cause: error })
				: error;
		}
	};
}

/** Builds the subagent call for a skill. The task is the skill's body, with its arguments and variables filled in. */
function callOfSkill(
	skill: SkillFile,
	{ fields, body }: ParsedAgentFile,
	request: string,
	ctx: ExtensionContext,
): SubagentCall {
	const variables = {
		CLAUDE_SKILL_DIR: dirname(skill.filePath),
		CLAUDE_PROJECT_DIR: ctx.cwd,
		CLAUDE_SESSION_ID: ctx.sessionManager.getSessionId(),
		CLAUDE_EFFORT: fields.read("effort", textFieldSchema) ?? ctx.thinkingLevel,
	};
	const names = fields.read("arguments", stringListSchema)?.flatMap((name) => name.split(/\s+/)) ?? [];
	const filled = substituteSkillArguments(body, request, names);
	const instructions = formatSkillForPrompt(skill, substituteClaudeVariables(filled.text, variables));
	const sessionFields = SKILL_FIELDS_KEPT_FOR_SESSION.flatMap((key) => fields.find(key) ?? []).map(({ key, value }) => [
		key,
		value,
	]);
	return {
		agent: fields.read("agent", textFieldSchema),
		model: fields.read("model", textFieldSchema),
		skillFields: mapStringsDeep(Object.fromEntries(sessionFields), (value) =>
			substituteClaudeVariables(value, variables),
		),
		task: filled.isUsed ? instructions : `${instructions}\n\n${request || "Carry out this skill."}`,
	};
}
