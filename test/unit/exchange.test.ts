// What is made of a model's arguments, its last words and its repetitions.
import { expect, test } from "vitest";
import { needsInputQuestionOf, prependEarlierLongAnswer } from "../../src/bridge/conversation/answer.ts";
import { findLongestRepetition, toolCallRoundOf } from "../../src/bridge/guards/repeats.ts";
import { hookMatcherAccepts } from "../../src/domain/tool-patterns.ts";
import { replaceBashWithPowerShell } from "../../src/plan/powershell.ts";
import { parseSubagentCall } from "../../src/tools/arguments.ts";
import { compileJsonSchema } from "../../src/util/json-schema.ts";
import { shellSettingsOf } from "../../src/util/shell.ts";
import { agent, judge } from "../support/agent-files.ts";

test.each([
	[
		{ subagent_type: "coder", prompt: " p ", run_in_background: true, isolation: "worktree", description: "d" },
		{ agent: "coder", task: " p ", background: true, worktree: true, description: "d" },
	],
	[
		{ resume: "coder-1", task: "t", prompt: "t" },
		{ sessionId: "coder-1", task: "t" },
	],
	[
		{
			task: "t",
			prompt: "",
			tasks: [],
			chain: null,
			schema: { type: "object", properties: {} },
			isolation: "none",
			run_in_background: "false",
		},
		{ task: "t" },
	],
	[
		{ task: "t", agent: "a", subagent_type: "b", max_turns: 3 },
		{ task: "t", agent: "a", ignored: ["subagent_type", "max_turns"] },
	],
	[
		{ task: "t", isByPerson: true, ignored: "x" },
		{ task: "t", ignored: ["isByPerson", "ignored"] },
	],
])("the arguments %j", (input, expected) => {
	expect(parseSubagentCall(input)).toEqual(expected);
});

test.each([
	[{ tasks: [{ agent: "a", task: "t" }] }, "calls in one message run in parallel"],
	[{ task: "t", chain: '[{"agent":"a"}]' }, "one subagent call at a time"],
	[{ task: "t", context: "Use the second API" }, "Put all of it in `task`"],
	[{ task: "t", prompt: "more" }, "Put all of it in `task`"],
])("%j carries work, and is refused", (input, advice) => {
	expect(() => parseSubagentCall(input)).toThrow(advice);
});

test.each([
	["NEEDS INPUT: Which?", "Which?"],
	["\n**NEEDS INPUT:** Which?\nOr this?", "Which?\nOr this?"],
	["## Needs input:\n`a` or `b`?", "`a` or `b`?"],
	["NEEDS INPUT:", "It did not say what it needs."],
	["Done. The form NEEDS INPUT: a name.", undefined],
	["Needs input validation: the form.", undefined],
])("the question in %j", (answer, question) => {
	expect(needsInputQuestionOf(answer)).toBe(question);
});

const REPORT = "The findings. ".repeat(20);
test.each([
	["See above.", "Found: 3", true],
	["My report above stands; the hook is satisfied.", REPORT, true],
	["As in my previous message.", REPORT, true],
	["Done!", REPORT, true],
	["Done!", "Now the tests.", false],
	["42", REPORT, false],
	["The limit is above 5.", REPORT, false],
	["See above.", "", false],
])("the last words %j after %j", (answer, earlier, isJoined) => {
	expect(prependEarlierLongAnswer(answer, [earlier])).toBe(isJoined ? `${earlier}\n\n${answer}` : answer);
});

test("what an agent said after its report comes back with it", () => {
	expect(prependEarlierLongAnswer("Done.", ["Looking.", REPORT, "Wrong: it fails."])).toBe(
		`${REPORT}\n\nWrong: it fails.\n\nDone.`,
	);
});

/** Each letter is a command, and a capital one has a new result each time. */
function timesOver(commands) {
	const rounds = commands.map((command, index) =>
		toolCallRoundOf(
			[{ id: `${index}`, name: "bash", arguments: { command } }],
			[
				{
					toolCallId: `${index}`,
					content: [{ type: "text", text: `${/^[A-Z]$/.test(command) && index}\nFull output: /${index}.log` }],
				},
			],
		),
	);
	return findLongestRepetition(rounds).times;
}

test.each([
	[[..."xaaaaa"], 5],
	[[..."ababababa"], 4],
	[[..."aabaabaab"], 3],
	[[..."abcdabcdabcd"], 1],
	[[..."aaaaab"], 1],
	[[..."aBaBaBaB"], 1],
	[Array(6).fill("cd x && sleep 5; cat log"), 1],
	[Array(6).fill(["sleep 5", "cat log"]).flat(), 1],
	[Array(6).fill("grep sleep log"), 6],
])("%j is the same thing %i times over", (commands, times) => {
	expect(timesOver(commands)).toBe(times);
});

test.each([
	[{ type: "number", multipleOf: 0.01 }, 19.99, 19.995],
	[{ type: "string", pattern: "^\\w+\\-\\w+$" }, "a-b", "ab"],
	[{ type: "string", pattern: "^\\p{L}+$" }, "é", "1"],
	[{ id: "order.json", properties: { id: { id: "#id", type: "number" } } }, { id: 1 }, { id: "a" }],
	[{ $schema: "http://json-schema.org/draft-04/schema#", id: "order.json", minimum: 0, exclusiveMinimum: true }, 1, 0],
])("the schema %j", async (schema, good, bad) => {
	const validate = await compileJsonSchema(schema);
	expect([validate(good), validate(bad).length]).toEqual([[], 1]);
});

test.each([
	["win32", { defaultTools: ["read", "powershell"] }, "powershell"],
	["win32", { defaultTools: ["-bash", "+powershell"] }, "powershell"],
	["win32", { shellPath: "/no/such/bash" }, "powershell"],
	["win32", { defaultTools: ["+powershell"], shellPath: process.execPath }, "bash"],
	["linux", { defaultTools: ["read", "powershell"] }, "bash"],
])("on %s with %j, the shell is %s", (platform, settings, tool) => {
	expect(shellSettingsOf({ getSettings: () => settings }, platform).tool).toBe(tool);
});

test("an agent that gets PowerShell for bash has the same rules and guards", () => {
	const own = replaceBashWithPowerShell(
		agent("tools: read, Bash(git:*)\nhooks: { PreToolUse: { matcher: Bash, command: vet } }"),
	);
	expect(own.tools).toEqual(["read", "powershell"]);
	expect(["git log", "del x"].map((command) => judge(own, "powershell", { command }))).toEqual(["allow", "deny"]);
	expect(hookMatcherAccepts(own.hooks[0].matcher, "powershell")).toBe(true);
});
