import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { beforeEach } from "vitest";
import { UNPRIVILEGED } from "../support/faults.ts";
import { bash, delegate, expect, gate, PI, test, together, until } from "../support/index.ts";
import { processIds } from "../support/processes.ts";

beforeEach(({ box }) => box.useWarmStart());

const pids = (processes) => processes.map(({ pid }) => pid);

/** Returns what each of our processes was started as, so far. */
function spyOnStarts(box) {
	const log = box.write(join(box.root, "started"), "");
	const code = `if (process.env.PI_SUBAGENT_MARKS && require("node:worker_threads").isMainThread)
		require("node:fs").appendFileSync(${JSON.stringify(log)}, require("node:path").basename(process.argv[1]) + " ");`;
	box.preload(code);
	return () => box.read(log).split(" ").filter(Boolean);
}

test("each later call is served by the spare, with its own flags, variables, place and prompt, and today's files and keys", async ({
	box,
}) => {
	box.git("init");
	box.write("sub/file", "");
	const [waited, served] = [[], []];
	const fromSpare = (reply, meanwhile) => async () => {
		await until(() => box.children().length === 0 && box.blanks().length > 0);
		waited.push(pids(box.blanks()));
		meanwhile?.();
		return reply;
	};
	const look = () => {
		served.push(pids(box.children()));
		return bash("echo $PI_CURRENT_AGENT_NAME $PI_SUBAGENT_DEPTH $PI_CAN_DELEGATE $PREFIXED $PWD");
	};
	const change = () => {
		box.agent("new", "tools: bash\nmodel: scripted/second");
		box.write("AGENTS.md", "A NEW RULE");
		box.settings({ shellCommandPrefix: "PREFIXED=yes" });
		box.write(join(box.agentDir, "auth.json"), { scripted: { type: "api_key", key: "new-key" } });
	};
	box.model.script({ work: [look], again: [look], forked: [look], apart: [look] });
	await box.run([
		delegate({ agent: "coder", task: "first" }),
		fromSpare({ ...delegate({ task: "work", agent: "new", cwd: "sub" }), writeMs: 100 }, change),
		fromSpare(delegate({ sessionId: "coder-1", task: "again" })),
		fromSpare(delegate({ fork: true, task: "forked" })),
		fromSpare(delegate({ agent: "coder", worktree: true, task: "apart" })),
	]);

	expect([served, new Set(served.flat()).size]).toEqual([waited, 4]);
	expect(box.model.of("work")[1]).toMatchObject({
		last: `new 1 false yes ${box.project}/sub\n`,
		tools: ["bash"],
		body: { model: "second" },
		headers: { authorization: "Bearer new-key" },
		system: expect.stringMatching(/^(?=.*You are new)(?=.*A NEW RULE)/s),
	});
	expect(box.model.outputs("apart")[0]).toContain("subagent-worktrees");
});

test("a spare starts during the first reply, but only in a project that has delegated before", async ({ box }) => {
	const starts = [];
	// A model that does not answer for a second is what this is about, so there is no condition to wait on instead.
	const slowly = () => delay(1000).then(() => starts.push(box.blanks().length) && delegate({ task: "work" }));
	await box.run([slowly]);
	let spare: number | undefined;
	box.model.script({ work: [() => `${pids(box.children())}`] });
	const host = await box.run([
		async () => {
			spare = (await until(() => box.blanks()[0])).pid;
			return delegate({ task: "work" });
		},
	]);
	expect([starts, host.results()[0].output]).toEqual([[0], `${spare}`]);
	// A host that never calls ends its spare too.
	await box.run([() => until(() => box.blanks()[0]).then(() => "no call")]);
});

test("a spare that has died, or that lacks a variable of the host's, is replaced", async ({ box }) => {
	const command = 'pi.registerCommand("set", { handler: async () => { process.env.LATE = "late"; } })';
	box.write(join(box.agentDir, "extensions/set.js"), `export default (pi) => ${command};`);
	box.model.script({ go: [delegate({ agent: "coder", task: "work" })], work: [bash("echo is $LATE")] });
	const host = box.rpc();
	const runAndRest = async () => {
		const ended = box.model.of("work").length + 2;
		await host.turn("go");
		await until(() => box.model.of("work").length === ended && box.children().length === 0);
		return until(() => box.blanks()[0]);
	};
	await runAndRest();
	await host.say("/set");
	const { pid } = await runAndRest();
	process.kill(pid, "SIGKILL");
	await until(() => !processIds().includes(pid));
	await runAndRest();
	expect(box.model.of("work").flatMap(({ turn, last }) => (turn ? last : []))).toEqual([
		"is\n",
		"is late\n",
		"is late\n",
	]);

	expect(box.blanks()).toHaveLength(1);
	host.process.kill("SIGKILL");
	await until(() => box.processes().length === 0);
});

test("the first call in the queue has a process before it has a slot, and reads the files only then", async ({
	box,
}) => {
	const first = gate("done");
	const served = [];
	box.model.script({ first: [first], next: [() => String(served.push(...pids(box.children())))] });
	const calls = ["first", "next", "last"].map((task) => delegate({ agent: "coder", task }));
	const host = box.begin([together(...calls)], { env: { PI_SUBAGENT_MAX_CONCURRENCY: "1" } });
	await first.reached;
	const waiting = pids(box.blanks());
	box.write("AGENTS.md", "A NEW RULE");
	first.open();
	await host.exited;
	expect([served, box.model.of("next")[0].system]).toEqual([waiting, expect.stringContaining("A NEW RULE")]);
	expect(box.processes()).toEqual([]);
});

test("a subagent keeps no spare of its own", async ({ box }) => {
	let depths = [];
	const untilSpare = async () => {
		await until(() => box.children().length === 1 && box.blanks().length > 0);
		depths = box.blanks().map(({ depth }) => depth);
		return "done";
	};
	box.model.script({ lead: [delegate({ agent: "coder", task: "work" }), untilSpare] });
	await box.delegate({ task: "lead" });
	expect(depths).toEqual([1]);
});

test("none starts without a call, and a call starts cold where none can work", async ({ box }) => {
	const started = spyOnStarts(box);
	await box.run([{ ...bash("true"), text: "No delegation.", writeMs: 100 }]);
	expect(started()).toEqual([]);
	for (const env of [{ PI_SUBAGENT_EARLY_START: "false" }, { PI_SUBAGENT_COMMAND: PI }]) {
		const isEarly = () => box.children().length > 0;
		const beforeEnd = () => (env.PI_SUBAGENT_COMMAND ? until(isEarly) : expect(started()).toEqual([]));
		const host = await box.run([{ ...delegate({ agent: "coder", task: "work" }), writeMs: 1000, beforeEnd }], { env });
		expect(host.results()[0].status).toBe("completed");
	}
	expect(started()).toEqual(["cli.js", "cli.js"]);
});

test("a directory that cannot be entered refuses the call", async ({ box }) => {
	mkdirSync(join(box.project, "closed"), { mode: 0 });
	const { text } = await box.delegate({ cwd: "closed", task: "work" }, { prefix: UNPRIVILEGED });
	expect([text, box.sessions()]).toEqual([expect.stringContaining("may not enter"), []]);
});
