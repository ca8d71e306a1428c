// Each row of each dialect's table does what it says, and `docs/fields.md` is those tables.
import { join, resolve } from "node:path";
import { describe, expect, test } from "vitest";
import { agentWithDefaults } from "../../../src/agents/agent.ts";
import { FIELD_TABLES_BY_DIALECT, fieldRowsOfDialect } from "../../../src/agents/dialects/dialects.ts";
import { PI_SUBAGENTS_FIELD_TABLE, TINTINWEB_FIELD_TABLE } from "../../../src/agents/dialects/pi-extensions.ts";
import { SKILL_FIELD_TABLE } from "../../../src/agents/dialects/skill.ts";
import { AgentFieldReader } from "../../../src/agents/fields/fields.ts";
import { normalizeFieldKey } from "../../../src/agents/fields/spelling.ts";
import { buildAgent, matchFieldsToRows, whyAgentIsDisabled } from "../../../src/agents/reading/build.ts";
import { KNOWN } from "../../support/agent-files.ts";
import { ROOT } from "../../support/sandbox.ts";

const GUARD = { PreToolUse: [{ matcher: "Bash", type: "command", command: "vet" }] };
const OFF = { off: true };
const NO_DELEGATION = { canDelegate: false };
const READ_ONLY = { permissionMode: "plan", deniedTools: ["edit", "write", "bash", "powershell"] };
const ONLY_SCOUT = { ruleSets: [[{ effect: "deny" }, { tool: "subagent", pattern: "scout", effect: "allow" }]] };
const NO_BASH = { deniedTools: expect.arrayContaining(["bash"]) };

/** A value for each key, and what it makes of the agent. A key with a dialect before it is for that dialect alone. */
const EXAMPLES = {
	description: ["d", { description: "d" }],
	"disabled disable": [true, OFF],
	enabled: [false, OFF],
	"kind agent_card_url agent_card_json": ["remote", OFF],
	mode: ["primary", OFF],
	"tools allowed-tools": ["read", { tools: ["read"], ...NO_DELEGATION }],
	"codex:tools features": [{ shell_tool: false }, NO_BASH],
	"disallowedTools excludeTools": ["bash", NO_BASH],
	"model models": ["m", { models: ["m"] }],
	"cursor:model": ["m[context=1m,effort=high]", { models: ["m"], thinking: "high" }],
	"model-policy": ["required", { insistsOnModel: true }],
	"thinking effort variant reasoningEffort model_reasoning_effort": ["high", { thinking: "high" }],
	"prompt system developer_instructions instructions": ["p", { prompt: "p" }],
	skills: ["s", { skills: ["s"] }],
	"codex:skills": [{ config: [{ name: "s", enabled: false }] }, { skills: [] }],
	inheritSkills: [false, { skills: [] }],
	skillPath: ["./s", { skillPaths: [resolve("/agents/s")] }],
	extensions: [false, { extensionChoices: [{ only: [] }] }],
	exclude_extensions: ["ops", { extensionChoices: [{ except: ["ops"] }] }],
	subagentOnlyExtensions: ["./x.ts", { extensionPaths: [resolve("/agents/x.ts")], extensionChoices: [] }],
	isolated: [true, { extensionChoices: [{ only: [] }], skills: [], deniedTools: ["mcp__*"], ...NO_DELEGATION }],
	"canDelegate allowNestedSubagents": [true, { isCoordinator: true }],
	maxSubagentDepth: [0, NO_DELEGATION],
	"agents allowedAgents": [["scout"], { ...ONLY_SCOUT, isCoordinator: false }],
	allowed_subagents: ["scout", { ...ONLY_SCOUT, isCoordinator: true }],
	"codex:agents": [{ max_depth: 1 }, NO_DELEGATION],
	"disable-model-invocation": [true, { isForPersonOnly: true }],
	infer: [false, { isForPersonOnly: true }],
	"contextFiles inheritProjectContext include-custom-instructions": [false, { contextFiles: false }],
	omitClaudeMd: [true, { contextFiles: false }],
	project_doc_max_bytes: [0, { contextFiles: false }],
	"background async run_in_background is_background": [true, { background: true }],
	isolation: ["worktree", { worktree: true }],
	keepProcesses: [true, { keepProcesses: true }],
	"maxTurns steps maxSteps": [7, { maxTurns: 7 }],
	maxCostUsd: [2, { maxCostUsd: 2 }],
	maxMemoryMb: [500, { maxMemoryMb: 500 }],
	env: [{ PORT: 80 }, { env: { PORT: "80" } }],
	timeoutMs: [5000, { timeoutMs: 5000 }],
	timeout_mins: [20, { timeoutMs: 1_200_000 }],
	toolTimeoutMs: [5000, { commandTimeoutMs: 5000 }],
	toolBudget: [{ soft: 1, hard: 3 }, { maxToolCalls: 3 }],
	permissionMode: ["manual", { permissionMode: "ask" }],
	approval_policy: ["untrusted", { permissionMode: "ask" }],
	readonly: [true, { permissionMode: "plan", extraTools: ["grep", "find", "ls"] }],
	"sandbox_mode default_permissions": ["read-only", { permissionMode: "plan", tools: ["read", "grep", "find", "ls"] }],
	"permission permissions": [{ bash: "deny" }, NO_BASH],
	check: ["make", { check: "make" }],
	sandbox: ["read-only", { sandbox: "read-only" }],
	network: ["a.com", { network: ["a.com"], sandbox: "workspace-write" }],
	sandbox_workspace_write: [{ network_access: true }, { network: true }],
	fallbackModels: ["b", { models: ["inherit", "b"] }],
	worktree: [true, { worktree: true }],
	writable: ["/data", { writable: ["/data"] }],
	unixSockets: [true, { unixSockets: true }],
	runOn: ["ssh box", { runOn: ["ssh", "box"] }],
	setup: ["npm ci", { setup: "npm ci" }],
	hooks: [GUARD, { hooks: [{ command: "vet" }] }],
	"copilot:hooks skill:hooks": [GUARD, { hooks: [], ...NO_BASH }],
	mcpServers: [{ db: { command: "x" } }, { mcpServers: { db: { command: "x" } } }],
	memory: ["local", { memory: { scope: "local" } }],
	"launcher machine profile": ["x", READ_ONLY],
	runner: [{ type: "external-cli" }, READ_ONLY],
	github: [{ toolsets: ["repos"] }, { deniedTools: expect.arrayContaining(["mcp__github__*"]) }],
	web_search: ["disabled", { deniedTools: ["web_search"] }],
	shell_environment_policy: [{ inherit: "core" }, NO_BASH],
};
/** Read where names are given, or where a skill's call is made, and tested there. */
const READ_ELSEWHERE = /^(name|aliases|package|skill:(context|agent|model|arguments))$/;

