// Plain requests, each with the choice that a good host makes. The expected choices are model-labelled.
// `tune` may be looked at while descriptions are worded. `report` is only for measuring.

/** One call, to any of these agents. */
const to = (...agents) => ({ agents, calls: 1 });
const inParallel = (calls, ...agents) => ({ agents, calls });
const resumed = (agent, task, answer) => ({ earlier: { agent, task, answer }, calls: 1 });
const alone = { calls: 0 };

export const REQUESTS = {
	tune: [
		["Have a subagent fix the failing test in test/math.test.js.", to("coder")],
		["Get my uncommitted changes reviewed by another agent.", to("reviewer")],
		["Ask an agent to find where the configuration is loaded.", to("explore")],
		["Delegate writing a usage section for the README.", to("writer")],
		["Use the plan agent to design how we would add caching.", to("plan")],
		[
			"Have two agents explore at the same time: one src/math.js, the other src/config.js.",
			inParallel(2, "explore", "general-purpose"),
		],
		[
			"Tell that same coder to also add a test for it.",
			resumed("coder", "Add a subtract function to src/math.js.", "I added subtract(a, b) to src/math.js."),
		],
		[
			"Answer it: use JSON.",
			resumed("coder", "Add a config file.", "NEEDS INPUT: Should the config file be JSON or YAML?"),
		],
		["What is 17 plus 25?", alone],
		["Show me src/math.js.", alone],
	],
	report: [
		["Delegate this: implement a multiply function in src/math.js and run the tests.", to("coder")],
		["I want a second opinion from a subagent on defects in src/config.js.", to("reviewer")],
		["Send a subagent to work out how the functions in src call each other.", to("explore")],
		["Have an agent run the tests and tell me whether add really works. It must not edit anything.", to("verifier")],
		["Ask the guide agent how I resume a subagent in pi.", to("guide")],
		["In parallel, have one reviewer check src/math.js and another check src/config.js.", inParallel(2, "reviewer")],
		[
			"Ask the same agent which port is the default.",
			resumed("explore", "Find where the configuration is loaded.", "It is loaded by loadConfig in src/config.js:1."),
		],
		[
			"Go back to that writer and have it make the text shorter.",
			resumed("writer", "Write an introduction for the README.", "I wrote three paragraphs in README.md."),
		],
		["Thanks, that is all for today.", alone],
		["Run git status.", alone],
	],
};

export const PROJECT = {
	"README.md": "# Calculator\n",
	"src/math.js": "export const add = (a, b) => a - b;\n",
	"src/config.js": "export const loadConfig = () => ({ port: Number(process.env.PORT ?? 8080) });\n",
	"test/math.test.js":
		'import assert from "node:assert";\nimport { add } from "../src/math.js";\n\nassert.equal(add(1, 2), 3);\n',
};
