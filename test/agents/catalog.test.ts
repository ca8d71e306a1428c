import { mkdirSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { matchBareModelName } from "../../src/agents/models.ts";
import { call, control, delegate, expect, test, together } from "../support/index.ts";

const roster = (request) => request.body.tools.find((tool) => tool.function.name === "subagent").function.description;
const ownBytes = (request) =>
	Buffer.byteLength(JSON.stringify(request.body.tools.filter((tool) => tool.function.name.startsWith("subagent"))));

test("an agent of each dialect runs where it lies, with its restrictions, model and skills", async ({ box }) => {
	box.write(join(box.home, ".claude/skills/style/SKILL.md"), "---\ndescription: Style.\n---\nTHE STYLE GUIDE");
	box.write(
		join(box.home, ".claude/agents/team/x.md"),
		"---\nname: Code Reviewer\ndescription: Use when: asked\ntools: Read, Glob, WebFetch\nmodel: sonnet\nskills: [style]\n---\nCLAUDE BODY",
	);
	box.write(
		join(box.home, ".config/opencode/agent/team/scout.md"),
		"---\ndescription: d\nmode: subagent\nmodel: claude/opus\ntools:\n  bash: false\n  edit: false\n  task: false\n---\nOPENCODE BODY",
	);
	box.write(
		".codex/agents/x.toml",
		'name = "auditor"\ndescription = "d"\nmodel = "opus"\nmodel_reasoning_effort = "low"\nsandbox_mode = "read-only"\ndeveloper_instructions = "CODEX BODY"\n',
	);
	box.model.script({ claude: [], opencode: [], codex: [] });
	const calls = [
		["code-reviewer", "claude"],
		["team/scout", "opencode"],
		["auditor", "codex"],
	].map(([agent, task]) => delegate({ agent, task }));
	const host = await box.run([together(...calls)]);

	const [claude, opencode, codex] = ["claude", "opencode", "codex"].map((key) => box.model.of(key)[0]);
	expect([claude.tools, claude.body.model]).toEqual([["read", "find"], "claude-sonnet-4-6"]);
	expect(claude.system).toMatch(/CLAUDE BODY.*THE STYLE GUIDE/s);
	expect([
		opencode.tools.filter((tool) => !tool.startsWith("__")),
		opencode.body.model,
		opencode.system.includes("OPENCODE BODY"),
	]).toEqual([["read", "grep", "find", "ls"], "opus", true]);
	expect([codex.tools, codex.body.model, codex.body.reasoning_effort, codex.system.includes("CODEX BODY")]).toEqual([
		["read", "grep", "find", "ls"],
		"main",
		"low",
		true,
	]);
	expect(host.results()[0].text).toContain("tools that pi lacks: WebFetch");
	expect(host.results()[2].text).toContain('No model of scripted matches "opus", so it ran on scripted/main');
});

test.for([
	["sonnet", "claude-sonnet-4-10"],
	["claude-sonnet-4.5", "claude-sonnet-4-5-20250929"],
	["haiku", "us.anthropic.claude-haiku-4-5-20251001-v1:0"],
	["gpt-5.4", undefined],
	["net", undefined],
])("the bare name %s is %s", ([name, id]) => {
	const ids = [
		"claude-3-7-sonnet-20250219",
		"claude-sonnet-4-5-20250929",
		"claude-sonnet-4-10",
		"us.anthropic.claude-haiku-4-5-20251001-v1:0",
		"gpt-5.4-mini",
	];
	expect(
		matchBareModelName(
			name,
			ids.map((one) => ({ id: one })),
		)?.id,
	).toBe(id);
});

test("the doctor shows sources, models, tools, shadows, fields not honoured and broken files", async ({ box }) => {
	const claude = { folder: ".claude/agents" };
	box.agent("twin", "", claude);
	box.agent("twin", "tools: read", { folder: ".pi/agents" });
	box.agent("twin");
	box.agent("lively", "tools: Read, WebFetch, Bash(git:*)\ncolor: red\nmood: good\nmodel: sonnet", claude);
	box.agent("coder", "tools: raed");
	box.write(".claude/agents/README.md", "# About");
	box.write(".claude/agents/notes.md", "# Notes");
	box.write(
		join(box.agentDir, "subagent-isolation.json"),
		'\ufeff{ // mine\r\n"Twin": { "Model": "scripted/second", }, "ghost": "x" }',
	);
	symlinkSync(".", join(box.project, ".claude/agents/loop"));
	symlinkSync("self.md", join(box.project, ".claude/agents/self.md"));
	symlinkSync(box.agent("linked", "", { folder: box.root }), join(box.project, ".claude/agents/linked.md"));
	box.write("deep/down/file", "");

	const { stdout, stderr } = await box.print("/agents doctor", { cwd: join(box.project, "deep/down") });
	expect(stderr).toBe("");
	expect(stdout).toContain("10 agents, 1 broken file");
	expect(stdout).toMatch(/coder: \S+coder.md:4: there is no tool "raed"/);
	const inFull = async (name) =>
		(await box.print(`/agents doctor ${name}`, { cwd: join(box.project, "deep/down") })).stdout;
	expect(await inFull("twin")).toMatch(
		/twin \(pi, project\)\n {2}file: \S+\.pi\/agents\/twin.md\n {2}model: scripted\/second .*\n {2}tools: read\n/,
	);
	expect(stdout.match(/twin.md is shadowed by \S+\.pi\/agents\/twin.md/g)).toHaveLength(2);
	expect(await inFull("lively")).toMatch(
		/lively.*claude-sonnet-4-6.*tools: read, bash.*allow bash\(git \*\).*lacks them: WebFetch\n {2}not honoured: mood\n {2}ignored, as harmless: color/s,
	);
	expect(stdout).toContain('names "ghost"');
	expect(stdout).toMatch(/Skipped\n {2}README: .*\n {2}notes: \S+ is no agent: it has no frontmatter/);

	const host = await box.run([delegate({ agent: "coder", task: "x" }), delegate({ agent: "coder", task: "x" })]);
	expect(host.results().map((result) => result.text)).toEqual(
		Array(2).fill(expect.stringContaining("coder.md:4: there is no tool")),
	);
	expect((await box.print("/agents", { env: { PI_SUBAGENT_SOURCES: "pi" } })).stdout).not.toContain("lively");
});

test("a project's agents and settings load only where pi trusts it, whatever the cwd", async ({ box }) => {
	const other = join(box.root, "other");
	box.agent("foreign", "", { folder: join(other, ".pi/agents") });
	box.agent("local", "", { folder: ".claude/agents" });
	box.write(".pi/subagent-isolation.json", { coder: "scripted/second" });
	box.write(".pi/settings.json", {});
	box.write("bare/file", "");
	box.model.script({ outer: [delegate({ agent: "foreign", task: "x" })], work: [] });
	const outcome = async (options) => {
		const host = await box.run(
			[
				together(
					delegate({ agent: "local", task: "x" }),
					delegate({ agent: "coder", task: "work" }),
					delegate({ cwd: other, task: "outer" }),
				),
			],
			options,
		);
		expect(box.model.of("outer").at(-1).last).toContain('Unknown agent "foreign"');
		return [host.results()[0].status ?? host.results()[0].text, box.model.of("work").at(-1).body.model];
	};
	const refused = [expect.stringContaining("pi does not trust this project"), "main"];
	expect(await outcome()).toEqual(refused);
	expect(await outcome({ cwd: join(box.project, "bare") })).toEqual(refused);
	expect(await outcome({ args: ["--approve"] })).toEqual(["completed", "second"]);
});

test("the roster is small and stable with 1,000 agents, all stay callable, and a new file needs no restart", async ({
	box,
}) => {
	const bundled = (await box.run([])).requests()[0];
	const bare = (await box.run([], { args: ["--no-extensions"] })).requests()[0];
	expect(bundled.bytes - bare.bytes).toBeLessThan(3500);

	for (let index = 0; index < 1000; index++) {
		box.write(
			join(box.home, `.claude/agents/a${index}.md`),
			`---\ndescription: "说明 \\"${"long ".repeat(100)} topic${index}x"\n---\n`,
		);
	}
	box.agent("zz-project", "", { folder: ".claude/agents" });
	box.agent("zz-pi");
	const create = call("write", { path: ".pi/agents/fresh.md", content: "---\ndescription: New.\n---\n" });
	box.model.script({
		one: [
			control("agents", undefined, "topic999x"),
			create,
			together(delegate({ agent: "a999", task: "x" }), delegate({ agent: "fresh", task: "x" })),
		],
		two: [],
		three: [],
	});
	const host = box.rpc();
	for (const prompt of ["two", "one", "three"]) await host.turn(prompt);
	await host.quit();

	const [[earlier], requests, [later]] = ["two", "one", "three"].map(box.model.of);

	expect(earlier.bytes - bare.bytes).toBeLessThan(10_000);
	expect(ownBytes(later)).toBeLessThan(10_000);
	expect(requests.map(roster)).toEqual(Array(4).fill(roster(earlier)));
	expect(roster(earlier)).toMatch(
		/Agents:\n- zz-project.*\n- zz-pi.*- general-purpose.*- a0.*more agents.*action: "agents"/s,
	);
	expect(roster(later)).toContain("- fresh: New.");
	expect(requests[1].last).toMatch(/^- a999: /);
	expect(host.results().map((result) => result.status)).toEqual(["completed", "completed"]);
});

test("the cached roster follows the files and trust from one start to the next, and pi runs without it", async ({
	box,
}) => {
	const cache = join(box.agentDir, "subagent-roster.cache");
	const next = async (options) => roster((await box.run([], options)).requests()[0]);
	const path = box.agent("mine");
	box.agent("local", "", { folder: ".pi/agents" });
	const first = await next();
	expect(first).toMatch(/- local: The local\.\n- mine: The mine\./);

	box.write(cache, box.read(cache).replace("The mine.", "From the cache."));
	expect(await next()).toContain("- mine: From the cache.");

	box.write(path, box.read(path).replace("The mine.", "The same."));
	expect(await next()).toBe(first.replace("The mine.", "The same."));
	expect(await next({ args: ["--no-approve"] })).not.toContain("- local:");
	rmSync(path);
	expect(await next()).not.toContain("- mine:");

	rmSync(cache);
	mkdirSync(cache);
	expect(await next()).toContain("- local: The local.");
});
