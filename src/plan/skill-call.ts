/** Turns a call of the agent `skill:<name>` into a call of the skill's own agent, with the skill as its task. */
import { dirname } from "node:path";
import { findForkedSkill, skillNameIn } from "../agents/skills/forked.ts";
import { substituteClaudeVariables, substituteSkillArguments } from "../agents/skills/placeholders.ts";
import { findLoadedSkill, formatSkillForPrompt } from "../agents/skills/skills.ts";
import { mapStringsDeep } from "../util/text.ts";
import type { CallerContext, SubagentCall } from "./caller.ts";

/** Returns any other call unchanged. The call's task is the skill's arguments, and may be blank. */
export function expandSkillCall({ pi, ctx }: CallerContext, call: SubagentCall): SubagentCall {
	const name = skillNameIn(call.agent);
	const loaded = name === undefined ? undefined : findLoadedSkill(pi, name);
	if (!loaded) return call;
	// A resumed session has the skill in its conversation, and the skill's limits in its record.
	if (call.sessionId) return { ...call, agent: undefined };
	const skill = findForkedSkill(pi, loaded.name);
	if (!skill)
		throw new Error(
			`The skill "${name}" has no \`context: fork\`, so it runs in no subagent. Read ${loaded.filePath}, and follow it yourself.`,
		);
	if (skill.isForPersonOnly && !call.isByPerson)
		throw new Error(`The skill "${name}" has disable-model-invocation. Ask the user to run /skill:${name}.`);

	const variables = {
		CLAUDE_SKILL_DIR: dirname(skill.filePath),
		CLAUDE_PROJECT_DIR: ctx.cwd,
		CLAUDE_SESSION_ID: ctx.sessionManager.getSessionId(),
		CLAUDE_EFFORT: skill.effort ?? ctx.thinkingLevel,
	};
	const filled = substituteSkillArguments(skill.body, call.task, skill.argumentNames);
	const instructions = formatSkillForPrompt(skill, substituteClaudeVariables(filled.text, variables));
	return {
		...call,
		agent: skill.agent,
		model: call.model ?? skill.model,
		description: call.description ?? `/skill:${name} ${call.task}`,
		skillFields: mapStringsDeep(skill.limits, (value) => substituteClaudeVariables(value, variables)),
		task: filled.isUsed ? instructions : `${instructions}\n\n${call.task || "Carry out this skill."}`,
	};
}
