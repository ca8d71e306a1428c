// The scratch project of the demo, and what its scripted model does in it.
import { bash, call, delegate } from "../test/support/model.ts";

export const PROMPT = "The tests fail. Fix them, and have the fix reviewed.";

export function setUpStory(box) {
	box.write("package.json", { type: "module", scripts: { test: "node --test" } });
	box.write(
		"math.js",
		"export const add = (a, b) => a - b;\nexport const mean = (list) => list.reduce(add) / list.length;\n",
	);
	box.write(
		"math.test.js",
		'import assert from "node:assert";\nimport { test } from "node:test";\nimport { add } from "./math.js";\n\ntest("add", () => assert.equal(add(2, 3), 5));\n',
	);
	const edit = (oldText, newText) => call("edit", { path: "math.js", edits: [{ oldText, newText }] });
	const runTests = bash("node --test --test-reporter=tap");
	const verdict = ({ last }) => (/# fail 0/.test(last) ? "The tests pass." : "The tests still fail.");
	const sessionOf = ({ messages }) =>
		/\[subagent session: (.*)\]/.exec(messages.find((message) => message.role === "tool").text)[1];

	box.model.script({
		[PROMPT]: [
			delegate({ agent: "coder", description: "Fix add()", task: "Make the tests pass." }),
			delegate({ agent: "reviewer", description: "Review the fix", task: "Review math.js." }),
			(request) =>
				delegate({
					sessionId: sessionOf(request),
					description: "Address the review",
					task: "Make mean([]) return NaN.",
				}),
			"add() is fixed, and mean() no longer throws on an empty list.",
		],
		"Make the tests pass.": [
			runTests,
			call("read", { path: "math.js" }),
			edit("a - b", "a + b"),
			runTests,
			(request) => `add() subtracted; now it adds. ${verdict(request)}`,
		],
		"Review math.js.": [
			call("read", { path: "math.js" }),
			"math.js:2: mean([]) throws, because reduce has no first value.\nVERDICT: FAIL",
		],
		"Make mean([]) return NaN.": [
			edit("reduce(add)", "reduce(add, 0)"),
			runTests,
			(request) => `reduce now starts from 0. ${verdict(request)}`,
		],
	});
}
