/** Reads a forked skill: one whose frontmatter has `context: fork`, and which therefore runs in a subagent. */
import { readFileSync } from "node:fs";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { AgentFileError } from "../agent.ts";
import type { AgentFieldReader } from "../fields/fields.ts";
import { booleanSchema, stringListSchema, textFieldSchema } from "../fields/schemas.ts";
import { decodeConfigFile } from "../formats/decode.ts";
import { parseFrontmatterFile } from "../formats/frontmatter.ts";
import { SKILL_FIELDS_KEPT_FOR_SESSION } from "./skill-limits.ts";
import { findLoadedSkill, type SkillFile } from "./skills.ts";

export interface ForkedSkill extends SkillFile {
	body: string;
	agent?: string;
	model?: string;
	effort?: string;
	argumentNames: string[];
	/** True if the skill has `disable-model-invocation`. */
	isForPersonOnly: boolean;
	/** The unparsed fields that restrict the agent. */
	limits: Record<string, unknown>;
}

/** The skill's name in a call's `agent`, such as `audit` for `skill:audit`. Undefined for any other agent. */
export const skillNameIn = (agent = ""): string | undefined => /^\/?skill:(\S+)$/.exec(agent)?.[1];

/** Returns undefined if pi has no skill of that name, or if the skill does not fork. Throws if a field is not valid. */
export function findForkedSkill(pi: ExtensionAPI, name: string): ForkedSkill | undefined {
	const skill = findLoadedSkill(pi, name);
	if (!skill) return undefined;
	try {
		const source = decodeConfigFile(readFileSync(skill.filePath));
		const document = /^\s*context\s*:/im.test(source) ? parseFrontmatterFile(source) : undefined;
		if (!document || String(document.fields.find("context")?.value).toLowerCase() !== "fork") return undefined;
		return { ...skill, body: document.body, ...readFields(document.fields) };
	} catch (error) {
		if (!(error instanceof AgentFileError)) throw error;
		throw new Error(`${skill.filePath}:${error.line}: ${error.message}`, { cause: error });
	}
}

function readFields(fields: AgentFieldReader): Omit<ForkedSkill, keyof SkillFile | "body"> {
	const limits = SKILL_FIELDS_KEPT_FOR_SESSION.flatMap((key) => fields.find(key) ?? []);
	return {
		agent: fields.read("agent", textFieldSchema),
		model: fields.read("model", textFieldSchema),
		effort: fields.read("effort", textFieldSchema),
		argumentNames: fields.read("arguments", stringListSchema)?.flatMap((name) => name.split(/\s+/)) ?? [],
		isForPersonOnly: fields.read("disable-model-invocation", booleanSchema) ?? false,
		limits: Object.fromEntries(limits.map(({ key, value }) => [key, value])),
	};
}
