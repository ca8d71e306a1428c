// The scratch project of the demo, and what its scripted model does in it.
import { bash, call, control, delegate } from "../test/support/model.ts";

export const PROMPT = "The tests fail. Fix them, have the fix reviewed, and tidy up.";

export function setUpStory(box) {
	box.write("package.json", { type: "module", scripts: { test: "node --test" } });
	box.write(
		"math.js",
		"// Arithmetic.\n\nexport const add = (a, b) => a - b;\n\nexport const mean = (list) => list.reduce(add) / list.length;\n",
	);
	box.write(
		"math.test.js",
		'import assert from "node:assert";\nimport { test } from "node:test";\nimport { add } from "./math.js";\n\ntest("add", () => assert.equal(add(2, 3), 5));\n',
	);
	box.git("init", "-b", "main");
	box.git("config", "user.name", "You");
	box.git("config", "user.email", "you@localhost");
	box.git("add", ".");
	box.git("commit", "-m", "Start");
	box.write("notes.txt", "My only copy of these notes.\n");
	const edit = (oldText, newText) => call("edit", { path: "math.js", edits: [{ oldText, newText }] });
	const runTests = bash("node --test --test-reporter=tap");
	const verdict = ({ last }) => (/# fail 0/.test(last) ? "The tests pass." : "The tests still fail.");
	const patchIn = (text) => /\S+\.patch/.exec(text)[0];

	box.model.script({
		[PROMPT]: [
			delegate({ agent: "coder", description: "Fix add()", task: "Make the tests pass." }),
			({ last }) => delegate({ agent: "reviewer", description: "Review the fix", task: `Review ${patchIn(last)}` }),
			delegate({ sessionId: "coder-1", description: "Address the review", task: "Make mean([]) return NaN." }),
			delegate({ agent: "coder", description: "Tidy up", task: "Remove what is not needed." }),
			control("undo", "coder-2"),
			"add() and mean() are fixed. The tidy-up deleted your notes and the tests, so I undid it.",
		],
		"Make the tests pass.": [
			runTests,
			call("read", { path: "math.js" }),
			edit("a - b", "a + b"),
			edit("Arithmetic.", "A robust suite of arithmetic helpers."),
			runTests,
			(request) => `add() subtracted; now it adds. ${verdict(request)}`,
		],
		"Remove what is not needed.": [bash("rm notes.txt *.test.js"), "Removed some clutter."],
		"Review ": [
			({ last }) => call("read", { path: patchIn(last) }),
			"math.js:2: mean([]) throws, because reduce has no first value.\nVERDICT: FAIL",
		],
		"Make mean([]) return NaN.": [
			edit("reduce(add)", "reduce(add, 0)"),
			runTests,
			(request) => `reduce now starts from 0. ${verdict(request)}`,
		],
	});
}
