// What is left, and what a later pi says, when a host gets SIGKILL.

import { globSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { inChild, killHost } from "../support/faults.ts";
import { bash, call, control, delegate, expect, gate, never, test, together, until } from "../support/index.ts";

const background = (task) => delegate({ agent: "coder", background: true, task });
const texts = (request) => request.messages.slice(1).map((message) => message.text.trim());

test("a queued task is stored and goes first in a resume, and a running one has its partial output", async ({
	box,
}) => {
	box.model.script({ running: [{ ...bash("sleep 300"), text: "HALF WAY" }], "the queued task": [] });
	const killed = box.begin([together(background("running"), background("the queued task")), never], {
		env: { PI_SUBAGENT_MAX_CONCURRENCY: "1" },
	});
	await until(() => box.running("sleep 300").length > 0);
	await killHost(box, killed);

	const host = await box.run([delegate({ sessionId: "coder-2", task: "go on" })], { args: ["-c"] });
	const [{ text }] = host.requests();
	expect(text).toMatch(/coder-1 \(running\): interrupted.*work so far is kept.*Partial output:\nHALF WAY/s);
	expect(text).toMatch(/coder-2 \(the queued task\): interrupted.*never got the task, which is stored/s);
	expect(texts(box.model.of("the queued task")[0])).toEqual(["the queued task\n\ngo on"]);
	expect(host.results()[0].text).toContain("first given the task of an earlier call");
});

test("an answer that the host never read is the stored result, and is in the next resume", async ({ box }) => {
	box.agent("checked", "check: 'true'");
	// This handler runs just before the bridge sends the ending, and the callback after it has.
	const mark = '() => require("node:fs").writeFileSync("settled", "")';
	inChild(box, `pi.on("agent_before_settle", () => void setImmediate(${mark}));`);
	const held = gate("THE ANSWER");
	box.model.script({ work: [held], again: [] });
	// A recorded check would wait for the host, which is about to be stopped.
	const killed = box.begin([delegate({ agent: "checked", task: "work" })], { env: { PI_SUBAGENT_RECORD: "false" } });
	await held.reached;
	killed.process.kill("SIGSTOP");
	held.open();
	await until(() => box.has("settled"));
	await killHost(box, killed);

	const [sessionId] = box.sessions();
	const host = await box.run([control("wait", sessionId), delegate({ sessionId, task: "again" })]);
	expect(host.results("subagent_control")[0].text).toMatch(
		/: completed\.\n\nThe check `true` passed\.\nRan on .*\n\nTHE ANSWER/,
	);
	expect(texts(box.model.of("again")[0])).toEqual(["work", "THE ANSWER", "again"]);
	expect(box.record(sessionId)).toMatchObject({ turns: 2, usage: { cost: { total: 0.02 } } });
	expect(readdirSync(box.sessionPath(sessionId)).sort()).toEqual(["run.json", "session.jsonl"]);
});

test("the text that a nested agent was writing is its partial output", async ({ box }) => {
	inChild(
		box,
		'pi.on("message_update", (event) => event.assistantMessageEvent.type === "text_delta" && require("node:fs").writeFileSync("writing", ""));',
	);
	box.model.script({
		outer: [delegate({ agent: "coder", task: "inner" })],
		inner: [{ text: "HALF A SENT", beforeEnd: never }],
	});
	const killed = box.begin([delegate({ task: "outer" })]);
	await until(() => box.has("writing"));
	await killHost(box, killed);
	const host = await box.run([control("wait", box.sessions()[1])]);
	expect(host.results("subagent_control")[0].text).toMatch(
		/was interrupted\. Its host quit.*Partial output:\nHALF A SENT/s,
	);
});

for (const [how, block] of Object.entries({
	"a pattern that backtracks": '/^(a+)+$/.test("a".repeat(80) + "b")',
	"a command that it waits for": 'try { require("node:child_process").execSync("sleep 302"); } catch {}',
})) {
	test(`a child whose event loop is blocked by ${how} ends, with what it started`, async ({ box }) => {
		inChild(box, `pi.on("tool_result", () => { require("node:fs").writeFileSync("blocked", ""); ${block}; });`);
		box.model.script({ work: [bash("setsid sleep 301 >/dev/null 2>&1 &")] });
		const killed = box.begin([delegate({ agent: "coder", task: "work" })]);
		await until(() => box.has("blocked") && box.running("sleep 301").length > 0);
		await killHost(box, killed);
		expect(box.processes()).toEqual([]);
	});
}

test("a nested fork that is still starting leaves no temporary folder", async ({ box }) => {
	box.useWarmStart();
	const temporary = box.useOwnTemporaryFolder();
	// The fork stops short of loading the bridge, as one does that is still starting.
	box.preload('if (process.env.PI_SUBAGENT_MARKS?.includes(",")) require("node:child_process").execSync("sleep 300");');
	box.model.script({ outer: [delegate({ fork: true, task: "inner" })] });
	const killed = box.begin([delegate({ task: "outer" })]);
	const left = () => globSync("pi-subagent-*{,/**}", { cwd: temporary });
	await until(() => box.running("sleep 300").length > 0 && left().some((name) => name.endsWith("history.jsonl")));
	await killHost(box, killed);
	expect(left()).toEqual([]);
});

test("a result that was still being made when the session opened arrives once its host is gone", async ({ box }) => {
	box.model.script({ one: [never], two: [never] });
	// A host without a UI runs its background runs itself, so the second pi cannot follow them.
	const first = box.begin([together(background("one"), background("two"))]);
	await until(() => box.model.of("one").length + box.model.of("two").length === 2 && first.requests().length === 2);
	const second = box.rpc({ args: ["-c"] });
	const killing = () =>
		first.process.kill("SIGKILL") && until(() => box.busy().length === 1).then(() => control("wait"));
	box.model.script({ ask: [killing, control("wait", "coder-1")] });
	for (const prompt of ["ask", "next", "last"]) await second.turn(prompt);
	await second.quit();

	expect(second.results("subagent_control")[0].text).toMatch(/coder-1 \(interrupted.*coder-2 \(interrupted/s);
	expect(box.model.requests.at(-1).text.match(/Subagent coder-\d/g)).toEqual(["Subagent coder-1", "Subagent coder-2"]);
});

for (const next of ["opened", "resumed"]) {
	test(`the commands of a child that was killed with its host end when the session is ${next}`, async ({ box }) => {
		const temporary = box.useOwnTemporaryFolder();
		let alive = 0;
		const look = () => {
			alive = box.running("sleep 300").length;
			return "ok";
		};
		box.model.script({ work: [bash("sleep 300")], again: [look] });
		const killed = box.begin([delegate({ agent: "coder", task: "work" })]);
		await until(() => box.running("sleep 300").length > 0);
		const pids = [killed.process.pid, box.children()[0].pid];
		for (const signal of ["SIGSTOP", "SIGKILL"]) for (const pid of pids) process.kill(pid, signal);
		await killed.exited;
		expect(box.running("sleep 300")).toHaveLength(1);

		if (next === "opened") await box.run([], { args: ["-c"] });
		else await box.delegate({ sessionId: box.sessions()[0], task: "again" });
		expect([alive, readdirSync(temporary).filter((name) => name.startsWith("pi-subagent-"))]).toEqual([0, []]);
	});
}

test("a foreground run, and a nested background run, are reported once to whoever had called them", async ({ box }) => {
	const innerIsDone = () => box.recorded().length === 2 && box.record(box.recorded()[1]).status === "completed";
	box.model.script({
		outer: [together(background("inner"), bash("sleep 300"))],
		inner: ["INNER RESULT"],
		again: [],
		more: [],
	});
	const killed = box.begin([delegate({ task: "outer" })]);
	await until(innerIsDone);
	await killHost(box, killed);

	const resume = (task) => delegate({ sessionId: "general-purpose-1", task });
	await box.run([resume("again"), resume("more")], { args: ["-c"] });
	const [{ text }] = (await box.run([], { args: ["-c"] })).requests();
	expect(text.match(/Subagent [\w/-]+ \(\w+\): \w+/g)).toEqual(["Subagent general-purpose-1 (outer): interrupted"]);
	for (const task of ["again", "more"]) expect(box.model.of(task)[0].text.match(/INNER RESULT/g)).toHaveLength(1);
});

test("an owed result that another host has superseded, or that cannot be read, says so", async ({ box }) => {
	box.model.script({ work: [never], other: ["OTHER ANSWER"] });
	const killed = box.begin([together(...Array(3).fill(background("work"))), never]);
	await until(() => box.model.of("work").length === 3);
	await killHost(box, killed);
	const [superseded, damaged, bare] = box.sessions();
	await box.delegate({ sessionId: superseded, task: "other" }, { args: ["--no-session"] });
	box.write(box.sessionPath(damaged, "run.json"), "{");
	rmSync(box.sessionPath(bare, "session.jsonl"));

	const host = await box.run([control("list"), delegate({ sessionId: "coder-3", task: "on" })], { args: ["-c"] });
	expect(host.requests()[0].text).toMatch(
		/Another host resumed coder-1.*OTHER ANSWER.*coder-2 cannot be read.*is damaged.*coder-3 \(work\): interrupted/s,
	);
	expect(host.results("subagent_control")[0].text).toMatch(/coder-2 cannot be shown: .*run.json is damaged/);
	expect(host.results()[0].text).toContain("session.jsonl, is missing");
});

test("an ignored file that a worktree agent wrote is kept, and named by the resume", async ({ box }) => {
	box.git("init");
	box.write(".gitignore", "*.log\n");
	box.model.script({ work: [call("write", { path: "notes.log", content: "kept" }), bash("sleep 300")] });
	const killed = box.begin([delegate({ agent: "coder", worktree: true, task: "work" })]);
	await until(() => box.running("sleep 300").length > 0);
	await killHost(box, killed);
	const { text, worktree } = await box.delegate({ sessionId: box.sessions()[0], task: "nothing" });
	expect([text, box.read(join(worktree.path, "notes.log"))]).toEqual([
		expect.stringContaining("only in the worktree: notes.log"),
		"kept",
	]);
});

test("a commit's hook ends with a killed pi, and the commit can be made again", async ({ box }) => {
	for (const args of ["init", "config user.name U", "config user.email u@localhost", "commit --allow-empty -m base"])
		box.git(...args.split(" "));
	writeFileSync(join(box.project, ".git/hooks/pre-commit"), `#!/bin/sh\ntest -e ${box.root}/quick || sleep 6543\n`, {
		mode: 0o755,
	});
	box.model.script({ work: [bash("touch made")] });
	const { sessionId } = await box.delegate({ agent: "coder", worktree: true, task: "work" });
	const commands = [`/agents commit ${sessionId} --branch new`, `/agents commit ${sessionId}`];
	for (const command of commands) {
		const host = box.start(["-p", command]);
		await until(() => box.running("sleep 6543").length > 0);
		host.process.kill("SIGKILL");
		await until(() => box.processes().length === 0);
	}
	box.write(join(box.root, "quick"), "");
	for (const command of commands) expect((await box.print(command)).code).toBe(0);
	expect([box.git("status", "--porcelain"), box.git("diff", "new"), box.git("ls-files")]).toEqual(["", "", "made"]);
});
