// What a child is told, how it asks, and what comes back beside its answer.

import { join } from "node:path";
import { test as inProcess } from "../support/in-process.ts";
import { bash, call, control, delegate, expect, never, test, together, until } from "../support/index.ts";

const write = (path) => call("write", { path, content: "x" });
const each = (...tasks) => together(...tasks.map((task) => delegate({ task })));

test("every child is told once what it is: a bundled agent, one without a prompt, and a fork", async ({ box }) => {
	box.agent("blank", "", { body: "" });
	box.model.script({ bundled: [], blank: [], forked: [] });
	await box.run([
		together(
			delegate({ agent: "coder", task: "bundled" }),
			delegate({ agent: "blank", task: "blank" }),
			delegate({ fork: true, task: "forked" }),
		),
	]);
	for (const key of ["bundled", "blank", "forked"])
		expect(
			JSON.stringify(box.model.of(key)[0].body.messages).match(/only your final message|NEEDS INPUT:/gi),
		).toHaveLength(2);
});

inProcess("a question ends the run before its check and schema, and a resume answers it", async ({ box }) => {
	box.agent("checked", "check: touch checked");
	box.model.script({
		work: ["NEEDS INPUT: JSON or YAML?"],
		"Use JSON": ['Like so:\n```json\n{"ok":false}\n```\n{"ok":true}'],
	});
	const asked = await box.delegate({
		agent: "checked",
		check: "touch called",
		schema: { type: "object" },
		task: "work",
	});
	expect([asked.status, asked.question, box.has("checked")]).toEqual(["needs_input", "JSON or YAML?", false]);
	expect(asked.text).toMatch(/checked-1 needs input.*call subagent with the sessionId below.*JSON or YAML\?/s);

	expect(await box.delegate({ sessionId: asked.sessionId, task: "Use JSON" })).toMatchObject({
		status: "completed",
		data: { ok: true },
	});
	expect([box.model.of("Use JSON")[0].text.includes("JSON or YAML?"), ...["checked", "called"].map(box.has)]).toEqual([
		true,
		true,
		true,
	]);
});

test("a background fork's question survives a killed host", async ({ box }) => {
	box.model.script({ forked: ["NEEDS INPUT: Which?"] });
	const args = ["--session", join(box.root, "host.jsonl")];
	const host = box.begin([delegate({ fork: true, background: true, task: "forked" }), never], { args });
	await until(() => box.recorded().some((id) => box.record(id).status === "needs_input"));
	host.process.kill("SIGKILL");
	await host.exited;
	const reopened = await box.run([], { args });
	expect(reopened.requests()[0].text).toMatch(/fork-1 needs input.*NEEDS INPUT: Which\?/s);
});

inProcess(
	"a loop is pointed out at five and ended at ten, refused calls too, while polling and progress go on",
	async ({ box }) => {
		const again = (count, ...replies) => Array(count).fill(replies).flat();
		box.model.script({
			same: [...again(10, bash("echo same")), "I was stuck."],
			cycle: again(30, call("read", { path: "missing" }), call("nothing", {})),
			polls: again(12, bash("sleep 0.01; echo not yet")),
			grows: again(12, bash("echo x >> log; wc -l log")),
		});
		const results = (await box.run([each("same", "cycle", "polls", "grows")])).results();
		expect(results.map(({ status }) => status)).toEqual(["limited", "limited", "completed", "completed"]);
		expect(results[0].text).toMatch(/repeated `\$ echo same` 10 times.*I was stuck\./s);
		expect(results[1].text).toContain("`read missing`, `nothing` 10 times");
		const requests = box.model.of("same");
		expect(requests.flatMap(({ last }, index) => (last.includes("You have repeated") ? [index] : []))).toEqual([5]);
		expect([requests.length, box.model.of("cycle").length]).toEqual([11, 21]);
	},
);

