// A hook's `updatedInput` is applied, or else the call is blocked. No rewrite is dropped.
import { expect, test } from "vitest";
import { applyHookUpdatedInput, hookToolFieldsOf } from "../../src/bridge/guards/hook-input.ts";

const part = (oldText, newText) => ({ oldText, newText });
const ONE = { path: "a", edits: [part("x", "SECRET")] };
const TWO = { path: "a", edits: [part("x", "SECRET"), part("y", "z")] };
const CLEAN = [part("x", "-"), part("y", "z")];

/** Rewrites a call twice: with the changes alone, and with the changes among all that the hook was given. */
const outcomesOf = (tool, input, changes) =>
	[false, true].map((echoes) => {
		const call = { tool, input: structuredClone(input), cwd: "/p", file: input.path && "/p/a" };
		const update = { ...(echoes && hookToolFieldsOf(call).tool_input), ...changes };
		return applyHookUpdatedInput(call, update) ?? call.input;
	});

test.each([
	["edit", ONE, { new_string: "-" }, { edits: [part("x", "-")] }],
	["edit", ONE, { new_string: "" }, { edits: [part("x", "")] }],
	["edit", ONE, { old_string: "w" }, { edits: [part("w", "SECRET")] }],
	["edit", ONE, { edits: CLEAN }, { edits: CLEAN }],
	["edit", TWO, { edits: CLEAN, new_string: "-\nz" }, { edits: CLEAN }],
	["edit", TWO, { edits: [{ old_string: "x", new_string: "-" }] }, { edits: [part("x", "-")] }],
	["edit", TWO, { file_path: "/p/b", replace_all: false }, { path: "/p/b" }],
	["write", { path: "a", content: "c" }, { path: "b" }, { path: "b" }],
	["write", { path: "a", content: "c" }, { content: "" }, { content: "" }],
	["grep", { pattern: "p" }, { head_limit: 5, "-i": true }, { limit: 5, ignoreCase: true }],
	["subagent", { agent: "a", task: "t" }, { task: "u" }, { task: "u" }],
	["subagent", { agent: "a", task: "t" }, { prompt: "u", subagent_type: "b" }, { task: "u", agent: "b" }],
	["mcp__s__t", { file_path: "a" }, { file_path: "b", new_string: "n" }, { file_path: "b", new_string: "n" }],
])("rewrite %# of %s is applied", (tool, input, changes, expected) => {
	expect(outcomesOf(tool, input, changes)).toEqual(Array(2).fill({ ...input, ...expected }));
});

test.each([
	[TWO, { new_string: "-\nz" }, "several parts"],
	[TWO, { old_string: "w" }, "several parts"],
	[ONE, { replace_all: true }, "replace_all"],
	[ONE, { new_string: 1 }, "not text"],
])("rewrite %# of an edit blocks the call", (input, changes, reason) => {
	expect(outcomesOf("edit", input, changes)).toEqual(Array(2).fill(expect.stringContaining(reason)));
});

test("an updatedInput that is no object blocks the call", () => {
	expect(applyHookUpdatedInput({ tool: "bash", input: {}, cwd: "/p" }, "true")).toContain("not an object");
});
