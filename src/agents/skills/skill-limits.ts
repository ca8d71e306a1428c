/** Applies the frontmatter of a skill that runs in a subagent (`context: fork`) to the agent that runs the skill. */
import type { KnownTools } from "../../domain/job.ts";
import { errorMessage } from "../../util/text.ts";
import { type Agent, agentWithDefaults } from "../agent.ts";
import { SKILL_FIELD_TABLE } from "../dialects/skill.ts";
import { AgentFieldReader } from "../fields/fields.ts";
import { hasToolRestrictions, narrowAgentPermissions } from "../permissions/narrow.ts";
import { buildAgent, matchFieldsToRows } from "../reading/build.ts";

/** The keys of the skill frontmatter fields that keep applying for the whole session that the skill started. */
export const SKILL_FIELDS_KEPT_FOR_SESSION: string[] = ["allowed-tools", "disallowed-tools", "hooks", "effort"];

/** Returns `agent` restricted by a skill's tool lists and hooks, and with the skill's thinking level. */
export function applySkillLimits(agent: Agent, values: Record<string, unknown>, known: KnownTools): Agent {
	const source = { path: "", dialect: "claude", scope: "user" } as const;
	try {
		const skill = buildAgent(
			agentWithDefaults(agent.name, source),
			matchFieldsToRows(AgentFieldReader.of(values), SKILL_FIELD_TABLE.rows, source),
			known,
		);
		const narrowed = narrowAgentPermissions(
			{ ...agent, isCoordinator: agent.isCoordinator || (skill.isCoordinator && !hasToolRestrictions(agent)) },
			skill,
		);
		const lacking = skill.tools?.filter((tool) => !narrowed.tools?.includes(tool)) ?? [];
		const notes = [
			...skill.unhonoured.map((text) => `In the skill, ${text}.`),
			...(lacking.length > 0 ? [`The skill allows ${lacking.join(", ")}, which the agent does not have.`] : []),
		];
		return {
			...narrowed,
			thinking: skill.thinking ?? agent.thinking,
			droppedTools: skill.tools ? skill.droppedTools : agent.droppedTools,
			notes: [...agent.notes, ...notes],
		};
	} catch (error) {
		throw new Error(`The skill's fields cannot be used: ${errorMessage(error)}`, { cause: error });
	}
}
