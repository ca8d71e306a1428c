import { expect, test } from "vitest";
import { plainAgent } from "../../src/agents/agent.ts";
import { grantOfRun, narrowAgent } from "../../src/plan/grants.ts";

const agent = (fields) => ({ ...plainAgent("a", { path: "/a.md", dialect: "pi", scope: "user" }), ...fields });
const grant = (fields, rest) =>
	grantOfRun(agent(fields), { cwd: "/p", projectCwd: "/p", relocate: (path) => path, mayDelegate: true, ...rest });
const DELEGATION = ["subagent", "subagent_control"];
const KNOWN = { names: [], complete: true };

test.each([
	[{}, {}, { tools: undefined, deniedTools: [] }],
	[{ tools: ["read"] }, {}, { tools: ["read", ...DELEGATION], deniedTools: [] }],
	[{ tools: ["read"], canDelegate: false }, {}, { tools: ["read"], deniedTools: DELEGATION }],
	[{ deniedTools: ["bash"] }, { mayDelegate: false }, { tools: undefined, deniedTools: ["bash", ...DELEGATION] }],
	[{ tools: [], canDelegate: false, memory: "user" }, {}, { tools: ["subagent_memory"] }],
	[{ tools: ["read", "bash"] }, { hostTools: ["read", "edit"] }, { tools: ["read"] }],
	[{}, { hostTools: ["read"] }, { tools: ["read", "mcp__*"] }],
	[{ tools: ["deploy"], unverifiedTools: ["deploy"] }, {}, { requiredTools: ["deploy"] }],
])("the agent %j under %j", (fields, circumstances, expected) => {
	expect(grant(fields, circumstances)).toMatchObject(expected);
});

test("a run obeys its ancestors' modes as well as its own, moved into its worktree", () => {
	const parent = grant({ permissionMode: "acceptEdits" });
	const relocate = (path) => path.replace(/^\/p/, "/w");
	expect(grant({ permissionMode: "ask" }, { parent, relocate, cwd: "/w/sub" })).toMatchObject({
		anchor: "/w",
		confinements: [
			{ mode: "acceptEdits", cwd: "/w" },
			{ mode: "ask", cwd: "/w/sub" },
		],
	});
});

test("rules start at the project, unless the run works outside it", () => {
	expect(["/p/sub", "/other"].map((cwd) => grant({}, { cwd }).anchor)).toEqual(["/p", "/other"]);
});

test("a skill's allowed-tools only narrow, and a tool that both limit is withheld", () => {
	const ruled = agent({ tools: ["read", "bash"], rules: [{ tool: "bash", pattern: "rm *", effect: "deny" }] });
	expect(narrowAgent(ruled, "Read, Write", KNOWN)).toMatchObject({ tools: ["read"], canDelegate: false });
	expect(narrowAgent(ruled, "Read, Bash(git:*)", KNOWN).tools).toEqual(["read"]);
});
