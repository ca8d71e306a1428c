import { statSync } from "node:fs";
import { join } from "node:path";
import { test as inProcess } from "../support/in-process.ts";
import { bash, call, delegate, expect, gate, providerConfig, ROOT, test, together, until } from "../support/index.ts";

const UUID_V7 = /^[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$/;

test("a task runs in its own pi with the agent's prompt, tools, model, thinking and skills", async ({ box }) => {
	box.useWarmStart();
	box.write("skills/tidy/SKILL.md", "---\nname: tidy\ndescription: Tidies up.\n---\nTidy.");
	box.write(join(box.agentDir, "skills/other/SKILL.md"), "---\nname: other\ndescription: Something else.\n---\nOther.");
	box.write(join(box.agentDir, "APPEND_SYSTEM.md"), "The user's own addition.");
	box.agent("helper", "tools: read, bash\nmodel: scripted/second\nthinking: low\nskills: skills/tidy");
	box.model.script({
		work: [bash("echo $PI_CURRENT_AGENT_NAME $PI_SUBAGENT_DEPTH $PI_CAN_DELEGATE [$PI_SESSION_FILE]"), "the answer"],
	});

	const host = await box.run([delegate({ agent: "helper", task: "work" })]);

	const [result] = host.results();
	expect(result.sessionId).toMatch(UUID_V7);
	expect(result).toMatchObject({
		agent: "helper",
		status: "completed",
		output: "the answer",
		costUsd: 0.02,
		files: [],
		isError: false,
	});
	expect(result.text.split("\n\n")).toEqual([
		expect.stringMatching(/^Ran on scripted\/second: 1 tool call, 20 tokens\. Last command: .*$/),
		"the answer",
		`[subagent session: ${result.sessionId}]`,
	]);
	const [first, second] = box.model.of("work");
	expect(first.body).toMatchObject({ model: "second", reasoning_effort: "low" });
	expect(first.tools).toEqual(["read", "bash"]);
	expect(first.system).toContain("The user's own addition.\n\nYou are helper.");
	expect(first.system).toContain("Tidies up.");
	expect(first.system).not.toContain("Something else.");
	expect(first.messages.map((message) => message.role)).toEqual(["system", "user"]);
	expect(second.last.trim()).toBe("helper 1 false []");
	expect(JSON.stringify(host.requests()[0].body.tools)).toContain("- helper: The helper.");
	const progress = host.events
		.filter((event) => event.type === "tool_execution_update")
		.map((event) => event.partialResult.content[0].text);
	expect(progress.join("\n")).toContain("helper-1: $ echo");
	expect(statSync(box.sessionPath(result.sessionId)).mode & 0o777).toBe(0o700);
	expect(statSync(box.sessionPath(result.sessionId, "session.jsonl")).mode & 0o777).toBe(0o600);
});

test("blank fields mean not given, and the child has the host's current model and thinking level", async ({ box }) => {
	const blanks = {
		agent: "",
		sessionId: null,
		description: "",
		background: false,
		fork: false,
		worktree: null,
		model: "",
		cwd: "",
		schema: {},
	};
	const result = await box.delegate(
		{ ...blanks, task: "work" },
		{ args: ["--model", "scripted/second", "--thinking", "high"] },
	);
	expect(result).toMatchObject({ agent: "general-purpose", status: "completed" });
	expect(box.model.requests[1].body).toMatchObject({ model: "second", reasoning_effort: "high" });
});

test("a child follows a change of the host's model and thinking level", async ({ box }) => {
	box.useWarmStart();
	box.model.script({ go: [delegate({ task: "work" })], work: [] });
	const host = box.rpc();
	await host.say("/agents");
	await host.turn("go");
	await host.send("set_model", { provider: "scripted", modelId: "second" });
	await host.send("set_thinking_level", { level: "low" });
	await host.turn("go");
	await host.quit();
	expect(box.model.of("work").map(({ body }) => [body.model, body.reasoning_effort])).toEqual([
		["main", "medium"],
		["second", "low"],
	]);
});

test("the bundled agents have the tools and the context that they promise", async ({ box }) => {
	const reads = ["read", "grep", "find", "ls"];
	const expected = {
		"general-purpose": ["read", "bash", "edit", "write", "subagent", "subagent_control"],
		coder: [...reads, "edit", "write", "bash"],
		writer: [...reads, "edit", "write"],
		verifier: [...reads, "bash"],
		reviewer: [...reads, "bash"],
		...{ explore: reads, plan: reads, guide: reads },
	};
	box.write("AGENTS.md", "House rules.");
	box.model.script(Object.fromEntries(Object.keys(expected).map((agent) => [agent, []])));
	await box.run([together(...Object.keys(expected).map((agent) => delegate({ agent, task: agent })))]);

	for (const [agent, tools] of Object.entries(expected)) {
		const [request] = box.model.of(agent);
		expect(request.tools, agent).toEqual(tools);
		expect(request.system.includes("House rules."), agent).toBe(agent !== "explore" && agent !== "plan");
	}
	const [, docs] = /- pi: `(.*?)`/.exec(box.model.of("guide")[0].system);
	expect(box.has(join(docs, "index.md"))).toBe(true);
	expect(box.model.of("guide")[0].system).toContain(`in \`${ROOT}\``);
});

test("bad input is refused with its cause, before any model is called or anything is stored", async ({ box }) => {
	box.useWarmStart();
	box.agent("unskilled", "skills: no-such-skill");
	box.agent("broken", "canDelegate: perhaps");
	box.providers({ keyless: { ...providerConfig(box.model.url, ["m"]), apiKey: undefined } });
	const cases = [
		[{ task: " \n" }, "`task` is blank"],
		[{ agent: "codre" }, 'Unknown agent "codre". Did you mean "coder"?'],
		[{ sessionId: "01912345-6789-7abc-8def-0123456789ab" }, "There is no subagent session"],
		[{ sessionId: "coder-9" }, "There is no subagent session"],
		[{ sessionId: "../../settings.json" }, "is not a valid sessionId"],
		[{ sessionId: "a b" }, "is not a valid sessionId"],
		[{ sessionId: "x", fork: true }, "cannot go with `sessionId`"],
		[{ cwd: "nowhere" }, "nowhere does not exist"],
		[{ agent: "unskilled" }, 'needs the skill "no-such-skill"'],
		[{ agent: "broken" }, 'broken.md:4: "canDelegate" must be true or false'],
		[{ model: "scripted/none" }, "scripted/none is unavailable"],
		[{ model: "keyless/m" }, "no API key for keyless"],
		[{ schema: { type: "integr" } }, "not a valid JSON Schema"],
		[{ schema: { $ref: "#/nowhere" } }, "not a valid JSON Schema"],
		[{ worktree: true }, "needs a git repository"],
	];
	const huge = { name: "subagent", pieces: [JSON.stringify({ task: "x".repeat(8 * 1024 * 1024 + 1) })] };
	const host = await box.run([
		together(...cases.map(([args]) => delegate({ ...args, task: args.task ?? "work" })), { calls: [huge] }),
	]);

	const causes = [...cases.map(([, cause]) => cause), "over 8 MB"];
	expect(host.results().map(({ text, isError }) => [text, isError])).toEqual(
		causes.map((cause) => [expect.stringContaining(cause), true]),
	);
	const corrected = host.results().map(({ text }) => /\nCall subagent again with (.*)$/.exec(text)?.[1]);
	const plain = '{"task":"work"}';
	// An agent's broken file is no fault of the call's, so no other call would help.
	expect(corrected.slice(0, -1)).toEqual([
		...['{"task":"<what to do>"}', '{"agent":"coder","task":"work"}', plain, plain, plain, plain],
		...['{"sessionId":"x","task":"work"}', plain, undefined, undefined, plain, plain, plain, plain, plain],
	]);
	expect(box.model.requests).toEqual(host.requests());
	expect(box.sessions()).toEqual([]);
});

test("a bad limit refuses the call and names the variable", async ({ box }) => {
	box.useWarmStart();
	const result = await box.delegate({ task: "work" }, { env: { PI_SUBAGENT_HARD_TIMEOUT_MS: "2147483648" } });
	expect(result).toMatchObject({
		isError: true,
		text: expect.stringContaining("PI_SUBAGENT_HARD_TIMEOUT_MS must be a whole number"),
	});
});

test("large and odd text arrives whole, as text", async ({ box }) => {
	const body = `start ${"é漢".repeat(13_000)} end`;
	box.agent("big", "", { body });
	box.write("secret.txt", "file content");
	box.write(join(box.agentDir, "skills/tidy/SKILL.md"), "---\nname: tidy\ndescription: Tidies up.\n---\nExpanded.");
	const tasks = [
		`big ${"漢字😀\u2028x".repeat(75_000)}`,
		"/skill:tidy now",
		"/subagent-bridge-run",
		"@secret.txt",
		"--help",
		"  spaced \n",
	];
	box.model.script({ big: ["答え😀\u2028ok"] });
	const calls = tasks.map((task) => ({ name: "subagent", pieces: [JSON.stringify({ agent: "big", task })] }));
	const host = await box.run([{ calls }]);

	const received = box.model.requests.filter((request) => request.system.includes(body)).map((request) => request.last);
	expect(received.sort()).toEqual([...tasks].sort());
	expect(host.results()[0].output).toBe("答え😀\u2028ok");
});

test("a long answer is cut to pi's tool limit, with the path of the whole", async ({ box }) => {
	const answers = { lines: "a line of 漢字\n".repeat(120_000), solid: "😀".repeat(500_000) };
	box.model.script({ lines: [answers.lines], solid: [answers.solid] });
	const host = await box.run([together(delegate({ task: "lines" }), delegate({ task: "solid" }))]);

	for (const [index, answer] of Object.values(answers).entries()) {
		const { text, status, details, sessionId } = host.results()[index];
		expect(status).toBe("completed");
		expect(Buffer.byteLength(text)).toBeLessThanOrEqual(50 * 1024);
		expect(text.split("\n").length).toBeLessThanOrEqual(2000);
		expect(text.includes(`tokens.\n\n${answer.slice(0, 10_000)}`) && text.isWellFormed()).toBe(true);
		expect(box.read(/Read the whole in (.*)\]/.exec(text)[1]) === answer).toBe(true);
		expect(box.read(box.sessionPath(sessionId, "session.jsonl")).includes(JSON.stringify(answer))).toBe(true);
		expect(JSON.stringify(details).length).toBeLessThan(1000);
	}
});

