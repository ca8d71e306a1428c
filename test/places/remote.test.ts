import { chmodSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe } from "vitest";
import { hasSlurm, hasSshd, startSlurm, startSshd } from "../support/engines.ts";
import { contents, dirtyRepository, outcomes } from "../support/files.ts";
import { bash, call, control, delegate, expect, gate, test, together, until } from "../support/index.ts";
import { running } from "../support/processes.ts";

test("a prefix that fails ends the run with its stderr before any model is called, and a project's needs consent", async ({
	box,
}) => {
	box.git("init");
	box.agent("down", `runOn: sh -c 'echo no route >&2; exit 255'`);
	box.agent("missing", "runOn: [no-such-engine, x]");
	box.agent("deaf", `runOn: sh -c 'exec "$0" </dev/null'`);
	box.agent("unready", "runOn: env\nsetup: echo no lock file; exit 3");
	box.agent("theirs", "runOn: env\nsetup: make", { folder: join(box.project, ".claude/agents") });
	const agents = ["down", "missing", "deaf", "unready", "theirs"];
	const host = await box.run([together(...agents.map((agent) => delegate({ agent, task: "work" })))]);
	expect(host.results().map(({ text }) => text)).toEqual(
		[
			/failed.*exit code 255.*no route/s,
			/no-such-engine.*not found/,
			/with stdin attached/,
			/exit code 3.*no lock file/,
			/approval.*runOn: \["env"\]\nsetup: make/s,
		].map((said) => expect.stringMatching(said)),
	);
	expect(box.model.requests).toEqual(host.requests());
});

test("setup runs once in a worktree here, again only if it failed, and what it makes is no work", async ({ box }) => {
	dirtyRepository(box);
	const log = join(box.root, "log");
	box.agent(
		"ready",
		`isolation: worktree\nsetup: echo >> ${log}; mkdir -p node_modules; touch node_modules/x; test $(wc -l < ${log}) -gt 1`,
	);
	box.model.script({ again: [bash("ls node_modules > found")] });
	const resume = (task) => delegate({ sessionId: "ready-1", task });
	const host = await box.run([delegate({ agent: "ready", task: "first" }), resume("again"), resume("more")]);
	expect([host.results().map(({ status }) => status), box.read(log)]).toEqual([
		["failed", "completed", "completed"],
		"\n\n",
	]);
	expect([host.results()[2].files, host.results()[2].text]).toEqual([
		["found"],
		expect.not.stringContaining("node_modules"),
	]);
});

describe.skipIf(!hasSshd())("over a real sshd (skipped without sshd)", () => {
	let ssh = {};
	beforeAll(async () => {
		ssh = await startSshd();
		return ssh.stop;
	});
	const far = (box, fields = "") => box.agent("far", `runOn: ${ssh.prefix.join(" ")}\n${fields}`);

	test("`env` reaches commands, setup and the check there, and its references are that machine's", async ({ box }) => {
		box.git("init");
		far(box, `env: { MODE: "it's a b", HERE: $PWD, KEY: "x$SECRET" }\nsetup: test -n "$MODE"\ncheck: test "$KEY" = x`);
		box.model.script({ work: [bash('echo "$MODE|$KEY|$HERE"')] });
		const result = await box.delegate({ agent: "far", task: "work" }, { env: { SECRET: "of this machine" } });
		expect(box.model.outputs("work")[0]).toMatch(new RegExp(`^it's a b\\|x\\|${ssh.temporary}/.*/work$`, "m"));
		expect(result.text).toMatch(/The check .* passed/);
	});

	test("the tree goes there, the work comes back, and diff, resume, apply and undo are as usual", async ({ box }) => {
		dirtyRepository(box);
		box.write(".env", "KEY=1");
		box.write("secret.txt", "banned");
		box.write(".gitattributes", "*.crlf text eol=lf\n");
		box.write("a $(b) 'c'.crlf", "one\r\n");
		chmodSync(box.write("tool", "#!/bin/sh\necho ran\n"), 0o755);
		const fields =
			'setup: mkdir node_modules; echo ready > node_modules/x\ncheck: test -n "$SSH_CONNECTION" -a -f new/deep.txt';
		far(box, `tools: read, write, edit, bash, grep, find, ls\ndisallowedTools: Read(secret.txt)\n${fields}`);
		const there = ({ system }) => /another machine, in (.*?), /.exec(system)[1];
		const inWorktree = (path) => box.has(join(box.record(box.sessions()[0]).worktree.path, path));
		box.model.script({
			work: [
				bash("pwd; ./tool; cat node_modules/x untracked.txt; tail -1 unstaged.txt; git status --short; ls .env; env"),
				(request) => call("write", { path: `${there(request)}/new/deep.txt`, content: "é\0\n" }),
				() =>
					until(() => inWorktree("new/deep.txt")).then(() =>
						call("edit", { path: "a $(b) 'c'.crlf", edits: [{ oldText: "one", newText: "two" }] }),
					),
				(request) =>
					together(call("read", { path: `${there(request)}/secret.txt` }), bash(`cat ${there(request)}/secret.txt`)),
				together(call("grep", { pattern: "^two" }), call("find", { pattern: "deep*" }), call("ls", { path: "new" })),
				bash(
					"rm -rf doomed.txt .git; git init -q lib; echo x > lib/f; echo x > out.log; nohup sleep 7303 >/dev/null 2>&1 &",
				),
			],
			more: [bash("cat lib/f node_modules/x; echo y > more")],
		});
		const before = contents(box.project);
		let applied = {};
		const host = await box.run(
			[
				delegate({ agent: "far", task: "work" }),
				delegate({ sessionId: "far-1", task: "more" }),
				control("apply", "far-1"),
				() => {
					applied = contents(box.project);
					return control("undo", "far-1");
				},
			],
			{ env: { PROVIDER_KEY: "SECRET" } },
		);

		const [first, wrote, , read, cat, ...searches] = box.model.outputs("work");
		expect(first).toMatch(new RegExp(`^${ssh.temporary}/.*/work\nran\nready\nuntracked\nunstaged\nls: .*\\.env`));
		expect(wrote).toContain(`${ssh.temporary}/`);
		expect(first).not.toMatch(/SECRET|PI_CODING_AGENT_DIR/);
		expect([read, cat]).toEqual(Array(2).fill(expect.stringContaining("Refused")));
		expect(searches.slice(0, 3)).toEqual(["a $(b) 'c'.crlf:1: two", "new/deep.txt", "deep.txt"]);
		expect(box.model.of("work")[0].tools).not.toContain("subagent");
		expect(host.results()[0].text).toMatch(/passed\.\n.*are gone: out.log\n/s);
		expect(box.model.outputs("more").at(-1)).toBe("x\nready\n");
		const { "doomed.txt": _, ...kept } = before;
		const added = {
			new: "755 folder",
			"new/deep.txt": "644 Ã©\0\n",
			lib: "755 folder",
			"lib/f": "644 x\n",
			more: "644 y\n",
		};
		expect(applied).toEqual({ ...kept, ...added, "a $(b) 'c'.crlf": "644 two\r\n" });
		expect([outcomes(host).map(({ isError }) => isError), contents(box.project)]).toEqual([[false, false], before]);
		expect([readdirSync(ssh.temporary), running("sleep 7303")]).toEqual([[], []]);
	});

	test("a dropped link fails the run, keeps the work up to the last turn, and resumes", async ({ box }) => {
		box.git("init");
		far(box);
		box.model.script({ work: [bash("touch kept"), bash("touch lost; sleep 7304")], again: [bash("ls")] });
		const host = box.begin([delegate({ agent: "far", task: "work" }), delegate({ sessionId: "far-1", task: "again" })]);
		await until(() => running("sleep 7304").length === 1);
		process.kill(running(`${ssh.prefix.join(" ")} bash`)[0], "SIGKILL");
		const [dropped, resumed] = (await host.exited).results();
		expect(dropped).toMatchObject({
			status: "failed",
			files: ["kept"],
			text: expect.stringMatching(/The link through .* broke off \(exit code 137\)\.\nThe worktree has/),
		});
		expect([resumed.status, box.model.outputs("again").at(-1)]).toEqual(["completed", "kept\n"]);
		expect([readdirSync(ssh.temporary), running("sleep 7304")]).toEqual([[], []]);
	});
});

