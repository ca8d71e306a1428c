import { join } from "node:path";
import { test as inProcess } from "../support/in-process.ts";
import { bash, control, delegate, expect, gate, never, test, together, until } from "../support/index.ts";

const background = (task, rest) => delegate({ agent: "coder", background: true, ...rest, task });
const after = (condition, reply) => () =>
	Promise.resolve(typeof condition === "function" ? until(condition) : condition).then(() => reply);
const hasEnded = (box, index) => () =>
	box.recorded()[index] && !["queued", "running"].includes(box.record(box.recorded()[index]).status);
const count = (text, part) => text.split(part).length - 1;

test("a background run returns at once, and each result arrives once, as it ends, holding a JSON host open", async ({
	box,
}) => {
	box.agent("behind", "background: true");
	const [fast, slow] = [gate("FAST RESULT"), gate("SLOW RESULT")];
	const opening = (held) => () => held.open() ?? "noted";
	box.model.script({ fast: [fast], slow: [slow] });
	const host = await box.run([
		together(background("fast"), delegate({ agent: "behind", task: "slow" })),
		opening(fast),
		opening(slow),
	]);

	expect(
		host.results().map(({ isError, text, sessionId }) => [isError, text.endsWith(`[subagent session: ${sessionId}]`)]),
	).toEqual([
		[false, true],
		[false, true],
	]);
	expect(host.reports()).toEqual([
		expect.stringMatching(/coder-1 \(fast\): completed.*FAST RESULT/s),
		expect.stringContaining("SLOW RESULT"),
	]);
	expect(host.requests().map(({ text }) => [count(text, "FAST RESULT"), count(text, "SLOW RESULT")])).toEqual([
		[0, 0],
		[0, 0],
		[1, 0],
		[1, 1],
	]);
});

test("a result wakes an idle host, its cost counts once, and other extensions hear of the run", async ({ box }) => {
	const listener =
		'export default (pi) => { for (const name of ["subagent:start", "subagent:end"]) pi.events.on(name, (data) => pi.appendEntry(name, data)); };';
	box.write(join(box.agentDir, "extensions/listener.js"), listener);
	const held = gate("LATE RESULT");
	box.model.script({ go: [background("work")], work: [held] });
	const host = box.rpc();
	await host.turn("go");
	held.open();
	await until(() => host.events.filter((event) => event.type === "agent_settled").length === 2);

	expect(box.model.of("go").at(-1).last).toContain("LATE RESULT");
	expect(await host.cost()).toBeCloseTo(0.04);
	const heard = (name) =>
		host.events.filter((event) => event.entry?.customType === name).map((event) => event.entry.data);
	expect(heard("subagent:start")).toMatchObject([{ agent: "coder", task: "work" }]);
	expect(heard("subagent:end")).toMatchObject([
		{ agent: "coder", task: "work", result: { status: "completed", output: "LATE RESULT" } },
	]);
	await host.quit();
});

test("a result that is ready reaches a busy host between its turns, and survives an abort", async ({ box }) => {
	const stuck = gate("never");
	box.model.script({
		go: [background("one"), after(hasEnded(box, 0), background("two")), stuck],
		one: ["ONE RESULT"],
		two: [after(stuck.reached, "TWO RESULT")],
	});
	const host = box.rpc();
	await host.say("go");
	expect((await stuck.reached).last).toContain("ONE RESULT");
	await until(hasEnded(box, 1));
	await host.send("abort");
	await until(() => host.reports().length === 2);
	await host.quit();
	expect(box.model.of("go")).toHaveLength(3);
});

