/** The table of frontmatter fields in a Claude Code skill that runs in a subagent (`context: fork`). */
import { denyToolsGuardedByHooks } from "../fields/hooks.ts";
import { PI_FIELD_ROWS } from "./pi.ts";
import { type DialectFieldTable, fieldRowWithCustomReader, ignoredFieldRow, renamedFieldRow } from "./table.ts";

export const SKILL_FIELD_TABLE: DialectFieldTable = {
	title: "Claude Code's forked skills",
	rows: [
		fieldRowWithCustomReader("context", "`fork` runs it in a subagent", () => undefined),
		fieldRowWithCustomReader("agent", "The agent that runs it", () => undefined),
		fieldRowWithCustomReader("model", "The call's model", () => undefined),
		fieldRowWithCustomReader("arguments", "Names for its arguments", () => undefined),
		renamedFieldRow(PI_FIELD_ROWS.thinking, "effort"),
		renamedFieldRow(PI_FIELD_ROWS.tools, "allowed-tools", "Narrows the agent's tools"),
		renamedFieldRow(PI_FIELD_ROWS.disallowedTools, "disallowed-tools", "Adds to the agent's bans"),
		{
			...renamedFieldRow(PI_FIELD_ROWS.hooks, "hooks", "None runs, and the tools that they guard are withheld"),
			treatment: "unenforceable",
			read: denyToolsGuardedByHooks,
		},
		ignoredFieldRow("name description disable-model-invocation", "pi reads them itself"),
		ignoredFieldRow("when_to_use argument-hint user-invocable paths", "They say when to offer it"),
		ignoredFieldRow("background", "It runs in the background when you start it, and otherwise as the call says"),
		ignoredFieldRow("shell", "Commands in its text are not run for it"),
		ignoredFieldRow("metadata license compatibility", "No effect on what it may do"),
	],
};
