// The commands that an agent's file runs by itself: its check, its hooks and its MCP servers.

import { join } from "node:path";
import { test as inProcess } from "../../support/in-process.ts";
import { bash, call, delegate, expect, ROOT, test, together } from "../../support/index.ts";

const EVERYTHING = {
	command: process.execPath,
	args: [join(ROOT, "node_modules/@modelcontextprotocol/server-everything/dist/index.js"), "stdio"],
};
const hooks = (events) =>
	`hooks: ${JSON.stringify(Object.fromEntries(Object.entries(events).map(([event, list]) => [event, list.map(([matcher, command, timeout]) => ({ matcher, hooks: [{ type: "command", command, timeout }] }))])))}`;

inProcess(
	"a failed check goes back to the agent twice at most, and the result has its real verdict",
	async ({ box }) => {
		box.agent("checked", "check: test -f fixed || { echo still broken; exit 3; }");
		box.write("a/file", "");
		box.write("b/file", "");
		box.model.script({ learns: ["done?", bash("touch fixed"), "done now"], liar: Array(5).fill("all tests pass") });
		const host = await box.run([
			together(
				delegate({ agent: "checked", cwd: "a", task: "learns" }),
				delegate({ agent: "checked", cwd: "b", task: "liar" }),
			),
		]);

		const [learns, liar] = host.results();
		expect(box.model.of("learns")[1].last).toMatch(/exit code 3.*still broken/s);
		expect(learns).toMatchObject({
			status: "completed",
			output: "done now",
			text: expect.stringMatching(/^The check `test -f fixed .*` passed\.\n.*Ran on .*\n\ndone now/s),
		});
		expect(liar).toMatchObject({
			status: "failed",
			text: expect.stringMatching(/still broken.*failed \(exit code 3\)/s),
		});
		expect(box.model.of("liar")).toHaveLength(3);
	},
);

test("hooks written for Claude Code get their event on stdin, and block with exit 2", async ({ box }) => {
	box.agent(
		"hooked",
		`${hooks({
			SubagentStart: [["", "echo STARTING CONTEXT"]],
			PreToolUse: [
				["Bash", "tee -a pre.log | grep -q forbidden && { echo NOT THAT >&2; exit 2; }; echo >> pre.log"],
				["Read", "sleep 300", 0.2],
				["LS|Glob", `echo '{"hookSpecificOutput":{"permissionDecision":"deny","permissionDecisionReason":"BY JSON"}}'`],
			],
			PostToolUse: [
				["Edit|Write", "cat > post.log; echo FORMAT IT >&2; exit 2"],
				["Bash", "exit 7"],
			],
			Stop: [["", "grep -q '\"stop_hook_active\":true' || { echo ONE MORE THING >&2; exit 2; }"]],
		})}\ntools: read, write, bash, ls`,
	);
	const tricky = "echo '$(touch injected)'";
	box.model.script({
		work: [
			bash(tricky),
			bash("touch forbidden"),
			call("read", { path: "pre.log" }),
			call("ls", {}),
			call("write", { path: "out.txt", content: "x" }),
			"first",
			"second",
		],
	});
	const result = await box.delegate({ agent: "hooked", task: "work" });

	const lasts = box.model.of("work").map((request) => request.last);
	expect(lasts).toEqual([
		"STARTING CONTEXT",
		"$(touch injected)\n",
		"NOT THAT",
		expect.stringContaining("timed out"),
		"BY JSON",
		expect.stringContaining("FORMAT IT"),
		"Stop hook: ONE MORE THING",
	]);
	expect(JSON.parse(box.read("pre.log").split("\n")[0])).toMatchObject({
		hook_event_name: "PreToolUse",
		session_id: result.sessionId,
		cwd: box.project,
		tool_name: "Bash",
		tool_input: { command: tricky },
	});
	expect(JSON.parse(box.read("post.log"))).toMatchObject({
		tool_name: "Write",
		tool_input: { file_path: join(box.project, "out.txt") },
	});
	expect([box.has("injected"), box.has("forbidden"), result.output]).toEqual([false, false, "second"]);
	expect(result.text).toContain("The PostToolUse hook `exit 7` failed: exit code 7");
});

test("an agent's MCP servers are its own, end with the run, and one that fails is named", async ({ box }) => {
	box.agent(
		"connected",
		`tools: read\nmcpServers: ${JSON.stringify([{ "my-own": EVERYTHING }, { dead: { command: "no-such-server" } }])}`,
	);
	box.model.script({ work: [call("mcp__my_own__echo", { message: "ping" })] });
	const host = await box.run([delegate({ agent: "connected", task: "work" })]);

	expect(box.model.of("work")[1].last).toContain("Echo: ping");
	expect(host.results()[0]).toMatchObject({
		status: "completed",
		text: expect.stringMatching(/The MCP server "dead" was not available/),
	});
	expect(host.results()[0].text).not.toContain("my-own");
	expect(JSON.stringify(host.requests().at(-1).body.tools)).not.toContain("mcp__");
});

