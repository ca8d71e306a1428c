// Other tools' fields at work, in real pi.
// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are other tools' placeholders

import { chmodSync, existsSync, readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { test as inProcess } from "../support/in-process.ts";
import { bash, call, control, delegate, expect, never, ROOT, test, together } from "../support/index.ts";

const SERVER = join(ROOT, "node_modules/@modelcontextprotocol/server-everything/dist/index.js");
const claude = (box) => ({ folder: join(box.home, ".claude/agents") });
const hooks = (events) => `hooks: ${JSON.stringify(events)}`;
const says = (output, code = 0) => `echo '${JSON.stringify(output)}'; exit ${code}`;
const each = (...agents) => together(...agents.map((agent) => delegate({ agent, task: agent })));

inProcess("a ban on pushing holds however it is spelt, and leaves the rest of git alone", async ({ box }) => {
	box.git("init", "-q");
	box.git("commit", "-qm", "start", "--allow-empty");
	box.git("init", "-q", "--bare", "../remote");
	box.agent("careful", "disallowedTools: Bash(git push:*), Bash(rm -rf:*)");
	box.write("kept/file", "");
	const commands = ["git -C . push ../remote HEAD", "git \\\npush ../remote HEAD", "rm -fr kept", "git -C . tag x"];
	box.model.script({ work: commands.map(bash) });
	await box.delegate({ agent: "careful", task: "work" });
	expect([box.git("ls-remote", "../remote"), box.git("tag"), box.has("kept/file")]).toEqual(["", "x", true]);
	expect(box.model.of("work")[1].last).toContain("`git push *` is banned");
});

inProcess("hooks take `args` and `if`, and their JSON decides whatever the exit code", async ({ box }) => {
	box.write("log hook.sh", 'cat > "$1"; exit 2');
	const deny = says({ hookSpecificOutput: { permissionDecision: "deny", permissionDecisionReason: "BY JSON" } }, 1);
	box.agent(
		"hooked",
		`permissionMode: default\n${hooks({
			PreToolUse: [
				{
					matcher: "Bash",
					hooks: [{ command: "sh", args: ["${CLAUDE_PROJECT_DIR}/log hook.sh", "$event; x"], if: "Bash(git *)" }],
				},
				{ matcher: "Write", command: deny, async: true },
			],
			PostToolUse: {
				command: says({ hookSpecificOutput: { updatedToolOutput: "REDACTED" }, systemMessage: "FOR YOU" }),
			},
			PostToolUseFailure: { command: says({ hookSpecificOutput: { additionalContext: "TRY LATER" } }) },
		})}`,
		claude(box),
	);
	box.model.script({
		work: [bash("A=1 git init"), call("write", { path: "x", content: "" }), bash("echo secret"), bash("false")],
	});
	const result = await box.delegate({ agent: "hooked", task: "work" });

	expect(
		box.model
			.of("work")
			.slice(1)
			.map(({ last }) => last),
	).toEqual(["Blocked by a PreToolUse hook.", "BY JSON", "REDACTED", expect.stringContaining("Hook: TRY LATER")]);
	expect(JSON.parse(box.read("$event; x"))).toMatchObject({
		transcript_path: box.sessionPath(result.sessionId, "session.jsonl"),
		permission_mode: "default",
		tool_use_id: expect.any(String),
		agent_id: result.sessionId,
	});
	expect(result.text).toContain("says: FOR YOU");
});

inProcess("`continue: false` ends the run, and beats a Stop hook's block", async ({ box }) => {
	const halt = { command: says({ continue: false, stopReason: "ENOUGH", decision: "block" }) };
	const events = ["PreToolUse", "PostToolUse", "Stop"];
	for (const event of events) {
		box.agent(event, hooks({ [event]: halt }));
		box.model.script({ [event]: [bash(`touch ${event}`), "the answer", "never"] });
	}
	const results = (await box.run([each(...events)])).results();
	expect(results.map(({ status }) => status)).toEqual(["stopped", "stopped", "completed"]);
	for (const { text } of results) expect(text).toContain("ENOUGH");
	expect([events.map((event) => box.model.of(event).length), events.filter(box.has)]).toEqual([
		[1, 1, 2],
		["PostToolUse", "Stop"],
	]);
});

test("checks and hooks have the shell and the prefix that the agent's bash has", async ({ box }) => {
	chmodSync(box.write(join(box.home, "bin/shell"), '#!/bin/sh\nOWN_SHELL=1 exec bash "$@"'), 0o755);
	box.settings({
		shellPath: "~/bin/shell",
		shellCommandPrefix: "echo noise; cat >/dev/null; mark() { echo $OWN_SHELL > $1; }",
	});
	box.agent(
		"shelled",
		`check: mark checked\n${hooks({ PreToolUse: { command: `mark hooked; grep -q touch && ${says({ decision: "block" })}` } })}`,
	);
	box.model.script({ work: [bash("touch x")] });
	const { status } = await box.delegate({ agent: "shelled", task: "work" });
	expect([status, box.read("checked"), box.read("hooked"), box.has("x")]).toEqual(["completed", "1\n", "1\n", false]);
});

test("MCP tools are banned, allowed and guarded under names that pi shortens, and variables have defaults", async ({
	box,
}) => {
	const name = `long-${"x".repeat(50)}`;
	const servers = `mcpServers: ${JSON.stringify({ [name]: { command: `\${NO_SUCH:-${process.execPath}}`, args: ["${SERVER}", "stdio"] } })}`;
	box.agent(
		"banned",
		`${servers}\ndisallowedTools: mcp__${name}__get-sum\n${hooks({ PreToolUse: { matcher: `mcp__${name}__echo`, command: "exit 2" } })}`,
		claude(box),
	);
	box.agent("listed", `${servers}\ntools: mcp__${name}__get-sum`, claude(box));
	const offered = ({ body }, pattern) =>
		body.tools.map((tool) => tool.function).filter(({ description }) => pattern.test(description));
	box.model.script({
		banned: [(request) => call(offered(request, /^Echoes/)[0].name, { message: "hi" })],
		listed: [({ tools }) => call(tools[0], { a: 1, b: 2 })],
	});
	await box.run([each("banned", "listed")], { env: { SERVER } });
	const [banned, listed] = ["banned", "listed"].map(box.model.of);
	expect([offered(banned[0], /sum of two/), banned[1].last]).toEqual([[], "Blocked by a PreToolUse hook."]);
	expect([listed[0].tools.length, listed[0].tools[0].length, listed[1].last]).toEqual([
		1,
		64,
		expect.stringContaining("is 3"),
	]);
});

test("a ban on an MCP server covers its resources", async ({ box }) => {
	box.write(join(box.agentDir, "mcp.json"), {
		mcpServers: { all: { command: process.execPath, args: [SERVER, "stdio"], exposure: "direct" } },
	});
	box.agent("banned", "disallowedTools: mcp__all");
	box.model.script({ banned: [call("read_mcp_resource", { server: "all", uri: "demo://any" })] });
	await box.run([each("banned")]);
	expect(box.model.of("banned")[1].last).toContain("may not use that MCP server");
});

inProcess(
	"Claude Code's agent searches, has its MEMORY.md beside its older notes, and runs without a missing skill",
	async ({ box }) => {
		box.git("init", "-q");
		box.agent("shared", "memory: project\nskills: [gone]", claude(box));
		box.agent("private", "memory: local\nreadonly: true", claude(box));
		box.write(".claude/agent-memory/shared/MEMORY.md", "# Index\r\nFROM CLAUDE\r\n");
		box.write(".pi/subagent-memory/private.md", "- FROM BEFORE\n");
		box.git("add", ".");
		box.git("commit", "-qm", "start");
		box.model.script({ shared: [], private: [call("subagent_memory", { add: "NEW NOTE" })] });
		const host = await box.run([each("shared", "private")]);

		expect(["shared", "private"].map((key) => box.model.of(key)[0])).toMatchObject([
			{ system: expect.stringContaining("FROM CLAUDE"), tools: expect.arrayContaining(["grep", "find", "ls"]) },
			{ system: expect.stringContaining("FROM BEFORE"), tools: expect.arrayContaining(["grep", "find", "ls"]) },
		]);
		expect([box.read(".claude/agent-memory-local/private/MEMORY.md"), box.git("status", "--short")]).toEqual([
			"- NEW NOTE\n",
			"",
		]);
		expect(host.results()[0]).toMatchObject({
			status: "completed",
			text: expect.stringContaining('without the skill "gone"'),
		});
	},
);

test("a forked skill gets its arguments and keeps its bans, and a project's skill is found under --no-skills", async ({
	box,
}) => {
	const skill = (name, fields, body) =>
		box.write(`.pi/skills/${name}/SKILL.md`, `---\nname: ${name}\ndescription: d\n${fields}\n---\n${body}`);
	skill(
		"move",
		"context: fork\ndisallowed-tools: Write Bash(touch *)\neffort: low",
		"From $ARGUMENTS[0] to $1 by ${CLAUDE_SKILL_DIR}/x",
	);
	skill("style", "", "THE STYLE");
	box.agent("styled", "tools: []\nskills: style");
	box.model.script({ '<skill name="move"': [bash("touch x")], again: [], work: [] });
	await box.print('/skill:move a "b c"', { args: ["--approve"] });
	await box.delegate({ sessionId: box.sessions()[0], task: "again" });
	await box.delegate({ agent: "styled", task: "work" }, { args: ["--approve", "--no-skills"] });

	const [first] = box.model.of('<skill name="move"');
	expect(first.last).toContain(`From a to b c by ${join(box.project, ".pi/skills/move/x")}`);
	expect([box.has("x"), first.body.reasoning_effort]).toEqual([false, "low"]);
	for (const { tools } of [first, box.model.of("again")[0]]) expect(tools).not.toContain("write");
	expect(box.model.of("work")[0].system).toContain("THE STYLE");
});

test("a model that opens a forked skill is led to start it, under the skill's limits and the caller's rules", async ({
	box,
}) => {
	const skill = (name, fields) =>
		box.write(
			join(box.agentDir, `skills/${name}/SKILL.md`),
			`---\nname: ${name}\ndescription: d\n${fields}\n---\nAudit $ARGUMENTS.`,
		);
	const path = skill("audit", "context: fork\nagent: coder\ndisallowed-tools: Write");
	skill("mine", "context: fork\ndisable-model-invocation: true");
	skill("plain", "");
	box.agent("careful", "disallowedTools: Agent(coder)");
	const start = (name) => delegate({ agent: `skill:${name}`, task: "the login" });
	box.model.script({ '<skill name="audit"': ["all clear"], outer: [start("audit")] });
	const host = await box.run([
		together(call("read", { path }), call("read", { path, offset: 1 })),
		together(...["audit", "mine", "plain"].map(start), delegate({ agent: "careful", task: "outer" })),
		together(delegate({ sessionId: "session_id_here", task: "more" }), control("undo", "made-up")),
		together(delegate({ agent: "audit", task: "x" }), start("audt")),
	]);

	const [led, whole] = host.results("read").map(({ text }) => text);
	expect([led.includes('{"agent":"skill:audit"'), led.includes("Audit $"), whole.includes("Audit $")]).toEqual([
		true,
		false,
		true,
	]);
	const [audit, mine, plain, , invented, ...misnamed] = host.results();
	expect(misnamed.map(({ text }) => text.includes('again with {"agent":"skill:audit"'))).toEqual([true, true]);
	expect(audit).toMatchObject({ agent: "coder", output: "all clear" });
	const [request, ...others] = box.model.of('<skill name="audit"');
	expect([request.last.includes("Audit the login."), request.tools.includes("write"), others]).toEqual([
		true,
		false,
		[],
	]);
	expect([mine.text, plain.text]).toEqual([
		expect.stringContaining("Ask the user to run /skill:mine"),
		expect.stringContaining("follow it yourself"),
	]);
	expect(box.model.outputs("outer")[0]).toContain("`coder` is banned");
	expect(invented.text).toMatch(
		/\{"agent":"careful","sessionId":"careful-1","task":"more"\}\nFor new work, call subagent with \{"task":"more"\}$/,
	);
	expect(host.results("subagent_control")[0].text).toContain('{"action":"undo","sessionId":"careful-1"}');
});

inProcess("the limits of other extensions' files on time and tool calls hold", async ({ box }) => {
	box.agent("timed", "timeoutMs: 3000");
	box.agent("counted", "toolBudget: { hard: 2 }\ntoolTimeoutMs: 200");
	box.model.script({ timed: [never], counted: [bash("sleep 300"), together(bash("touch a"), bash("touch b"))] });
	const results = (await box.run([each("timed", "counted")])).results();
	expect(results.map(({ status }) => status)).toEqual(["timed_out", "limited"]);
	expect([box.model.of("counted")[1].last, ["a", "b"].filter(box.has)]).toEqual([
		expect.stringContaining("timed out"),
		["a"],
	]);
});

inProcess("an agent of each further source runs where it lies, with the tools that it names", async ({ box }) => {
	const plugin = join(box.home, ".claude/plugins/cache/m/kit/1");
	box.write(join(box.home, ".claude/plugins/installed_plugins.json"), {
		plugins: { "kit@m": [{ installPath: plugin }] },
	});
	box.write(join(box.root, "pack/prompts/hello.md"), "Hello");
	box.settings({ packages: [ROOT, join(box.root, "pack")] });
	box.write(
		join(box.home, ".copilot/agents/pilot.agent.md"),
		"---\nname: The Pilot\ntools: ['read', 'edit', 'githubRepo', 'absent/*']\nmodel: Claude Sonnet 4.5\n---\n",
	);
	box.agent("gem", "tools: [read_file, glob]", { folder: ".gemini/agents" });
	box.agent("cur", "readonly: true", { folder: ".cursor/agents" });
	box.agent("packed", "tools: read, contact_supervisor\nskills: true", { folder: join(box.root, "pack/agents") });
	box.agent("plugged", "tools: Grep\nisolation: worktree", {
		folder: join(plugin, "agents"),
		body: "See ${CLAUDE_PLUGIN_ROOT}/x",
	});
	box.write("opencode.json", { agent: { json: { description: "d", prompt: "p", tools: { "*": false, list: true } } } });
	box.write(".codex/config.toml", '[agents.role]\ndescription = "d"\nconfig_file = "role.toml"');
	box.write(".codex/role.toml", 'sandbox_mode = "read-only"');
	box.git("init", "-q");
	box.git("commit", "-qm", "start", "--allow-empty");
	const expected = {
		pilot: ["read", "edit", "write"],
		gem: ["read", "find"],
		packed: ["read"],
		"kit:plugged": ["grep"],
		json: ["ls"],
		role: ["read", "grep", "find", "ls"],
	};
	for (const name of Object.keys(expected)) box.model.script({ [name]: [] });
	box.model.script({ cur: [bash("touch x")] });
	const host = await box.run([each(...Object.keys(expected), "cur")]);

	expect(host.results().map(({ status }) => status)).toEqual(Array(7).fill("completed"));
	expect(Object.fromEntries(Object.keys(expected).map((name) => [name, box.model.of(name)[0].tools]))).toEqual(
		expected,
	);
	expect([box.model.of("pilot")[0].body.model, box.has("x")]).toEqual(["claude-sonnet-4-5", false]);
	expect(box.model.of("kit:plugged")[0].system).toContain(`See ${plugin}/x`);
	expect(host.results()[0].text).toContain('The MCP server "absent" was not available');
	expect(host.results()[2].text).toContain("tools that pi lacks: contact_supervisor");
});

const COPILOT = join(ROOT, "..", "shared", "agent-corpus", "copilot");

test.skipIf(!existsSync(COPILOT))(
	"the doctor finds no published Copilot agent broken (skipped without ../shared/agent-corpus)",
	async ({ box }) => {
		box.write(".github/file", "");
		symlinkSync(COPILOT, join(box.project, ".github/agents"));
		const count = readdirSync(COPILOT).filter((name) => name.endsWith(".md")).length;
		const { stdout } = await box.print("/agents doctor");
		expect(stdout).toContain(`${count + 8} agents, 0 broken files`);
		expect(stdout).not.toContain("problem:");
	},
);
