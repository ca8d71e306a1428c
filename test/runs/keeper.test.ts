// Runs that outlive pi, through real hosts, keepers and children.
import { globSync, readdirSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { hasBubblewrap, hasTmux } from "../support/engines.ts";
import { sh } from "../support/files.ts";
import { bash, control, delegate, expect, gate, never, parseLines, test, together, until } from "../support/index.ts";
import { startTerminal } from "../support/terminal.ts";

const detached = (task, more) => delegate({ agent: "coder", detach: true, task, ...more });
const background = (task) => delegate({ agent: "coder", background: true, task });
const detach = async (box, options, task, more) =>
	(await box.print(task, { args: ["--subagent", `${options} --detach`], ...more })).stdout.trim();
// Unlike a recursive `readdirSync`, a glob does not fail when a folder is removed while it is being listed.
const liveFiles = (box) =>
	globSync("**", { cwd: box.agentDir }).filter((path) => /\/(live|order|follower)-|^subagent-kept\/./.test(path));
const untilAllIsGone = (box) =>
	until(
		() => box.processes().length + liveFiles(box).length === 0,
		() => JSON.stringify([box.processes(), liveFiles(box)]),
	);
const conversationOf = (box) => parseLines(sh(box, `cat ${box.agentDir}/sessions/*/*.jsonl`));
const kill = async (host) => {
	host.process.kill("SIGKILL");
	await host.exited;
};

test("a script detaches a run, any pi lists and steers it, and wait gives what --subagent would have", async ({
	box,
}) => {
	const held = gate(bash("echo made > made"));
	box.model.script({ work: [held], "use JSON": ['{"ok":true}'], stuck: [never] });
	box.write("schema.json", `\ufeff${JSON.stringify({ type: "object", required: ["ok"] })}`);
	const id = await detach(box, "", "work", {
		args: [
			"--model",
			"scripted/main",
			"--api-key",
			"sk-only-in-memory",
			"--subagent",
			"coder --detach --schema schema.json --check 'test -e made'",
		],
	});
	await held.reached;
	expect(JSON.parse((await box.print("/agents --json")).stdout).runs).toMatchObject([
		{ sessionId: id, status: "running", detached: true },
	]);
	expect(sh(box, `grep -rl sk-only-in-memory ${box.root} ${box.env.TMPDIR}/pi-subagent-* || true`)).toBe("");
	const steering = await box.run([control("steer", id, "use JSON")], { leavesProcesses: true });
	expect(steering.results("subagent_control")[0].text).toContain("will read it");
	const waiting = box.start(["-p", `/agents wait ${id} --json`]);
	await until(() => waiting.stderr.includes("started"));
	held.open();
	const { code, stdout } = await waiting.exited;
	expect([code, JSON.parse(stdout)]).toMatchObject([0, { status: "completed", data: { ok: true }, files: ["made"] }]);
	await untilAllIsGone(box);
	expect(JSON.parse((await box.print("/agents cost --json")).stdout)).toMatchObject({
		costUsd: 0.02,
		byAgent: [{ name: "coder" }],
	});
	await box.print(`/agents undo ${id}`);
	expect(box.has("made")).toBe(false);

	const late = await detach(box, "coder", "stuck", { env: { PI_SUBAGENT_DETACHED_TIMEOUT_MS: "1000" } });
	expect(await box.print(`/agents wait ${late}`)).toMatchObject({
		code: 1,
		stdout: "",
		stderr: expect.stringContaining("(PI_SUBAGENT_DETACHED_TIMEOUT_MS)"),
	});
	await untilAllIsGone(box);
});

test("after SIGKILL of the host only the detached run goes on, and two pis get its result and cost once", async ({
	box,
}) => {
	const [first, second] = [gate(bash("true")), gate("the answer")];
	box.model.script({
		go: [together(detached("long"), background("short"))],
		long: [bash("true"), first, second],
		short: [bash("sleep 4321")],
	});
	const host = box.rpc();
	await host.turn("go");
	await Promise.all([first.reached, until(() => box.running("sleep 4321").length > 0)]);
	await kill(host);
	await until(() => box.running("sleep 4321").length === 0 && box.children().length === 1);
	first.open();
	await second.reached;

	const pis = [box.rpc({ args: ["-c"] })];
	await until(
		() =>
			pis[0].notices().length > 0 && conversationOf(box).some(({ content }) => /coder-2.*interrupted/.test(content)),
	);
	pis.push(box.rpc({ args: ["-c"] }));
	await pis[1].cost();
	expect(pis[0].notices()).toEqual(["Agents: 1 running, 1 interrupted. /agents lists them, and g there resumes one."]);
	second.open();
	await until(() => box.keepers().length === 0 && pis.some((pi) => pi.reports().length > 0));
	for (const pi of pis) await pi.turn("anything");
	for (const pi of pis) pi.process.stdin.end();
	await untilAllIsGone(box);
	const entries = conversationOf(box);
	expect(
		entries.filter(({ customType }) => customType === "subagent-result").map(({ details }) => details.status),
	).toEqual(["interrupted", "completed"]);
	expect(
		entries
			.filter(({ type }) => type === "usage")
			.map(({ note }) => note.split(" ")[0])
			.sort(),
	).toEqual(["coder-1", "coder-1", "coder-1", "coder-2"]);
});

test("a permission question waits for a person, and what was allowed for the run holds with no host", async ({
	box,
}) => {
	box.agent("careful", "permissionMode: ask");
	const held = gate(bash("touch two"));
	box.model.script({ work: [bash("touch one"), held] });
	await box.run([detached("work", { agent: "careful" }), control("wait")], { leavesProcesses: true });
	await until(() =>
		liveFiles(box).some(
			(path) => /live-\d+.json$/.test(path) && box.read(join(box.agentDir, path)).includes("touch one"),
		),
	);
	const leaving = box.rpc({ args: ["-c"] });
	await leaving.nextQuestion();
	expect(leaving.notices()[0]).toContain("1 waiting for an answer");
	leaving.process.stdin.end();
	await leaving.exited;

	const answering = box.rpc({ args: ["-c"] });
	await answering.nextQuestion();
	expect(box.has("one")).toBe(false);
	await answering.answer("Allow for this run");
	await held.reached;
	await kill(answering);
	held.open();
	await until(() => box.processes().length === 0);
	expect([box.has("one"), box.has("two"), box.record(box.sessions()[0]).status]).toEqual([true, true, "completed"]);
});

test("a run that is detached before any message reaches `pi -c`, and `stop all` elsewhere names it", async ({
	box,
}) => {
	const held = gate("THE RESULT");
	box.model.script({ work: [held] });
	const host = box.rpc();
	await host.say("/agent coder --detach work");
	await held.reached;
	await kill(host);
	const [id] = box.sessions();
	const elsewhere = await box.print("/agents stop all", { args: ["--no-session"] });
	expect(elsewhere.stdout).toMatch(new RegExp(`other conversations go on.*running, detached.*${id}`, "s"));
	expect((await box.print(`/agents undo ${id}`, { args: ["--no-session"] })).stderr).toContain(
		"running in the background",
	);
	held.open();
	await untilAllIsGone(box);
	const back = await box.run([], { args: ["-c"] });
	expect(back.requests()[0].text.split("THE RESULT")).toHaveLength(2);
});

test("a host and its keeper share one concurrency limit and one cost cap", async ({ box }) => {
	const held = gate(bash("true"));
	box.model.script({
		go: [background("kept"), delegate({ agent: "writer", task: "here" })],
		kept: [held, "kept done"],
		here: [bash("true"), bash("true")],
	});
	const host = box.rpc({ env: { PI_SUBAGENT_MAX_CONCURRENCY: "1", PI_SUBAGENT_MAX_COST_USD: "0.025" } });
	const turn = host.turn("go");
	await held.reached;
	await until(() => liveFiles(box).some((path) => path.endsWith(".waiting")));
	expect(box.model.of("here")).toEqual([]);
	held.open();
	await turn;
	expect([host.results()[1].status, box.model.of("here").length]).toEqual(["limited", 2]);
	await host.quit();
	expect(liveFiles(box)).toEqual([]);
});

test("a subagent cannot detach a run, and a confined one cannot send an order", async ({ box }) => {
	box.agent("boss", "tools: subagent");
	box.agent("confined", "sandbox: workspace-write");
	const forge = `for folder in ${box.sessionPath("")}/*/ ${box.sessionPath("")}; do touch "$folder/order-forged"; done; echo tried`;
	box.model.script({ nest: [detached("x")], forge: [bash(forge)] });
	await box.delegate({ agent: "boss", task: "nest" });
	expect(box.model.of("nest")[1].last).toContain("A subagent cannot detach a run");
	if (!hasBubblewrap()) return;
	const id = await detach(box, "confined", "forge");
	expect((await box.print(`/agents wait ${id}`)).code).toBe(0);
	expect(box.model.of("forge")[1].last).toContain("tried");
	await untilAllIsGone(box);
});

const moments = await fc.sample(fc.tuple(fc.integer({ min: 0, max: 3 }), fc.integer({ min: 0, max: 150 })), {
	seed: 26,
	numRuns: Number(process.env.KILL_RUNS ?? 6),
});

test.for(moments.map((moment, index) => [["host", "keeper", "child"][index % 3], ...moment]))(
	"SIGKILL of the %s after request %i and %i ms gives a true outcome, once, and a session that resumes",
	async ([victim, requests, delayMs], { box }) => {
		const last = gate("all done");
		box.model.script({
			go: [detached("work")],
			work: [bash("touch a"), bash("touch b; sleep 0.1"), bash("touch c"), last],
			again: ["resumed"],
		});
		const host = box.rpc();
		await host.turn("go");
		// A child that is killed before it has said anything is replaced by another.
		await until(
			() => box.model.of("work").length >= Math.max(requests, Number(victim === "child")) && box.children().length > 0,
			undefined,
			5,
		);
		// The pause only picks the moment of the kill, and nothing depends on its length.
		await new Promise((resolve) => setTimeout(resolve, delayMs));
		process.kill({ host: host.process, keeper: box.keepers()[0], child: box.children()[0] }[victim].pid, "SIGKILL");
		if (victim === "host") last.open();
		await until(() => box.keepers().length + box.children().length === 0);
		await kill(host);

		const next = await box.run([control("undo", "coder-1"), delegate({ sessionId: "coder-1", task: "again" })], {
			args: ["-c"],
		});
		const entries = conversationOf(box);
		const status = { host: "completed", keeper: "interrupted", child: "failed" }[victim];
		expect(
			entries.filter(({ customType }) => customType === "subagent-result").map(({ details }) => details.status),
		).toEqual([status]);
		const logged = parseLines(sh(box, `cat ${box.sessionPath(box.sessions()[0])}/spending-*`)).length - 1;
		expect(entries.filter(({ type, note }) => type === "usage" && note.includes("@")).length).toBe(logged);
		expect([next.results()[0].status, readdirSync(box.project), liveFiles(box)]).toEqual(["completed", [], []]);
	},
);

test.skipIf(!hasTmux())(
	"in a terminal, runs survive a reload, are detached by a key or at the quit, and are found again",
	async ({ box }) => {
		box.agent("short", "maxTurns: 2");
		const held = gate("kept answer");
		box.model.script({
			go: [delegate({ agent: "short", task: "front" })],
			...{
				front: [bash("until test -e open; do sleep 0.05; done; touch finished")],
				"You were moved": [bash("true"), "last words"],
			},
			...{ kept: [held], second: [never], third: [never], "You were interrupted": ["went on"] },
		});
		const terminal = await startTerminal(box, { columns: 80, rows: 24 });
		await terminal.enter("go");
		await terminal.see("$ until test");
		terminal.press("Down");
		await terminal.see("t detach");
		terminal.press("t");
		await terminal.see("once its command has finished");
		box.write("open", "");
		await terminal.see(/short-1 (was )?limited/);
		expect(box.has("finished")).toBe(true);

		await terminal.enter("/agent coder kept");
		await held.reached;
		await terminal.enter("/reload");
		await terminal.see(/Reloaded.*coder-1 +kept/s);
		held.open();
		await terminal.see(/coder-1 completed.*kept answer.*done/s);

		await terminal.enter("/agent coder second");
		await until(() => box.model.of("second").length > 0);
		terminal.tmux("set", "remain-on-exit", "on");
		await terminal.enter("/quit");
		await terminal.see("Keep it running? [y/N]");
		terminal.press("y", "Enter");
		await until(() => /1 agent will go on.*\/agents wait/s.test(terminal.screen("-S", "-50")));
		terminal.tmux("kill-server");

		const closing = await startTerminal(box, { columns: 80, rows: 24, first: "Agents: 1 running." });
		await closing.enter("/agent writer third");
		await until(() => box.model.of("third").length > 0);
		closing.tmux("kill-server");
		await until(() => box.children().length === 1 && box.keepers().length === 1);

		const next = await startTerminal(box, { columns: 80, rows: 24, first: "Agents: 1 running, 1 interrupted." });
		await next.enter("/agents");
		await next.see(/→ writer-1 +interrupted.*coder +running, detached.*g continue/s);
		next.press("g");
		await next.see("went on");
		await next.enter(`/agents stop ${box.sessions().find((id) => box.record(id).status === "running")}`);
		await next.see("Stopped");
		await next.quit();
		expect(liveFiles(box)).toEqual([]);
	},
);
