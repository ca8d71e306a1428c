// What other tools' files mean, beyond the one example of each field in tables.test.ts.
// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are other tools' placeholders

import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import matter from "gray-matter";
import { expect, test, vi } from "vitest";
import { substituteSkillArguments } from "../../../src/agents/skills/placeholders.ts";
import { parseHookResult } from "../../../src/bridge/guards/hook-output.ts";
import { expandMcpVariables } from "../../../src/bridge/tool-set/mcp-config.ts";
import { agent, judge, markdown, read, readPath } from "../../support/agent-files.ts";
import { isWindows } from "../../support/platform.ts";
import { ROOT } from "../../support/sandbox.ts";

const SEARCH = ["grep", "find", "ls"];
const guard = (more) => `hooks: { PreToolUse: [{ matcher: Bash, hooks: [{ type: command, command: vet, ${more} }] }] }`;

test.each([
	["claude", "", { tools: undefined, extraTools: SEARCH, canDelegate: true, isCoordinator: false }],
	[
		"claude",
		"runner: jest\nkind: remote-helper\nagents: { a: b }\ngithub: me",
		{ permissionMode: "default", deniedTools: [], ruleSets: [] },
	],
	[
		"claude",
		"hooks: { PreToolUse: { matcher: Bassh|Edit, command: x } }",
		{ notes: [expect.stringContaining('mean "Bash"')] },
	],
	["claude", guard('if: "Bash(git *)|Bash(gh *)"'), { hooks: [{ condition: undefined }] }],
	[
		"claude",
		"hooks: { PreToolUse: { matcher: Bash(git *), command: x } }",
		{ notes: [expect.stringContaining("never runs")] },
	],
	["claude", "tools: Read, Agent", { isCoordinator: true }],
	["claude", "disallowedTools: Agent(model:opus)", { canDelegate: false }],
	[
		"claude",
		guard("args: [-n, 3], statusMessage: x"),
		{ hooks: [{ command: "vet", args: ["-n", "3"] }], unhonoured: [] },
	],
	["claude", guard('if: "Bash(git *)"'), { hooks: [{ condition: [{ tool: "bash", pattern: "git *" }, {}] }] }],
	[
		"claude",
		guard("shell: powershell"),
		isWindows ? { deniedTools: [] } : { hooks: [], deniedTools: ["bash", "powershell"] },
	],
	["claude", guard("cwd: scripts"), { hooks: [], deniedTools: ["bash", "powershell"] }],
	["claude", 'hooks: { Stop: { command: x, if: "Bash" } }', { hooks: [] }],
	["claude", "hooks: { Stop: { command: x, async: true } }", { hooks: [{ onlyAdvises: true }] }],
	["claude", "hooks: { PreToolUse: { matcher: deploy, type: http } }", { deniedTools: ["deploy"] }],
	["claude", "tools: ['codebase', 'edit/editFiles', 'runTests']", { tools: ["read", ...SEARCH, "edit", "write"] }],
	["claude", "tools: read_file, replace, run_shell_command", { tools: ["read", "edit", "bash"] }],
	[
		"pi",
		"tools: [search, editFiles, my_servers_tool]",
		{ tools: [...SEARCH, "edit", "write"], droppedTools: ["my_servers_tool"] },
	],
	["pi", "disallowedTools: runCommands, write_file", { deniedTools: ["bash", "powershell", "write"] }],
	["pi", "tools: read, edit", { tools: ["read", "edit"] }],
	["pi", 'tools: "*, ext:ops"', { tools: ["read", ...SEARCH, "edit", "write", "bash", "deploy"], canDelegate: false }],
	["pi", "tools: read, ext:Web/web_search, ext:gone", { tools: ["read", "web_search"], droppedTools: ["ext:gone"] }],
	["pi", 'tools: "*, subagent"', { tools: undefined, isCoordinator: true }],
	["pi", "tools: read, contact_supervisor, fetch_content", { droppedTools: ["contact_supervisor", "fetch_content"] }],
	["pi", "tools: mcp:my-docs/get-item, mcp:db", { tools: ["mcp__my_docs__get_item", "mcp__db__*"] }],
	["pi", "tools: read, mine\nsubagentOnlyExtensions: /x.ts", { unverifiedTools: ["mine"] }],
	[
		"pi",
		"skills: true\nmax_turns: 0\nisolation: off\nextensions: true",
		{ skills: undefined, maxTurns: undefined, extensionChoices: [] },
	],
	["pi", "skills: false\nextensions:", { skills: [], extensionChoices: [{ only: [] }] }],
	["pi", "skills: none\nallowedAgents:", { skills: [], canDelegate: false }],
	["pi", "canDelegate: true\nallowSubagents: false", { canDelegate: false }],
	["pi", 'extensions: ["*", /x.ts]', { extensionChoices: [], extensionPaths: [resolve("/x.ts")] }],
	["pi", "extensions: [guard.ts, '@me/kit']", { extensionChoices: [{ only: ["guard.ts", "@me/kit"] }] }],
	["pi", "memory: { scope: project, path: sec }", { memory: { scope: "project", name: "sec" } }],
	["opencode", "permission: { edit: deny }", { canDelegate: false }],
	["opencode", 'permission: { "*": allow }', { canDelegate: false }],
	["opencode", "tools: { task: true }", { canDelegate: true, isCoordinator: true }],
	["opencode", "permission: { task: { coder: deny } }", { canDelegate: true, isCoordinator: false }],
	["opencode", "permission: { skill: deny }", { skills: [] }],
	[
		"copilot",
		"tools: [read, edit, search, execute, agent]",
		{ tools: ["read", "edit", "write", ...SEARCH, "bash"], isCoordinator: true },
	],
	["copilot", "tools: [read/problems, execute/getTerminalOutput, vscode/runCommand, search/changes]", { tools: [] }],
	[
		"copilot",
		"tools: [edit/createFile, github/get_issue, web]",
		{ tools: ["write", "mcp__github__get_issue", "web_search"] },
	],
	[
		"copilot",
		"tools: [read]\nmcp-servers: { db: { type: local, command: x } }",
		{ tools: ["read"], mcpServers: { db: { type: "stdio" } } },
	],
	[
		"copilot",
		"tools: [db]\nmcp-servers: { db: { url: x, timeout: 5000 } }",
		{ tools: ["mcp__db__*"], mcpServers: { db: { timeout: 5 } } },
	],
	["copilot", "model: ['Claude Sonnet 4.5 (copilot)', GPT-5]", { models: ["Claude Sonnet 4.5", "GPT-5"] }],
	["gemini", "", { maxTurns: 30, timeoutMs: 600_000, canDelegate: false }],
	[
		"gemini",
		"tools: [read_file, grep_search, glob, list_directory, mcp_db_*]",
		{ tools: ["read", ...SEARCH, "mcp__db__*"] },
	],
	[
		"gemini",
		"mcp_servers: { db: { http_url: u, exclude_tools: [drop] } }",
		{ mcpServers: { db: { url: "u" } }, deniedTools: ["mcp__db__drop"] },
	],
	["cursor", "readonly: true\npermissionMode: acceptEdits\ntools: Read", { permissionMode: "plan", tools: ["read"] }],
])("%s: %j", (dialect, fields, expected) => {
	expect(agent(fields, dialect)).toMatchObject(expected);
});

