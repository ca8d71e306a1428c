/**
 * Runs a skill whose frontmatter has `context: fork` in a subagent, so that only the skill's result enters the host's
 * conversation.
 */

import { readFileSync } from "node:fs";
import { dirname } from "node:path";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { FileError } from "../../agents/agent.ts";
import type { Document } from "../../agents/fields/fields.ts";
import { list, text } from "../../agents/fields/schemas.ts";
import { decodeText } from "../../agents/formats/decode.ts";
import { parseMarkdown } from "../../agents/formats/frontmatter.ts";
import { fillArguments, fillVariables } from "../../agents/skills/placeholders.ts";
import { LASTING_FIELDS } from "../../agents/skills/skill-limits.ts";
import { loadedSkill, type SkillFile, skillText } from "../../agents/skills/skills.ts";
import type { Host } from "../../host/host.ts";
import type { Call } from "../../plan/caller.ts";
import { load } from "../../util/lazy.ts";
import { mapTexts } from "../../util/text.ts";

/**
 * If the input is `/skill:name args` for a skill with `context: fork`, returns a function that runs the skill in a
 * subagent. Returns undefined for any other input, which pi then handles as usual.
 */
export function forkedSkillRunnerOf(pi: ExtensionAPI, input: string): ((host: Host) => Promise<void>) | undefined {
	const [, name = "", request = ""] = /^\/skill:(\S+)\s*(.*)$/s.exec(input) ?? [];
	const skill = loadedSkill(pi, name);
	if (!skill) return undefined;
	const source = decodeText(readFileSync(skill.filePath));
	const document = /^\s*context\s*:/im.test(source) ? parseMarkdown(source) : undefined;
	if (!document || String(document.fields.find("context")?.value).toLowerCase() !== "fork") return undefined;

	return async (host) => {
		try {
			const call = { ...callOfSkill(skill, document, request, host.ctx), description: input };
			await (await load(() => import("../run-actions.ts"))).startBackgroundRunForUser(host, call);
		} catch (error) {
			throw error instanceof FileError
				? new Error(`${skill.filePath}:${error.line}: ${error.message}`, { cause: error })
				: error;
		}
	};
}

/** Builds the subagent call for a skill. The task is the skill's body, with its arguments and variables filled in. */
function callOfSkill(skill: SkillFile, { fields, body }: Document, request: string, ctx: ExtensionContext): Call {
	const variables = {
		CLAUDE_SKILL_DIR: dirname(skill.filePath),
		CLAUDE_PROJECT_DIR: ctx.cwd,
		CLAUDE_SESSION_ID: ctx.sessionManager.getSessionId(),
		CLAUDE_EFFORT: fields.read("effort", text) ?? ctx.thinkingLevel,
	};
	const names = fields.read("arguments", list)?.flatMap((name) => name.split(/\s+/)) ?? [];
	const filled = fillArguments(body, request, names);
	const instructions = skillText(skill, fillVariables(filled.text, variables));
	const sessionFields = LASTING_FIELDS.flatMap((key) => fields.find(key) ?? []).map(({ key, value }) => [key, value]);
	return {
		agent: fields.read("agent", text),
		model: fields.read("model", text),
		skillFields: mapTexts(Object.fromEntries(sessionFields), (value) => fillVariables(value, variables)),
		task: filled.isUsed ? instructions : `${instructions}\n\n${request || "Carry out this skill."}`,
	};
}
