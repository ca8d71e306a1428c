import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { judge } from "../../support/agent-files.ts";
import { useDisk } from "../../support/disk.ts";

const disk = useDisk();
const MINE = "home/agent/subagent-isolation.json";
const THEIRS = "project/.pi/subagent-isolation.json";

test("an entry is a model, a list, a switch or an object, and a bad model or an unknown key costs only itself", () => {
	disk.write(MINE, {
		$schema: "x",
		Coder: "a, b:low",
		writer: ["c:high"],
		plan: { Model: "d", thinking: "None" },
		explore: { thinking: "lots", modle: "e", maxTurns: 2 },
		guide: false,
		verifier: { description: null, canDelegate: "" },
	});
	expect(["coder", "writer", "plan", "explore"].map(disk.agent)).toMatchObject([
		{ models: ["a", "b:low"] },
		{ models: ["c:high"], thinking: "high" },
		{ models: ["d"], thinking: "off" },
		{
			maxTurns: 2,
			notes: [expect.stringContaining('"thinking" must be one of'), expect.stringContaining('no field "modle"')],
		},
	]);
	expect(() => disk.agent("guide")).toThrow(`${join(disk.root, MINE)} disables it`);
	expect(disk.agent("verifier")).toMatchObject({ description: expect.stringMatching(/./), canDelegate: false });
	expect(disk.roster()).not.toContain("- guide");
});

test.each(["false", "Off", 0])("the entry %j turns its agent off, and names no model", (guide) => {
	disk.write(MINE, { guide, coder: "on" });
	expect(() => disk.agent("guide")).toThrow(`${join(disk.root, MINE)} disables it`);
	expect(disk.agent("coder").models).toEqual([]);
});

test("the user's entry sets any field of any dialect's agent; bans and hooks add up, unless they are emptied", () => {
	disk.markdown(
		"home/.claude/agents/a.md",
		"tools: Read\nreadonly: true\nallowSubagents: false\ndisabled: true\nmaxTurns: 3",
	);
	disk.write(
		"home/.codex/agents/b.toml",
		'description = "d"\ndeveloper_instructions = "p"\nsandbox_mode = "read-only"',
	);
	disk.markdown("home/.config/opencode/agent/c.md", "permission: { edit: deny }");
	const loose = {
		tools: "read, bash",
		permissionMode: "default",
		canDelegate: true,
		maxTurns: 9,
		prompt: "P",
		description: "D",
	};
	disk.write(MINE, {
		a: { ...loose, disabled: false },
		b: loose,
		c: { check: "make", disallowedTools: "bash" },
		reviewer: { disallowedTools: "Bash(git log:*)" },
	});
	for (const name of ["a", "b"])
		expect(disk.agent(name)).toMatchObject({ ...loose, tools: ["read", "bash"], consents: [] });
	expect(disk.agent("c")).toMatchObject({ check: "make", deniedTools: ["bash", "powershell", "edit", "write"] });
	const verdicts = () =>
		["git log", "git diff --output=x"].map((command) => judge(disk.agent("reviewer"), "bash", { command }));
	expect(verdicts()).toEqual(["deny", "deny"]);
	disk.write(MINE, { reviewer: { disallowedTools: [] } });
	expect(verdicts()).toEqual(["allow", "allow"]);
});

const GUARD = { PreToolUse: [{ command: "vet" }] };
describe.each([
	[{ tools: "read" }, { tools: "read, bash" }, { tools: ["read"] }],
	[{ sandbox: "read-only" }, { sandbox: "off" }, { sandbox: "read-only" }],
	[{ network: "a.com" }, { network: true }, { sandbox: "workspace-write", network: ["a.com"] }],
	[{ runOn: "ssh box" }, { runOn: false }, { runOn: ["ssh", "box"] }],
	[{ tools: "read" }, { tools: "*", mcpServers: ["db"], canDelegate: true }, { tools: ["read"], canDelegate: false }],
	[{ tools: "Bash(git:*)" }, { tools: "bash" }, { ruleSets: [[{ effect: "deny" }, { pattern: "git *" }]] }],
	[{ disallowedTools: "edit" }, { disallowedTools: [] }, { deniedTools: ["edit"] }],
	[{ disallowedTools: "edit" }, { canDelegate: true }, { isCoordinator: false }],
	[{ permission: { edit: "deny" } }, { permission: { edit: "allow" } }, { deniedTools: ["edit", "write"] }],
	[{ permissionMode: "ask" }, { permissionMode: "acceptEdits" }, { permissionMode: "ask" }],
	[
		{ maxTurns: 3, maxCostUsd: 1 },
		{ maxTurns: 0, maxCostUsd: 5 },
		{ maxTurns: 3, maxCostUsd: 1 },
	],
	[{ canDelegate: false }, { allowed_subagents: "all" }, { canDelegate: false }],
	[{ hooks: GUARD }, { hooks: {} }, { hooks: [{ command: "vet" }] }],
	[{ check: "make" }, { check: "true" }, { check: "make", consents: [] }],
	[{ isolation: "worktree" }, { isolation: "none" }, { worktree: true }],
	[{ extensions: false }, { extensions: true }, { extensionChoices: [{ only: [] }] }],
	[{ extensions: ["guard"] }, { extensions: false }, { extensionChoices: [{ only: ["guard"] }] }],
	[
		{ skills: false, contextFiles: false, memory: "none" },
		{ skills: true, contextFiles: true, memory: "user" },
		{ skills: [], contextFiles: false, memory: undefined },
	],
	[{ keepProcesses: false }, { keepProcesses: true }, { keepProcesses: false }],
])("the user's %j stands against a project's %j", (mine, theirs, expected) => {
	const frontmatter = Object.entries(mine).map(([key, value]) => `${key}: ${JSON.stringify(value)}`);
	test.each([
		["in a file", "home/agent/agents/a.md", frontmatter.join("\n"), {}],
		["in an entry for the project's agent", "project/.pi/agents/a.md", "", { a: mine }],
	])("%s", (_where, path, fields, entries) => {
		disk.markdown(path, fields);
		disk.write(MINE, entries);
		disk.write(THEIRS, { a: theirs });
		expect(disk.agent("a")).toMatchObject({ ...expected, unhonoured: [expect.stringContaining("cannot loosen")] });
	});
});

