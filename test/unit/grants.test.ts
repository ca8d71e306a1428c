import * as fc from "fast-check";
import { expect, test } from "vitest";
import { applySkillLimits } from "../../src/agents/skills/skill-limits.ts";
import { agentLimitsSchema } from "../../src/domain/schemas.ts";
import { DEFAULT_TOOLS } from "../../src/domain/tool-kinds.ts";
import { hookMatcherAccepts, patternAllowsTool, patternBansTool } from "../../src/domain/tool-patterns.ts";
import { grantOfRun, limitsForSubagents } from "../../src/plan/grants.ts";
import { judgeToolCallByRules } from "../../src/rules/rules.ts";
import { agent, judge, KNOWN } from "../support/agent-files.ts";

const HERE = { cwd: "/p", projectCwd: "/p", relocate: (path) => path, mayDelegate: true, inherited: [] };
const below = (parent, isFork = false) => ({ roots: parent.roots, inherited: limitsForSubagents(parent, isFork) });
const grant = (fields, rest) => grantOfRun(agent(fields), { ...HERE, ...rest });
const DELEGATION = ["subagent", "subagent_control"];
const HOOKS = "hooks: { PreToolUse: { matcher: Write, command: guard }, Stop: { command: vet } }";

test.each([
	["", {}, { tools: undefined, deniedTools: [] }],
	["tools: read, subagent", {}, { tools: ["read", ...DELEGATION], deniedTools: [] }],
	["tools: read", {}, { tools: ["read"], deniedTools: DELEGATION }],
	["disallowedTools: edit", { mayDelegate: false }, { tools: undefined, deniedTools: ["edit", ...DELEGATION] }],
	["tools: []\nmemory: user", {}, { tools: ["subagent_memory"] }],
	["tools: read, bash", { hostTools: ["read", "edit"] }, { tools: ["read"] }],
	["", { hostTools: ["read"] }, { tools: ["read", "mcp__*"] }],
])("the agent %j under %j", (fields, circumstances, expected) => {
	expect(grant(fields, circumstances)).toMatchObject(expected);
});

test("a run obeys its ancestors' modes as well as its own, moved into its worktree", () => {
	const parent = grant("permissionMode: acceptEdits\ncanDelegate: true");
	const relocate = (path) => path.replace(/^\/p/, "/w");
	expect(grant("permissionMode: ask", { ...below(parent), relocate, cwd: "/w/sub" }).limits).toMatchObject([
		{ permissionMode: "ask", cwd: "/w/sub", roots: ["/w", "/p"] },
		{ permissionMode: "acceptEdits", cwd: "/w", roots: ["/w", "/p"] },
	]);
});

test("rules start at the project, unless the run works outside it, and a parent's start where they did", () => {
	expect(["/p/sub", "/other"].map((cwd) => grant("", { cwd }).limits[0].roots)).toEqual([["/p"], ["/other"]]);
	const { limits } = grant("", { cwd: "/other", ...below(grant("")) });
	expect(limits.map(({ roots }) => roots)).toEqual([["/other"], ["/p"], ["/p"]]);
});

test("a run elsewhere may not touch what it bans in the project, and its permissions do not reach there", () => {
	const { limits } = grant("tools: read, Write(src/**)\ndisallowedTools: Read(/keys/**)", { cwd: "/other" });
	const passes = ([tool, path]) =>
		limits.every(({ ruleSets, roots }) =>
			ruleSets.every(
				(rules) => judgeToolCallByRules(rules, { tool, input: { path }, cwd: "/other" }, roots) === "allow",
			),
		);
	const calls = [
		["read", "/p/keys/k"],
		["read", "keys/k"],
		["write", "/p/src/a"],
		["write", "src/a"],
		["read", "/p/a"],
	];
	expect(calls.map(passes)).toEqual([false, false, false, true, true]);
});

test("a skill that lists the tool makes a coordinator of an agent without bans", () => {
	const agents = ["", "disallowedTools: bash"].map((fields) =>
		applySkillLimits(agent(fields), { "allowed-tools": "Read, Agent" }, KNOWN),
	);
	expect(agents.map(({ isCoordinator }) => isCoordinator)).toEqual([true, false]);
});

test("a fork has all of its parent's hooks, an ordinary child its guards, and a worker none", () => {
	const events = ({ limits }) => limits.flatMap(({ hooks }) => hooks.map(({ event }) => event));
	const [plain, coordinator] = [grant(HOOKS), grant(`${HOOKS}\ncanDelegate: true`)];
	expect([
		events(grant("", below(coordinator, true))),
		events(grant("", below(plain))),
		events(grant("", below(coordinator))),
	]).toEqual([["PreToolUse", "Stop"], ["PreToolUse"], []]);
});

test("a skill only narrows, and its patterns hold beside the agent's", () => {
	const ruled = agent("tools: read, bash, subagent\ndisallowedTools: Bash(git push:*)");
	expect(applySkillLimits(ruled, { "allowed-tools": "Read, Write" }, KNOWN)).toMatchObject({
		tools: ["read"],
		canDelegate: false,
	});
	const both = applySkillLimits(
		ruled,
		{ "allowed-tools": "Bash(git:*)", "disallowed-tools": "Bash(git tag *)" },
		KNOWN,
	);
	expect(["git log", "git push", "git tag x", "ls"].map((command) => judge(both, "bash", { command }))).toEqual([
		"allow",
		"deny",
		"deny",
		"deny",
	]);
	expect(applySkillLimits(ruled, { "disallowed-tools": "Bash" }, KNOWN)).toMatchObject({
		canDelegate: true,
		isCoordinator: false,
	});
});