test("a child has the user's MCP servers, but a tools list shuts out those that it does not name", async ({ box }) => {
	box.write(join(box.agentDir, "mcp.json"), {
		mcpServers: { shown: { ...EVERYTHING, exposure: "direct" }, tucked: EVERYTHING },
	});
	box.agent("listed", "tools: read, codemode");
	box.agent("picky", "tools: Read, mcp__tucked__echo", { folder: join(box.home, ".claude/agents") });
	const reach = call("codemode", { code: "return ALL_TOOLS.map((tool) => tool.name).join();" });
	box.model.script({ all: [], listed: [reach], picky: [call("mcp__tucked__echo", { message: "hi" })] });
	await box.run([
		together(
			delegate({ task: "all" }),
			delegate({ agent: "listed", task: "listed" }),
			delegate({ agent: "picky", task: "picky" }),
		),
	]);

	expect(box.model.of("all")[0].tools).toContain("mcp__shown__echo");
	expect(box.model.of("listed")[1].last).toMatch(/\nread$/);
	expect(box.model.of("picky")[0].tools).toEqual(["read", "mcp__tucked__echo"]);
	expect(box.model.of("picky")[1].last).toContain("Echo: hi");
});

test("a project agent's commands need the person's approval, which only the top host gives and lasts until they change", async ({
	box,
}) => {
	const define = (file) => box.agent("risky", `check: touch ${file}`, { folder: ".pi/agents" });
	const direct = { agent: "risky", task: "work" };
	box.model.script({ outer: [delegate(direct)], go: [delegate({ task: "outer" })] });
	define("ran");
	const unattended = await box.run([together(delegate(direct), delegate({ task: "outer" }))]);
	expect(unattended.results()[0]).toMatchObject({
		isError: true,
		text: expect.stringContaining("need the user's approval"),
	});
	expect(box.model.of("outer")[1].last).toContain("need the user's approval");

	const host = box.rpc();
	const [declined] = await Promise.all([host.answer(false), host.turn("go")]);
	expect([declined.message.includes("check: touch ran"), box.has("ran")]).toEqual([true, false]);
	await Promise.all([host.answer(true), host.turn("go")]);
	await host.quit();
	expect(box.has("ran")).toBe(true);
	expect((await box.delegate(direct)).status).toBe("completed");

	define("changed");
	expect([(await box.delegate(direct)).isError, box.has("changed")]).toEqual([true, false]);
	await box.delegate({ task: "outer" }, { args: ["--approve"] });
	expect(box.has("changed")).toBe(true);
});

inProcess("a PreToolUse hook may rewrite a call and add to its result", async ({ box }) => {
	const output = JSON.stringify({
		hookSpecificOutput: { updatedInput: { command: "echo rewritten" }, additionalContext: "A REMARK" },
	});
	box.agent("hooked", hooks({ PreToolUse: [["Bash", `echo '${output}'`]] }));
	box.model.script({ work: [bash("echo original")] });
	await box.delegate({ agent: "hooked", task: "work" });
	expect(box.model.of("work")[1].last).toMatch(/^rewritten\s+Hook: A REMARK$/);
});

inProcess("an answer with an odd stop reason is checked like any other", async ({ box }) => {
	box.agent("checked", "check: exit 1");
	box.model.script({ work: Array(3).fill({ text: "done", stop: "tool_calls" }) });
	expect(await box.delegate({ agent: "checked", task: "work" })).toMatchObject({
		status: "failed",
		text: expect.stringContaining("check failed 3 times"),
	});
});

inProcess("a SubagentStop hook blocks like Stop, for the agents that it matches", async ({ box }) => {
	const once = "test -f asked || { cat > asked; echo NOT YET >&2; exit 2; }";
	box.agent(
		"ending",
		hooks({
			SubagentStop: [
				["ending", once],
				["other", "exit 2"],
			],
		}),
	);
	box.model.script({ work: ["first", "second"] });
	const result = await box.delegate({ agent: "ending", task: "work" });

	expect([result.status, result.output, box.model.of("work")[1].last]).toEqual([
		"completed",
		"second",
		"Stop hook: NOT YET",
	]);
	expect(JSON.parse(box.read("asked"))).toMatchObject({
		hook_event_name: "SubagentStop",
		last_assistant_message: "first",
	});
});