test("an unknown tool still breaks a file that is written for pi", () => {
	expect(read(markdown("tools: read, fetch, my_tool")).cause).toContain('no tool "my_tool"');
});

test("OpenCode asks before it reads a .env file, unless a rule allows it", () => {
	const verdicts = (fields) =>
		[".env", "a/.env.local", ".env.example"].map((path) => judge(agent(fields, "opencode"), "read", { path }));
	expect(verdicts("")).toEqual(["ask", "ask", "allow"]);
	expect(verdicts("permission: { read: allow }")).toEqual(["allow", "allow", "allow"]);
	expect(judge(agent("", "opencode"), "grep", { path: ".env" })).toBe("ask");
});

test.each([
	[1, { hookSpecificOutput: { permissionDecision: "deny", permissionDecisionReason: "R" } }, { block: "R" }],
	[2, { hookSpecificOutput: { permissionDecision: "allow" } }, { block: "STDERR" }],
	[2, { decision: "block", reason: "R" }, { block: "R" }],
	[0, { continue: false, stopReason: "R" }, { halt: "R" }],
	[0, { hookSpecificOutput: { updatedToolOutput: { stdout: "CLEAN", stderr: "" } } }, { updatedOutput: "CLEAN" }],
	[1, "text", { error: "exit code 1 STDERR", neverJudged: false }],
	[0, "{ broken }", { error: "its output is not valid JSON" }],
])("a hook that exits with %i and prints %j", (code, output, expected) => {
	const stdout = typeof output === "string" ? output : JSON.stringify(output);
	expect(parseHookResult({ event: "PreToolUse" }, code, stdout, "STDERR")).toMatchObject(expected);
});

test.each([
	["$ARGUMENTS[0]|$1|$2|$ARGUMENTS", `a "b c"`, `a|b c|$2|a "b c"`, true],
	["$issue and $branch, not $HOME", "12", "12 and , not $HOME", true],
	["\\$1.00 for $0", "$1 x", "$1.00 for $1", true],
	["$0 $1", "it's Bob's", "it's Bob's", true],
	["$3", "a", "$3", false],
])("the skill %j with %j", (text, request, filled, isUsed) => {
	expect(substituteSkillArguments(text, request, ["issue", "branch"])).toEqual({ text: filled, isUsed });
});

test("an MCP server's variables are filled in, and those that pi fills are left to it", ({ onTestFinished }) => {
	vi.stubEnv("SET", "a$b");
	onTestFinished(() => vi.unstubAllEnvs());
	const values = ["${SET:-x}", "${UNSET:-$x}", "${UNSET}", "${{ secrets.SET }}"];
	expect(expandMcpVariables({ args: values, env: { ...values } })).toEqual({
		args: ["a$b", "$x", "${UNSET}", "a$b"],
		env: { 0: "${SET}", 1: "$$x", 2: "${UNSET}", 3: "${SET}" },
	});
});

const COPILOT = join(ROOT, "..", "shared", "agent-corpus", "copilot");

test.skipIf(!existsSync(COPILOT)).each(["copilot", "claude", "pi"])(
	"published Copilot agents load in %s's folder, and write or run only if they say so (skipped without ../shared/agent-corpus)",
	(dialect) => {
		const names = readdirSync(COPILOT).filter((name) => name.endsWith(".md"));
		expect(names).toHaveLength(55);
		for (const name of names) {
			const { cause, agent: copilot } = readPath(join(COPILOT, name), dialect, name.slice(0, -3));
			expect(cause, name).toBeUndefined();
			const { tools } = matter(readFileSync(join(COPILOT, name), "utf8")).data;
			if (!tools || tools.includes("*")) {
				expect(copilot.tools, name).toBeUndefined();
				continue;
			}
			const names = (...wanted) => wanted.some((one) => tools.includes(one));
			expect(
				["bash", "write"].map((tool) => copilot.tools.includes(tool)),
				name,
			).toEqual([
				names("execute", "shell", "runCommands", "execute/runInTerminal"),
				names("edit", "editFiles", "edit/editFiles"),
			]);
		}
	},
);
