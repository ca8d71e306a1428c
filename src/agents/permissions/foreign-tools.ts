/** Translates the tool names of Copilot, Gemini CLI and other pi extensions, whichever folder the agent file is in. */
import type { KnownTools } from "../../domain/job.ts";
import { mcpToolName } from "../../domain/tool-kinds.ts";
import { normalizeFieldKey } from "../fields/spelling.ts";

/**
 * Pairs of pi tools and the foreign tool names that translate to them. A foreign tool that can do less than pi's
 * nearest tool, such as `runTests`, translates to nothing, so that the agent gains no extra power.
 */
const FOREIGN_TOOL_NAMES: [tools: string, names: string][] = [
	["read", "readFile viewImage view read_many_files NotebookRead"],
	["grep find ls", "search"],
	["read grep find ls", "codebase"],
	["grep", "textSearch rg grep_search search_file_content"],
	["find", "fileSearch"],
	["ls", "listDirectory"],
	["edit write", "editFiles apply_patch str_replace_editor"],
	["edit", "replace str_replace"],
	["write", "createFile create write_file"],
	["bash", "execute runCommands runInTerminal run_shell_command"],
	["subagent", "runSubagent custom-agent"],
	["web_fetch", "fetch"],
	["web_search", "google_web_search"],
	["web_fetch web_search", "web"],
	[
		"",
		`changes problems usages searchResults findTestFiles testFailure runTests runTasks runTask createAndRunTask getTaskOutput
		getTerminalOutput terminalLastCommand terminalSelection runNotebooks runNotebookCell editNotebook createDirectory
		githubRepo githubTextSearch openSimpleBrowser vscode vscodeAPI extensions new browser todo todos ask_user web_fetch
		web_search write_todos activate_skill save_memory get_internal_docs enter_plan_mode exit_plan_mode complete_task
		update_topic invoke_agent`,
	],
];
/**
 * Tools that the `pi-subagents` and `@tintinweb/pi-subagents` extensions give their subagents, and tools from other
 * packages that those extensions' own agents list.
 */
const TOOLS_OF_OTHER_EXTENSIONS = new Set(
	`contact_supervisor subagent_supervisor intercom bg_wait subagent_wait structured_output watchdog_diff
	get_subagent_result steer_subagent fetch_content get_search_content source_check`.split(/\s+/),
);
/** Matches the names of VS Code's tool sets. In a tool name `x/y`, any other `x` is the name of an MCP server. */
const TOOL_SET = /^(execute|read|search|edit|vscode|web|agent|browser|notebook|new|run(Commands|Tasks|Notebooks))$/i;

const PI_TOOLS_BY_FOREIGN_NAME = new Map(
	FOREIGN_TOOL_NAMES.flatMap(([tools, names]) =>
		names.split(/\s+/).map((name): [string, string[]] => [normalizeFieldKey(name), tools.split(" ").filter(Boolean)]),
	),
);

export const isToolOfOtherExtension = (name: string): boolean => TOOLS_OF_OTHER_EXTENSIONS.has(name);

/**
 * Translates a Copilot or Gemini CLI tool name to pi tool names. Returns an empty list if pi has no equivalent, and
 * undefined if the name belongs to neither tool.
 */
export function translateForeignToolName(written: string, known: KnownTools): string[] | undefined {
	const [, group, member = ""] = /^(?:mcp:)?([^/]+)\/(.+)$/.exec(written) ?? [];
	if (group !== undefined && (written.startsWith("mcp:") || !TOOL_SET.test(group))) {
		// pi allows no dot in an MCP server's name, so a prefix with a dot names an editor extension, which pi lacks.
		return group.includes(".") ? [] : [mcpToolName(group, member)];
	}
	if (written.startsWith("mcp:")) return [mcpToolName(written.slice("mcp:".length), "*")];
	// Gemini CLI names an MCP tool `mcp_<server>_<tool>`, and the server's name ends at its first underscore.
	const [, server, tool] = /^mcp_([^_]+)(?:_(.+))?$/.exec(written) ?? [];
	if (server !== undefined) return [server === "*" ? "mcp__*" : mcpToolName(server, tool ?? "*")];

	const tools = PI_TOOLS_BY_FOREIGN_NAME.get(
		normalizeFieldKey(group === undefined ? written : member === "*" ? group : member),
	);
	const available = tools?.filter((name) => !name.startsWith("web_") || known.names.includes(name));
	return available ?? (group === undefined ? undefined : []);
}
