import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { agent, judge, markdown, read, readPath } from "../../support/agent-files.ts";
import { ROOT } from "../../support/sandbox.ts";

/** The doctor shows each key as it is spelt. */
const meaningOf = (entry) => ({ ...entry, agent: { ...entry.agent, origins: entry.agent?.origins.length } });

describe("a file as people save it reads like the clean one", () => {
	const CLEAN =
		"---\nname: café\ndescription: It’s good — really\ntools: read, grep\ncanDelegate: false\nmodel: 4.10\n---\nLine one\nLine two\n";
	const edit = (from, to) => CLEAN.replace(from, to);
	const utf16 = (text) => Buffer.from(text, "utf16le");

	test("the clean file", () => {
		expect(read(CLEAN).agent).toMatchObject({
			name: "café",
			description: "It’s good — really",
			tools: ["read", "grep"],
			canDelegate: false,
			models: ["4.10"],
			prompt: "Line one\nLine two",
			unhonoured: [],
		});
	});

	test.each(
		Object.entries({
			BOM: `\ufeff${CLEAN}`,
			CRLF: edit(/\n/g, "\r\n"),
			CR: edit(/\n/g, "\r"),
			"UTF-16": utf16(`\ufeff${CLEAN}`),
			"UTF-16 big-endian": utf16(`\ufeff${CLEAN}`).swap16(),
			"Windows-1252": Buffer.from(edit("’", "\x92").replace("—", "\x97"), "latin1"),
			"blank lines first": `\n  \n${CLEAN}`,
			"a code fence around it": `\`\`\`md\n${CLEAN}\`\`\`\n`,
			"a comment first": `<!-- licence -->\n${CLEAN}`,
			"spaces after the fences": edit(/---\n/g, "--- \t\n"),
			"indented fields": edit(/^(\w+:)/gm, "  $1"),
			"upper-case keys": edit(/^\w+:/gm, (key) => key.toUpperCase()),
			"snake case": edit("canDelegate", "can_delegate"),
			"kebab case": edit("canDelegate", "can-delegate"),
			"a quoted boolean": edit("false", '"false"'),
			no: edit("false", "no"),
			"no space after the colon": edit("tools: ", "tools:"),
			"a full-width colon": edit("tools: ", "tools："),
			"full-width commas": edit("read, grep", "read，grep"),
			spaces: edit("read, grep", "read grep"),
			"a trailing comma": edit("read, grep", "read, grep,"),
			"a flow list": edit("read, grep", "[read, grep]"),
			"a quoted flow list over lines": edit("read, grep", '[\n  "read",\n  "grep",\n]'),
			"a block list": edit(" read, grep", "\n- read # why\n- grep"),
			"a list indented with tabs": edit(" read, grep", '\n\t- "read"\n\t- "grep"'),
			"quoted items": edit("read, grep", '"read", "grep"'),
			"curly quotes": edit("read, grep", "“read, grep”"),
			"Claude Code's names": edit("read, grep", "Read, Grep"),
			comments: edit("grep\n", "grep # these only\n# a note\n"),
			"a folded description": edit("It’s good — really", ">-\n  It’s good\n  — really"),
			"an anchor": edit("tools: read, grep", "tools: &mine [read, grep]").replace("4.10", '"4.10"'),
		}),
	)("%s", (_name, content) => {
		expect(meaningOf(read(content))).toEqual(meaningOf(read(CLEAN)));
	});
});

test.each([
	"Use it when: things break. See issue #4",
	'"Quoted" at first, then not',
	"[Draft] {braces} and *stars*",
	"Rust lifetimes: &str, &mut and more: errors",
	"Above a rule\n-----\nbelow it\n...\nand on",
	'First line\nsecond line\n\n<example>\nContext: a case\nuser: "Fix it"\ntools: all of them\nassistant: "On it"\n</example>',
	'Examples:\nContext: a case\nuser: "hello"\nassistant: "hi"\n- a point\nWhen to use: always',
	"Examples:\n<example>\n---\nuser: a rule in an example\n</example>",
])("the description %j is kept whole, and so are the fields after it", (description) => {
	expect(read(`---\ndescription: ${description}\ncolor: red\ntools: Read\n---\nBody`, "claude").agent).toMatchObject({
		name: "file",
		description,
		tools: ["read"],
		prompt: "Body",
		ignored: ["color"],
	});
});

