/** Applies the frontmatter of a skill that runs in a subagent (`context: fork`) to the agent that runs the skill. */
import type { KnownTools } from "../../domain/job.ts";
import { errorMessage } from "../../util/text.ts";
import { type Agent, plainAgent } from "../agent.ts";
import { SKILL } from "../dialects/skill.ts";
import { Fields } from "../fields/fields.ts";
import { hasToolRestrictions, narrowAgentPermissions } from "../permissions/narrow.ts";
import { buildAgent, settingsIn } from "../reading/build.ts";

/** The keys of the skill frontmatter fields that keep applying for the whole session that the skill started. */
export const LASTING_FIELDS: string[] = ["allowed-tools", "disallowed-tools", "hooks", "effort"];

/** Returns `agent` restricted by a skill's tool lists and hooks, and with the skill's thinking level. */
export function underSkill(agent: Agent, values: Record<string, unknown>, known: KnownTools): Agent {
	const source = { path: "", dialect: "claude", scope: "user" } as const;
	try {
		const skill = buildAgent(plainAgent(agent.name, source), settingsIn(Fields.of(values), SKILL.rows, source), known);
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
