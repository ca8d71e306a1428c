/** Which tables a file is read by. */
import type { Dialect } from "../../domain/environment.ts";
import { CLAUDE } from "./claude.ts";
import { CODEX } from "./codex.ts";
import { COPILOT } from "./copilot.ts";
import { CURSOR } from "./cursor.ts";
import { GEMINI } from "./gemini.ts";
import { OPENCODE } from "./opencode.ts";
import { OWN, PI, PROMPT } from "./pi.ts";
import { PI_SUBAGENTS, TINTINWEB } from "./pi-extensions.ts";
import { PLACES } from "./places.ts";
import type { Row, Table } from "./table.ts";

export const TABLES: Record<Dialect, Table> = {
	pi: PI,
	claude: CLAUDE,
	opencode: OPENCODE,
	codex: CODEX,
	copilot: COPILOT,
	gemini: GEMINI,
	cursor: CURSOR,
};

/** People copy files from one tool's folder to another's, so a restriction in any of these counts in all of them. */
const MARKDOWN: Row[] = [PI, CLAUDE, PI_SUBAGENTS, TINTINWEB, COPILOT, GEMINI, CURSOR].flatMap(({ rows }) => rows);

/** The first row that has a field's key reads it. */
export function rowsFor(dialect: Dialect): Row[] {
	const { rows } = TABLES[dialect];
	return dialect === "opencode" || dialect === "codex"
		? [...rows, OWN.disabled, ...Object.values(PLACES)]
		: [...rows, ...MARKDOWN];
}

/** For an entry of `subagent-isolation.json`, which cannot rename an agent. */
export const OVERRIDE_ROWS: Row[] = [PROMPT, ...MARKDOWN].filter(({ isName }) => !isName);