test.each([
	["tools: Read, Glob, LS, MultiEdit, Edit", { tools: ["read", "find", "ls", "edit"], canDelegate: false }],
	[
		"tools: All tools\nreadonly: true\nmemory: true\nhooks: []\nisolation: false",
		{ tools: undefined, permissionMode: "plan", memory: { scope: "project" } },
	],
	[
		"permissionMode: manual\nmcpServers: [plugin:docs:docs]",
		{ permissionMode: "ask", extraTools: ["grep", "find", "ls", "mcp__plugin_docs_docs__*"] },
	],
	["tools: *", { tools: undefined, canDelegate: true }],
	["tools: []", { tools: [], canDelegate: false }],
	["tools: Read, WebFetch, WebSearch", { tools: ["read", "web_search"], droppedTools: ["WebFetch"] }],
	["tools: mcp__my-server, mcp__b__*, mcp__c__get-it", { tools: ["mcp__my_server__*", "mcp__b__*", "mcp__c__get_it"] }],
	["tools: Read, Task", { tools: ["read"], canDelegate: true }],
	["tools: Read, Grep(src)", { tools: ["read"], unhonoured: [expect.stringContaining("cannot be enforced")] }],
	["tools: Bash, Bash(git:*)", { tools: ["bash"], ruleSets: [] }],
	[
		"tools: [Agent(a, b), Read]",
		{ tools: ["read"], ruleSets: [[{ effect: "deny" }, { pattern: "a" }, { pattern: "b" }]] },
	],
	["tools: Read, Write\ndisallowedTools: Write", { tools: ["read"] }],
	[
		"disallowedTools: Bash, Agent",
		{ tools: undefined, deniedTools: ["bash", "powershell", "subagent"], canDelegate: false },
	],
	[
		"effort: high\npermissionMode: acceptEdits\nmaxTurns: '7'\nmemory: local",
		{ thinking: "high", permissionMode: "acceptEdits", maxTurns: 7, memory: { scope: "local" } },
	],
	[
		"hooks:\n  PreToolUse:\n    - matcher: Bash\n      hooks: [{ type: prompt, prompt: safe? }]",
		{ deniedTools: ["bash", "powershell"], hooks: [] },
	],
])("Claude Code's %j", (fields, expected) => {
	expect(agent(fields, "claude")).toMatchObject(expected);
});

test.each([
	["", { tools: undefined, extraTools: ["grep", "find", "ls"], deniedTools: [] }],
	[
		"tools:\n  edit: false\n  glob: false\n  task: false",
		{ deniedTools: ["find", "edit", "write", "subagent"], extraTools: ["grep", "ls"], canDelegate: false },
	],
	["tools: { write: false, edit: true }\npermission: { edit: allow }", { deniedTools: ["write"] }],
	['tools: { "*": false, read: true }', { tools: ["read"], canDelegate: false }],
	['permission:\n  bash: { "git *": allow, "*": deny }', { deniedTools: ["bash", "powershell"] }],
	[
		'permissions:\n  - { action: shell, resource: "*", effect: deny }\n  - { action: shell, resource: "git *", effect: allow }\nmaxSteps: 3',
		{ deniedTools: [], maxTurns: 3 },
	],
	["permission:\n  bash:\n    *: deny", { deniedTools: ["bash", "powershell"] }],
	["permission: { external_directory: deny }", { deniedTools: ["bash", "powershell"] }],
	["tools: { my_db_*: false }", { ruleSets: [expect.arrayContaining([{ tool: "mcp__my_db_*", effect: "deny" }])] }],
])("OpenCode's %j", (fields, expected) => {
	expect(agent(fields, "opencode")).toMatchObject(expected);
});

test.each([
	"name: Big Name # why",
	'NAME: "Big Name"',
	"name: >\n  Big Name",
	"name: Big\n  Name",
	"name:\n  Big Name",
])("%j gives the name", (field) => {
	expect(read(`---\n${field}\ndescription: d\n---\nname: other\n`).name).toBe("Big Name");
});

