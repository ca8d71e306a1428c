import { appendFileSync, cpSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { test as inProcess } from "../support/in-process.ts";
import { bash, delegate, expect, gate, parseLines, providerConfig, ROOT, test, together } from "../support/index.ts";

const conversation = (request) => request.messages.slice(1).map((message) => message.text.trim());

test("a session continues after a restart, from another directory, where it ran and with its own agent", async ({
	box,
}) => {
	box.agent("local", "tools: bash", { folder: ".pi/agents" });
	const elsewhere = join(box.root, "elsewhere");
	box.agent("local", "tools: bash, write", { folder: join(elsewhere, ".pi/agents") });
	box.model.script({ first: ["first answer"], second: [bash("pwd"), "second answer"] });
	const { sessionId } = await box.delegate({ agent: "local", task: "first" });

	const result = await box.delegate(
		{ sessionId: sessionId.toUpperCase(), cwd: ".", task: "second" },
		{ cwd: elsewhere },
	);

	expect(result).toMatchObject({ sessionId, agent: "local", output: "second answer", costUsd: 0.02 });
	expect(result.text).toContain("`cwd` was ignored");
	const [[before], [after, last]] = [box.model.of("first"), box.model.of("second")];
	expect(JSON.stringify(after.body.messages.slice(0, 2))).toBe(JSON.stringify(before.body.messages));
	expect(after.body.tools).toEqual(before.body.tools);
	expect(conversation(last)).toEqual(["first", "first answer", "second", "", box.project]);
	expect(box.record(sessionId)).toMatchObject({ status: "completed", turns: 3, usage: { input: 30 } });

	const stored = box.sessionPath(sessionId, "session.jsonl");
	const ids = parseLines(box.read(stored)).map((entry) => entry.id);
	expect(new Set(ids).size).toBe(ids.length);
	await box.start(["--export", stored, "out.html"]).exited;
	expect(box.has("out.html")).toBe(true);
	const hosts = readdirSync(join(box.agentDir, "sessions"), { recursive: true }).filter((name) =>
		name.endsWith(".jsonl"),
	);
	expect(hosts).toHaveLength(2);
});

inProcess("a resume has the tools that the agent grants now, and belongs to that agent", async ({ box }) => {
	box.agent("changing", "tools: read, grep, bash\ncanDelegate: false");
	const { sessionId } = await box.delegate({ agent: "changing", task: "first" });
	box.model.script({ narrow: [], plain: [] });

	const resumeWith = (fields, task) => () => {
		box.agent("changing", fields);
		return delegate({ sessionId, task });
	};
	box.agent("changing", "tools: read");
	const host = await box.run([
		delegate({ sessionId, agent: "coder", task: "steal" }),
		delegate({ sessionId, task: "narrow" }),
		resumeWith("tools: grep", "between"),
		resumeWith("canDelegate: false", "plain"),
	]);
	expect(host.results()[0].text).toContain('belongs to the agent "changing", not "coder"');
	expect(box.model.of("narrow")[0].tools).toEqual(["read"]);
	expect(box.model.of("plain")[0].tools.sort()).toEqual(["bash", "edit", "read", "write"]);
});

inProcess("a session whose project agent or directory is gone is refused", async ({ box }) => {
	const file = box.agent("coder", "tools: read", { folder: ".pi/agents" });
	box.write("sub/file", "");
	const [first, second] = (
		await box.run([together(delegate({ agent: "coder", task: "a" }), delegate({ cwd: "sub", task: "b" }))])
	).results();
	rmSync(file);
	rmSync(join(box.project, "sub"), { recursive: true });
	const host = await box.run([
		together(...[first, second].map(({ sessionId }) => delegate({ sessionId, task: "again" }))),
	]);
	expect(host.results().map((result) => result.text)).toEqual([
		expect.stringContaining("whose file is gone"),
		expect.stringContaining("no longer exists"),
	]);
});

test("a session continues after compaction, whose cost counts", async ({ box }) => {
	const small = providerConfig(box.model.url, ["m"]);
	small.models[0].contextWindow = 20_000;
	box.providers({ small });
	box.settings({ compaction: { reserveTokens: 1000, keepRecentTokens: 10 } });
	box.model.script({
		"<conversation>": ["THE SUMMARY"],
		"# Conversation": ["THE SUMMARY"],
		first: [bash("echo early words"), { text: "x ".repeat(200), tokens: 19_500 }],
		second: [],
	});
	const first = await box.delegate({ agent: "coder", model: "small/m", task: "first" });
	const entries = parseLines(box.read(box.sessionPath(first.sessionId, "session.jsonl")));
	expect(entries.some((entry) => entry.type === "compaction")).toBe(true);
	expect(first.costUsd).toBeGreaterThan(19.515);

	const second = await box.delegate({ sessionId: first.sessionId, model: "small/m", task: "second" });
	expect(second.status).toBe("completed");
	expect(box.model.of("second")[0].text).toContain("THE SUMMARY");
	expect(conversation(box.model.of("second")[0])).not.toContain("first");
});

inProcess(
	"an empty or failed resume never returns the answer before it, and the session still goes on",
	async ({ box }) => {
		box.model.script({
			first: ["OLD ANSWER"],
			empty: [{ text: "" }],
			failing: [{ status: 401, text: "bad key" }],
			last: ["new answer"],
		});
		const again = (task) => delegate({ sessionId: "coder-1", task });
		const host = await box.run([
			delegate({ agent: "coder", task: "first" }),
			again("empty"),
			again("failing"),
			again("last"),
		]);

		const [, empty, failing, last] = host.results();
		expect([empty.status, failing.status, last.output]).toEqual(["failed", "failed", "new answer"]);
		expect(empty.text).toContain("empty answer");
		expect(failing.text).toContain("bad key");
		expect(empty.text + failing.text).not.toContain("OLD ANSWER");
	},
);

test("a session that is running is refused, in this host and in another", async ({ box }) => {
	const held = gate("finished");
	box.model.script({ held: [held] });
	const { sessionId } = await box.delegate({ task: "first" });
	const host = box.begin([together(delegate({ sessionId, task: "held" }), delegate({ sessionId, task: "twin" }))]);
	await held.reached;

	const other = await box.delegate({ sessionId, task: "intruder" }, { leavesProcesses: true });
	expect(other.text).toContain(`already running in another pi (process ${host.process.pid})`);
	held.open();
	const [one, twin] = (await host.exited).results();
	expect(one.output).toBe("finished");
	expect(twin.text).toContain("already running in this host");
});

inProcess("a torn last line loses no whole message", async ({ box }) => {
	box.model.script({ first: ["first answer"], second: ["second answer"], third: [] });
	const { sessionId } = await box.delegate({ task: "first" });
	const stored = box.sessionPath(sessionId, "session.jsonl");
	appendFileSync(stored, '{"type":"message","id":"torn","message":{"role":"user","content":"漢');

	await box.run([delegate({ sessionId, task: "second" }), delegate({ sessionId, task: "third" })]);
	expect(conversation(box.model.of("third")[0])).toEqual(["first", "first answer", "second", "second answer", "third"]);
	expect(parseLines(box.read(stored)).length).toBe(box.read(stored).split("\n").length - 1);
});

function installFixture(box, name) {
	const [id] = readdirSync(join(ROOT, "test/fixtures/store", name));
	cpSync(join(ROOT, "test/fixtures/store", name, id), box.sessionPath(id), { recursive: true });
	for (const file of readdirSync(box.sessionPath(id))) {
		box.write(
			box.sessionPath(id, file),
			box.read(box.sessionPath(id, file)).replaceAll('"/project"', JSON.stringify(box.project)),
		);
	}
	return id;
}

test("a session of format version 1 resumes", async ({ box }) => {
	const sessionId = installFixture(box, "v1");
	box.model.script({ again: [] });
	expect(await box.delegate({ sessionId, task: "again" })).toMatchObject({ agent: "coder", status: "completed" });
	expect(conversation(box.model.of("again")[0])).toEqual([
		"Remember the word plum.",
		"",
		"plum",
		"I will remember plum.",
		"again",
	]);
	expect(box.record(sessionId).turns).toBe(3);
});

test("a session and the settings of the subagent-isolation extension keep working", async ({ box }) => {
	const sessionId = installFixture(box, "subagent-isolation");
	const [original] = readdirSync(box.sessionPath(sessionId)).map((name) => box.sessionPath(sessionId, name));
	const before = box.read(original);
	box.write(join(box.agentDir, "subagent-isolation.json"), { coder: "scripted/main", writer: "scripted/second" });
	box.write(".pi/subagent-isolation.json", { coder: { model: "scripted/second", thinking: "high" } });
	box.model.script({ again: ["yes"], more: [] });

	const host = await box.run([
		delegate({ sessionId, task: "who" }),
		delegate({ sessionId, agent: "coder", task: "again" }),
		delegate({ sessionId, task: "more" }),
	]);

	expect(host.results()[0].text).toContain("Pass `agent` too");
	const [request] = box.model.of("more");
	expect(request.messages.filter((message) => message.role !== "system").map((message) => message.text)).toEqual([
		"Task: Remember the word plum.",
		"I will remember plum.",
		"again",
		"yes",
		"more",
	]);
	expect(request.body).toMatchObject({ model: "second", reasoning_effort: "high" });
	expect(box.read(original)).toBe(before);
});

inProcess("a record from a newer release, or a damaged one, is refused and left as it is", async ({ box }) => {
	const sessionId = installFixture(box, "v1");
	const path = box.sessionPath(sessionId, "run.json");
	for (const [content, cause] of [
		['{"formatVersion":2}', "Update the extension"],
		['{"formatVersion":1', "is damaged"],
	]) {
		box.write(path, content);
		expect((await box.delegate({ sessionId, task: "again" })).text).toContain(cause);
		expect(box.read(path)).toBe(content);
	}
});
