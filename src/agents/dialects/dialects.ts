/** Chooses the field tables that an agent file is read with, by its dialect: the tool whose format the file uses. */
import type { AgentDialect } from "../../domain/environment.ts";
import { CLAUDE_FIELD_TABLE } from "./claude.ts";
import { CODEX_FIELD_TABLE } from "./codex.ts";
import { COPILOT_FIELD_TABLE } from "./copilot.ts";
import { CURSOR_FIELD_TABLE } from "./cursor.ts";
import { GEMINI_FIELD_TABLE } from "./gemini.ts";
import { OPENCODE_FIELD_TABLE } from "./opencode.ts";
import { PI_FIELD_ROWS, PI_FIELD_TABLE, PROMPT_FIELD_ROW } from "./pi.ts";
import { PI_SUBAGENTS_FIELD_TABLE, TINTINWEB_FIELD_TABLE } from "./pi-extensions.ts";
import type { DialectFieldTable, FieldTableRow } from "./table.ts";
import { TOOL_LOCATION_FIELD_ROWS } from "./tool-location.ts";

export const FIELD_TABLES_BY_DIALECT: Record<AgentDialect, DialectFieldTable> = {
	pi: PI_FIELD_TABLE,
	claude: CLAUDE_FIELD_TABLE,
	opencode: OPENCODE_FIELD_TABLE,
	codex: CODEX_FIELD_TABLE,
	copilot: COPILOT_FIELD_TABLE,
	gemini: GEMINI_FIELD_TABLE,
	cursor: CURSOR_FIELD_TABLE,
};

/**
 * The field rows of every Markdown dialect except OpenCode's. People copy agent files between tools' folders, so a
 * restriction from any one of these dialects is honoured in all of them.
 */
const MARKDOWN_FIELD_ROWS: FieldTableRow[] = [
	PI_FIELD_TABLE,
	CLAUDE_FIELD_TABLE,
	PI_SUBAGENTS_FIELD_TABLE,
	TINTINWEB_FIELD_TABLE,
	COPILOT_FIELD_TABLE,
	GEMINI_FIELD_TABLE,
	CURSOR_FIELD_TABLE,
].flatMap(({ rows }) => rows);

/** Returns the field rows for a dialect's files. If several rows have a field's key, the first row reads the field. */
export function fieldRowsOfDialect(dialect: AgentDialect): FieldTableRow[] {
	const { rows } = FIELD_TABLES_BY_DIALECT[dialect];
	return dialect === "opencode" || dialect === "codex"
		? [...rows, PI_FIELD_ROWS.disabled, PI_FIELD_ROWS.maxMemoryMb, ...Object.values(TOOL_LOCATION_FIELD_ROWS)]
		: [...rows, ...MARKDOWN_FIELD_ROWS];
}

/** The fields that an override in `subagent-isolation.json` can set. An override cannot change an agent's names. */
export const OVERRIDE_FIELD_ROWS: FieldTableRow[] = [PROMPT_FIELD_ROW, ...MARKDOWN_FIELD_ROWS].filter(
	({ isName }) => !isName,
);