test("OpenCode's agent has its name and its path, and a primary or disabled agent is no subagent", () => {
	expect(read(markdown(""), "opencode", "team/scout").names).toEqual(["a", "team/scout"]);
	expect(
		["mode: primary", "disable: true", "mode: all"].map((field) => read(markdown(field), "opencode").kind),
	).toEqual(["primary", "disabled", "agent"]);
});

test("Codex's agents, also as Windows saves them", () => {
	const toml = `name = "a"\ndescription = "d"\nsandbox_mode = "read-only"\nmodel_reasoning_effort = "high"\ndeveloper_instructions = """\nOne\nTwo\n"""\n[mcp_servers.docs]\ncommand = "serve"\ndisabled_tools = ["drop"]\n`;
	expect(read(toml, "codex").agent).toMatchObject({
		prompt: "One\nTwo",
		thinking: "high",
		permissionMode: "plan",
		tools: ["read", "grep", "find", "ls", "mcp__docs__*"],
		deniedTools: ["mcp__docs__drop"],
		mcpServers: { docs: { command: "serve" } },
	});
	const saved = Buffer.from(
		`\ufeff${toml.replaceAll("\n", "\r\n").replace("sandbox_mode", "Sandbox-Mode")}`,
		"utf16le",
	);
	expect(meaningOf(read(saved, "codex"))).toEqual(meaningOf(read(toml, "codex")));
	expect(read(toml.replace("read-only", "read-mostly"), "codex")).toMatchObject({ kind: "broken", name: "a", line: 3 });
	expect(read(toml.replace('"d"', "d"), "codex")).toMatchObject({ kind: "broken", name: "a", line: 2 });
});

test("Codex's other limits hold too", () => {
	const toml =
		'description = "d"\ndeveloper_instructions = "p"\napproval_policy = "untrusted"\n[features]\nshell_tool = false\n[tools]\nweb_search = true\n[mcp_servers.off]\nenabled = false\n[mcp_servers.few]\ncommand = "x"\nenabled_tools = ["echo"]\n';
	const { agent: codex } = read(toml, "codex");
	expect(codex).toMatchObject({
		permissionMode: "ask",
		deniedTools: ["bash", "powershell", "mcp__off__*"],
		ignored: ["tools.web_search"],
	});
	expect(["mcp__few__echo", "mcp__few__drop"].map((tool) => judge(codex, tool, {}))).toEqual(["allow", "deny"]);
});

const BOMB = [
	"a: &a [x, x, x, x, x, x, x, x, x]",
	...[..."bcdefghi"].map((name, index) => `${name}: &${name} [${Array(9).fill(`*${"abcdefgh"[index]}`)}]`),
].join("\n");

test.each([
	["pi", markdown("tools: raed"), 4, 'did you mean "read"'],
	["pi", markdown("disallowedTools: bsah"), 4, 'did you mean "bash"'],
	["cursor", markdown("redonly: true"), 4, 'did you mean "readonly"'],
	["pi", markdown("tols: read"), 4, 'did you mean "tools"'],
	["pi", markdown("tools:"), 4, "is blank"],
	["pi", markdown("tools: read\nTools: bash"), 5, "already set at line 4"],
	["pi", markdown("  tools: read"), 4, "is indented"],
	["pi", markdown("tools read"), 4, "needs a colon"],
	["pi", markdown("model: x\ntools: [read, {"), 5, "invalid YAML"],
	["pi", markdown("maxTurns: 1.5"), 4, "whole number"],
	["pi", markdown("permissionMode: careful"), 4, "must be one of"],
	["opencode", markdown("permissionMode: plan"), 4, "dialect does not have"],
	["pi", markdown(BOMB), 2, "alias"],
	["pi", markdown("x".repeat(1_100_000)), 1, "larger than 1 MB"],
	["pi", "---js\n{ get x() { globalThis.ran = true } }\nname: a\n---\n", 1, "must be YAML"],
	["pi", "---\nname: a\ndescription: d\n", 1, "never closed"],
	["pi", "name: a\ndescription: d\n---\nBody", 1, "must be at the top"],
	["pi", "---\nname: a\n---\nBody", 1, 'no "description"'],
	["claude", markdown("tools: All tools except Edit"), 4, "can only list tools"],
	["claude", markdown("tools: all read-only tools"), 4, "none of its tools"],
	["claude", '---\nname: a\ndescription: "d"\n  tools: Read\n---\n', 4, "is indented"],
	["claude", markdown("tools: WebFetch"), 4, "none of its tools"],
	["claude", markdown("tools: Bash(git:*"), 4, "do not match"],
	["claude", markdown("tools: Bash\ndisallowedTools: Bash"), 4, "also disallowed"],
	["opencode", markdown("permission: { bash: sometimes }"), 4, "must be one of"],
])("broken file %# keeps its name, and gives its line and cause", (dialect, content, line, cause) => {
	expect(read(content, dialect, "a")).toMatchObject({
		kind: "broken",
		name: "a",
		line,
		cause: expect.stringContaining(cause),
	});
});

