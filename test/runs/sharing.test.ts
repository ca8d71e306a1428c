// Runs that share a provider and a machine, through real pi.
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { hasBubblewrap } from "../support/engines.ts";
import { bash, control, delegate, expect, gate, test, together, until } from "../support/index.ts";

const refusal = (seconds) => ({ status: 429, text: "rate limit", headers: { "retry-after": String(seconds) } });
const claims = (box) => readdirSync(join(box.agentDir, "subagent-providers"));

test("one run's wait holds back the whole tree, one tries first, and the result says how long", async ({ box }) => {
	box.agent("resilient", "model: [scripted/main, claude/opus]");
	const hasWait = () =>
		box.has(join(box.agentDir, "subagent-providers")) && claims(box).some((name) => /-wait-/.test(name));
	const ready = Object.fromEntries(["a", "b", "c"].map((name) => [name, gate(bash("true"))]));
	const asked = [];
	// The limit is met twice, once by pi's retry, and is still there at the first try after the wait.
	const limited = (request) => {
		asked.push(request);
		return asked.length <= 3 ? refusal(3) : `answer of ${request.key}`;
	};
	box.model.script({ a: [ready.a, limited], b: [ready.b, limited], c: [ready.c, "from the fallback"] });
	const calls = [delegate({ task: "a" }), delegate({ task: "b" }), delegate({ agent: "resilient", task: "c" })];
	const running = box.run([together(...calls)]);
	await Promise.all(Object.values(ready).map(({ reached }) => reached));
	ready.a.open();
	await until(hasWait);
	ready.b.open();
	ready.c.open();

	const [a, b, c] = (await running).results();
	expect([a.output, b.output, c.output]).toEqual(["answer of a", "answer of b", "from the fallback"]);
	const gaps = asked.slice(1).map((request, index) => request.at - asked[index].at);
	expect(gaps).toHaveLength(4);
	for (const [index, least] of [0, 3000, 3000, 250].entries()) expect(gaps[index]).toBeGreaterThanOrEqual(least);
	expect(asked.at(-1).text).not.toContain("rate limit");
	for (const { text } of [a, b]) expect(text).toMatch(/It waited \d+ s for the limit of scripted\./);
	expect(c.text).toContain("scripted was at its limit, so it went on with claude/opus.");
	expect(claims(box)).toEqual([]);
});

test("a limit that ends too late fails at once, a backoff ends, and a bill never waits", async ({ box }) => {
	const bill = { status: 429, text: "insufficient_quota", headers: { "retry-after": "1" } };
	box.model.script({ late: [refusal(3600)], bill: [bill], busy: [{ status: 529, text: "Overloaded" }] });
	const host = await box.run(
		["late", "bill", "busy"].map((task) => delegate({ task })),
		{
			env: { PI_SUBAGENT_LIMIT_WAIT_MS: "3000" },
		},
	);
	const [late, unpaid, busy] = host.results();
	expect([late.status, unpaid.status, busy.status]).toEqual(["failed", "failed", "failed"]);
	expect(late.text).toMatch(
		/The limit of scripted lasts until [\d -]*\d\d:\d\d, and it may wait only 3 s in all \(PI_SUBAGENT_LIMIT_WAIT_MS\)/,
	);
	expect([box.model.of("late").length, box.model.of("bill").length]).toEqual([2, 1]);
	expect(late.text + unpaid.text).not.toContain("It waited");
	expect(busy.text).toMatch(/scripted still refused after \d+ s, and it may wait only 3 s/);
});

test.for(["the variable", "pi's setting"])("%s turns waiting off", async (how, { box }) => {
	if (how === "pi's setting") box.settings({ retry: { enabled: false } });
	else box.env.PI_SUBAGENT_LIMIT_WAIT_MS = "0";
	box.model.script({ work: [refusal(1)] });
	const { text } = await box.delegate({ task: "work" });
	expect(text).toContain("The provider failed: 429");
	expect(text).not.toContain("It waited");
});

test("a detached run waits beyond 15 minutes, which is no silence, and a stop ends the wait", async ({ box }) => {
	box.model.script({ work: [refusal(3600)] });
	const { stdout } = await box.print("work", { args: ["--subagent", "coder --detach"] });
	const id = stdout.trim();
	const waiter = box.start(["-p", `/agents wait ${id}`]);
	await until(
		() => /coder: waiting for scripted until [\d -]*\d\d:\d\d/.test(waiter.stderr),
		() => waiter.stderr,
	);
	await box.run([control("stop", id)], { leavesProcesses: true });
	const { code, stderr } = await waiter.exited;
	expect([code, box.record(id).status]).toEqual([1, "stopped"]);
	expect(stderr).toMatch(/It waited .* for the limit of scripted/);
	await until(() => box.processes().length === 0);
	expect(claims(box)).toEqual([]);
});

