import * as fc from "fast-check";
import { expect, test } from "vitest";
import { positiveIntegerSchema } from "../../../src/agents/fields/schemas.ts";
import { parseFrontmatterFile } from "../../../src/agents/formats/frontmatter.ts";
import { agent, markdown, read } from "../../support/agent-files.ts";

test.each([
	['check: echo "a # b" # why', { check: 'echo "a # b"' }],
	["check: ! grep -r TODO src", { check: "! grep -r TODO src" }],
	["check: echo done: ok", { check: "echo done: ok" }],
	['check: "./my dir/x" --flag', { check: '"./my dir/x" --flag' }],
	["check: make\n\n  test", { check: "make test" }],
	["check: |\n  make # all\n  make test", { check: "make # all\nmake test" }],
	["skills:\n-one\n-two", { skills: ["one", "two"] }],
	["skills:\n  - one\n    - two", { skills: ["one", "two"] }],
	["disallowedTools: [Bash(echo a, b)]", { ruleSets: [[{ pattern: "echo a, b" }, { pattern: "echo a, b" }]] }],
	["model: &m [4.10, 010]\nskills: *m", { models: ["4.10", "010"], skills: ["4.10", "010"] }],
	["model: ~\nmaxTurns: null # none", { models: [], maxTurns: undefined }],
	["argument-hint: [a] [b]\ntools: read", { tools: ["read"], ignored: ["argument-hint"] }],
	["tools: read\ntools: read", { tools: ["read"] }],
	['color: "red\npermissionMode: plan\nsize: 12"', { permissionMode: "plan" }],
])("%j means what its writer did", (fields, expected) => {
	expect(agent(fields)).toMatchObject(expected);
});

test("a one-line description is kept as written, and so is the restriction after it", async () => {
	const pieces = ["word", " ", ": ", " #", '"', "'", "[", "]", "{", "*a", "&a", "!", "|", "- ", "\\", "%", "é", "😀"];
	const descriptions = fc.array(fc.constantFrom(...pieces)).map((parts) => `Use ${parts.join("")}`.trim());
	await fc.assert(
		fc.property(descriptions, (description) => {
			expect(read(`---\ndescription: ${description}\ntools: read\n---\nBody`).agent).toMatchObject({
				description,
				tools: ["read"],
				prompt: "Body",
			});
		}),
		{ seed: 1, numRuns: 200 },
	);
});

test("an MCP server's JSON, of which a consent is a hash, has YAML 1.2's types and the written order", () => {
	const server =
		"timeout: 30, args: [010, 0o17, 0x1F, 1.10, 1e3, 1_000, 22:22, 2025-01-01, yes, True, NULL, '5'], command: x";
	expect(JSON.stringify(agent(`mcpServers:\n  db: { ${server} }`).mcpServers)).toBe(
		'{"db":{"timeout":30,"args":[10,15,31,1.1,1000,"1_000","22:22","2025-01-01","yes",true,null,"5"],"command":"x"}}',
	);
	const toml = 'description = "d"\ninstructions = "p"\n[mcp_servers.db]\ntool_timeout_sec = 3\ncwd = ""\ncommand = "x"';
	expect(JSON.stringify(read(toml, "codex").agent.mcpServers)).toBe('{"db":{"command":"x","cwd":"","timeout":3}}');
});

test.each([
	["mcpServers:\n  db:\n    command:x\n    timeout: 3", 6, "invalid YAML"],
	["hooks:\n  Stop: { command: a }\n  Stop: { command: b }", 6, "invalid YAML: duplicated"],
	['tools: ["read"]permissionMode: plan', 4, "invalid YAML"],
	["mcpServers: &self { db: *self }", 2, "aliases expand"],
	["mcpServers: { db: { command: !!js/function 'function () {}' } }", 4, "unknown tag"],
	["background: maybe", 4, '"background" must be true or false, but it is "maybe"'],
	["Max-Cost-USD: -1", 4, '"Max-Cost-USD" must be a number above 0, but it is "-1"'],
	["skills: [a, { b: c }]", 4, '"skills" must be text, but it is {"b":"c"}'],
	["contextFiles: { a: b }", 4, "must be true, false or a list of file names"],
	["thinking: lots", 4, 'must be one of off, minimal, low, medium, high, xhigh, max, but it is "lots"'],
	["hooks: soon", 4, '"hooks" must be a map of keys to values, but it is "soon"'],
	["hooks: { Stop: { command: x, timeout: 0 } }", 4, '"timeout" must be a number above 0, but it is 0'],
	["hooks: { Stop: { timeout: 1 } }", 4, 'a Stop hook has no "command"'],
	["mcpServers: [[a]]", 4, "must be a list of names or of { name: configuration }"],
	["mcpServers: { db: { args: [] } }", 4, 'the MCP server "db" needs a "command" or a "url"'],
	["mcpServers: { d.b: { command: x } }", 4, 'the MCP server "d.b" needs another name'],
	["mcpServers: { db: { url: x, auth: y } }", 4, 'has "auth", which belongs in your mcp.json'],
])("%j is broken at line %i", (fields, line, cause) => {
	// Twice, because gray-matter's cache would answer {} the second time.
	for (const entry of [read(markdown(fields)), read(markdown(fields))])
		expect(entry).toMatchObject({ kind: "broken", line, cause: expect.stringContaining(cause) });
});

test("a long run of blank lines, which would stall gray-matter for minutes, never reaches it", () => {
	const gap = "\n".repeat(100_000);
	expect(agent(`tools: read${gap}`).tools).toEqual(["read"]);
	expect(read(markdown(`hooks:${gap}  Stop: { command: x }`)).cause).toContain("more than 100 blank lines");
});

test("an error keeps the library's as its cause", () => {
	const { fields } = parseFrontmatterFile(markdown("maxTurns: x\ntools: [a, {"));
	const causedBy = (name) => expect.objectContaining({ cause: expect.objectContaining({ name }) });
	expect(() => fields.read("maxTurns", positiveIntegerSchema)).toThrow(causedBy("ZodError"));
	expect(() => fields.find("tools").value).toThrow(causedBy("YAMLException"));
});