test("a README or a plain document is no agent, and no fault", () => {
	expect([
		read("# Agents\n\nname: what it is called", "pi", "README"),
		read("---\ntitle: x\n---\n", "pi", "readme"),
		read("# Notes\n", "pi", "notes"),
	]).toMatchObject([{ kind: "skipped" }, { kind: "skipped" }, { kind: "skipped", cause: "it has no frontmatter" }]);
});

const CORPUS = join(ROOT, "..", "shared", "agent-corpus");

describe.skipIf(!existsSync(CORPUS))("published agents (skipped without ../shared/agent-corpus)", () => {
	const corpus = (dialect) =>
		readdirSync(join(CORPUS, dialect), { recursive: true })
			.filter((name) => /\.(md|toml)$/.test(name))
			.map((name) => ({
				text: readFileSync(join(CORPUS, dialect, name), "utf8"),
				...readPath(join(CORPUS, dialect, name), dialect, name),
			}));

	test("Claude Code's have exactly the tools that they list and pi has", () => {
		const names = {
			Read: "read",
			Write: "write",
			Edit: "edit",
			Bash: "bash",
			Grep: "grep",
			Glob: "find",
			WebSearch: "web_search",
		};
		expect(corpus("claude")).toHaveLength(158);
		for (const { text, agent, cause } of corpus("claude")) {
			expect(cause).toBeUndefined();
			const listed = /^tools: (.*)/m
				.exec(text)[1]
				.split(",")
				.flatMap((name) => names[name.trim()] ?? []);
			expect(agent.tools.filter((tool) => !tool.startsWith("mcp__"))).toEqual(listed);
		}
	});

	test("Codex's that are read-only have no tool that writes", () => {
		expect(corpus("codex").map((entry) => entry.kind)).toEqual(Array(172).fill("agent"));
		for (const { text, agent } of corpus("codex")) {
			const own = agent.tools?.filter((tool) => !tool.startsWith("mcp__"));
			expect(own).toEqual(text.includes('sandbox_mode = "read-only"') ? ["read", "grep", "find", "ls"] : undefined);
		}
	});

	test("OpenCode's subagents keep their bans", () => {
		const subagents = corpus("opencode").filter((entry) => entry.kind !== "primary");
		expect(subagents.map((entry) => entry.cause ?? entry.kind)).toEqual(Array(16).fill("agent"));
		for (const { text, agent } of subagents) {
			const head = text.split(/^---$/m)[1];
			for (const [, tool] of head.matchAll(/^ {2}(read|bash|edit|write|grep): false/gm))
				expect(agent.deniedTools).toContain(tool);
			if (head.includes('"**/*.env*": "deny"')) expect(judge(agent, "write", { path: ".env.local" })).toBe("deny");
			if (head.includes('"sudo *": "deny"'))
				expect(["sudo id", "rm -rf x", "ls"].map((command) => judge(agent, "bash", { command }))).toEqual([
					"deny",
					"ask",
					"allow",
				]);
		}
	});
});