describe.skipIf(!hasSlurm())("through a real one-node Slurm (skipped without Slurm, or root)", () => {
	let slurm = {};
	beforeAll(async () => {
		slurm = await startSlurm(1);
	});
	afterAll(() => slurm.stop());
	const prepare = (box) => {
		box.git("init");
		box.agent("far", `runOn: ${JSON.stringify(slurm.prefix)}`);
	};
	const leftovers = () => [readdirSync(slurm.temporary), running("sleep 7305")];

	test("a queued run is shown as waiting and is not inactive; a timeout and a stop leave nothing, and keep the work", async ({
		box,
	}) => {
		prepare(box);
		const held = gate(bash("touch half; setsid sleep 7305 & sleep 7305"));
		const talk = call("bash", { command: "until test -e $TMPDIR/../../../go; do sleep 0.1; done", timeout: 100 });
		box.model.script({ first: [talk, held], second: [bash("touch second")], go: [] });
		const host = box.rpc({ env: { PI_SUBAGENT_ACTIVITY_TIMEOUT_MS: "8000" } });
		const list = () => host.say("/agents").then(() => host.notices().at(-1));
		await host.say("/agent far first");
		await until(() => box.model.of("first").length === 1);
		await host.say("/agent far second");
		await host.say("/agent far third");
		await until(
			async () => (await list()).match(/waiting for nsenter .*queued and waiting for resources/g)?.length === 2,
		);
		await host.say("/agents stop far-3");
		await until(() => slurm.jobs().length === 2);

		box.write(join(slurm.folder, "go"), "");
		held.open();
		await until(() => box.record(box.sessions()[1]).endedAt);
		const records = box.sessions().map(box.record);
		expect(records.map(({ status, files }) => [status, files])).toEqual([
			["timed_out", ["half"]],
			["completed", ["second"]],
			["stopped", []],
		]);
		expect(leftovers()).toEqual([[], []]);
		await host.quit();
	});

	test.for(["host", "child"])("after SIGKILL of the %s nothing is left there", async (victim, { box }) => {
		prepare(box);
		box.model.script({ work: [bash("touch kept"), bash("setsid sleep 7305 & sleep 7305")] });
		const host = box.begin([delegate({ agent: "far", task: "work" })]);
		await until(() => running("sleep 7305").length === 2);
		process.kill(victim === "host" ? host.process.pid : box.children()[0].pid, "SIGKILL");
		await until(() => box.processes().length === 0 && slurm.jobs().length === 0);
		expect(leftovers()).toEqual([[], []]);
		expect((await box.print(`/agents diff ${box.sessions()[0]}`)).stdout).toContain("b/kept");
	});
});
