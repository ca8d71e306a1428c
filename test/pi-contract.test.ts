// Facts about pi that the code leans on, each shown on pi alone, so that an upgrade that changes one fails by name.

import { readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { beforeEach } from "vitest";
import { BUILT_IN_EXTENSIONS, REQUEST_BODY_SENT_CHANNEL } from "../src/util/pi-workarounds.ts";
import { bash, call, expect, PI, PI_PACKAGE, parseLines, ROOT, test, until } from "./support/index.ts";

beforeEach(({ box }) => box.useRealStart());

const bare = (box, replies, args = [], extension = "") => {
	box.settings({ packages: [] });
	const extra = extension ? ["-e", box.write("extension.ts", `export default async (pi) => { ${extension} };`)] : [];
	return box.begin(replies, { args: [...args, ...extra] });
};
const types = (host) => host.events.map((event) => event.type);

test("--no-session takes --session-id and writes nothing; --session writes to the file that it loads", async ({
	box,
}) => {
	const host = await bare(box, [], ["--no-session", "--session-id", "chosen"]).exited;
	expect([host.events[0].id, box.has(join(box.agentDir, "sessions"))]).toEqual(["chosen", false]);
	box.write("history.jsonl", `${JSON.stringify(host.events[0])}\n`);
	await bare(box, [], ["--session", "history.jsonl"]).exited;
	expect(parseLines(box.read("history.jsonl")).at(-1).message.role).toBe("assistant");
});

test("JSON mode exits 0 after a provider error, and only agent_settled follows the retries", async ({ box }) => {
	const host = await bare(box, [{ status: 503 }]).exited;
	expect(host.code).toBe(0);
	expect(types(host).filter((type) => /^agent_(end|settled)/.test(type))).toEqual([
		"agent_end",
		"agent_end",
		"agent_settled",
	]);
});

test("each event on stdout starts with its type, and U+2028 appears raw", async ({ box }) => {
	const { stdout } = await bare(box, [bash("true"), "a\u2028b"]).exited;
	expect(
		stdout
			.trimEnd()
			.split("\n")
			.filter((line) => !line.startsWith('{"type":"')),
	).toEqual([]);
	expect(stdout).toContain("a\u2028b");
});

test("an extension that fails to load ends pi before any prompt reaches the model", async ({ box }) => {
	const host = await bare(box, [], [], 'throw new Error("no");').exited;
	expect([host.code, box.model.requests]).toEqual([1, []]);
});

test("--append-system-prompt displaces APPEND_SYSTEM.md", async ({ box }) => {
	box.write(join(box.agentDir, "APPEND_SYSTEM.md"), "FROM FILE");
	await bare(box, [], ["--append-system-prompt", "FROM FLAG"]).exited;
	expect(box.model.requests[0].system.match(/FROM \w+/g)).toEqual(["FROM FLAG"]);
});

test("a session that is resumed with no tool list gets its old tools back", async ({ box }) => {
	await bare(box, [], ["--tools", "grep"]).exited;
	await bare(box, [], ["-c"]).exited;
	expect(box.model.requests[1].tools).toEqual(["grep"]);
});

test("a command's background job outlives pi", async ({ box }) => {
	await bare(box, [bash("sleep 300 >/dev/null 2>&1 &")]).exited;
	expect(box.running("sleep 300")).toHaveLength(1);
});

test("a call's partial arguments show under the ID that it is executed with, after its message is in the session", async ({
	box,
}) => {
	const extension = `pi.on("message_update", ({ message }) => pi.appendEntry("partial", message.content[0]));
		pi.on("tool_call", ({ toolCallId }, ctx) => pi.appendEntry("call", [toolCallId, ctx.sessionManager.getBranch().some((entry) => entry.message?.role === "assistant")]));`;
	const host = await bare(box, [{ ...call("read", { path: "a/rather/long/path" }), writeMs: 200 }], [], extension)
		.exited;
	const data = (type) =>
		host.events.filter((event) => event.entry?.customType === type).map((event) => event.entry.data);
	expect(data("call")).toEqual([["call_1", true]]);
	expect(
		data("partial").some(
			(block) => block.id === "call_1" && block.arguments.path && block.arguments.path !== "a/rather/long/path",
		),
	).toBe(true);
});

test("on SIGTERM pi aborts the turn first, and only then announces the shutdown", async ({ box }) => {
	const extension = 'for (const name of ["agent_settled", "session_shutdown"]) pi.on(name, () => console.error(name));';
	const host = bare(box, [bash("sleep 300")], [], extension);
	await until(() => box.running("sleep 300").length > 0);
	host.process.kill("SIGTERM");
	expect(await host.exited).toMatchObject({ code: 143, stderr: "agent_settled\nsession_shutdown\n" });
});

test("a project that holds only agent files is trusted without anyone's approval", async ({ box }) => {
	box.agent("local", "", { folder: ".pi/agents" });
	const host = await bare(box, [], [], 'pi.on("session_start", (_, ctx) => console.error(ctx.isProjectTrusted()));')
		.exited;
	expect(host.stderr).toBe("true\n");
});

test("pi's loader hands a half-made module to an import that overlaps another, so ours all go through importSerially()", async ({
	box,
}) => {
	box.write("slow.mjs", "await new Promise((resolve) => setTimeout(resolve, 50));");
	box.write("module.ts", 'import "./slow.mjs"; export const value = "made";');
	const host = await bare(
		box,
		[],
		[],
		'console.error((await Promise.all([1, 2].map(async () => (await import("./module.ts")).value))).join());',
	).exited;
	expect(host.stderr).toBe("made,\n");

	const sources = readdirSync(join(ROOT, "src"), { recursive: true }).filter((name) => name.endsWith(".ts"));
	expect(
		sources.filter((name) =>
			/(?<!typeof |(importSerially|preloadedOrImport|preloadModule)\((".*", )?\s*\(\) =>\s*)import\(/.test(
				box.read(join(ROOT, "src", name)),
			),
		),
	).toEqual([]);
});

const logged = (host) => host.stderr.trim().split("\n");

test("a message's entry is added after the handlers of message_end, and before those of the next event", async ({
	box,
}) => {
	const extension = `const roles = (ctx) => ctx.sessionManager.getEntries().flatMap((entry) => entry.message?.role ?? []).at(-1);
		pi.on("message_end", ({ message }, ctx) => { if (message.role === "assistant") console.error("message_end", roles(ctx)); });
		for (const name of ["tool_execution_start", "turn_start", "agent_end"]) pi.on(name, (_, ctx) => console.error(name, roles(ctx)));`;
	expect(logged(await bare(box, [bash("true")], [], extension).exited).slice(1)).toEqual([
		"message_end user",
		"tool_execution_start assistant",
		"turn_start toolResult",
		"message_end toolResult",
		"agent_end assistant",
	]);
});

test("the HTTP client announces a request's body as sent, between pi's events before and after the request", async ({
	box,
}) => {
	const extension = `require("node:diagnostics_channel").subscribe("${REQUEST_BODY_SENT_CHANNEL}", ({ request }) => console.error(request.method));
		for (const name of ["before_provider_request", "after_provider_response"]) pi.on(name, () => console.error(name));`;
	expect(logged(await bare(box, [], [], extension).exited)).toEqual([
		"before_provider_request",
		"POST",
		"after_provider_response",
	]);
});

test("an abort at turn_start sends no request", async ({ box }) => {
	await bare(box, [bash("true")], [], 'let turns = 0; pi.on("turn_start", (_, ctx) => void (turns++ && ctx.abort()));')
		.exited;
	expect(box.model.requests).toHaveLength(1);
});

test("an event's IDs and role come before what makes its line long", async ({ box }) => {
	const { events } = await bare(box, [bash("true")]).exited;
	const keys = (type) => Object.keys(events.findLast((event) => event.type === type)).slice(1, 3);
	expect([keys("tool_execution_start"), keys("tool_execution_end")]).toEqual(Array(2).fill(["toolCallId", "toolName"]));
	expect(Object.keys(events.findLast((event) => event.type === "message_end").message)[0]).toBe("role");
});

test("sendUserMessage and registerMcpServer take effect after they return, within one turn of the event loop", async ({
	box,
}) => {
	const extension = `let turns = 0;
		pi.on("turn_start", async (_, ctx) => {
			if (turns++) return;
			const look = () => console.error(ctx.hasPendingMessages(), pi.getPendingNamespaces().length);
			pi.sendUserMessage("more", { deliverAs: "steer" });
			pi.registerMcpServer("slow", { command: "sleep", args: ["1"] });
			look();
			await new Promise(setImmediate);
			look();
		});
		pi.on("mcp_servers_change", () => {});`;
	expect(logged(await bare(box, [], [], extension).exited).slice(0, 2)).toEqual(["false 0", "true 1"]);
});

test("a prompt that an extension takes as input starts nothing, and tells its sender nothing", async ({ box }) => {
	const extension = `pi.on("input", ({ source }) => (source === "extension" ? { action: "handled" } : undefined));
		pi.registerCommand("send", { handler: async () => { console.error(pi.sendUserMessage("x")); await new Promise(setImmediate); } });`;
	box.settings({ packages: [] });
	const host = await box.start([
		"--mode",
		"json",
		"-e",
		box.write("e.ts", `export default (pi) => { ${extension} };`),
		"/send",
	]).exited;
	expect([host.stderr, types(host)]).toEqual(["undefined\n", ["session"]]);
});

test("pi is not yet idle at session_compact, its last event of a compaction", async ({ box }) => {
	box.settings({ packages: [], compaction: { keepRecentTokens: 1 } });
	const host = box.rpc({
		args: [
			"-e",
			box.write("e.ts", 'export default (pi) => pi.on("session_compact", (_, ctx) => console.error(ctx.isIdle()));'),
		],
	});
	for (const prompt of ["one", "two"]) await host.turn(prompt);
	await host.send("compact");
	expect(await until(() => host.stderr)).toBe("false\n");
});

test("on SIGTERM pi waits for a running handler, and announces no shutdown until it returns", async ({ box }) => {
	const extension = `pi.on("session_shutdown", () => console.error("shutdown"));
		pi.on("agent_before_settle", () => new Promise((resolve) => {
			const timer = setInterval(() => {}, 1000);
			process.once("SIGTERM", () => setTimeout(() => resolve(console.error("returned"), clearInterval(timer)), 100));
			console.error("waiting", process.listenerCount("SIGTERM") > 1);
		}));`;
	const host = bare(box, [], [], extension);
	await until(() => host.stderr);
	host.process.kill("SIGTERM");
	expect(logged(await host.exited)).toEqual(["waiting true", "returned", "shutdown"]);
});

test("the model registry's runtime takes a key as --api-key does", async ({ box }) => {
	const extension = `pi.on("session_start", async (_, { modelRegistry }) => {
		await modelRegistry.runtime.setRuntimeApiKey("scripted", "handed");
		console.error(modelRegistry.getProviderAuthStatus("scripted").source);
	});`;
	const host = await bare(box, [], [], extension).exited;
	expect([host.stderr, box.model.requests[0].headers.authorization]).toEqual(["runtime\n", "Bearer handed"]);
});

test("a virtual model has the api pi-virtual, and its provider is not listed as an extension's", async ({ box }) => {
	const extension = `pi.registerVirtualModel({ provider: "router", id: "auto", name: "Auto", route() {} });
		pi.on("session_start", (_, { modelRegistry: all }) => console.error(all.find("router", "auto").api, all.getRegisteredProviderIds().includes("router")));`;
	expect((await bare(box, [], [], extension).exited).stderr).toBe("pi-virtual false\n");
});

test("a history with a cut line loads without what came before it, and without a word", async ({ box }) => {
	const first = await bare(box, ["early answer"], ["--session", "s.jsonl"]).exited;
	box.write("s.jsonl", box.read("s.jsonl").replace(/(?<="role":"user").*/, ""));
	const second = await bare(box, [], ["--session", "s.jsonl"]).exited;
	expect([second.code, second.stderr, second.requests()[0].text.includes(first.requests()[0].last)]).toEqual([
		0,
		"",
		false,
	]);
});

test("a message that cannot be written to the session is not in it, and sendMessage does not throw", async ({
	box,
}) => {
	const extension = `pi.on("agent_settled", (_, { sessionManager }) => {
		const fs = require("node:fs"), count = sessionManager.getEntries().length;
		fs.rmSync("s.jsonl");
		fs.symlinkSync("/dev/full", "s.jsonl");
		pi.sendMessage({ customType: "x", content: "x", display: true });
		console.error("added", sessionManager.getEntries().length - count);
	});`;
	expect(logged(await bare(box, [], ["--session", "s.jsonl"], extension).exited)).toEqual([
		"added 0",
		expect.stringContaining("ENOSPC"),
	]);
});

test("a process that has imported index.js beside cli.js becomes pi with the arguments that it then gives itself", async ({
	box,
}) => {
	box.settings({ packages: [] });
	const program = `const pi = await import(${JSON.stringify(join(dirname(PI), "index.js"))});
		process.argv = [process.execPath, ${JSON.stringify(PI)}, "-p", "--model", "scripted/second", typeof pi.main];
		await import(process.argv[1]);`;
	const host = await box.start(["ignored"], { script: box.write("program.mjs", program) }).exited;
	expect([host.stdout, box.model.requests.map(({ body, last }) => [body.model, last])]).toEqual([
		"done\n",
		[["second", "function"]],
	]);
});

test("the calls of one message are all judged before any runs, and the next request waits for their end's handlers", async ({
	box,
}) => {
	const extension = `const { appendFileSync } = await import("node:fs");
		pi.on("tool_call", () => appendFileSync("log", "judged "));
		pi.on("tool_execution_end", async () => { await pi.exec("sleep", ["0.2"]); appendFileSync("log", "ended "); });`;
	const runs = bash("printf 'ran ' >> log");
	const host = await bare(box, [{ calls: [...runs.calls, ...runs.calls] }, () => box.read("log")], [], extension)
		.exited;
	expect(host.stdout).toMatch(/judged judged ran (ran ended|ended ran) ended/);
});

test("--help runs an extension's factory to its end, and calls no model", async ({ box }) => {
	const extension = box.write(
		"once.ts",
		`export default async () => (await import("node:fs")).writeFileSync("ran", "");`,
	);
	await box.start(["--offline", "--no-extensions", "-e", extension, "--help"]).exited;
	expect([box.has("ran"), box.model.requests]).toEqual([true, []]);
});

test("these are pi's built-in extensions, in this order", async () => {
	const { builtInExtensions } = await import(join(PI_PACKAGE, "dist/extensions/index.js"));
	expect(builtInExtensions.map(({ name }) => name)).toEqual(BUILT_IN_EXTENSIONS);
});
