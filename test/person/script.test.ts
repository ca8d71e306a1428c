import { execFile, spawnSync } from "node:child_process";
import { chmodSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { bash, call, expect, PI, ROOT, test, until } from "../support/index.ts";

function script(box, value, words = [], { input, args = [] } = {}) {
	const host = box.start([...args, "-p", "--subagent", value, ...words], { stdin: input ? "pipe" : "ignore" });
	if (input) host.process.stdin.end(input);
	return host;
}
const idIn = ({ stderr }) => /\[subagent session: (.*)\]/.exec(stderr)[1];

test("the flag prints the answer alone, calls no host model, and resumes by ID", async ({ box }) => {
	const long = "a line of the answer\n".repeat(5000).trim();
	box.model.script({ "Review this": [call("ls", { path: "." }), "LGTM \x1b[1m"], again: [long] });
	const first = await script(box, "reviewer", ["Review", "this"], { input: "/agents prune 0\n+diff\n" }).exited;
	expect([first.code, first.stdout]).toEqual([0, "LGTM \x1b[1m\n"]);
	expect(first.stderr).toMatch(
		/^reviewer: started \[subagent session.*\nreviewer: ls \.\nRan on scripted\/main: 1 tool call/,
	);
	expect(box.model.requests.map(({ messages }) => messages[1].text)).toEqual(
		Array(2).fill("Review this\n\n/agents prune 0\n+diff"),
	);

	const second = await script(box, idIn(first).toUpperCase(), ["again"]).exited;
	expect([second.code, second.stdout === `${long}\n`, box.sessions()]).toEqual([0, true, [idIn(first)]]);
	expect(box.record(idIn(first)).description).toMatch(/^Review this/);
	expect(box.processes()).toEqual([]);
});

test("options reach the run, --json prints the result, and the advice works in a shell", async ({ box }) => {
	box.git("init");
	box.write("pkg/keep", "");
	box.model.script({ work: [bash("echo 1 > new.txt"), "made it"] });
	const value = `coder --worktree --json --model second --cwd pkg --check "test -f new.txt"`;
	const { code, stdout, stderr } = await script(box, value, ["work"]).exited;
	const result = JSON.parse(stdout);
	expect([code, box.has("pkg/new.txt")]).toEqual([0, false]);
	expect(result).toMatchObject({
		status: "completed",
		output: "made it",
		model: "scripted/second",
		work: "not applied",
	});
	expect(stderr).toContain("test -f new.txt");
	const [, diff] = /Next: pi -p "(.*?)", or apply, or discard/.exec(stderr);
	await box.print(diff.replace("diff", "apply"));
	expect(box.read("pkg/new.txt")).toBe("1\n");
});

test("the exit code is 1 for a run that did not complete and 2 for a refusal, for /agent too", async ({ box }) => {
	box.model.script({
		hello: ["an old reply"],
		fails: [{ status: 400, text: "no credit" }],
		asks: ["NEEDS INPUT: Which?"],
	});
	await box.print("hello");
	const resumed = { args: ["-c"] };
	const cases = [
		[() => script(box, "coder", ["fails"], resumed).exited, 1, /The subagent coder failed.*no credit/],
		[() => script(box, "coder", ["asks"]).exited, 1, /run pi -p --subagent \S{36} .*\n\nNEEDS INPUT: Which/],
		[() => box.print("/agent coder fails"), 1, /no credit/],
		[() => script(box, "codr", ["x"], resumed).exited, 2, /Did you mean "coder"/],
		[() => script(box, "coder").exited, 2, /got no task/],
		[() => script(box, "coder fix it").exited, 2, /The task follows it/],
		[() => script(box, "01912345-6789-7abc-8def-0123456789ab --json", ["x"]).exited, 2, /no subagent session/],
		[() => box.print("/agent coder --worktre x"), 2, /Did you mean --worktree/],
	];
	for (const [run, code, said] of cases)
		expect(await run()).toMatchObject({ code, stdout: "", stderr: expect.stringMatching(said) });
	expect(box.model.requests.map(({ key }) => key)).toEqual(["hello", "fails", "asks", "fails"]);
	expect((await box.start(["--mode", "json", "/agent coder fails"]).exited).code).toBe(1);

	const piped = box.start(["-p", "/agent reviewer --json hello"], { stdin: "pipe" });
	piped.process.stdin.end("the diff");
	expect(JSON.parse((await piped.exited).stdout)).toMatchObject({ agent: "reviewer", output: "an old reply" });
	expect(box.model.requests.at(-1).last).toBe("hello\n\nthe diff");
});

test("a signal stops the run, its commands and the script", async ({ box }) => {
	box.useWarmStart();
	box.model.script({ work: [bash("touch made; sleep 300")] });
	for (const signal of ["SIGINT", "SIGTERM"]) {
		const host = script(box, "coder --json", ["work"]);
		await until(() => box.running("sleep 300").length === 1);
		host.process.kill(signal);
		const { code, stdout } = await host.exited;
		expect([code, box.processes()]).toEqual([1, []]);
		expect(JSON.parse(stdout)).toMatchObject({ status: "stopped", output: expect.stringContaining(signal) });
		expect(box.record(idIn(host)).status).toBe("stopped");
	}
});

test("the manual's recipe for CI passes a good change, and fails a bad one and a broken agent file", async ({
	box,
}) => {
	const [, recipe] = /## In CI.*?```sh\n(.*?)```/s.exec(readFileSync(join(ROOT, "docs/scripts.md"), "utf8"));
	chmodSync(box.write(join(box.root, "bin/pi"), `#!/bin/sh\nexec "${process.execPath}" "${PI}" "$@"\n`), 0o755);
	box.git("init");
	box.git("commit", "--allow-empty", "-m", "base");
	const env = { ...box.env, PATH: `${join(box.root, "bin")}:${box.env.PATH}`, BASE: box.git("rev-parse", "HEAD") };
	// The scripted reviewer passes a change with the line that its own prompt prescribes.
	const review = ({ last, system }) =>
		last.includes("+a - b") ? "It subtracts.\nVERDICT: FAIL" : /`([^`\n]*PASS)`/.exec(system)[1];
	box.model.script({ "Review this diff": [review] });
	const job = (path, text) => {
		box.git("add", box.write(path, text));
		box.git("commit", "-m", "change");
		return new Promise((done) =>
			execFile("sh", ["-c", recipe], { cwd: box.project, env }, (error, stdout, stderr) =>
				done([error?.code ?? 0, stdout + stderr]),
			).stdin.end(),
		);
	};
	expect(await job("add.js", "a + b\n")).toEqual([0, expect.stringContaining("PASS")]);
	expect(await job("add.js", "a - b\n")).toEqual([1, expect.stringContaining("It subtracts.")]);
	const verdictOf = (text) => {
		box.write("review.md", text);
		return spawnSync("sh", ["-c", recipe.trim().split("\n").at(-1)], { cwd: box.project }).status;
	};
	expect(["**VERDICT: PASS**\n\n", "VERDICT: PASS\nBut I could not read it.\n"].map(verdictOf)).toEqual([0, 1]);
	const broken = await job(".pi/agents/bad.md", "---\ndescription: x\ntools: raed\n---\n");
	expect([broken, box.model.requests.length]).toEqual([[1, expect.stringMatching(/1 problem:\nbad: .*bad.md:3/)], 2]);
	box.agent("needy", "skills: nonesuch");
	box.agent("loose", "maxCost: 1");
	const host = box.rpc();
	for (const words of ["--strcit", "needy --strict", "loose --strict"]) await host.say(`/agents doctor ${words}`);
	expect(host.notices().join("\n")).toMatch(
		/^Usage.*1 problem:\nneedy: .*nonesuch.*1 problem:\nloose: .*"maxCostUsd"\?/s,
	);
	await host.say("/agents");
	expect(host.notices().at(-1)).toContain("No subagent has run in this session");
	await host.quit();
});