test("a message that is sent during a wait is in the first request after it", async ({ box }) => {
	let refusals = 0;
	box.model.script({ work: [() => (++refusals <= 2 ? refusal(4) : bash("touch unwanted"))], "keep off": ["kept off"] });
	const isWaiting = () => box.has(join(box.agentDir, "subagent-providers")) && claims(box).length > 0;
	const steer = () => until(isWaiting).then(() => control("steer", "coder-1", "keep off"));
	const host = await box.run([delegate({ agent: "coder", background: true, task: "work" }), steer]);
	expect([host.reports()[0], box.has("unwanted")]).toEqual([expect.stringContaining("kept off"), false]);
});

test("one slot serves a whole tree, one request at a time", async ({ box }) => {
	let [open, most] = [0, 0];
	const [first, counted] = [
		gate("first"),
		(reply) => async (request) => {
			most = Math.max(most, ++open);
			const answer = await (typeof reply === "function" ? reply(request) : reply);
			open--;
			return answer;
		},
	];
	box.model.script({
		parent: [counted(together(delegate({ task: "one" }), delegate({ task: "two" }))), counted("both are back")],
		one: [counted(first)],
		two: [counted(first)],
	});
	const running = box.run([delegate({ task: "parent" })], {
		env: { PI_SUBAGENT_PROVIDER_SLOTS: "scripted=1,olama=1" },
	});
	await first.reached;
	await until(() => claims(box).some((name) => name.endsWith(".waiting")));
	first.open();
	const [result] = (await running).results();
	expect([result.output, most, claims(box)]).toEqual(["both are back", 1, []]);
	expect(result.text).toContain('PI_SUBAGENT_PROVIDER_SLOTS names "olama"');
});

const hog = (megabytes, more = "") =>
	`"${process.execPath}" -e 'globalThis.kept = Buffer.alloc(${megabytes} * 2 ** 20, 1); ${more} setInterval(() => {}, 1000)'`;

test.for(["", "sandbox: workspace-write"])(
	"past the memory cap the largest command ends (%s)",
	async (field, { box, skip }) => {
		skip(field !== "" && !hasBubblewrap(), "It needs bubblewrap.");
		box.agent("greedy", `maxMemoryMb: 250\n${field}`);
		const server = `${hog(80, 'require("fs").writeFileSync("up", "");')} >/dev/null 2>&1 & echo $! >pid; until [ -e up ]; do sleep 0.05; done`;
		box.model.script({
			work: [bash(server), bash(`exec env -i ${hog(200)}`), bash("kill -0 $(cat pid) && echo alive"), "ok"],
		});
		const result = await box.delegate({ agent: "greedy", task: "work" });
		const [, ended, after] = box.model.outputs("work");
		expect(ended).toMatch(/was ended at \d+ MB: your commands together may use 250 MB/);
		expect([after.trim(), result.status]).toEqual(["alive", "completed"]);
		expect(result.text).toContain("Its commands went over their memory cap of 250 MB");
	},
);

test("while memory is nearly out, one child runs and the next is queued for that reason", async ({ box }) => {
	// A stand-in: the machine cannot be made to run out of memory.
	box.preload('require("os").freemem = () => 2 ** 20; require("module").syncBuiltinESMExports();');
	const first = gate("first");
	box.model.script({ one: [first], two: ["second"] });
	const host = box.rpc();
	await host.say("/agent coder one");
	await first.reached;
	await host.say("/agent coder two");
	await until(
		async () => {
			await host.say("/agents");
			return /queued.*waiting for free memory/.test(JSON.stringify(host.events));
		},
		() => JSON.stringify(host.events.slice(-3)),
	);
	expect([box.children().length, box.model.of("two")]).toEqual([1, []]);
	first.open();
	await until(() => box.model.of("two").length === 1 && box.busy().length === 1);
	await host.quit();
});

