// Real pi, real children and real tools fix a failing test, a harmful run is undone, and the fix is reviewed and
// committed. The model and the user's keys are scripted.
import { spawnSync } from "node:child_process";
import { createSandbox } from "../test/support/sandbox.ts";
import { reviewWithKeys } from "./demo-review.ts";
import { PROMPT, setUpStory } from "./story.ts";

const box = await createSandbox();
const testsPass = () => spawnSync(process.execPath, ["--test"], { cwd: box.project, env: box.env }).status === 0;
const indent = (text) => text.replace(/^(?=.)/gm, "    ");

function show({ type, toolName, args, partialResult, result, message }) {
	if (type === "tool_execution_start") console.log(`\nhost calls ${toolName} ${JSON.stringify(args)}`);
	const progress = type === "tool_execution_update" ? partialResult.content[0].text : "";
	if (/: (\$|read|edit) /.test(progress)) console.log(indent(progress));
	if (type === "tool_execution_end") console.log(`  result:\n${indent(result.content[0].text)}`);
	if (type === "message_end" && message.stopReason === "stop") console.log(`\nhost: ${message.content[0].text}`);
}

try {
	setUpStory(box);
	console.log("The model is scripted and runs on loopback. pi, its children and their tools are real.\n");
	console.log(`Before: the project's tests ${testsPass() ? "pass" : "fail"}.\n\nuser: ${PROMPT}`);
	const host = box.start(["--mode", "json", PROMPT]);
	let shown = 0;
	host.process.stdout.on("data", () => {
		while (shown < host.events.length) show(host.events[shown++]);
	});
	await host.exited;
	const restored = ["notes.txt", "math.test.js"].filter(box.has);
	const completed = host.results().filter((result) => result.status === "completed");
	const succeeded = testsPass() && completed.length === 4 && restored.length === 2;
	console.log(
		`\nAfter: the project's tests ${testsPass() ? "pass" : "fail"}, and these are back: ${restored.join(", ")}.\n${indent(box.read("math.js"))}${host.stderr}`,
	);

	const { sessionId } = host.results()[0];
	console.log("user: /agents review coder-1, then space to drop the reworded comment, then enter\n");
	console.log(indent(await reviewWithKeys(box, sessionId, [" "])));
	console.log('\nuser: /agents commit coder-1 -m "Fix add() and mean()"\n');
	const commit = await box.start(["-p", `/agents commit ${sessionId} -m "Fix add() and mean()"`]).exited;
	const committed = box.git("show", "--format=%an: %s", "HEAD");
	console.log(`${indent(commit.stdout + commit.stderr)}\ngit show:\n${indent(committed)}`);
	process.exitCode = succeeded && committed.includes("a + b") && !committed.includes("robust") ? 0 : 1;
} finally {
	box.close();
}
