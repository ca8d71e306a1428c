/** Translates tool names to pi's: other spellings, Claude Code's and OpenCode's names, and MCP and extension tools. */

import type { KnownTools } from "../../domain/job.ts";
import {
	CLAUDE_TOOL_NAMES,
	CORE_TOOLS,
	DELEGATION_TOOLS,
	MCP_RESOURCE_TOOLS,
	mcpToolName,
	TOOL_SEARCH_AND_CODEMODE_TOOLS,
} from "../../domain/tool-kinds.ts";
import { normalizeFieldKey } from "../fields/spelling.ts";

export const PI_TOOL_NAMES: readonly string[] = [
	...CORE_TOOLS,
	...TOOL_SEARCH_AND_CODEMODE_TOOLS,
	...DELEGATION_TOOLS,
	...MCP_RESOURCE_TOOLS,
];

const ALIASES = new Map<string, string>([
	...PI_TOOL_NAMES.map((name) => [normalizeFieldKey(name), name] as const),
	...Object.entries(CLAUDE_TOOL_NAMES).flatMap(([name, others]) =>
		others.map((other) => [normalizeFieldKey(other), name] as const),
	),
	["shell", "bash"],
	["list", "ls"],
	["listmcpresourcestool", "list_mcp_resources"],
	["readmcpresourcetool", "read_mcp_resource"],
]);

/**
 * Returns pi's name for a tool, or undefined if pi has no such tool. An MCP tool's name is not checked, because its
 * server may connect later.
 */
export function translateToolName(written: string, known: KnownTools): string | undefined {
	const mcp = /^mcp__(.+?)(?:__(.*))?$/i.exec(written);
	if (mcp?.[1]) return mcp[1] === "*" ? "mcp__*" : mcpToolName(mcp[1], mcp[2] || "*");
	const key = normalizeFieldKey(written);
	return ALIASES.get(key) ?? known.names.find((name) => normalizeFieldKey(name) === key);
}

/**
 * Returns the tools selected by `ext:<extension>` or `ext:<extension>/<tool>`, a syntax that comes from
 * `@tintinweb/pi-subagents`. `selector` is the part after `ext:`.
 */
export function toolsOfExtension(selector: string, { extensions }: KnownTools): string[] {
	const [, extension = "", tool] = /^((?:@[^/]+\/)?[^/]*)(?:\/(.+))?$/.exec(selector) ?? [];
	return Object.keys(extensions).filter(
		(name) => extensions[name]?.includes(extension.toLowerCase()) && (tool === undefined || tool === name),
	);
}
