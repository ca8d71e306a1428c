import { expect, test } from "vitest";
import { parseAgentCommand } from "../../src/ui/commands/agent-arguments.ts";

const parse = (text) => parseAgentCommand(text, (word) => word === "coder");

test.each([
	["coder fix it", { name: "coder", options: {}, task: "fix it" }],
	["coder --worktree --fork fix\n it", { options: { worktree: true, fork: true }, task: "fix\n it" }],
	["--worktree coder --model a/b:high x", { name: "coder", options: { worktree: true, model: "a/b:high" }, task: "x" }],
	[`coder --check "grep -q \\"a b\\" f" --cwd='my dir' x`, { options: { check: 'grep -q "a b" f', cwd: "my dir" } }],
	["coder --check “npm test” x", { options: { check: "npm test" }, task: "x" }],
	["coder --cwd C:\\src\\app x", { options: { cwd: "C:\\src\\app" } }],
	["coder —worktree x", { options: { worktree: true }, task: "x" }],
	["coder -worktree x", { options: { worktree: true }, task: "x" }],
	["coder -- --worktree is broken", { options: {}, task: "--worktree is broken" }],
	["coder don't use --worktree", { options: {}, task: "don't use --worktree" }],
	["coder - one\n- two", { task: "- one\n- two" }],
	["coder --- a/file", { task: "--- a/file" }],
	["coder --json", { isJson: true, options: {}, task: "" }],
	["--fork try it", { name: undefined, task: "try it" }],
	["--fork coder try it", { name: "coder", task: "try it" }],
	["--fork -- coder is slow", { name: undefined, task: "coder is slow" }],
])("%s", (text, expected) => {
	const request = parse(text);
	expect(request).toMatchObject(expected);
	if (expected.options) expect(request.options).toEqual(expected.options);
});

test.each([
	["coder --worktre x", "Did you mean --worktree?"],
	["coder --background x", "The options are --worktree, --detach, --fork"],
	["coder --model", "--model needs a value"],
	["coder --model --worktree x", "--model needs a value"],
	['coder --check "" x', "--check needs a value"],
	['coder --check "npm test x', "not closed"],
	["coder --worktree=false x", "takes no value"],
	["coder --model a --model b x", "given twice"],
])("%s is refused", (text, cause) => expect(() => parse(text)).toThrow(cause));