inProcess("wait collects one result or all, and they are not sent again", async ({ box }) => {
	const held = gate("HELD RESULT");
	box.model.script({
		a: ["A RESULT"],
		b: [held],
		c: [
			after(
				held.reached.then(() => until(hasEnded(box, 1))),
				{ status: 400 },
			),
		],
	});
	const host = await box.run([
		together(background("a"), background("b"), background("c")),
		control("wait", "coder-1"),
		control("list"),
		() => held.open() ?? control("wait"),
		control("wait", "coder-1"),
	]);

	const [one, list, all, again] = host.results("subagent_control");
	expect(one.text).toContain("A RESULT");
	expect(list.text).toMatch(/coder-1 \(completed, 0:\d+, \$0.01\): a .*\ncoder-2 \(running/);
	expect(all).toMatchObject({ isError: true, text: expect.stringMatching(/HELD RESULT.*coder-3 failed/s) });
	expect(all.text).not.toContain("A RESULT");
	expect(again.text).toContain("A RESULT");
	expect(host.reports()).toEqual([]);
});

test("steering reaches the next request, all of it at once, and what comes too late is reported", async ({ box }) => {
	const [held, failing] = [gate("first draft"), gate({ status: 400 })];
	box.model.script({ work: [held, "steered answer"], doomed: [failing] });
	const steer = (handle, ...messages) => together(...messages.map((message) => control("steer", handle, message)));
	const host = await box.run([
		together(background("work"), background("doomed")),
		steer("coder-1", "while it starts"),
		after(Promise.all([held.reached, failing.reached]), steer("coder-1", "/left", "and right")),
		control("list"),
		() => held.open() ?? control("wait", "coder-1"),
		steer("coder-1", "too late"),
		together(steer("coder-2", "never read"), control("stop", "coder-2")),
	]);

	const [first, second] = box.model.of("work");
	expect(first.last).toContain("while it starts");
	expect(second.last).toBe("/left\n\nand right");
	const [waited, late, , stopped] = host.results("subagent_control").slice(-4);
	expect(waited.text).toContain("steered answer");
	expect(late).toMatchObject({ isError: true, text: expect.stringContaining("Not delivered") });
	expect(stopped.text).toContain('It ended before it read this message: "never read"');
});

inProcess("stop ends one run, with its partial output and its cost, and the others go on", async ({ box }) => {
	const other = gate("OTHER RESULT");
	box.model.script({
		go: [
			together(background("long"), background("other"), background("queued")),
			after(() => box.running("sleep 300").length > 0, control("stop", "coder-3")),
			control("stop", "coder-1"),
			() => other.open() ?? control("wait"),
			control("stop", "coder-2"),
		],
		long: [{ ...bash("sleep 300"), text: "PARTIAL" }],
		other: [other],
	});
	const host = box.rpc({ env: { PI_SUBAGENT_MAX_CONCURRENCY: "2" } });
	await host.turn("go");

	const [queued, stopped, rest, late] = host.results("subagent_control");
	expect(queued.text).toContain("It never got the task");
	expect(stopped.text).toMatch(new RegExp(`stopped.*PARTIAL\n\n\\[subagent session: ${box.sessions()[0]}\\]$`, "s"));
	expect(rest.text).toContain("OTHER RESULT");
	expect([stopped, late].map(({ text }) => text.includes("nothing was stopped"))).toEqual([false, true]);
	expect(host.reports()).toEqual([]);
	expect(await host.cost()).toBeCloseTo(0.08);
	await host.quit();
});

test("a subagent stays for its background children, and the top host sees, steers and stops them", async ({ box }) => {
	const held = gate(bash("true"));
	box.model.script({
		outer: [background("inner"), "premature", "still waiting", "final answer"],
		inner: [held, never],
	});
	const nested = "general-purpose-1/coder-1";
	const host = await box.run([
		delegate({ background: true, task: "outer" }),
		after(
			held.reached.then(() => until(() => box.model.of("outer").length === 2)),
			together(control("steer", nested, "from the top"), control("steer", "general-purpose-1", "hello")),
		),
		after(() => box.model.of("outer").length === 3, control("list")),
		() => held.open() ?? until(() => box.model.of("inner").length === 2).then(() => control("stop", nested)),
		control("wait"),
	]);

	const [, , list, stopped, waited] = host.results("subagent_control");
	expect(list.text).toContain(`${nested} (running`);
	expect(box.model.of("inner")[1].last).toBe("from the top");
	expect(box.model.of("outer")[2].last).toBe("hello");
	expect(stopped.text).toContain("was stopped");
	expect(box.model.of("outer")[3].last).toContain("coder-1 (inner): stopped");
	expect(waited.text).toContain("final answer");
});

test("a JSON host that is held open still ends on SIGTERM", async ({ box }) => {
	box.model.script({ work: [bash("sleep 300")] });
	const host = box.begin([background("work")]);
	await until(() => box.running("sleep 300").length > 0);
	host.process.kill("SIGTERM");
	await host.exited;
	expect(box.processes()).toEqual([]);
	expect(box.record(box.sessions()[0]).status).toBe("interrupted");
});

test("a new session interrupts the runs, gets none of their results, and they resume from the old one", async ({
	box,
}) => {
	box.model.script({
		go: [together(background("work"), delegate({ agent: "writer", task: "front" }))],
		work: [bash("sleep 300")],
		front: [never],
		fresh: [control("list")],
		back: [control("list"), delegate({ sessionId: "coder-1", task: "resume" })],
	});
	const host = box.rpc();
	await host.say("go");
	await until(() => box.running("sleep 300").length > 0 && box.model.of("front").length > 0);
	const { sessionFile } = await host.send("get_state");

	await host.send("new_session");
	expect(box.processes()).toHaveLength(1);
	await host.turn("fresh");
	expect(
		box.model
			.of("fresh")[1]
			.messages.map((message) => message.text)
			.slice(1),
	).toEqual(["fresh", "", "No subagent has run in this session."]);

	await host.send("switch_session", { sessionPath: sessionFile });
	await host.turn("back");
	expect(box.model.of("back")[0].text).toContain("coder-1 (work): interrupted");
	expect(
		box.model
			.of("back")[1]
			.last.match(/^\S+ \(\w+/gm)
			.sort(),
	).toEqual(["coder-1 (interrupted", "writer-1 (interrupted"]);
	expect(host.results().at(-1)).toMatchObject({ status: "completed", sessionId: box.sessions()[0] });
	await host.quit();
});

test("the trace has a track for each run, nested ones too, with spans that do not cross", async ({ box }) => {
	box.model.script({
		outer: [delegate({ agent: "coder", task: "inner" })],
		inner: [together(bash("echo a; sleep 0.1"), bash("echo b; sleep 0.1"))],
	});
	await box.delegate({ task: "outer" }, { env: { PI_SUBAGENT_TRACE: "out/trace.json" } });

	const { traceEvents } = JSON.parse(box.read("out/trace.json"));
	const tracks = traceEvents.filter((event) => event.name === "thread_name");
	const spansOf = ({ tid }) => traceEvents.filter((event) => event.ph === "X" && event.tid === tid);
	expect(
		tracks.map((track) => [
			track.args.name,
			spansOf(track)
				.map((span) => span.cat)
				.join(" "),
		]),
	).toEqual([
		["general-purpose-1: outer", "queue startup turn tool turn"],
		["general-purpose-1/coder-1: inner", "queue startup turn tool turn"],
		["general-purpose-1/coder-1 (parallel)", "tool"],
	]);
	for (const spans of tracks.map(spansOf)) {
		expect(
			spans.every(
				(span, index) => span.dur >= 0 && (index === 0 || spans[index - 1].ts + spans[index - 1].dur <= span.ts),
			),
		).toBe(true);
	}
});

test("results that a killed host owed its model are delivered, once, when its session is opened", async ({ box }) => {
	box.model.script({ quick: ["OWED RESULT"], slow: [never] });
	const killed = box.begin([
		together(background("quick"), background("slow"), bash("while kill -0 $PPID; do sleep 0.1; done")),
	]);
	await until(hasEnded(box, 0));
	killed.process.kill("SIGKILL");
	await until(() => box.processes().length === 0);

	await box.run([], { args: ["-c"] });
	const [{ text }] = (await box.run([], { args: ["-c"] })).requests();
	expect([count(text, "OWED RESULT"), count(text, "coder-2 (slow): interrupted")]).toEqual([1, 1]);
});

test("a run that was a session's only input is listed after a restart", async ({ box }) => {
	box.model.script({ work: [never] });
	const host = box.rpc();
	await host.say("/agent coder work");
	await until(() => box.model.of("work").length > 0);
	await host.quit();
	expect((await box.print("/agents", { args: ["-c"] })).stdout).toContain("coder-1 (interrupted");
});

inProcess("waiting for all keeps to pi's tool limit, and the rest follows", async ({ box }) => {
	box.model.script({ long: ["word ".repeat(8000)] });
	const host = await box.run([together(background("long"), background("long")), control("wait")]);
	expect(host.results("subagent_control")[0].text.length).toBeLessThan(50 * 1024);
	expect(host.reports()).toEqual([expect.stringContaining("coder-2")]);
});

inProcess(
	"a message is reported as unread if it comes in a limited run's last turn, or a nested run is stopped first",
	async ({ box }) => {
		box.agent("short", "maxTurns: 1");
		const [last, nested] = [gate("summary"), gate("never")];
		box.model.script({
			work: [bash("true"), last],
			outer: [delegate({ agent: "coder", task: "inner" })],
			inner: [nested],
		});
		const handle = "general-purpose-1/coder-1";
		const host = await box.run([
			together(background("work", { agent: "short" }), background("outer", { agent: "general-purpose" })),
			after(
				Promise.all([last.reached, nested.reached]),
				together(control("steer", "short-1", "one"), control("steer", handle, "two")),
			),
			() => last.open() ?? together(control("wait", "short-1"), control("stop", handle)),
		]);
		expect(
			host
				.results("subagent_control")
				.slice(2)
				.map((result) => /before it read this message: "(.*)"/.exec(result.text)?.[1]),
		).toEqual(["one", "two"]);
	},
);
