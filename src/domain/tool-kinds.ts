/** What pi's tools do, and what Claude Code calls them. */
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { oneLine } from "../util/text.ts";

export const MEMORY_TOOL = "subagent_memory";
export const SEARCH_TOOLS: readonly string[] = ["grep", "find", "ls"];
export const READ_TOOLS: readonly string[] = ["read", ...SEARCH_TOOLS];
export const EDIT_TOOLS: readonly string[] = ["edit", "write"];
export const SHELL_TOOLS: readonly string[] = ["bash", "powershell"];
export const DELEGATION_TOOLS: readonly string[] = ["subagent", "subagent_control"];
export const CORE_TOOLS: readonly string[] = [...READ_TOOLS, ...EDIT_TOOLS, ...SHELL_TOOLS];
export const DEFAULT_TOOLS: readonly string[] = ["read", "bash", "edit", "write"];
/** They only reach other tools, and each call that they make is judged by itself. */
export const ROUTING_TOOLS: readonly string[] = ["codemode", "tool_search"];
export const MCP_RESOURCE_TOOLS: readonly string[] = [
	"list_mcp_resources",
	"list_mcp_resource_templates",
	"read_mcp_resource",
];

const HARMLESS = new Set([...READ_TOOLS, ...ROUTING_TOOLS, ...DELEGATION_TOOLS, ...MCP_RESOURCE_TOOLS, MEMORY_TOOL]);

/** Whether a tool is known to change nothing in the project by itself. */
export function isReadOnlyTool(pi: ExtensionAPI, name: string): boolean {
	return HARMLESS.has(name) || pi.getAllTools().find((tool) => tool.name === name)?.annotations?.readOnlyHint === true;
}

/** Whether a call applies, undoes or discards a run's changes. */
export const movesWork = (tool: string, { action }: Record<string, unknown>): boolean =>
	tool === "subagent_control" && /^(apply|undo|discard)$/.test(String(action));

export const isMcpTool = (name: string): boolean => name.startsWith("mcp__");

/** The name that pi gives to a server's tool. A `*` stays, for patterns. */
export const mcpToolName = (server: string, tool: string): string => `mcp__${server}__${tool}`.replace(/[^\w*]/g, "_");
export const mcpPrefix = (server: string): string => mcpToolName(server, "");

/** The first name is the one that a hook is told. */
export const CLAUDE_NAMES: Readonly<Record<string, readonly string[]>> = {
	read: ["Read"],
	write: ["Write"],
	edit: ["Edit", "MultiEdit"],
	bash: ["Bash"],
	powershell: ["PowerShell"],
	grep: ["Grep"],
	find: ["Glob"],
	ls: ["LS"],
	subagent: ["Agent", "Task"],
};

export function describeTool(name: string, input: Record<string, unknown>): string {
	const subject =
		[input.command, input.pattern, input.path, input.agent, input.action].find((value) => typeof value === "string") ??
		"";
	return oneLine(`${typeof input.command === "string" ? "$" : name} ${subject}`, 120);
}
