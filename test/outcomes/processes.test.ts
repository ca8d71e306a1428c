// Faults and limits of the processes themselves.
import { chmodSync, mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { inChild, inHost } from "../support/faults.ts";
import { bash, control, delegate, expect, gate, test, together, until } from "../support/index.ts";
import { isAlive } from "../support/processes.ts";

const LIMIT_MS = 8000;

test("time for which the host or the whole tree is suspended counts toward neither timeout", async ({ box }) => {
	const gates = { host: gate("the answer"), tree: gate("the answer") };
	box.model.script({ host: [gates.host], tree: [gates.tree] });
	const env = { PI_SUBAGENT_ACTIVITY_TIMEOUT_MS: String(LIMIT_MS), PI_SUBAGENT_HARD_TIMEOUT_MS: String(LIMIT_MS) };
	const hosts = ["host", "tree"].map((task) => box.begin([delegate({ agent: "coder", task })], { env }));
	await Promise.all([gates.host.reached, gates.tree.reached]);
	const tree = box.children().find(({ parent }) => parent === hosts[1].process.pid);
	const pids = [...hosts.map((host) => host.process.pid), tree.pid];

	for (const pid of pids) process.kill(pid, "SIGSTOP");
	gates.host.open();
	// The length of the suspension is the input here.
	await delay(LIMIT_MS + 500);
	for (const pid of pids) process.kill(pid, "SIGCONT");
	await hosts[0].exited;
	gates.tree.open();
	for (const host of hosts)
		expect((await host.exited).results()[0]).toMatchObject({ status: "completed", output: "the answer" });
});

test("a schema whose pattern backtracks fails the run at the time limit of validation", async ({ box }) => {
	box.model.script({ work: [JSON.stringify(`${"a".repeat(80)}b`)] });
	const result = await box.delegate({ schema: { type: "string", pattern: "^(a+)+$" }, task: "work" });
	expect(result).toMatchObject({ status: "failed", text: expect.stringContaining("against the schema took over 5 s") });
});

test("a second pi that opens the session shows a foreground run as going in the first, and cannot act on it", async ({
	box,
}) => {
	const held = gate("THE RESULT");
	box.model.script({ go: [delegate({ agent: "coder", task: "work" })], work: [held] });
	const first = box.rpc();
	const turn = first.turn("go");
	await held.reached;
	const calls = [control("list"), control("steer", "coder-1", "x"), control("stop", "coder-1"), control("wait")];
	const second = await box.run(calls, { args: ["-c"], leavesProcesses: true });

	const where = `running in another pi (process ${first.process.pid})`;
	expect(second.results("subagent_control").map((result) => result.text)).toEqual(
		Array(4).fill(expect.stringContaining(where)),
	);
	expect(second.results("subagent_control")[0].text).toContain("coder-1 (running");
	expect(second.requests()[0].text).not.toContain("interrupted");
	held.open();
	await turn;
	expect(first.results()[0].output).toBe("THE RESULT");
	await first.quit();
});

test("turns are those of the latest call, before and after a restart", async ({ box }) => {
	box.model.script({ first: [bash("true"), bash("true")], second: ["once"] });
	const again = delegate({ sessionId: "coder-1", task: "second" });
	const live = await box.run([delegate({ agent: "coder", task: "first" }), again]);
	const [{ sessionId, details }] = live.results().slice(1);
	const session = join(box.root, "host.jsonl");
	const entry = (id, parentId, customType, data) => ({
		type: "custom",
		id,
		parentId,
		customType,
		data,
		timestamp: new Date().toISOString(),
	});
	const entries = [
		{ type: "session", version: 3, id: "host", cwd: box.project },
		entry("a", null, "subagent-run", { sessionId, handle: "coder-1" }),
		entry("b", "a", "subagent-owed", { sessionId, isOwed: true }),
	];
	box.write(session, entries.map((one) => `${JSON.stringify(one)}\n`).join(""));
	await box.run([], { args: ["--session", session] });

	const stored = box
		.read(session)
		.split("\n")
		.find((line) => line.includes('"subagent-result"'));
	expect(JSON.parse(stored).details).toMatchObject(details);
	expect([details.turns, box.record(sessionId).turns]).toEqual([1, 4]);
});

test("tree-kill ends a live child's descendants, and the sweep does where it cannot run or hangs", async ({ box }) => {
	const bin = join(box.root, "bin");
	mkdirSync(bin);
	const real = (name) => [`/usr/bin/${name}`, `/bin/${name}`].find(box.has);
	for (const name of ["sleep", "env"]) symlinkSync(real(name), join(bin, name));
	const log = join(box.root, "debug.log");
	box.model.script({ work: [bash("env -i /bin/sleep 303 & echo $! > pid; sleep 300")] });
	const stopped = async () => {
		const stop = () => until(() => box.running("sleep 300").length > 0).then(() => control("stop", "coder-1"));
		const host = await box.run([delegate({ agent: "coder", background: true, task: "work" }), stop], {
			env: { PATH: bin, PI_SUBAGENT_DEBUG: log },
		});
		expect(host.results("subagent_control")[0].text).toContain("was stopped");
		expect(isAlive(Number(box.read("pid")))).toBe(false);
	};

	await stopped();
	expect(box.read(log)).toMatch(/ending the tree of process \d+: Error: spawn ps ENOENT/);
	chmodSync(box.write(join(bin, "ps"), `#!/bin/sh\necho "$@" >> ${box.root}/asked\nexec ${real("ps")} "$@"\n`), 0o755);
	await stopped();
	expect(box.read(join(box.root, "asked"))).toContain(`--ppid ${box.read("pid")}`);
	// A `ps` that hangs stands in for a slow `taskkill`. It ends when tree-kill's thread does, which closes its input.
	box.write(join(bin, "ps"), "#!/bin/sh\nread _\n");
	await stopped();
	expect(box.read(log)).toMatch(/ending the tree of process \d+: AbortError/);
});

test("a host that is out of file descriptors says so", async ({ box }) => {
	// A few are left free: enough for a session's files, and not for a child's pipes.
	inHost(
		box,
		`const fs = require("node:fs"), taken = [];
		pi.events.on("subagent:start", () => {
			try { for (;;) taken.push(fs.openSync("/dev/null")); } catch {}
			for (const descriptor of taken.splice(0, 3)) fs.closeSync(descriptor);
		});
		pi.events.on("subagent:end", () => taken.splice(0).forEach((descriptor) => fs.closeSync(descriptor)));`,
	);
	const options = { prefix: ["prlimit", "--nofile=256"], env: { PI_SUBAGENT_EARLY_START: "false" } };
	const { status, text } = await box.delegate({ task: "work" }, options);
	expect([status, text]).toEqual([
		"failed",
		expect.stringMatching(/Could not start .*EMFILE.*too many files open.*never got the task/s),
	]);
	expect(text).not.toContain("PI_SUBAGENT_COMMAND");
});

test("a hook that prints 1 GB does not grow its child by that, and its exit code still counts", async ({ box }) => {
	box.useRealStart();
	const command = "head -c 1G /dev/zero; echo NO >&2; exit 2";
	box.agent("hooked", `hooks: ${JSON.stringify({ PreToolUse: [{ hooks: [{ type: "command", command }] }] })}`);
	const peak = () => /VmHWM:\s+(\d+)/.exec(box.read(`/proc/${box.children()[0].pid}/status`))[1];
	box.model.script({ work: [bash("true"), peak] });
	const { output } = await box.delegate({ agent: "hooked", task: "work" });
	expect(box.model.of("work")[1].last).toBe("NO");
	expect(Number(output) / 1024).toBeLessThan(400);
});

test("a message from the child that is not valid fails its run, and no other", async ({ box }) => {
	inChild(
		box,
		'if (process.env.PI_CURRENT_AGENT_NAME === "coder") pi.on("turn_start", () => void process.send({ subagent: { message: { type: "tally" } } }));',
	);
	const host = await box.run([together(delegate({ agent: "coder", task: "a" }), delegate({ task: "b" }))]);
	expect(host.results()).toMatchObject([
		{ status: "failed", text: expect.stringContaining("not valid (tally") },
		{ status: "completed" },
	]);
});

test("a check or a hook that a stop ends is not said to have failed", async ({ box }) => {
	box.agent("checked", "check: sleep 300");
	box.agent("hooked", "hooks: { Stop: [{ hooks: [{ type: command, command: sleep 300 }] }] }");
	const stop = () =>
		until(() => box.running("sleep 300").length === 2).then(() =>
			together(control("stop", "checked-1"), control("stop", "hooked-1")),
		);
	const host = await box.run([
		together(...["checked", "hooked"].map((agent) => delegate({ agent, background: true, task: "work" }))),
		stop,
	]);
	const [checked, hooked] = host.results("subagent_control").map((result) => result.text);
	expect(checked).toContain("was not run on the final state");
	expect(checked + hooked).not.toContain("failed");
});