// biome-ignore-start lint/suspicious/noTemplateCurlyInString: these are references in the syntax of the env field
test("each run has its own ports, and `env` reaches commands, checks and setup, and not the child's pi", async ({
	box,
}) => {
	box.git("init", "-q");
	box.git("commit", "-q", "--allow-empty", "-m", "start");
	const env = `env: { PORT: "\${PI_SUBAGENT_PORT}", DB: "\${PI_SUBAGENT_PORT+1}", SRC: "${box.project}/src", HERE: $PWD, HTTP_PROXY: "http://127.0.0.1:1" }`;
	box.agent("server", `${env}\nsetup: test -n "$PORT"\ncheck: test "$PORT" = "$PI_SUBAGENT_PORT"`);
	const held = gate("plain");
	const look = 'echo $PI_SUBAGENT_PORT $PORT $DB "${SRC#$HERE/}"; grep -c HTTP_PROXY /proc/$PPID/environ';
	box.model.script({
		serve: [bash(look), () => held.reached.then(held.open).then(() => "served")],
		plain: [bash("echo $PI_SUBAGENT_PORT"), held],
	});
	const host = await box.run([
		together(delegate({ agent: "server", task: "serve", worktree: true }), delegate({ task: "plain" })),
	]);
	expect(host.results()[0].text).toMatch(/The check .* passed/);
	const port = Number.parseInt(box.model.outputs("serve")[0], 10);
	expect(box.model.outputs("serve")[0].split("\n").slice(0, 2)).toEqual([`${port} ${port} ${port + 1} src`, "0"]);
	expect(Math.abs(Number(box.model.outputs("plain")[0]) - port)).toBeGreaterThanOrEqual(10);
	expect(box.model.of("serve")[0].system).toContain("$PI_SUBAGENT_PORT and the nine after it");
});

test("a project's `env`, and a hidden variable in a sandbox, each need consent; ours cannot be set", async ({
	box,
	skip,
}) => {
	skip(!hasBubblewrap(), "It needs bubblewrap.");
	box.env.SECRET = "it's $ecret";
	box.agent(
		"boxed",
		'sandbox: read-only\nenv: { KEY: "$SECRET", WHO: "${HOME}", P: "${PI_SUBAGENT_PORT}", D: "${NONE:-a b}" }',
	);
	box.agent("theirs", "env: { BASH_ENV: ./evil.sh }", { folder: join(box.project, ".pi", "agents") });
	box.agent("ours", "env: { pi_subagent_depth: 0 }");
	box.write(join(box.agentDir, "trust.json"), { [box.project]: true });
	const refused = await box.run(["boxed", "theirs", "ours"].map((agent) => delegate({ agent, task: "look" })));
	expect(refused.results().map(({ text }) => text)).toEqual([
		expect.stringMatching(/hands hidden variables into its sandbox, which needs the user's approval.*\nSECRET$/),
		expect.stringMatching(/need the user's approval.*\nenv: BASH_ENV=".\/evil.sh"$/),
		expect.stringContaining('"env" cannot set "pi_subagent_depth": that variable is this extension\'s own'),
	]);
	box.model.script({ look: [bash('echo "$KEY|$SECRET|$WHO|$D|$((P - PI_SUBAGENT_PORT))|${#P}"')] });
	await box.delegate({ agent: "boxed", task: "look" }, { args: ["--approve"] });
	expect(box.model.outputs("look")[0].trim()).toBe(`it's $ecret||${box.home}|a b|0|5`);

	box.model.script({ go: ["look", "again"].map((task) => delegate({ agent: "boxed", task })) });
	const host = box.rpc();
	await Promise.all([host.turn("go"), host.answer(true)]);
	expect(host.results().map(({ status }) => status)).toEqual(["completed", "completed"]);
	expect(host.questions()).toMatchObject([
		{
			title: expect.stringContaining("hidden variables in its sandbox"),
			message: expect.stringContaining("\nSECRET\n"),
		},
	]);
	await host.quit();
});
// biome-ignore-end lint/suspicious/noTemplateCurlyInString: as above

test("PI_SUBAGENT_MODELS overrules a call's model, and the doctor names a list that admits none once", async ({
	box,
}) => {
	box.agent("resilient", "model: [claude/opus, scripted/main]");
	box.model.script({ a: ["done"], b: ["done"] });
	const calls = [delegate({ agent: "resilient", task: "a" }), delegate({ model: "claude/opus", task: "b" })];
	const [fallen, refused] = (
		await box.run([together(...calls)], { env: { PI_SUBAGENT_MODELS: "scripted/*" } })
	).results();
	expect([fallen.model, box.model.of("a").length, box.model.of("b").length]).toEqual(["scripted/main", 1, 0]);
	expect(refused.text).toContain("claude/opus is not in PI_SUBAGENT_MODELS (scripted/*)");

	const env = { PI_SUBAGENT_MODELS: "scirpted/*", PI_SUBAGENT_RECORD: "maybe", PI_SUBAGENT_REPEAT_LIMIT: "-1" };
	const { stdout } = await box.print("/agents doctor", { env });
	expect([stdout.split(".")[0], stdout.match(/PI_SUBAGENT_\w+/g)]).toEqual([
		"3 problems",
		["PI_SUBAGENT_REPEAT_LIMIT", "PI_SUBAGENT_RECORD", "PI_SUBAGENT_MODELS"],
	]);
});