const CALLS = [
	...["git push", "git -C . push", "git log", "rm -fr x", "touch x"].map((command) => ["bash", { command }]),
	...["read", "write", "edit"].flatMap((tool) => ["src/a", ".env", "docs/b"].map((path) => [tool, { path }])),
	["mcp__db__drop", {}],
	["mcp__db__query", {}],
];
const MODES = ["default", "acceptEdits", "ask", "dontAsk", "plan"];
const BANS = [
	"Bash",
	"Write",
	"Edit",
	"Bash(git push:*)",
	"Bash(rm -rf:*)",
	"Read(.env)",
	"Edit(src/**)",
	"mcp__db__drop",
];

const files = fc.record({
	tools: fc.option(fc.subarray(["write", "edit", "Bash(git:*)", "mcp__db", "subagent"]), { nil: undefined, freq: 2 }),
	bans: fc.subarray(BANS, { maxLength: 3 }),
	canDelegate: fc.boolean(),
	hasHook: fc.boolean(),
	mode: fc.constantFrom(...MODES),
});
const { tree } = fc.letrec((tie) => ({
	tree: fc.record({
		file: files,
		isFork: fc.boolean(),
		inWorktree: fc.boolean(),
		children: fc.oneof(
			{ maxDepth: 3, depthIdentifier: "tree" },
			fc.constant([]),
			fc.array(tie("tree"), { maxLength: 2 }),
		),
	}),
}));

const frontmatter = ({ tools, bans, canDelegate, hasHook, mode }) =>
	[
		tools && `tools: ${["read", ...tools].join(", ")}`,
		bans.length > 0 && `disallowedTools: ${bans.join(", ")}`,
		canDelegate && "canDelegate: true",
		hasHook && HOOKS,
		`permissionMode: ${mode}`,
	]
		.filter(Boolean)
		.join("\n");

/** The calls that nothing stands in the way of, modes aside. */
function freeCalls({ tools, deniedTools, limits }, cwd) {
	const has = (tool) =>
		(tools?.some((one) => patternAllowsTool(one, tool)) ?? true) &&
		!deniedTools.some((one) => patternBansTool(one, tool));
	const passes = (tool, input) =>
		limits.every(
			({ ruleSets, hooks, roots }) =>
				ruleSets.every((rules) => judgeToolCallByRules(rules, { tool, input, cwd }, roots) === "allow") &&
				!hooks.some(({ event, matcher }) => event === "PreToolUse" && hookMatcherAccepts(matcher, tool)),
		);
	return CALLS.filter(([tool, input]) => has(tool) && passes(tool, input));
}

test("in any tree, a run may do just what its own file and each file that binds it allow, under every mode above it", async () => {
	const seen = { forks: 0, bound: 0, workers: 0, narrowed: 0 };
	/** `above` holds each ancestor's file, and whether only forks lie between it and the parent. */
	function visit({ file, isFork: asksFork, inWorktree, children }, parent, above, parentCwd) {
		const isFork = asksFork && parent !== undefined;
		const cwd = inWorktree ? `${parentCwd}-copy` : parentCwd;
		const relocate = (path) => (path === parentCwd ? cwd : path);
		// What it inherits comes back from its record.
		const stored = JSON.parse(JSON.stringify(parent ? limitsForSubagents(parent, isFork) : []));
		const inherited = stored.map((one) => agentLimitsSchema.parse(one));
		const hostTools = isFork ? [...DEFAULT_TOOLS, ...DELEGATION] : undefined;
		const own = agent(frontmatter(file));
		const granted = grantOfRun(own, { ...HERE, cwd, relocate, roots: parent?.roots, inherited, hostTools });

		const isCoordinator = ({ canDelegate, tools }) => canDelegate || tools?.includes("subagent");
		const binding = above.filter((one) => isFork || !isCoordinator(one));
		const alone = [file, ...binding].map((one) => freeCalls(grant(frontmatter(one)), "/p"));
		expect(freeCalls(granted, cwd)).toEqual(CALLS.filter((call) => alone.every((calls) => calls.includes(call))));
		const modes = granted.limits.map(({ permissionMode }) => permissionMode);
		expect(modes).toEqual(
			expect.arrayContaining([file.mode, ...(parent?.limits.map((one) => one.permissionMode) ?? [])]),
		);

		if (parent) seen[isFork ? "forks" : isCoordinator(above[0]) ? "workers" : "bound"]++;
		if (freeCalls(granted, cwd).length < alone[0].length) seen.narrowed++;
		if (own.canDelegate) for (const child of children) visit(child, granted, [file, ...binding], cwd);
	}
	await fc.assert(
		fc.property(tree, (root) => visit(root, undefined, [], "/p")),
		{ seed: 13, numRuns: 400 },
	);
	expect(Math.min(...Object.values(seen))).toBeGreaterThan(10);
});
