// In every fault the result is true, the session resumes with what it had, the slot is free and no process is left.
import { chmodSync, mkdirSync, renameSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { inChild, inHost } from "../support/faults.ts";
import { bash, call, delegate, expect, gate, never, PI, test, together, until } from "../support/index.ts";

const ONE_SLOT = { PI_SUBAGENT_MAX_CONCURRENCY: "1" };
const WORK = [
	bash("echo finished step"),
	{ ...bash("setsid sleep 301 >/dev/null 2>&1 & sleep 300"), text: "partial words" },
];
const resume = delegate({ sessionId: "coder-1", task: "resume" });
const isSleeping = (box) => until(() => box.running("sleep 300").length > 0 && box.running("sleep 301").length > 0);

function expectResumedWithWork(box) {
	const { text } = box.model.of("resume")[0];
	expect(text).toContain("finished step\n");
	expect(text).toContain("partial words");
}

for (const signal of ["SIGKILL", "SIGTERM", "SIGHUP", "SIGINT"]) {
	test(`the host gets ${signal} in the middle of a nested command`, async ({ box }) => {
		if (signal === "SIGKILL") box.useWarmStart();
		box.model.script({ outer: [delegate({ agent: "coder", task: "work" })], work: WORK, resume: [] });
		const host = box.begin([delegate({ task: "outer" })]);
		await isSleeping(box);
		host.process.kill(signal);
		await host.exited;
		await until(() => box.processes().length === 0);

		const [outer, inner] = box.sessions();
		const next = await box.run([
			call("subagent_control", { action: "wait", sessionId: outer }),
			together(delegate({ sessionId: outer, task: "on" }), delegate({ sessionId: inner, task: "resume" })),
		]);
		expect(next.results("subagent_control")[0].text).toContain("was interrupted");
		expect(next.results().map((result) => result.status)).toEqual(["completed", "completed"]);
		expectResumedWithWork(box);
	});
}

test("the host is killed before its child has loaded the bridge", async ({ box }) => {
	box.useWarmStart();
	const host = box.begin([delegate({ task: "work" })]);
	await until(() => box.children().length > 0);
	host.process.kill("SIGKILL");
	await until(() => box.processes().length === 0);
	expect(box.model.requests).toEqual(host.requests());
});

test("the child gets SIGKILL, with no ps on the PATH", async ({ box }) => {
	const bin = join(box.root, "bin");
	mkdirSync(bin);
	for (const name of ["sleep", "setsid"])
		symlinkSync([`/usr/bin/${name}`, `/bin/${name}`].find(box.has), join(bin, name));
	box.model.script({ work: WORK, resume: [] });
	const running = box.run([delegate({ agent: "coder", task: "work" }), resume], { env: { ...ONE_SLOT, PATH: bin } });
	await isSleeping(box);
	process.kill(box.children()[0].pid, "SIGKILL");

	const [killed, resumed] = (await running).results();
	expect(killed).toMatchObject({ status: "failed", isError: true, costUsd: 0.02 });
	expect(killed.text).toMatch(
		/killed by SIGKILL.*To go on, call subagent.*Partial output:\npartial words\n\n\[subagent session: /s,
	);
	expect(resumed.status).toBe("completed");
	expectResumedWithWork(box);
});

test("an abort sends SIGTERM to the tree, and SIGKILL to a child and a command that ignore it", async ({ box }) => {
	box.useWarmStart();
	inChild(
		box,
		'pi.on("agent_start", () => { process.removeAllListeners("SIGTERM"); process.on("SIGTERM", () => {}); });',
	);
	const stubborn = "(trap 'touch got-term' TERM; touch ready; while true; do env -i /bin/sleep 1; done)";
	box.model.script({
		go: [delegate({ agent: "coder", task: "work" })],
		work: [WORK[0], { ...bash(stubborn), text: "partial words" }],
		next: [resume],
		resume: [],
	});
	const host = box.rpc({ env: ONE_SLOT });
	await host.say("go");
	await until(() => box.has("ready"));
	await host.send("abort");

	expect(host.results()[0]).toMatchObject({ status: "stopped", isError: true });
	expect(box.has("got-term")).toBe(true);
	expect(box.busy().map(({ pid }) => pid)).toEqual([host.process.pid]);
	await host.turn("next");
	expectResumedWithWork(box);
	await host.quit();
});

test("a child that answers but never exits, prints stray lines and leaves a process holding its stdout", async ({
	box,
}) => {
	const holder = 'require("node:child_process").spawn("sleep", ["300"], { detached: true, stdio: "inherit" });';
	const stray =
		'require("node:fs").writeSync(1, \'stray\\n{"type":"agent_settled"}\\n{"type":"message_update"\\nnull\\nno newline \');';
	inChild(box, `setInterval(() => {}, 1000); pi.on("turn_start", () => { ${stray} ${holder} });`);
	box.model.script({ work: [bash("setsid sleep 301 &"), "the answer"] });
	const host = await box.run([delegate({ agent: "coder", task: "work" }), resume], { env: ONE_SLOT });
	expect(host.results().map((result) => result.output)).toEqual(["the answer", "done"]);
});

test("keepProcesses spares what an agent left running, and no run ends another's processes", async ({ box }) => {
	box.agent("server", "keepProcesses: true");
	box.model.script({ serve: [bash("sleep 300 >/dev/null 2>&1 &")], other: [bash("sleep 301 >/dev/null 2>&1 &")] });
	await box.run([delegate({ agent: "server", task: "serve" }), delegate({ agent: "coder", task: "other" })], {
		leavesProcesses: true,
	});
	expect(box.processes().map((one) => one.command)).toEqual(["sleep 300"]);
});

test("what the provider does is reported as it was", async ({ box }) => {
	let attempts = 0;
	box.model.script({
		resume: [],
		error: [
			{ ...bash("true"), text: "got this far" },
			{ status: 400, text: "no such feature" },
		],
		retried: [() => (attempts++ === 0 ? { status: 503, text: "overloaded" } : "second try")],
		cut: [{ text: "half an ans", stop: "length", tokens: 10 }],
		blocks: [{ texts: ["block one", "block two"], thinking: "private" }],
	});
	const calls = ["error", "retried", "cut"].map((task) => delegate({ agent: "coder", task }));
	const host = await box.run([
		together(...calls, delegate({ agent: "coder", model: "claude/opus", task: "blocks" })),
		resume,
	]);

	const [error, retried, cut, blocks, resumed] = host.results();
	expect([error, retried, cut, blocks, resumed].map((result) => result.status)).toEqual([
		"failed",
		"completed",
		"failed",
		"completed",
		"completed",
	]);
	expect(error.text).toMatch(/no such feature.*got this far/s);
	expect(retried.output).toBe("second try");
	expect(cut.text).toMatch(/cut off at the model's output limit.*half an ans/s);
	expect(blocks.output).toBe("block one\n\nblock two");
});

test("a child that has no API key, cannot load an extension or cannot be started fails with the cause", async ({
	box,
}) => {
	box.useWarmStart();
	const failure = async (env) => (await box.delegate({ task: "work" }, { env })).text;
	const wrapper = box.write("wrapper", `#!/bin/sh\nunset HOST_ONLY_KEY\nexec "${process.execPath}" "${PI}" "$@"\n`);
	chmodSync(wrapper, 0o755);
	box.write(
		join(box.agentDir, "models.json"),
		box.read(join(box.agentDir, "models.json")).replaceAll('"apiKey":"scripted"', '"apiKey":"$HOST_ONLY_KEY"'),
	);
	expect(await failure({ HOST_ONLY_KEY: "k", PI_SUBAGENT_COMMAND: wrapper })).toMatch(
		/API key.*scripted.*never got the task/s,
	);

	box.providers();
	expect(await failure({ PI_SUBAGENT_COMMAND: "/no/such/pi" })).toMatch(/Could not start \/no\/such\/pi: .*ENOENT/);
	inChild(box, 'throw new Error("bad extension");');
	expect(await failure()).toMatch(/exited with code 1.*bad extension/s);
});

test("silence and a long run time out; a nested child's progress and the queue do not count", async ({ box }) => {
	// Long enough for pi to start on a busy machine, which counts as silence.
	const limit = 10_000;
	const ticking = (seconds) => bash(`for i in $(seq ${seconds}); do echo $i; sleep 1; done`);
	box.model.script({
		silent: [never],
		outer: [delegate({ agent: "coder", task: "inner" })],
		inner: [ticking(12)],
		endless: [ticking(300)],
		queued: [],
	});
	const [quiet, hard] = await Promise.all([
		box.run([together(...["silent", "outer", "queued"].map((task) => delegate({ task })))], {
			env: { PI_SUBAGENT_ACTIVITY_TIMEOUT_MS: String(limit), PI_SUBAGENT_MAX_CONCURRENCY: "2" },
			leavesProcesses: true,
		}),
		box.run([together(...["endless", "queued"].map((task) => delegate({ agent: "coder", task })))], {
			env: { PI_SUBAGENT_HARD_TIMEOUT_MS: String(limit), ...ONE_SLOT },
			leavesProcesses: true,
		}),
	]);
	expect(quiet.results().map((result) => result.status)).toEqual(["timed_out", "completed", "completed"]);
	expect(quiet.results()[0].text).toContain("PI_SUBAGENT_ACTIVITY_TIMEOUT_MS");
	expect(hard.results().map((result) => result.status)).toEqual(["timed_out", "completed"]);
	expect(hard.results()[0].text).toContain("PI_SUBAGENT_HARD_TIMEOUT_MS");
	expect(box.processes()).toEqual([]);
});

test.skipIf(process.platform !== "linux")(
	"a full disk ends the run with a clear error, before a tool acts unrecorded",
	async ({ box }) => {
		const full = gate(bash("touch unrecorded"));
		box.model.script({ work: [WORK[0], full], resume: [] });
		const running = box.run([delegate({ agent: "coder", task: "work" })]);
		await full.reached;
		const [sessionId] = box.sessions();
		const stored = box.sessionPath(sessionId, "session.jsonl");
		await until(() => box.read(stored).includes('"toolResult"'));
		renameSync(stored, `${stored}.kept`);
		symlinkSync("/dev/full", stored);
		full.open();

		const [result] = (await running).results();
		expect(result).toMatchObject({ status: "failed", text: expect.stringContaining("The disk is full") });
		expect(box.has("unrecorded")).toBe(false);
		renameSync(`${stored}.kept`, stored);
		await box.delegate({ sessionId, task: "resume" });
		expect(box.model.of("resume")[0].text).toContain("finished step\n");
	},
);

test("a host with a small heap takes a child's output of more than that heap", async ({ box }) => {
	box.model.script({ work: [{ text: "0123456789abcde\n".repeat(5_000_000), pieceLength: 1_000_000 }] });
	// Only the host has the limit: the child must hold its own conversation.
	const { NODE_OPTIONS } = box.env;
	inHost(box, `process.env.NODE_OPTIONS = ${JSON.stringify(NODE_OPTIONS)};`);
	const result = await box.delegate(
		{ task: "work" },
		{ env: { NODE_OPTIONS: `${NODE_OPTIONS} --max-old-space-size=75` } },
	);
	expect(result).toMatchObject({ status: "completed", text: expect.stringContaining("of 76.3MB") });
});

test("a host that was suspended for longer than the activity timeout does not end its busy child", async ({ box }) => {
	box.model.script({ work: [bash("touch began; for i in $(seq 22); do echo $i; sleep 0.5; done; touch over")] });
	const host = box.begin([delegate({ agent: "coder", task: "work" })], {
		env: { PI_SUBAGENT_ACTIVITY_TIMEOUT_MS: "10000" },
	});
	await until(() => box.has("began"));
	host.process.kill("SIGSTOP");
	await until(() => box.has("over"));
	host.process.kill("SIGCONT");
	expect((await host.exited).results()[0].status).toBe("completed");
});
