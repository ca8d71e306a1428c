/** The tool names of Copilot, Gemini CLI and other pi extensions, in any folder. */
import type { KnownTools } from "../../domain/job.ts";
import { mcpToolName } from "../../domain/tool-kinds.ts";
import { fieldKey } from "../fields/spelling.ts";

/** By the tools of pi that they stand for. One that does less than pi's, as `runTests` does, stands for none. */
const NAMES: [tools: string, names: string][] = [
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
/** What `pi-subagents` and `@tintinweb/pi-subagents` give a child, and what their own agents take from other packages. */
const OF_OTHER_EXTENSIONS = new Set(
	`contact_supervisor subagent_supervisor intercom bg_wait subagent_wait structured_output watchdog_diff
	get_subagent_result steer_subagent fetch_content get_search_content source_check`.split(/\s+/),
);
/** VS Code's tool sets. Before the slash in any other name stands an MCP server. */
const TOOL_SET = /^(execute|read|search|edit|vscode|web|agent|browser|notebook|new|run(Commands|Tasks|Notebooks))$/i;

const BY_KEY = new Map(
	NAMES.flatMap(([tools, names]) =>
		names.split(/\s+/).map((name): [string, string[]] => [fieldKey(name), tools.split(" ").filter(Boolean)]),
	),
);

export const isToolOfOtherExtension = (name: string): boolean => OF_OTHER_EXTENSIONS.has(name);

/** The tools that a name of Copilot's or Gemini's stands for here, which may be none. Undefined for any other name. */
export function translateForeignName(written: string, known: KnownTools): string[] | undefined {
	const [, group, member = ""] = /^(?:mcp:)?([^/]+)\/(.+)$/.exec(written) ?? [];
	if (group !== undefined && (written.startsWith("mcp:") || !TOOL_SET.test(group))) {
		// pi allows no dot in a server's name, so this is the tool of an editor's extension.
		return group.includes(".") ? [] : [mcpToolName(group, member)];
	}
	if (written.startsWith("mcp:")) return [mcpToolName(written.slice("mcp:".length), "*")];
	// In Gemini's `mcp_server_tool`, the server's name ends at the first underscore.
	const [, server, tool] = /^mcp_([^_]+)(?:_(.+))?$/.exec(written) ?? [];
	if (server !== undefined) return [server === "*" ? "mcp__*" : mcpToolName(server, tool ?? "*")];

	const tools = BY_KEY.get(fieldKey(group === undefined ? written : member === "*" ? group : member));
	const available = tools?.filter((name) => !name.startsWith("web_") || known.names.includes(name));
	return available ?? (group === undefined ? undefined : []);
}
