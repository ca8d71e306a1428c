/** The table of frontmatter fields that Claude Code's subagent files can have. */
import { booleanSchema } from "../fields/schemas.ts";
import { PI_FIELD_ROWS } from "./pi.ts";
import { type DialectFieldTable, ignoredFieldRow, renamedFieldRow, supportedFieldRow } from "./table.ts";

export const CLAUDE_FIELD_TABLE: DialectFieldTable = {
	title: "Claude Code",
	rows: [
		PI_FIELD_ROWS.name,
		PI_FIELD_ROWS.description,
		PI_FIELD_ROWS.tools,
		PI_FIELD_ROWS.disallowedTools,
		PI_FIELD_ROWS.model,
		renamedFieldRow(PI_FIELD_ROWS.thinking, "effort"),
		PI_FIELD_ROWS.permissionMode,
		PI_FIELD_ROWS.maxTurns,
		renamedFieldRow(PI_FIELD_ROWS.skills, "skills", "Loaded from the start. A missing one is named in the result"),
		PI_FIELD_ROWS.mcpServers,
		PI_FIELD_ROWS.hooks,
		renamedFieldRow(PI_FIELD_ROWS.memory, "memory", "Its `MEMORY.md`, where Claude Code keeps it"),
		PI_FIELD_ROWS.background,
		PI_FIELD_ROWS.isolation,
		supportedFieldRow("omitClaudeMd", "No context files load", booleanSchema, (draft, omits) => {
			if (omits) draft.contextFiles = false;
		}),
		ignoredFieldRow("color", "Appearance"),
		ignoredFieldRow("initialPrompt", "Only for a main agent"),
		ignoredFieldRow("autoCompactWindow experimental", "pi decides on compaction and caching"),
	],
};