inProcess.for([
	["4", "limited", 5],
	["0", "completed", 13],
])("PI_SUBAGENT_REPEAT_LIMIT=%s", async ([limit, status, requests], { box }) => {
	box.model.script({ same: Array(12).fill(call("read", { path: "missing" })) });
	const result = await box.delegate({ task: "same" }, { env: { PI_SUBAGENT_REPEAT_LIMIT: limit } });
	expect([result.status, box.model.of("same").length]).toEqual([status, requests]);
});

test("a command with its own timeout may be quiet, and one without is named when it times out", async ({ box }) => {
	const build = call("bash", { command: "touch started; until [ -e go ]; do sleep 0.1; done", timeout: 600 });
	// The second falls silent after the first did, so its timeout shows that the limit has passed for both.
	box.model.script({
		declared: [build],
		silent: [() => until(() => box.has("started")).then(() => bash("sleep 300"))],
	});
	const host = box.begin([each("declared", "silent")], { env: { PI_SUBAGENT_ACTIVITY_TIMEOUT_MS: "10000" } });
	await until(() => host.results().length === 1);
	box.write("go", "");
	const [declared, silent] = (await host.exited).results();
	expect([declared.status, silent.status]).toEqual(["completed", "timed_out"]);
	expect(silent.text).toMatch(/during `\$ sleep 300`.*Its last steps: \$ sleep 300 \(/s);
});

inProcess("the receipt says what ran, whatever the agent claims", async ({ box }) => {
	box.agent("denied", "permissionMode: plan");
	box.model.script({
		claims: [bash("touch x"), "All done"],
		talks: ["All done"],
		edits: [bash("exit 3"), write("a"), "All done"],
		tests: [write("b"), bash("true"), "All done"],
		fails: [write("c"), bash("false"), { status: 400 }],
	});
	const calls = [delegate({ agent: "denied", task: "claims" }), each("talks", "edits", "tests", "fails")];
	const [claims, talks, edits, tests, fails] = (await box.run([together(...calls)])).results();

	expect(claims).toMatchObject({
		output: "All done",
		model: "scripted/main",
		toolCalls: 1,
		refusedCalls: 1,
		tokens: 20,
	});
	expect(claims.text).toMatch(/^Ran on scripted\/main: 1 tool call \(1 refused: bash\), 20 tokens\.\n\nAll done/);
	expect(talks.text).toContain("used no tools");
	expect([claims, edits, tests].map(({ lastCommand }) => lastCommand)).toEqual([
		undefined,
		{ command: "exit 3", exitCode: 3, filesChangedAfter: true },
		{ command: "true", exitCode: 0, filesChangedAfter: false },
	]);
	expect(edits.text).toContain("Last command: `exit 3`, exit code 3; files changed after it.");
	expect(fails.text).toContain("Its last steps: write c; $ false (exit code 1)");
	expect(box.record(edits.sessionId).call.receipt).toMatchObject({ models: ["scripted/main"], toolCalls: 2 });
});

inProcess(
	"a background subagent's edit counts as one after the last command, and a question that it overtakes is mentioned",
	async ({ box }) => {
		const asked = () =>
			box.recorded().some((id) => box.read(box.sessionPath(id, "session.jsonl")).includes("Which db?"));
		box.model.script({
			outer: [delegate({ background: true, task: "inner" }), bash("true"), "NEEDS INPUT: Which db?", "It is written."],
			inner: [() => until(asked).then(() => write("a"))],
		});
		const { status, lastCommand, text } = await box.delegate({ task: "outer" });
		expect([status, lastCommand.filesChangedAfter, text]).toEqual([
			"completed",
			true,
			expect.stringContaining("it had asked: Which db?"),
		]);
	},
);

test("a script that sleeps, or whose own calls make progress, is no loop", async ({ box }) => {
	box.agent("scripter", "tools: bash, codemode");
	const script = (command) =>
		Array(4).fill(call("codemode", { code: `await tools.bash({ command: "${command}" }); return "ok";` }));
	box.model.script({
		sleeps: script("sleep 0.01"),
		grows: script("echo >> log; wc -l log"),
		stuck: script("echo same"),
	});
	const calls = ["sleeps", "grows", "stuck"].map((task) => delegate({ agent: "scripter", task }));
	const host = await box.run([together(...calls)], { env: { PI_SUBAGENT_REPEAT_LIMIT: "3" } });
	expect(host.results().map(({ status }) => status)).toEqual(["completed", "completed", "limited"]);
});

test("a call's check runs beside the agent's own, and only if the agent could run it", async ({ box }) => {
	box.agent("checked", "check: touch own");
	box.agent("careful", "disallowedTools: Bash(touch:*)");
	box.agent("planner", "permissionMode: plan");
	box.agent("asker", "permissionMode: ask");
	box.agent("hooked", `hooks: { PreToolUse: { matcher: Bash, command: "echo NO >&2; exit 2" } }`);
	box.model.script({ work: ["done?", write("fixed"), "done"], never: [] });
	const refused = ["explore", "careful", "planner", "asker", "hooked"].map((agent) =>
		delegate({ agent, check: "touch sneaked", task: "never" }),
	);
	const [passed, ...others] = (
		await box.run([together(delegate({ agent: "checked", check: "test -f fixed", task: "work" }), ...refused)])
	).results();

	expect(passed.text).toContain("The check `touch own` passed.\nThe check `test -f fixed` passed.");
	expect(others.map(({ text }) => text)).toEqual(
		["it has no bash", "its rules do not allow", "plan mode", "nobody is there", "NO"].map((cause) =>
			expect.stringContaining(cause),
		),
	);
	expect([box.has("sneaked"), box.model.of("never")]).toEqual([false, []]);
});

inProcess(
	"Claude Code's argument names work unadvertised, work in an unknown one is refused, and any other is named",
	async ({ box }) => {
		box.git("init", "-q");
		box.git("commit", "-qm", "start", "--allow-empty");
		box.model.script({ first: [write("a")], second: ["again"] });
		const host = await box.run([
			delegate({ subagent_type: "coder", prompt: "first", isolation: "worktree", max_turns: 3 }),
			delegate({ resume: "coder-1", prompt: "second", run_in_background: true }),
			control("wait"),
			delegate({ tasks: [{ agent: "coder", task: "x" }] }),
		]);
		expect(host.results()).toMatchObject([
			{ agent: "coder", work: "not applied", text: expect.stringContaining("were ignored: max_turns") },
			{ sessionId: host.results()[0].sessionId, text: expect.stringContaining("in the background") },
			{ isError: true, text: expect.stringContaining("no argument `tasks`") },
		]);
		expect(JSON.stringify(host.requests()[0].body.tools)).not.toMatch(/subagent_type|run_in_background/);
	},
);

test("a host is never told to call a tool that it lacks", async ({ box }) => {
	for (let index = 0; index < 100; index++) box.agent(`a${index}`.padEnd(60, "x"));
	box.model.script({ edits: [write("a")], asks: ["NEEDS INPUT: Which?"] });
	const host = await box.run([delegate({ task: "edits" })], { args: ["--tools", "read,subagent", "--master=true"] });
	expect(JSON.stringify(host.requests().at(-1).body)).not.toContain("subagent_control");
	expect(host.results()[0].text).toContain("ask the user to run /agents undo general-purpose-1");

	await box.start(["--mode", "json", "--tools", "read", "/agent coder asks"]).exited;
	expect(box.model.requests.at(-1).text).toContain("ask the user to run /agent coder-1");
});

inProcess(
	"a report beside a tool call, or before a Stop hook's extra turn, comes back with its sign-off",
	async ({ box }) => {
		box.agent("hooked", `hooks: { Stop: { command: "test -f asked || { touch asked; exit 2; }" } }`);
		box.model.script({
			beside: [{ ...bash("true"), text: "THE REPORT" }, "See above."],
			before: ["THE REPORT", "See above."],
		});
		const host = await box.run([together(delegate({ task: "beside" }), delegate({ agent: "hooked", task: "before" }))]);
		expect(host.results().map(({ output }) => output)).toEqual(Array(2).fill("THE REPORT\n\nSee above."));
	},
);
