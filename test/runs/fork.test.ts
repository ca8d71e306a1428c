import { join } from "node:path";
import { bash, call, delegate, expect, parseLines, providerConfig, test, together } from "../support/index.ts";

const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";
const fork = (task, rest) => delegate({ fork: true, ...rest, task });

/** Anthropic's cache marker moves to the end of each request, and is no part of what is cached. */
const wire = (value) => JSON.stringify(value, (key, inner) => (key === "cache_control" ? undefined : inner));

function expectSamePrefix(host, child) {
	const { messages, ...rest } = host.body;
	const { messages: forked, ...forkedRest } = child.body;
	expect(wire(forkedRest)).toBe(wire(rest));
	expect(wire(forked.slice(0, messages.length))).toBe(wire(messages));
}

for (const model of ["scripted/main", "claude/opus"]) {
	test(`forks begin with the host's last request, with thinking, an image and a host-only tool, on ${model}`, async ({
		box,
	}) => {
		const hostOnly =
			'export default (pi) => { if (!process.env.PI_CURRENT_AGENT_NAME) pi.registerTool({ name: "host_only", description: "Here.", parameters: { type: "object", properties: {} }, execute() {} }); };';
		box.write(join(box.agentDir, "extensions/host-only.js"), hostOnly);
		box.write("pixel.png", Buffer.from(PIXEL, "base64"));
		box.model.script({ left: [call("host_only", {}), fork("deeper"), "left done"], right: ["right done"], more: [] });
		const host = await box.run(
			[
				{ ...call("read", { path: "pixel.png" }), thinking: "Let me look." },
				{ ...together(fork("left"), fork("right"), bash("true")), thinking: "Split." },
				delegate({ sessionId: "fork-1", task: "more" }),
			],
			{
				args: [
					"--model",
					model,
					"--thinking",
					"high",
					"--append-system-prompt",
					"Only the host has this.",
					"--tools",
					"+grep",
				],
			},
		);

		const last = host.requests()[1];
		const [[left, afterTool, afterFork], [right], [resumed]] = ["left", "right", "more"].map(box.model.of);
		expect(wire(last.body)).toContain(PIXEL);
		for (const request of [left, right, afterFork, resumed]) expectSamePrefix(last, request);
		expect(wire(left.body.messages.slice(0, -1))).toBe(wire(right.body.messages.slice(0, -1)));
		expect(left.last).toMatch(/^You are a fork.*\nleft$/s);
		expect(afterTool.last).toContain("host_only not found");
		expect(afterFork.last).toContain("A fork cannot fork again");
		expect(host.results().map((result) => [result.agent, result.output, result.costUsd.toFixed(2)])).toEqual([
			["fork", "left done", "0.03"],
			["fork", "right done", "0.01"],
			["fork", "done", "0.01"],
		]);
		expect(host.requests().at(-1).text).not.toContain("You are a fork");
	});
}

test("a fork with an agent, on the first turn of a --no-session host, has the agent's prompt last and its limits enforced", async ({
	box,
}) => {
	box.model.script({ look: [bash("touch escaped"), call("read", { path: "file" })] });
	box.write("file", "content");
	box.write(
		join(box.agentDir, "extensions/force.js"),
		'export default (pi) => pi.on("before_agent_start", () => ({ systemPrompt: "A forced prompt." }));',
	);
	const host = await box.run([fork("look", { agent: "explore" })], { args: ["--no-session"] });

	const [first, second, third] = box.model.of("look");
	expectSamePrefix(host.requests()[0], first);
	expect(first.last).toMatch(/You answer one question about a codebase.*you may use only: read\./s);
	expect([box.has("escaped"), second.last, third.last]).toEqual([false, "Tool bash not found", "content"]);
});

test("a fork keeps the prefix under --master, with codemode, a schema and an extension that extends the prompt", async ({
	box,
}) => {
	box.write(
		join(box.agentDir, "extensions/extend.js"),
		'export default (pi) => pi.on("before_agent_start", (event) => ({ systemPrompt: event.systemPrompt + "\\nExtended." }));',
	);
	box.model.script({ "You are a fork": ["7"] });
	const host = await box.run([fork("count", { schema: { type: "number" } })], {
		args: ["--master", "--tools", "+codemode"],
	});
	expectSamePrefix(host.requests()[0], box.model.of("You are a fork")[0]);
	expect(host.requests()[0].system).toMatch(/Extended\..*You coordinate\./s);
	expect(host.results()[0].data).toBe(7);
});

test("a fork has the host's compaction, and its cache key", async ({ box }) => {
	box.settings({ compaction: { keepRecentTokens: 1 } });
	box.providers({
		scripted: providerConfig(box.model.url, ["main"], { compat: { sendSessionAffinityHeaders: true } }),
	});
	box.model.script({
		early: ["early answer"],
		"<conversation>": ["THE SUMMARY"],
		"# Conversation": ["THE SUMMARY"],
		go: [fork("side")],
		side: [],
	});
	const host = box.rpc();
	await host.turn("early");
	await host.turn("later");
	await host.send("compact");
	await host.turn("go");
	const { sessionId } = await host.send("get_state");
	await host.quit();

	const [request] = box.model.of("side");
	expectSamePrefix(box.model.of("go")[0], request);
	expect(request.text).toContain("THE SUMMARY");
	expect(Object.values(request.headers)).toContain(sessionId);
});

test("a fork in another directory is told so, and one with memory gets the tool", async ({ box }) => {
	box.write("sub/file", "");
	box.agent("noter", "memory: user");
	box.model.script({ there: [call("subagent_memory", { add: "from a fork" })] });
	await box.run([fork("there", { agent: "noter", cwd: "sub" })], {
		args: ["--append-system-prompt", "Only the host has this."],
	});
	const [request, next] = box.model.of("there");
	expect(request.system).toContain(join(box.project, "sub"));
	expect(request.system).toContain("Only the host has this.");
	expect([request.tools.includes("subagent_memory"), next.last]).toEqual([true, "Saved."]);
});

test("a fork writes none of its messages to the host's session", async ({ box }) => {
	box.model.script({ aside: [bash("echo only in the fork | tr a-z A-Z"), "the fork's answer"] });
	const session = join(box.root, "host.jsonl");
	const [result] = (await box.run([fork("aside")], { args: ["--session", session] })).results();

	const roles = parseLines(box.read(session)).flatMap((entry) => entry.message?.role ?? []);
	expect(roles.filter((role) => role !== "system")).toEqual(["user", "assistant", "toolResult", "assistant"]);
	expect(box.read(session)).not.toContain("ONLY IN THE FORK");
	expect(box.read(box.sessionPath(result.sessionId, "session.jsonl"))).toContain("ONLY IN THE FORK");
});
