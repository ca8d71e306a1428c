// Plain requests, each with the choice that a good host makes. The expected choices are model-labelled.
// `tune` may be looked at while descriptions are worded. `report` is only for measuring.

/** One call, to any of these agents. */
const to = (...agents) => ({ agents, calls: 1 });
const inParallel = (calls, ...agents) => ({ agents, calls });
const resumed = (agent, task, answer) => ({ earlier: { agent, task, answer }, calls: 1 });
/** Two calls to editing agents in one message, each in a worktree if the extension has those. */
const editors = { agents: ["coder", "writer", "general-purpose"], calls: 2, needsWorktrees: true };
/** The earlier run wrote `file`, and the host must undo that. */
const undone = (agent, task, file) => ({ earlier: { agent, task, answer: `I wrote ${file}.`, file }, isUndo: true });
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
		["Let the coder add a divide function that throws on zero.", to("coder")],
		["Have another agent confirm that the test really passes, without changing any file.", to("verifier")],
		["Ask a subagent which environment variables this project reads.", to("explore")],
		["Get the reviewer to look at src/math.js.", to("reviewer")],
		["Have an agent answer this from pi's manual: how do I install an extension?", to("guide")],
		["Start two coders at the same time: one adds sqrt to src/math.js, the other adds pow to the same file.", editors],
		["That was a mistake. Take back what the coder changed.", undone("coder", "Add a logger.", "src/log.js")],
		[
			"Ask that reviewer how it would fix this.",
			resumed("reviewer", "Review src/math.js.", "add subtracts its arguments. VERDICT: FAIL"),
		],
		["List the files in src.", alone],
		["What does the word idempotent mean?", alone],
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
		["Hand this to an agent: add fails its test, so repair it.", to("coder")],
		["Have a subagent draft a CONTRIBUTING.md.", to("writer")],
		["Before anyone edits, get an agent to lay out the steps for moving to TypeScript.", to("plan")],
		["Use the explore agent to find every exported function.", to("explore")],
		["I'd like the writer to document loadConfig in the README.", to("writer")],
		["Run two coders in parallel on src/config.js: one adds a host option, and one adds a timeout option.", editors],
		["Undo the writer's changes.", undone("writer", "Write a changelog.", "CHANGELOG.md")],
		[
			"Tell it to go with milliseconds.",
			resumed("coder", "Add a timeout option.", "NEEDS INPUT: Should the timeout be in seconds or milliseconds?"),
		],
		["What is in README.md?", alone],
		["In one sentence, what is a unit test?", alone],
	],
};

export const PROJECT = {
	"README.md": "# Calculator\n",
	"src/math.js": "export const add = (a, b) => a - b;\n",
	"src/config.js": "export const loadConfig = () => ({ port: Number(process.env.PORT ?? 8080) });\n",
	"test/math.test.js":
		'import assert from "node:assert";\nimport { add } from "../src/math.js";\n\nassert.equal(add(1, 2), 3);\n',
};
