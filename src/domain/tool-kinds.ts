/** Groups pi's tools by what they do, and maps their names to Claude Code's. */
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { oneLine } from "../util/text.ts";

export const MEMORY_TOOL = "subagent_memory";
export const SEARCH_TOOLS: readonly string[] = ["grep", "find", "ls"];
export const READ_TOOLS: readonly string[] = ["read", ...SEARCH_TOOLS];
export const EDIT_TOOLS: readonly string[] = ["edit", "write"];
export const SHELL_TOOLS: readonly string[] = ["bash", "powershell"];
export const DELEGATION_TOOLS: readonly string[] = ["subagent", "subagent_control"];
/** pi's built-in file and shell tools. */
export const CORE_TOOLS: readonly string[] = [...READ_TOOLS, ...EDIT_TOOLS, ...SHELL_TOOLS];
/** The tools that pi enables when it is given no tool list. */
export const DEFAULT_TOOLS: readonly string[] = ["read", "bash", "edit", "write"];
/** Tools that only find or call other tools. Each tool call made through them is checked separately. */
export const TOOL_SEARCH_AND_CODEMODE_TOOLS: readonly string[] = ["codemode", "tool_search"];
export const MCP_RESOURCE_TOOLS: readonly string[] = [
	"list_mcp_resources",
	"list_mcp_resource_templates",
	"read_mcp_resource",
];

const READ_ONLY_TOOLS = new Set([
	...READ_TOOLS,
	...TOOL_SEARCH_AND_CODEMODE_TOOLS,
	...DELEGATION_TOOLS,
	...MCP_RESOURCE_TOOLS,
	MEMORY_TOOL,
]);

/** Whether a tool is known not to change the project itself. What it calls or delegates is checked separately. */
export function isReadOnlyTool(pi: ExtensionAPI, name: string): boolean {
	return (
		READ_ONLY_TOOLS.has(name) || pi.getAllTools().find((tool) => tool.name === name)?.annotations?.readOnlyHint === true
	);
}

/** Whether a tool call is a `subagent_control` action that applies, undoes or discards a run's file changes. */
export const isApplyUndoOrDiscard = (tool: string, { action }: Record<string, unknown>): boolean =>
	tool === "subagent_control" && /^(apply|undo|discard)$/.test(String(action));

export const isMcpTool = (name: string): boolean => name.startsWith("mcp__");

/**
 * The name under which pi registers an MCP server's tool. A `*` is kept, so that wildcard patterns can be built too.
 */
export const mcpToolName = (server: string, tool: string): string => `mcp__${server}__${tool}`.replace(/[^\w*]/g, "_");
export const mcpToolPrefix = (server: string): string => mcpToolName(server, "");

/** Maps each pi tool to its names in Claude Code. The first name is the one that a hook receives as input. */
export const CLAUDE_TOOL_NAMES: Readonly<Record<string, readonly string[]>> = {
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

/** Describes a tool call in one line for display, as in `$ npm test` or `read src/a.ts`. */
export function describeToolCall(name: string, input: Record<string, unknown>): string {
	const mainArgument =
		[input.command, input.pattern, input.path, input.agent, input.action].find(
			(value) => typeof value === "string" && value !== "",
		) ?? "";
	return oneLine(`${typeof input.command === "string" ? "$" : name} ${mainArgument}`, 120);
}
