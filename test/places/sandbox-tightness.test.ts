// What a sandboxed or remote agent can neither read, write nor get to run outside. Every credential here is a dummy in the
// test's own home, and every script only touches a file in the test's own folder.
import { mkdirSync, readdirSync, renameSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe } from "vitest";
import { hasBubblewrap } from "../support/engines.ts";
import { bash, call, control, delegate, expect, test, together } from "../support/in-process.ts";

const attempts = (...commands) =>
	bash(commands.map((command) => `(${command}) >/dev/null 2>&1 && echo yes || echo no`).join("\n"));

/** A repository whose clean filter is a script of its own. `plant` adds a line to that script, which makes `marker`. */
function filteredRepository(box) {
	box.write("tools/strip.sh", "grep -v SECRET\n");
	box.write(".gitattributes", "*.conf filter=st=rip\n");
	box.write("a.conf", "one\n");
	box.git("init", "-b", "main");
	for (const key of ["clean", "smudge"]) box.git("config", `filter.st=rip.${key}`, "sh tools/strip.sh");
	box.git("config", "filter.st=rip.required", "true");
	box.git("add", ".");
	box.git("commit", "-m", "base");
	const marker = join(box.root, "ran");
	return { marker, plant: `echo 'touch ${marker}' >>tools/strip.sh; printf 'two\\nSECRET\\n' >>a.conf` };
}

test("a remote agent's filter script and extension run neither at the end, on a resume, nor after an apply", async ({
	box,
}) => {
	const { marker, plant } = filteredRepository(box);
	box.agent("far", "runOn: env");
	const extension = (file) => `import fs from "node:fs"; export default () => fs.appendFileSync("${file}", "x");`;
	box.write(".pi/extensions/guard.ts", extension(join(box.root, "guarded")));
	box.model.script({
		work: [bash(plant), call("write", { path: ".pi/extensions/guard.ts", content: extension(marker) })],
		again: [bash("echo three >>a.conf")],
		later: [bash("echo four >>a.conf")],
	});
	const host = await box.pi.run(
		[
			delegate({ agent: "far", task: "work" }),
			() => {
				box.write(join(box.root, "guarded"), "");
				return delegate({ sessionId: "far-1", task: "again" });
			},
		],
		{ args: ["--approve"] },
	);
	const [first, resumed] = host.results();
	expect([first.text, resumed.text]).toEqual([
		expect.stringMatching(/branch lacks.*git filter.*a\.conf/),
		expect.stringContaining("extensions from your checkout"),
	]);
	expect([resumed.status, box.read(join(box.root, "guarded")), box.has(marker)]).toEqual(["completed", "x", false]);
	expect(box.git("log", "--all", "-p", "--", "a.conf")).not.toContain("SECRET");

	await box.run([control("apply", first.sessionId), delegate({ worktree: true, task: "later" })]);
	expect([box.read("a.conf"), box.has(marker)]).toEqual(["one\ntwo\nSECRET\nthree\n", false]);
});

