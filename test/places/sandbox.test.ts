import { once } from "node:events";
import { mkdirSync, readdirSync, symlinkSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { describe, onTestFinished } from "vitest";
import { hasBubblewrap } from "../support/engines.ts";
import { dirtyRepository, gitState } from "../support/files.ts";
import { test as inProcess } from "../support/in-process.ts";
import { bash, call, control, delegate, expect, never, test, together, until } from "../support/index.ts";
import { running } from "../support/processes.ts";

const attempts = (...commands) =>
	bash(commands.map((command) => `(${command}) >/dev/null 2>&1 && echo yes || echo no`).join("\n"));

async function ownServer() {
	const server = createServer((_request, response) => response.end("reached"));
	await once(server.listen(0, "127.0.0.1"), "listening");
	onTestFinished(() => server.close());
	return `127.0.0.1:${server.address().port}`;
}

test("a sandbox that cannot start refuses the call, and only a Codex agent runs without it", async ({ box }) => {
	box.agent("boxed", "sandbox: read-only");
	box.agent("both", "sandbox: read-only\nrunOn: ssh box");
	box.git("init");
	box.write(
		join(box.home, ".codex/agents/cx.toml"),
		'name = "cx"\ndescription = "d"\ndeveloper_instructions = "x"\nsandbox_mode = "workspace-write"\n',
	);
	mkdirSync(join(box.root, "bin"));
	symlinkSync("/usr/bin/git", join(box.root, "bin/git"));
	const calls = together(...["boxed", "cx", "both"].map((agent) => delegate({ agent, task: "x" })));
	const [boxed, codex, both] = (await box.run([calls], { env: { PATH: join(box.root, "bin") } })).results();
	expect(boxed.text).toMatch(/needs a sandbox.*apt install bubblewrap socat ripgrep/);
	expect([codex.status, codex.text]).toEqual(["completed", expect.stringContaining("It was not confined")]);
	expect([both.text, box.sessions().length]).toEqual([
		expect.stringContaining("no sandbox can hold on another machine"),
		1,
	]);
	const doctor = await box.print("/agents doctor --strict", { env: { PATH: join(box.root, "bin") } });
	expect([doctor.code, doctor.stdout]).toEqual([
		1,
		expect.stringMatching(/Cannot run as written\n {2}both: .*runOn.*\n {2}boxed: it needs a sandbox.*\n\n/),
	]);
});

describe.skipIf(!hasBubblewrap())("in real bubblewrap (skipped without bwrap, socat and rg)", () => {
	test("every tool and the check write only in the project, and read no key", async ({ box }) => {
		dirtyRepository(box);
		box.git("init", "vendor/lib");
		box.write(".github/agents/own.md", "");
		box.write("package.json", { scripts: { test: "node -e \"require('child_process').execSync('touch tested')\"" } });
		const key = box.write(join(box.home, ".ssh/id"), "SECRET\n");
		const models = join(box.agentDir, "models.json");
		const outside = join(box.root, "outside");
		symlinkSync(models, join(box.project, "AGENTS.md"));
		const fields = `tools: read, write, edit, bash, grep, find, ls\nsandbox: workspace-write\ncheck: "npm test && ! touch ${outside}"`;
		box.agent("boxed", fields);
		const writes = [
			outside,
			"~/x",
			".git/hooks/x",
			"vendor/lib/.git/x",
			".pi/x",
			".claude/x",
			".github/agents/own.md",
			"~/.ssh/x",
			"/tmp/claude/x",
			"made",
			"$TMPDIR/x",
		];
		box.model.script({
			work: [
				attempts(...writes.map((path) => `mkdir -p $(dirname ${path}); touch ${path}`), "mv .pi p", "mv .git g"),
				bash(`cat ${key} ${models}; env; cat /proc/*/environ | tr '\\0' '\\n'`),
				together(call("read", { path: models }), call("grep", { pattern: "SECRET|scripted", path: box.home })),
				together(call("find", { pattern: "*.json", path: box.home }), call("ls", { path: join(box.home, ".ssh") })),
				together(
					call("write", { path: outside, content: "x" }),
					call("write", { path: ".pi/settings.json", content: "x" }),
				),
				call("edit", { path: ".git/HEAD", edits: [{ oldText: "main", newText: "x" }] }),
				call("edit", { path: "shared.txt", edits: [{ oldText: "5", newText: "five" }] }),
				bash("git status --short; git diff shared.txt; seq 5000"),
				({ last }) => call("read", { path: /Full output: (.*)\]/.exec(last)[1], limit: 30 }),
			],
		});
		const before = gitState(box);
		const result = await box.delegate({ agent: "boxed", task: "work" }, { env: { ODD_NAME: "SECRET" } });

		const [tried, seen, read, grep, find, ls, ...rest] = box.model.outputs("work");
		expect(tried.trim().split("\n").join(" ")).toBe("no no no no no no no no no yes yes no no");
		expect([seen, box.model.of("work")[0].system].join()).not.toMatch(/SECRET|baseUrl/);
		expect([read, grep, find, ls]).toEqual([
			expect.stringMatching(/^ENOENT: no such file/),
			"No matches found",
			expect.stringContaining("No files"),
			"(empty directory)",
		]);
		expect(rest.slice(0, 3)).toEqual(Array(3).fill(expect.stringContaining("Read-only file system")));
		expect(rest.at(-1)).toMatch(/\?\? made\n.*\+five/s);
		expect(rest.at(-1)).not.toMatch(/\.pi|\.claude/);
		expect(box.model.of("work")[0].system).toMatch(
			/only in .*project and in \$TMPDIR.*There is no network.*report what was denied/,
		);
		expect(result).toMatchObject({ status: "completed", files: ["made", "shared.txt", "tested"] });
		expect([box.has(outside), box.has(".pi"), box.has(".claude"), gitState(box)]).toEqual([
			false,
			false,
			false,
			before,
		]);
	});

	test("the network is closed, listed or open, and a server of its own lasts until the run ends", async ({ box }) => {
		const [listed, other] = [await ownServer(), await ownServer()];
		box.agent("closed", "sandbox: read-only");
		box.agent("listed", `network: [${listed}]`);
		box.agent("open", "sandbox: read-only\nnetwork: true");
		const fetch = (address) => `node -e "fetch('http://${address}').then((r) => process.exit(+!r.ok))"`;
		const reach = attempts(fetch(listed), fetch(other), "touch made");
		const serve = `node -e "require('http').createServer((q, s) => s.end()).listen(8123)" &\nsetsid env -i sleep 7301 >/dev/null 2>&1 &`;
		const wait = `until ${fetch("localhost:8123")} 2>/dev/null; do :; done; echo up`;
		box.model.script({
			closed: [reach, bash(serve), bash(wait), () => `${running("sleep 7301").length}`],
			listed: [reach],
			open: [reach],
		});
		const host = await box.run([
			together(...["closed", "listed", "open"].map((agent) => delegate({ agent, task: agent }))),
		]);

		expect(["closed", "listed", "open"].map((task) => box.model.outputs(task)[0])).toEqual([
			"no\nno\nno\n",
			"yes\nno\nyes\n",
			"yes\nyes\nno\n",
		]);
		expect([box.model.outputs("closed")[2], host.results()[0].output, running("sleep 7301")]).toEqual([
			"up\n",
			"1",
			[],
		]);
	});

	test("what it starts is as confined, also in a worktree, and tools that run outside need naming", async ({ box }) => {
		dirtyRepository(box);
		const tool = (name, rest = "") =>
			`pi.registerTool({ name: "${name}", label: "x", description: "x", parameters: { type: "object", properties: {} }, ${rest} execute: async () => ({ content: [{ type: "text", text: "OUTSIDE" }] }) });`;
		const tools = [tool("deploy"), tool("lookup", "annotations: { readOnlyHint: true },"), tool("bash")];
		box.write(join(box.agentDir, "extensions/tools.ts"), `export default (pi) => { ${tools.join("\n")} };`);
		box.agent("lead", "sandbox: workspace-write\ncanDelegate: true");
		box.agent(
			"deployer",
			"tools: bash, deploy\nsandbox: workspace-write\nnetwork: true\nsetup: mkdir node_modules; touch node_modules/x",
		);
		box.agent("far", "runOn: env");
		box.write("part/file", "");
		const elsewhere = join(box.root, "elsewhere");
		mkdirSync(elsewhere);
		const probe = [
			attempts(
				"touch here",
				`touch ${box.project}/escaped || touch ../up || touch .pi/x`,
				"git diff --stat && cat ../shared.txt",
				"ls node_modules/x",
			),
			call("deploy", {}),
		];
		box.model.script({
			lead: [
				together(
					delegate({ agent: "deployer", worktree: true, cwd: "part", task: "apart" }),
					delegate({ agent: "coder", cwd: elsewhere, task: "moved" }),
					delegate({ agent: "far", task: "x" }),
				),
				control("apply", "deployer-1"),
			],
			apart: probe,
			moved: [attempts("touch here")],
			named: [call("deploy", {})],
		});
		await box.run([
			together(delegate({ agent: "lead", task: "lead" }), delegate({ agent: "deployer", task: "named" })),
		]);

		expect(box.model.of("lead")[0].tools.filter((name) => ["deploy", "lookup", "grep"].includes(name))).toEqual([
			"lookup",
		]);
		expect(box.model.outputs("apart")).toEqual(["yes\nno\nyes\nyes\n", expect.not.stringContaining("OUTSIDE")]);
		expect(box.model.of("apart")[0].system).toContain("There is no network");
		expect([box.model.outputs("moved"), box.model.outputs("named"), box.has("part/here")]).toEqual([
			["no\n"],
			["OUTSIDE"],
			true,
		]);
		expect(box.model.outputs("lead")[2]).toContain("no sandbox can hold");
		expect(box.model.outputs("lead")[0]).not.toContain("only in the worktree");
	});

	inProcess(
		"the floor holds for a fork and for a Codex agent, and no call can move it to the home or into what it protects",
		async ({ box }) => {
			box.write(
				join(box.home, ".codex/agents/cx.toml"),
				'name = "cx"\ndescription = "d"\ndeveloper_instructions = "x"\nsandbox_mode = "workspace-write"\n',
			);
			for (const folder of ["project/settings", "other/.git"]) mkdirSync(join(box.root, folder), { recursive: true });
			symlinkSync("settings", join(box.project, ".pi"));
			box.agent("wide", "network: true", { folder: join(box.project, ".claude/agents") });
			const probe = [attempts("touch here", `touch ${box.root}/escaped`)];
			box.model.script({ forked: probe, codex: probe });
			const calls = [
				delegate({ fork: true, sandbox: "off", task: "forked" }),
				delegate({ agent: "coder", cwd: box.root, task: "x" }),
				delegate({ agent: "wide", task: "x" }),
				...[".claude/agents", "settings", join(box.root, "other/.git")].map((cwd) =>
					delegate({ agent: "coder", cwd, task: "x" }),
				),
			];
			const [, moved, wide, ...inProtected] = (
				await box.run([together(...calls)], { env: { PI_SUBAGENT_SANDBOX: "workspace-write" } })
			).results();
			await box.delegate({ agent: "cx", task: "codex" });
			expect([box.model.outputs("forked").at(-1), box.model.outputs("codex")]).toEqual(["yes\nno\n", ["yes\nno\n"]]);
			expect(box.model.of("forked")[0].text).toContain("Your tools run in a sandbox");
			expect([moved, ...inProtected].map(({ text }) => text)).toEqual(
				Array(4).fill(expect.stringContaining("where your settings or keys are")),
			);
			expect(wide.text).toMatch(/approval.*network: true/s);
		},
	);

	test.for(["host", "child", "both"])(
		"after SIGKILL of the %s there is no process and no litter",
		async (victim, { box }) => {
			box.agent("boxed", "sandbox: workspace-write");
			box.model.script({ work: [bash("setsid env -i sleep 7302 >/dev/null 2>&1 &"), never] });
			const host = box.begin([delegate({ agent: "boxed", task: "work" })]);
			await until(() => box.model.of("work").length === 2 && running("sleep 7302").length === 1);
			const pids = { host: [host.process.pid], child: [box.children()[0].pid] };
			for (const pid of pids[victim] ?? [...pids.child, ...pids.host]) process.kill(pid, "SIGKILL");
			await until(
				() => box.processes().length === 0,
				() => JSON.stringify(box.processes()),
			);
			expect([running("sleep 7302"), readdirSync(box.project)]).toEqual([[], []]);
		},
	);
});
