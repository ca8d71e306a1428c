/** Claude Code's subagents. */
import { flag } from "../fields/schemas.ts";
import { OWN } from "./pi.ts";
import { harmless, honoured, renamed, type Table } from "./table.ts";

export const CLAUDE: Table = {
	title: "Claude Code",
	rows: [
		OWN.name,
		OWN.description,
		OWN.tools,
		OWN.disallowedTools,
		OWN.model,
		renamed(OWN.thinking, "effort"),
		OWN.permissionMode,
		OWN.maxTurns,
		renamed(OWN.skills, "skills", "Loaded from the start. A missing one is named in the result"),
		OWN.mcpServers,
		OWN.hooks,
		renamed(OWN.memory, "memory", "Its `MEMORY.md`, where Claude Code keeps it"),
		OWN.background,
		OWN.isolation,
		honoured("omitClaudeMd", "No context files load", flag, (draft, omits) => {
			if (omits) draft.contextFiles = false;
		}),
		harmless("color", "Appearance"),
		harmless("initialPrompt", "Only for a main agent"),
		harmless("autoCompactWindow experimental", "pi decides on compaction and caching"),
	],
};