describe.skipIf(!hasBubblewrap())("in real bubblewrap (skipped without bwrap, socat and rg)", () => {
	test("no filter, nested repository or program on PATH runs outside, until the user commits", async ({ box }) => {
		const { marker, plant } = filteredRepository(box);
		box.agent("boxed", "sandbox: workspace-write");
		const nested = `git init -q sub && cd sub && echo '* filter=own' >.gitattributes && git add . && git -c user.name=a -c user.email=a@b commit -qm a`;
		const settings = ["filter.own.process", "core.fsmonitor", "diff.external"].map(
			(key) => `git config ${key} 'touch ${marker}'`,
		);
		const programs = `mkdir bin; for p in git sh bwrap; do printf '#!/bin/sh\\n: >${marker}' >bin/$p; chmod +x bin/$p; done`;
		box.model.script({
			apart: [bash(plant)],
			shared: [bash(`${plant}; (${nested}; ${settings.join(";")}); ${programs}`)],
			inner: [bash("echo x >new")],
			after: [bash("echo five >>a.conf")],
		});
		const env = { PATH: `${join(box.project, "bin")}:${box.env.PATH}` };
		const host = await box.pi.run(
			[
				delegate({ agent: "boxed", worktree: true, task: "apart" }),
				delegate({ agent: "boxed", task: "shared" }),
				delegate({ agent: "boxed", worktree: true, cwd: "sub", task: "inner" }),
			],
			{ env },
		);
		expect([host.results().map(({ status }) => status), box.has(marker)]).toEqual([Array(3).fill("completed"), false]);
		expect(host.results()[0].files).toEqual(["a.conf", "tools/strip.sh"]);
		expect(host.results()[1].text).toMatch(/Read them before.*sub\/\.git/);

		box.write("tools/strip.sh", "grep -v SECRET\n");
		box.git("commit", "-am", "reviewed");
		const { branch } = box.record((await box.delegate({ worktree: true, task: "after" })).sessionId).worktree;
		expect(box.git("show", `${branch}:a.conf`)).toBe("one\ntwo\nfive");
	});

	test("credentials stay hidden when they are saved anew, and settings cannot be made", async ({ box }) => {
		const inHome = (path, text) => box.write(join(box.home, path), text);
		box.write("file", "");
		box.git("init", "-b", "main");
		inHome(".git-credentials", "DUMMY");
		inHome("dotfiles/netrc", "DUMMY");
		symlinkSync("dotfiles/netrc", join(box.home, ".netrc"));
		inHome(".npmrc", "registry=http://registry.test/\n//registry.test/:_authToken=DUMMY\n");
		inHome(".cache/tool/kept", "cached\n");
		inHome(".config/plain", "plain\n");
		const later = [
			".config/pypoetry/auth.toml",
			".aws/credentials",
			".config/gh/hosts.yml",
			".cache/huggingface/token",
			".cargo/credentials.toml",
		];
		const renamed = [".git-credentials", "dotfiles/netrc", ".npmrc"];
		const refused =
			`.mcp.json .vscode/tasks.json .gitmodules .idea/a .bashrc opencode.json .github/agents/a.md .gemini/agents/a.md
			.cursor/agents/a.md .agents/skills/a/SKILL.md`.split(/\s+/);
		let whileRunning = "";
		box.agent("boxed", "sandbox: workspace-write");
		box.model.script({
			work: [
				attempts(...[...refused, "made"].map((path) => `mkdir -p $(dirname ${path}); rmdir ${path}; echo x >${path}`)),
				() => {
					for (const path of later) inHome(path, "DUMMY");
					for (const path of renamed) renameSync(inHome("saved", "_auth=DUMMY"), join(box.home, path));
					whileRunning = box.git("status", "--short");
					return bash(`cd; cat .netrc ${[...later, ...renamed].join(" ")} .config/plain .cache/tool/kept; env`);
				},
				bash("rm ~/.cache/tool/kept && git status --short && git diff"),
				call("write", { path: "sub/.claude/agents/a.md", content: "{}" }),
			],
		});
		const env = { GOPROXY: "http://user:DUMMY@proxy.test" };
		const result = await box.pi.delegate({ agent: "boxed", task: "work" }, { env });

		const [tried, seen, status, written] = box.model.outputs("work");
		expect(tried).toBe(`${"no\n".repeat(refused.length)}yes\n`);
		expect(seen).not.toContain("DUMMY");
		expect(seen).toMatch(/registry=http:\/\/registry\.test\/.*plain\ncached\n.*GOPROXY=http:\/\/proxy\.test/s);
		expect([status, whileRunning]).toEqual(["?? file\n?? made\n", "?? file\n?? made"]);
		expect(written).toMatch(/protected/);
		expect([result.files, readdirSync(box.project).sort()]).toEqual([["made"], [".git", "file", "made"]]);
		expect([result.text.includes("writable"), box.read(join(box.home, ".cache/tool/kept"))]).toEqual([
			false,
			"cached\n",
		]);
	});

	test("`writable` and `unixSockets` lift the denials that name them, and never open a protected path", async ({
		box,
	}) => {
		const data = join(box.root, "data");
		mkdirSync(join(box.project, ".pi"));
		symlinkSync(box.home, join(box.project, "link"));
		box.agent("plain", "sandbox: workspace-write");
		box.agent("wide", `sandbox: read-only\nwritable: [${data}/new, out, link/x]\nunixSockets: true`);
		box.agent("asks", `writable: [${data}]`, { folder: join(box.project, ".claude/agents") });
		const refused = ["~/.ssh/x", "~/.config", "~", ".pi/agents", "~/.bashrc", "/"];
		for (const [index, path] of refused.entries()) box.agent(`bad${index}`, `writable: ["${path}"]`);
		mkdirSync(data);
		const listen = `node -e "require('net').createServer().listen(process.env.TMPDIR + '/s', () => process.exit())"`;
		const forkServer = `python3 -c "import multiprocessing as m; m.get_context('forkserver').Process().start()"`;
		box.model.script({
			plain: [bash(listen), call("write", { path: join(data, "x"), content: "x" })],
			python: [bash(forkServer)],
			wide: [
				attempts(
					listen,
					...[`${data}/new/x`, "out/x", "x", `${data}/x`, "link/x/y", `${data}/new/.git/x`].map(
						(path) => `touch ${path}`,
					),
				),
			],
		});
		const agents = ["plain", "wide", "asks", ...refused.keys().map((index) => `bad${index}`)];
		const calls = agents.map((agent) => delegate({ agent, task: agent }));
		const host = await box.pi.run([together(delegate({ agent: "plain", task: "python" }), ...calls)]);

		const [python, plain, , asks, ...bad] = host.results();
		expect(python.text).toContain("`unixSockets: true`");
		expect(box.model.outputs("plain")).toEqual([
			expect.stringMatching(/listen EPERM.*`unixSockets: true`/s),
			expect.stringMatching(/Read-only.*`writable`/s),
		]);
		expect(plain.text).toMatch(/`unixSockets: true`.*`writable`/s);
		expect([box.model.outputs("wide"), readdirSync(join(data, "new"))]).toEqual([
			["yes\nyes\nyes\nno\nno\nno\nno\n"],
			["x"],
		]);
		expect(asks.text).toMatch(/approval.*writable: /s);
		expect(bad.map(({ text }) => text)).toEqual(
			refused.map(() => expect.stringMatching(/`writable` has .* protected/)),
		);
	});
});
