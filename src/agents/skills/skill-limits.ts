/** What the skill that starts a run does to its agent. */
import type { KnownTools } from "../../domain/job.ts";
import { errorMessage } from "../../util/text.ts";
import { type Agent, plainAgent } from "../agent.ts";
import { SKILL } from "../dialects/skill.ts";
import { Fields } from "../fields/fields.ts";
import { hasBans, narrow } from "../permissions/narrow.ts";
import { buildAgent, settingsIn } from "../reading/build.ts";

/** The fields of a skill that last for its session. */
export const LASTING_FIELDS: string[] = ["allowed-tools", "disallowed-tools", "hooks", "effort"];

export function underSkill(agent: Agent, values: Record<string, unknown>, known: KnownTools): Agent {
	const source = { path: "", dialect: "claude", scope: "user" } as const;
	try {
		const skill = buildAgent(plainAgent(agent.name, source), settingsIn(Fields.of(values), SKILL.rows, source), known);
		const narrowed = narrow(
			{ ...agent, isCoordinator: agent.isCoordinator || (skill.isCoordinator && !hasBans(agent)) },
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
