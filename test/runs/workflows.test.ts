// The recipes run here are those printed in docs/workflows.md.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { bash, call, delegate, expect, ROOT, test, together, until } from "../support/index.ts";

const CODEMODE = { args: ["--tools", "+codemode"] };
const script = (code) => call("codemode", { code });
const recipe = (title) =>
	script(
		new RegExp(`## ${title}\n.*?\`\`\`js\n(.*?)\`\`\``, "s").exec(
			readFileSync(join(ROOT, "docs/workflows.md"), "utf8"),
		)[1],
	);
const outputOf = (host) => host.results("codemode")[0].text;

test("recipe: a chain", async ({ box }) => {
	box.model.script({ "Plan how": ["THE PLAN"], "Carry out this plan": ["IMPLEMENTED"] });
	expect(outputOf(await box.run([recipe("A chain")], CODEMODE))).toContain("IMPLEMENTED");
	expect(box.model.of("Carry out this plan")[0].last).toMatch(/\nTHE PLAN$/);
});

test("recipe: a fan-out over 20 files, within the limit and with its cost counted once", async ({ box }) => {
	const files = Array.from({ length: 20 }, (_, index) => `src/f${index}.ts`);
	for (const file of files) box.write(file, "");
	box.git("init");
	box.git("add", ".");
	let most = 0;
	const review = ({ last }) => {
		most = Math.max(most, box.children().length);
		return last.includes("f7.ts")
			? { status: 400 }
			: JSON.stringify({ problems: [`bug in ${/src\/\S+\.ts/.exec(last)[0]}`] });
	};
	box.model.script({ go: [recipe("A fan-out")], "List the defects": [review] });
	const host = box.rpc({ ...CODEMODE, env: { PI_SUBAGENT_MAX_CONCURRENCY: "4" } });
	await host.turn("go");

	const merged = JSON.parse(/\{.*\}/s.exec(outputOf(host))[0]);
	expect(merged.problems.sort()).toEqual(
		files
			.filter((file) => file !== "src/f7.ts")
			.map((file) => `${file}: bug in ${file}`)
			.sort(),
	);
	expect(merged.failed).toEqual(["src/f7.ts"]);
	expect(most).toBe(4);
	expect(await host.cost()).toBeCloseTo(0.21);
	await host.quit();
});

test("recipe: a review loop that resumes the coder until the reviewer passes it", async ({ box }) => {
	const verdicts = [
		{ pass: false, findings: "no test" },
		{ pass: true, findings: "" },
	];
	box.model.script({
		"Make parseDate": ["first try"],
		"Review this work": [() => JSON.stringify(verdicts.shift())],
		"Fix these findings": ["second try"],
	});
	expect(outputOf(await box.run([recipe("A review loop")], CODEMODE))).toContain("second try");
	expect(
		box.model.of("Fix these findings").map((request) => request.messages.slice(2).map((message) => message.text)),
	).toEqual([["first try", "Fix these findings:\nno test"]]);
});

test("in a script a refused call throws, an agent's own background is ignored, and an abort ends the run", async ({
	box,
}) => {
	box.agent("behind", "background: true");
	const code = `const refused = await tools.subagent({ agent: "nobody", task: "x" }).catch((error) => error.message);
		const { status } = await tools.subagent({ agent: "behind", task: "x" });
		return [refused, status].join("|");`;
	box.model.script({
		go: [script(code), script('await tools.subagent({ agent: "coder", task: "long" });')],
		long: [bash("sleep 300")],
	});
	const host = box.rpc(CODEMODE);
	await host.say("go");
	await until(() => box.running("sleep 300").length > 0);
	await host.send("abort");
	await until(() => box.busy().length === 1 && box.record(box.sessions()[1]).status === "stopped");

	expect(outputOf(host)).toMatch(/Unknown agent "nobody".*\|completed/);
	expect(await host.cost()).toBeCloseTo(0.04);
	await host.quit();
});

test("a misfit goes back to the child with the errors, twice at most", async ({ box }) => {
	const schema = {
		type: "object",
		properties: { n: { $ref: "#/$defs/count" } },
		required: ["n"],
		$defs: { count: { type: "integer" } },
	};
	box.model.script({
		learns: ["no idea", '{"n":"3"}', 'Here:\n```json\n{"n":3}\n```'],
		stubborn: ["{}", "{}", "{}", '{"n":1}'],
	});
	const host = await box.run([
		together(delegate({ schema, task: "learns" }), delegate({ schema: JSON.stringify(schema), task: "stubborn" })),
	]);

	const [learns, stubborn] = host.results();
	expect(learns).toMatchObject({ status: "completed", data: { n: 3 } });
	expect(box.model.of("learns").map((request) => request.last)).toEqual([
		expect.stringContaining(JSON.stringify(schema)),
		expect.stringContaining("not JSON"),
		expect.stringContaining("/n must be integer"),
	]);
	expect([stubborn.status, stubborn.data, box.model.of("stubborn").length]).toEqual(["failed", undefined, 3]);
	expect(stubborn.text).toContain("must have required property 'n'");
});

test("recipe: best of N applies the smallest change that passes, and discards the rest", async ({ box }) => {
	box.write("src/price.ts", "wrong\n");
	box.write("package.json", { scripts: { test: "grep -q right src/price.ts" } });
	box.write(join(box.home, ".npmrc"), "update-notifier=false");
	box.git("init");
	box.git("add", ".");
	box.git("commit", "-m", "start");
	const attempts = ["right\nand\nlong\n", "", "right\nshort\n"];
	box.model.script({ "Fix the rounding": [() => call("write", { path: "src/price.ts", content: attempts.pop() })] });
	expect(outputOf(await box.run([recipe("Best of N")], CODEMODE))).toContain("Applied");
	expect(box.read("src/price.ts")).toBe("right\nshort\n");
	expect(
		box
			.sessions()
			.map((id) => box.record(id).call.work)
			.sort(),
	).toEqual(["applied", "discarded", "discarded"]);
});