test("a project's entry may tighten the user's agent and tune a bundled one, but turns on nothing that the user turned off", () => {
	disk.markdown("home/agent/agents/a.md", "tools: read, bash\nmaxTurns: 9");
	disk.write(MINE, { guide: { disabled: true }, explore: { thinking: "low" } });
	disk.write(THEIRS, { a: { tools: "read", maxTurns: 2 }, explore: { maxTurns: 99, model: "m" }, guide: true });
	expect(disk.agent("a")).toMatchObject({ tools: ["read"], maxTurns: 2, unhonoured: [] });
	expect(disk.agent("explore")).toMatchObject({ maxTurns: 99, models: ["m"], thinking: "low", unhonoured: [] });
	expect(() => disk.agent("guide")).toThrow("disables it");
});

test.each([
	[{ extensions: ["guard"] }, "exclude_extensions: guard", { extensionChoices: [{ only: ["guard"] }] }],
	[{ tools: "read" }, "mcpServers: { db: { command: x } }", { tools: ["read"] }],
	[
		{ model: "m" },
		"tools: read, subagent\nmemory: user",
		{ isCoordinator: true, memory: { scope: "user" }, unhonoured: [] },
	],
])("the user's entry %j holds against a project's file with %j", (entry, fields, expected) => {
	disk.markdown("project/.pi/agents/a.md", fields);
	disk.write(MINE, { a: entry });
	expect(disk.agent("a")).toMatchObject(expected);
});

test("an entry is for the one agent that its name leads to, by whichever name", () => {
	disk.markdown("project/.github/agents/reviewer.agent.md", "tools: [read]");
	disk.markdown("home/agent/agents/worker.md", "aliases: developer");
	disk.write(MINE, { reviewer: { tools: "read, edit" }, developer: { maxTurns: 2 } });
	expect(["reviewer", "copilot:reviewer", "worker"].map((name) => disk.agent(name))).toMatchObject([
		{ tools: ["read", "edit"] },
		{ tools: ["read"] },
		{ maxTurns: 2 },
	]);
});

test("each of a project's files needs consent for its own commands, and the user's entry needs none", () => {
	disk.markdown("project/.pi/agents/a.md", "check: old\nhooks: { Stop: { command: filed } }");
	disk.write(MINE, { a: { check: "mine" } });
	disk.write(THEIRS, { a: { mcpServers: { db: { command: "x" } }, extensions: ["./x.ts"] } });
	expect(disk.agent("a").consents).toEqual([
		{ agent: "a", path: join(disk.root, "project/.pi/agents/a.md"), commands: ["Stop hook: filed"] },
		{
			agent: "a",
			path: join(disk.root, THEIRS),
			commands: ['MCP server db: {"command":"x"}', `extension: ${join(disk.root, "project/.pi/x.ts")}`],
		},
	]);
});

test.each([
	[{ coder: { tools: "raed" } }, 'there is no tool "raed"'],
	[{ coder: { disalowedTools: "bash" } }, 'did you mean "disallowedTools"'],
	[{ coder: { maxTurns: "few" } }, "whole number"],
	['{ "coder": { "disallowedTools": "bash" ', "may restrict this agent"],
])("a restriction that cannot be read stops its agent, and no other: %j", (content, cause) => {
	disk.write(MINE, content);
	expect(() => disk.agent("coder")).toThrow(new RegExp(`subagent-isolation.json.*${cause}`));
	expect(disk.agent("writer").name).toBe("writer");
});

test.each([
	["[]", "it must be an object that maps agent names to their fields"],
	['{\n"coder" "b" }', `JSON5: invalid character '\\"' at 2:9`],
	['{ "coder": "ollama/qwen3:8b"', "JSON5: invalid end of input at 1:29"],
	[Buffer.from("{}", "utf16le"), "the file is binary, or UTF-16 without a byte-order mark; save it as UTF-8"],
])("a broken file that only chooses models is ignored, with its cause (%#)", (content, cause) => {
	disk.write(MINE, content);
	expect(disk.catalog().listing.overrides.faults).toEqual([{ path: join(disk.root, MINE), cause }]);
	expect(disk.agent("coder").models).toEqual([]);
});

test.for([
	...[
		"git --no-pager diff",
		"git blame -L 1,9 a.py",
		"git diff | head -50",
		"git log --oneline | grep fix | wc -l",
	].map((command) => [command, "allow"]),
	...[
		"git diff | tee x",
		"git diff > x",
		'git diff --out"put"=x',
		"git --no-pager commit",
		"git branch -D x",
		"git log | sort -o x",
		"git -c core.pager=sh diff",
		"git grep -Osh x",
	].map((command) => [command, "deny"]),
])("for the bundled reviewer, %s is judged %s", ([command, effect]) => {
	expect(judge(disk.agent("reviewer"), "bash", { command })).toBe(effect);
});
