/** The table of frontmatter fields that Gemini CLI's subagent files can have. */

import { positiveNumberSchema } from "../fields/schemas.ts";
import { type AgentDraft, lowerNumericLimit } from "../reading/draft.ts";
import { PI_FIELD_ROWS } from "./pi.ts";
import {
	type DialectFieldTable,
	ignoredFieldRow,
	renamedFieldRow,
	supportedFieldRow,
	unenforceableFieldRow,
} from "./table.ts";

const MINUTE_MS = 60_000;

function turnOff({ reading }: AgentDraft): void {
	reading.offIn = reading.origin.path;
}

export const GEMINI_FIELD_TABLE: DialectFieldTable = {
	title: "Gemini CLI",
	rows: [
		PI_FIELD_ROWS.name,
		PI_FIELD_ROWS.description,
		PI_FIELD_ROWS.tools,
		PI_FIELD_ROWS.model,
		renamedFieldRow(PI_FIELD_ROWS.maxTurns, "max_turns", "Its budget of turns, 30 by default"),
		supportedFieldRow(
			"timeout_mins",
			"The longest that a run may take, 10 by default",
			positiveNumberSchema,
			(draft, minutes) => lowerNumericLimit(draft, "timeoutMs", Math.ceil(minutes * MINUTE_MS)),
		),
		renamedFieldRow(
			PI_FIELD_ROWS.mcpServers,
			"mcp_servers",
			"MCP servers of its own, with `include_tools` and `exclude_tools`",
		),
		{
			...unenforceableFieldRow("kind", "A `remote` agent is turned off", turnOff, (kind) =>
				/^remote$/i.test(String(kind)),
			),
			canDisableAgent: true,
		},
		{
			...unenforceableFieldRow("agent_card_url agent_card_json", "It is remote, and turned off", turnOff),
			canDisableAgent: true,
		},
		ignoredFieldRow("display_name", "Appearance"),
		ignoredFieldRow("temperature", "pi does not set it"),
		ignoredFieldRow("auth", "Only for a remote agent"),
	],
	applyDefaults(draft) {
		draft.maxTurns ??= 30;
		draft.timeoutMs ??= 10 * MINUTE_MS;
		// Gemini CLI's subagents cannot call other subagents, so delegation is off unless the file explicitly asks for it.
		draft.reading.delegation ??= draft.isCoordinator;
	},
};