test("calls in one message run at once up to the limit, and the rest queue in order", async ({ box }) => {
	box.useWarmStart();
	const gates = { one: gate("1"), two: gate("2"), three: gate("3") };
	box.model.script({ one: [gates.one], two: [gates.two], three: [gates.three] });
	const host = box.begin([together(...Object.keys(gates).map((task) => delegate({ task })))], {
		env: { PI_SUBAGENT_MAX_CONCURRENCY: "2" },
	});

	await Promise.all([gates.one.reached, gates.two.reached]);
	expect(box.children()).toHaveLength(2);
	expect(
		box
			.sessions()
			.map((id) => box.record(id).status)
			.sort(),
	).toEqual(["queued", "running", "running"]);
	gates.one.open();
	await gates.three.reached;
	expect(box.children()).toHaveLength(2);
	gates.two.open();
	gates.three.open();
	expect((await host.exited).results().map((result) => result.output)).toEqual(["1", "2", "3"]);
});

test("16 children that start at once all succeed", async ({ box }) => {
	const host = await box.run(
		[together(...Array.from({ length: 16 }, () => delegate({ agent: "explore", task: "look" })))],
		{
			env: { PI_SUBAGENT_MAX_CONCURRENCY: "16" },
		},
	);
	expect(host.results().map((result) => result.status)).toEqual(Array(16).fill("completed"));
	expect(new Set(host.results().map((result) => result.details.handle)).size).toBe(16);
});

