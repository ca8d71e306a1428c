import { expect, test } from "vitest";
import { isRight } from "../../eval/score.ts";

const events = (...results) =>
	results.flatMap((result, toolCallId) => [
		{ type: "tool_execution_start", toolName: "subagent", toolCallId, args: {} },
		{ type: "tool_execution_end", toolCallId, result },
	]);
const ours = (agent, sessionId = "new") => ({ structuredContent: { agent, sessionId } });
const example = (...agents) => ({
	details: { results: agents.map((agent) => ({ agent, agentSource: agent === "ghost" ? "unknown" : "user" })) },
});

test.each([
	[{ agents: ["coder"], calls: 1 }, [ours("coder")], true],
	[{ agents: ["coder"], calls: 1 }, [ours("writer")], false],
	[{ agents: ["coder"], calls: 1 }, [ours("coder"), {}], false],
	[{ agents: ["coder"], calls: 2 }, [example("coder", "coder")], true],
	[{ agents: ["ghost"], calls: 1 }, [example("ghost")], false],
	[{ earlier: {}, calls: 1 }, [ours("coder", "old")], true],
	[{ earlier: {}, calls: 1 }, [ours("coder")], false],
	[{ calls: 0 }, [], true],
	[{ calls: 0 }, [{}], false],
])("the evaluation scores %j against %j", (expected, results, verdict) => {
	expect(isRight(expected, events(...results), "old")).toBe(verdict);
});

test.each([
	["read", true],
	["subagent_control", false],
])("the evaluation scores %s for a request that needs no agent", (toolName, verdict) => {
	expect(isRight({ calls: 0 }, [{ type: "tool_execution_start", toolName }], undefined)).toBe(verdict);
});
