/** Gemini CLI's subagents. */

import { amount } from "../fields/schemas.ts";
import { type Draft, lowerCap } from "../reading/draft.ts";
import { OWN } from "./pi.ts";
import { harmless, honoured, renamed, type Table, unenforceable } from "./table.ts";

const MINUTE_MS = 60_000;

function turnOff({ reading }: Draft): void {
	reading.offIn = reading.sheet.path;
}

export const GEMINI: Table = {
	title: "Gemini CLI",
	rows: [
		OWN.name,
		OWN.description,
		OWN.tools,
		OWN.model,
		renamed(OWN.maxTurns, "max_turns", "Its budget of turns, 30 by default"),
		honoured("timeout_mins", "The longest that a run may take, 10 by default", amount, (draft, minutes) =>
			lowerCap(draft, "timeoutMs", Math.ceil(minutes * MINUTE_MS)),
		),
		renamed(OWN.mcpServers, "mcp_servers", "MCP servers of its own, with `include_tools` and `exclude_tools`"),
		{
			...unenforceable("kind", "A `remote` agent is turned off", turnOff, (kind) => /^remote$/i.test(String(kind))),
			isSwitch: true,
		},
		{ ...unenforceable("agent_card_url agent_card_json", "It is remote, and turned off", turnOff), isSwitch: true },
		harmless("display_name", "Appearance"),
		harmless("temperature", "pi does not set it"),
		harmless("auth", "Only for a remote agent"),
	],
	finish(draft) {
		draft.maxTurns ??= 30;
		draft.timeoutMs ??= 10 * MINUTE_MS;
		// No subagent of Gemini CLI can call another.
		draft.reading.delegation ??= draft.isCoordinator;
	},
};