test("delegation goes two deep, the variables reach every child, and all usage is counted once", async ({ box }) => {
	box.model.script({
		go: [together(delegate({ task: "outer" }), delegate({ agent: "coder", task: "failing" }))],
		outer: [delegate({ task: "inner" })],
		inner: [
			bash("echo $PI_SUBAGENT_DEPTH $PI_SUBAGENT_ACTIVITY_TIMEOUT_MS $PI_SUBAGENT_HARD_TIMEOUT_MS"),
			delegate({ task: "too deep" }),
		],
		failing: [delegate({ task: "forbidden" }), { status: 400 }],
	});
	const host = box.rpc({ env: { PI_SUBAGENT_HARD_TIMEOUT_MS: "900000" } });
	await host.turn("go");

	const [inner, failing] = [box.model.of("inner"), box.model.of("failing")];
	expect(inner[1].last.trim()).toBe("2 600000 900000");
	expect([...inner[0].tools, ...failing[0].tools].filter((tool) => tool.startsWith("subagent"))).toEqual([]);
	expect(inner[2].last).toContain("the depth limit of 2 is reached");
	expect(failing[1].last).toContain("this agent may not delegate");
	expect(host.results().map((result) => [result.status, result.costUsd.toFixed(2)])).toEqual([
		["completed", "0.05"],
		["failed", "0.01"],
	]);
	expect(await host.cost()).toBeCloseTo(0.08);
	await host.quit();
});

