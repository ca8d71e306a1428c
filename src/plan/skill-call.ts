/** Turns a call of the agent `skill:<name>` into a call of the skill's own agent, with the skill as its task. */
import { dirname } from "node:path";
import { findClosestSpelling } from "../agents/fields/nearest.ts";
import { findForkedSkill, skillNameIn } from "../agents/skills/forked.ts";
import { substituteClaudeVariables, substituteSkillArguments } from "../agents/skills/placeholders.ts";
import { findLoadedSkill, formatSkillForPrompt } from "../agents/skills/skills.ts";
import { withCorrection } from "../domain/corrections.ts";
import { joinFirstItems, mapStringsDeep, oneLine } from "../util/text.ts";
import type { CallerContext, SubagentCall } from "./caller.ts";
import { agentCatalogOf } from "./target.ts";

/** Returns any other call unchanged. The call's task is the skill's arguments, and may be blank. */
export function expandSkillCall(caller: CallerContext, call: SubagentCall): SubagentCall {
	const { pi, ctx } = caller;
	const name = skillNameIn(call.agent);
	const loaded = name === undefined ? undefined : findLoadedSkill(pi, name);
	if (!loaded) {
		rejectMisnamedSkill(caller, call);
		return call;
	}
	// A resumed session has the skill in its conversation, and the skill's limits in its record.
	if (call.sessionId) return { ...call, agent: undefined };
	const skill = findForkedSkill(pi, loaded.name);
	if (!skill)
		throw new Error(
			`The skill "${name}" has no \`context: fork\`, so it runs in no subagent. Read ${loaded.filePath}, and follow it yourself.`,
		);
	if (skill.isForPersonOnly && !call.isByPerson)
		throw new Error(`The skill "${name}" has disable-model-invocation. Ask the user to run /skill:${name}.`);
	if (skill.agent && !agentCatalogOf(caller).entryNamed(skill.agent, caller.job?.family))
		throw new Error(
			`The skill "${name}" runs on the agent "${skill.agent}", which does not exist. Fix ${skill.filePath}.`,
		);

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

/** Throws if a call means a skill and misnames it. The nearest agent would run the task without the skill and its limits. */
function rejectMisnamedSkill(caller: CallerContext, { agent = "" }: SubagentCall): void {
	const { pi, job } = caller;
	const name = skillNameIn(agent) ?? agent;
	if ((name === agent && !findLoadedSkill(pi, name)) || agentCatalogOf(caller).entryNamed(agent, job?.family)) return;
	const skills = pi.getCommands().flatMap((command) => (command.source === "skill" ? command.name : []));
	const meant = findClosestSpelling(`skill:${name}`, skills, 2);
	const known = skills.length > 0 ? `The skills are ${joinFirstItems(skills, 12)}.` : "pi has loaded no skill.";
	const error = new Error(`Unknown agent "${oneLine(agent, 100)}". ${meant ? `Did you mean "${meant}"?` : known}`);
	throw meant ? withCorrection({ agent: meant }, error) : error;
}
