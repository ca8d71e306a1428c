// Installs the package as a user would, outside the checkout and without its development dependencies.
import { execFile, execFileSync } from "node:child_process";
import { cpSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeEach } from "vitest";
import { delegate, expect, PI_PACKAGE, ROOT, test, together } from "./support/index.ts";
import { startRegistry } from "./support/registry.ts";

beforeEach(({ box }) => box.useRealStart());

const run = (cwd, command, ...args) => execFileSync(command, args, { cwd, encoding: "utf8", stdio: "pipe" }).trim();

const registry = await startRegistry();
afterAll(registry.close);

async function expectItDelegates(box, installed) {
	for (const name of ["vitest", "@earendil-works/pi-coding-agent"])
		expect(
			[installed, box.root].some((folder) => box.has(join(folder, "node_modules", name))),
			name,
		).toBe(false);
	// Between them, these calls load every runtime dependency.
	box.git("init");
	box.write(join(box.agentDir, "subagent-isolation.json"), {});
	box.write(".codex/agents/a.toml", 'description = "d"\ndeveloper_instructions = "p"');
	box.model.script({ work: ["42"] });
	const host = await box.run([
		together(
			delegate({ agent: "guide", task: "work" }),
			delegate({ agent: "a", worktree: true, schema: { type: "number" }, task: "work" }),
			delegate({ agent: "gide", task: "x" }),
		),
	]);
	expect(host.results().map((result) => result.output ?? result.text)).toEqual([
		"42",
		"42",
		expect.stringContaining('Did you mean "guide"'),
	]);
	expect(box.model.of("work").some((request) => request.system.includes(installed))).toBe(true);
	expect(["ADVANCED.md", "master.md"].map((name) => box.has(join(installed, name)))).toEqual([true, true]);
}

test("from the packed tarball", async ({ box }) => {
	const tarball = run(ROOT, "npm", "pack", "--silent", "--pack-destination", box.root);
	box.write(join(box.root, "package.json"), {});
	await promisify(execFile)("npm", ["install", "--legacy-peer-deps", `./${tarball}`], {
		cwd: box.root,
		env: { ...box.env, ...registry.env },
	});
	const installed = join(box.root, "node_modules/pi-subagent-isolation");
	box.settings({ packages: [] });
	expect((await box.start(["install", installed]).exited).code).toBe(0);
	await expectItDelegates(box, installed);
});

test("from a git URL", async ({ box }) => {
	for (const file of run(ROOT, "git", "ls-files", "--cached", "--others", "--exclude-standard").split("\n")) {
		if (box.has(join(ROOT, file))) cpSync(join(ROOT, file), join(box.root, "origin", file));
	}
	// The registry packs each dependency anew, so the hashes would not match.
	box.write(
		join(box.root, "origin/package-lock.json"),
		box.read(join(ROOT, "package-lock.json")).replace(/^ *\t*"integrity": .*,\n/gm, ""),
	);
	for (const args of [["init"], ["add", "."], ["commit", "-m", "release"]])
		box.git("-C", join(box.root, "origin"), ...args);
	box.git("config", "--global", `url.${join(box.root, "origin")}.insteadOf`, "https://localhost/team/subagents");
	box.settings({ packages: [] });
	const install = await box.start(["install", "https://localhost/team/subagents"], { env: registry.env }).exited;
	expect(install.code, install.stderr).toBe(0);
	await expectItDelegates(box, join(box.agentDir, "git/localhost/team/subagents"));
});

test("in a program that embeds pi, whose own arguments say nothing about pi", async ({ box }) => {
	const program = `import { createAgentSession, SessionManager } from ${JSON.stringify(join(PI_PACKAGE, "dist/index.js"))};
		const { session } = await createAgentSession({ sessionManager: SessionManager.inMemory() });
		await session.prompt("go");
		session.dispose();`;
	box.model.script({ go: [delegate({ agent: "explore", task: "work" })], work: ["from a child"] });
	await box.start(["-e", "not-for-pi"], { script: box.write("program.mjs", program) }).exited;
	expect(box.model.of("go")[1].last).toContain("from a child");
});

test("the demo fixes the failing test, undoes a run, and says that its model is scripted", () => {
	const output = run(ROOT, process.execPath, "scripts/demo.ts");
	expect(output).toMatch(
		/model is scripted.*Before: .*fail.*coder-1.*reviewer-1.*coder-1.*D notes.txt.*Undid.*After: .*pass, and these are back: notes.txt/s,
	);
});