test("a child has providers from the host's -e and project extensions, in any directory, and the host's --api-key", async ({
	box,
}) => {
	const extension = (name) =>
		`export default (pi) => pi.registerProvider("${name}", ${JSON.stringify(providerConfig(box.model.url, ["m"]))});`;
	box.write("flagged.ts", extension("flagged"));
	box.write(".pi/extensions/local.ts", extension("local"));
	box.write("sub/file", "");
	const calls = [{ model: "flagged/m" }, { model: "local/m" }, {}].map((rest, index) =>
		delegate({ ...rest, cwd: "sub", task: `t${index}` }),
	);
	box.model.script({ t0: [], t2: [] });
	const host = await box.run([together(...calls)], {
		args: ["-e", "./flagged.ts", "--approve", "--model", "scripted/main", "--api-key", "from-flag"],
	});

	expect(host.results().map((result) => result.status)).toEqual(["completed", "completed", "completed"]);
	expect(["t0", "t2"].map((key) => box.model.of(key)[0].headers.authorization)).toEqual([
		"Bearer scripted",
		"Bearer from-flag",
	]);
});

test("a relative agent directory is the same one for a child in another directory", async ({ box }) => {
	box.useWarmStart();
	box.write("sub/file", "");
	expect(
		(await box.delegate({ cwd: "sub", task: "work" }, { env: { PI_CODING_AGENT_DIR: "../home/agent" } })).status,
	).toBe("completed");
});

test("a child trusts no more than the host does", async ({ box }) => {
	box.useWarmStart();
	const elsewhere = join(box.root, "elsewhere");
	for (const directory of [box.project, elsewhere]) box.write(join(directory, ".pi/SYSTEM.md"), "Trusted prompt.");
	box.model.script({ here: [], there: [] });
	const trusted = async (flag) => {
		await box.run([together(delegate({ task: "here" }), delegate({ cwd: elsewhere, task: "there" }))], {
			args: [flag],
		});
		return ["here", "there"].map((key) => box.model.of(key).at(-1).system.includes("Trusted prompt."));
	};
	expect(await trusted("--approve")).toEqual([true, false]);
	box.settings({ defaultProjectTrust: "always" });
	expect(await trusted("--no-approve")).toEqual([false, false]);
});

inProcess("a result lists the files edited, and warns of a run beside it that edited one too", async ({ box }) => {
	// The second write of the same text would be no change.
	const write = (path) => call("write", { path, content: path });
	const bothWrote = () =>
		until(
			() => box.has("a.txt") && box.has("b.txt") && box.model.requests.filter((r) => r.turn === 2).length >= 2,
		).then(() => "ok");
	box.model.script({
		a: [write("shared.txt"), write("a.txt"), bothWrote],
		b: [write("./shared.txt"), write("b.txt"), bothWrote],
	});
	const host = await box.run([
		together(delegate({ agent: "coder", task: "a" }), delegate({ agent: "coder", task: "b" })),
		delegate({ agent: "coder", task: "a" }),
	]);

	const [a, b, later] = host.results();
	expect(a.files).toEqual(["shared.txt", "a.txt"]);
	expect(a.text).toContain("A a.txt +1 -0");
	expect(a.text).toContain("coder-2 ran at the same time and also edited shared.txt.");
	expect(b.text).toContain("coder-1 ran at the same time and also edited shared.txt.");
	expect(later.text).not.toContain("Warning");
});