const ALL = [
	["pi", FIELD_TABLES_BY_DIALECT.pi],
	["claude", FIELD_TABLES_BY_DIALECT.claude],
	["skill", SKILL_FIELD_TABLE],
	...["opencode", "codex", "copilot", "gemini", "cursor"].map((dialect) => [dialect, FIELD_TABLES_BY_DIALECT[dialect]]),
	["pi", PI_SUBAGENTS_FIELD_TABLE],
	["pi", TINTINWEB_FIELD_TABLE],
];

function build(dialect, values) {
	const source = { path: "/agents/a.md", dialect: dialect === "skill" ? "claude" : dialect, scope: "user" };
	const settings = matchFieldsToRows(
		AgentFieldReader.of(values),
		dialect === "skill" ? SKILL_FIELD_TABLE.rows : fieldRowsOfDialect(dialect),
		source,
	);
	const { offIn, isPrimary } = whyAgentIsDisabled(agentWithDefaults("a", source), settings);
	return offIn || isPrimary ? OFF : buildAgent(agentWithDefaults("a", source), settings, KNOWN);
}

function exampleOf(dialect, key) {
	const find = (wanted) =>
		Object.entries(EXAMPLES).find(([keys]) =>
			keys.split(" ").map(normalizeFieldKey).includes(normalizeFieldKey(wanted)),
		);
	return (find(`${dialect}:${key}`) ?? find(key.replace("disallowed-", "disallowed")))?.[1];
}

describe.each(ALL.map(([dialect, table]) => [table.title, dialect, table]))("%s", (_title, dialect, { rows }) => {
	const keysThatAre = (...treatments) =>
		rows.filter((row) => treatments.includes(row.treatment)).flatMap(({ keys }) => keys);

	test("each harmless field changes nothing, and is listed as ignored", () => {
		for (const key of keysThatAre("harmless").map((pattern) => pattern.replace("*", "x")))
			expect(build(dialect, { [key]: "any" }), key).toEqual({ ...build(dialect, {}), ignored: [key] });
	});

	const acting = keysThatAre("honoured", "unenforceable");
	test.each(acting.filter((key) => !READ_ELSEWHERE.test(key) && !READ_ELSEWHERE.test(`${dialect}:${key}`)))(
		"%s acts",
		(key) => {
			const [value, expected] = exampleOf(dialect, key);
			const agent = build(dialect, { [key]: value });
			expect(agent).toMatchObject(expected);
			expect(build(dialect, {})).not.toMatchObject(expected);
			if (agent !== OFF) expect(agent.unhonoured.length > 0).toBe(keysThatAre("unenforceable").includes(key));
		},
	);
});

test("docs/fields.md is the tables (`npm run test:unit -- -u` writes it)", async () => {
	const WORDS = { honoured: "honoured", harmless: "ignored", unenforceable: "**cannot be enforced**" };
	const sections = ALL.map(([, { title, rows }]) => {
		const lines = rows.map(
			({ keys, treatment, effect }) =>
				`| ${keys.map((key) => `\`${key}\``).join(", ")} | ${WORDS[treatment]} | ${effect} |`,
		);
		return [`## ${title}\n`, "| Field | Here | Effect, or reason |", "| --- | --- | --- |", ...lines].join("\n");
	});
	const intro = `# Fields of each dialect

Every field that a tool documents is honoured, is harmless to ignore, or is a restriction that cannot be enforced and
so takes something away. This page is generated from the tables in \`src/agents/dialects/\`, by which files are read.
[Other tools' agents](dialects.md) has the tool names, and where this differs from the tools themselves.`;
	await expect(`${[intro, ...sections].join("\n\n")}\n`).toMatchFileSnapshot(join(ROOT, "docs/fields.md"));
});
