import { rmSync } from "node:fs";
import { join } from "node:path";
import { beforeEach } from "vitest";
import { delegate, expect, test, together, until } from "../support/index.ts";

beforeEach(({ box }) => box.useWarmStart());

/** Ends the host's message only after `during` has looked at the children that started for its calls. */
const whileWriting = (box, reply, during) => ({
	...reply,
	async beforeEnd() {
		await until(() => box.has("child-waits") && box.children().length > 0);
		await during(box.children());
	},
});

function watchChildren(box, inHost = "") {
	const code = `import { writeFileSync } from "node:fs";
		export default (pi) => process.env.PI_CURRENT_AGENT_NAME ? pi.on("session_start", () => writeFileSync(${JSON.stringify(join(box.project, "child-waits"))}, "")) : (() => { ${inHost} })();`;
	box.write(join(box.agentDir, "extensions/watch.js"), code);
}

const whoAnswers = (box, pids) => () => {
	pids.push(box.children().map((child) => child.pid));
	return "ok";
};

test("the child that starts while the call is written does nothing until the call is accepted, and then serves it", async ({
	box,
}) => {
	watchChildren(box);
	box.agent(
		"eager",
		"hooks:\n  SubagentStart:\n    - hooks: [{ type: command, command: touch hooked }]\nmcpServers:\n  srv: { command: touch, args: [served] }",
	);
	const [waited, served, seen] = [[], [], []];
	box.model.script({ work: [whoAnswers(box, served)], again: [whoAnswers(box, served)] });
	const look = (children) => {
		waited.push(children.map((child) => child.pid));
		seen.push([box.model.of("work").length, box.sessions().length, box.has("hooked"), box.has("served")]);
	};
	const firstIsGone = () => until(() => box.children().length === 0);
	await box.run([
		whileWriting(box, delegate({ agent: "eager", task: "work" }), look),
		() => firstIsGone().then(() => whileWriting(box, delegate({ sessionId: "eager-1", task: "again" }), look)),
	]);

	expect(seen[0]).toEqual([0, 0, false, false]);
	expect(served).toEqual(waited);
	expect(served[0]).not.toEqual(served[1]);
	expect([box.has("hooked"), box.has("served")]).toEqual([true, true]);
});

test("a call that ends up different, or whose files change while it is written, gets a fresh child", async ({
	box,
}) => {
	watchChildren(box);
	box.agent("edited", "tools: bash");
	let early = 0;
	box.model.script({
		work: [() => until(() => !box.children().some(({ pid }) => pid === early)).then(() => "ok")],
		late: [],
		ruled: [],
	});
	const edit = ([child]) => {
		early = child.pid;
		box.agent("edited", "tools: read");
	};
	const taskFirst = { name: "subagent", pieces: ['{"task":"late"', ',"agent":"explore","model":"scripted/second"}'] };
	await box.run([
		whileWriting(box, delegate({ agent: "edited", task: "work" }), edit),
		{ calls: [taskFirst], writeMs: 300 },
		async () => {
			await until(() => box.children().length === 0);
			rmSync(join(box.project, "child-waits"));
			return whileWriting(box, delegate({ agent: "coder", task: "ruled" }), () => box.write("AGENTS.md", "A NEW RULE"));
		},
	]);

	expect(box.model.of("work").map((request) => request.tools)).toEqual([["read"]]);
	expect(box.model.of("late").map((request) => [request.body.model, request.tools.length])).toEqual([["second", 4]]);
	expect(box.model.of("ruled")[0].system).toContain("A NEW RULE");
});

test("the child of a blocked call is ended, and waiting children count toward the limit", async ({ box }) => {
	watchChildren(box, 'pi.on("tool_call", () => ({ block: true, reason: "not today" }));');
	let count = 0;
	const calls = together(...["a", "b", "c"].map((task) => delegate({ agent: "coder", task })));
	const gone = () => until(() => box.children().length === 0).then(() => "ok");
	const look = async () => {
		await until(() => box.children().length > 1 && box.blanks().length < 2);
		count = box.children().length;
	};
	const host = await box.run([whileWriting(box, calls, look), gone], {
		env: { PI_SUBAGENT_MAX_CONCURRENCY: "2" },
	});

	expect(count).toBe(2);
	expect(box.model.requests).toEqual(host.requests());
	expect(box.sessions()).toEqual([]);
});

for (const ending of ["abort", "SIGKILL"]) {
	test(`a waiting child ends on ${ending} of the host`, async ({ box }) => {
		watchChildren(box);
		const host = box.rpc();
		const ended = Promise.withResolvers();
		const end = async () => ended.resolve(ending === "abort" ? await host.send("abort") : host.process.kill(ending));
		box.model.script({ go: [whileWriting(box, delegate({ agent: "coder", task: "work" }), end)] });
		await host.say("go");
		await ended.promise;
		await until(() => box.children().length === 0);
		expect(box.model.requests).toHaveLength(1);
		expect(box.sessions()).toEqual([]);
	});
}

test("a resume that another extension turns into a new run leaves the old session alone", async ({ box }) => {
	watchChildren(box, 'pi.on("tool_call", ({ input }) => { delete input.sessionId; });');
	const host = await box.run([
		delegate({ agent: "coder", task: "a" }),
		{ ...delegate({ sessionId: "coder-1", task: "b" }), writeMs: 100 },
	]);
	expect(host.results().map(({ sessionId }) => box.record(sessionId).agent)).toEqual(["coder", "general-purpose"]);
});
