/** The table of frontmatter fields in a Claude Code skill that runs in a subagent (`context: fork`). */
import { denyToolsGuardedByHooks } from "../fields/hooks.ts";
import { PI_FIELD_ROWS } from "./pi.ts";
import { type DialectFieldTable, fieldWithReader, harmlessField, renamedField } from "./table.ts";

export const SKILL_FIELD_TABLE: DialectFieldTable = {
	title: "Claude Code's forked skills",
	rows: [
		fieldWithReader("context", "`fork` runs it in a subagent", () => undefined),
		fieldWithReader("agent", "The agent that runs it", () => undefined),
		fieldWithReader("model", "The call's model", () => undefined),
		fieldWithReader("arguments", "Names for its arguments", () => undefined),
		renamedField(PI_FIELD_ROWS.thinking, "effort"),
		renamedField(PI_FIELD_ROWS.tools, "allowed-tools", "Narrows the agent's tools"),
		renamedField(PI_FIELD_ROWS.disallowedTools, "disallowed-tools", "Adds to the agent's bans"),
		{
			...renamedField(PI_FIELD_ROWS.hooks, "hooks", "None runs, and the tools that they guard are withheld"),
			treatment: "unenforceable",
			read: denyToolsGuardedByHooks,
		},
		harmlessField("name description disable-model-invocation", "pi reads them itself"),
		harmlessField("when_to_use argument-hint user-invocable paths", "They say when to offer it"),
		harmlessField("background", "It always runs in the background"),
		harmlessField("shell", "Commands in its text are not run for it"),
		harmlessField("metadata license compatibility", "No effect on what it may do"),
	],
};
