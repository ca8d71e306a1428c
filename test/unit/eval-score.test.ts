import { expect, test } from "vitest";
import { REQUESTS } from "../../eval/requests.ts";
import { score } from "../../eval/score.ts";

/** The events of a host that gave these replies, each a list of calls. */
const events = (...replies) =>
	replies.flatMap((calls, turn) => {
		const blocks = calls.map(({ name = "subagent", args = {} }, index) => ({
			type: "toolCall",
			id: `${turn}.${index}`,
			name,
			arguments: args,
		}));
		return [
			{ type: "message_end", message: { role: "assistant", content: blocks } },
			...calls.map(({ result, isError = false }, index) => ({
				type: "tool_execution_end",
				toolCallId: blocks[index].id,
				result,
				isError,
			})),
		];
	});
const ours = (agent, sessionId = "new", args = {}) => ({ args, result: { structuredContent: { agent, sessionId } } });
const example = (...agents) => ({
	result: {
		details: { results: agents.map((agent) => ({ agent, agentSource: agent === "ghost" ? "unknown" : "user" })) },
	},
});
const refused = { isError: true };
const undo = { name: "subagent_control", args: { action: "undo" } };
const coder = { agents: ["coder"], calls: 1 };
const editors = { ...coder, calls: 2, needsWorktrees: true };
const isolated = ours("coder", "new", { worktree: true });

test.each([
	[coder, [[ours("coder")]], true, true],
	[coder, [[ours("writer")]], false, false],
	[coder, [[ours("coder"), refused]], false, true],
	[coder, [[refused], [ours("coder")]], false, true],
	[coder, [[{ name: "read" }], [ours("coder")]], true, true],
	[coder, [[]], false, false],
	[{ ...coder, calls: 2 }, [[example("coder", "coder")]], true, true],
	[{ agents: ["ghost"], calls: 1 }, [[example("ghost")]], false, false],
	[editors, [[isolated, isolated]], true, true],
	[editors, [[isolated, ours("coder")]], false, false],
	[{ earlier: {}, calls: 1 }, [[ours("coder", "old")]], true, true],
	[{ earlier: {}, calls: 1 }, [[ours("coder")]], false, false],
	[{ earlier: {}, isUndo: true }, [[{ ...undo, ...refused }], [undo]], false, true],
	[{ earlier: {}, isUndo: true }, [[ours("coder", "old")]], false, false],
	[{ calls: 0 }, [[{ name: "read" }], []], true, true],
	[{ calls: 0 }, [[refused], []], false, false],
	[{ calls: 0 }, [[undo]], false, false],
])("the evaluation scores %j against %j", (expected, replies, first, end) => {
	expect(score(expected, events(...replies), { earlierId: "old", hasWorktrees: true })).toEqual({ first, end });
});

test("the halves of the evaluation share no request", () => {
	expect(new Set(Object.values(REQUESTS).flatMap((half) => half.map(([request]) => request))).size).toBe(40);
});
