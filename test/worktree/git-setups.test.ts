// Worktree runs where git is set up in a less usual way: inside a hook, in a submodule, or slow.
import { execSync } from "node:child_process";
import { chmodSync } from "node:fs";
import { join } from "node:path";
import { vi } from "vitest";
import { AS_AGENT, dirtyRepository, sh } from "../support/files.ts";
import { bash, control, delegate, expect, PI, test, until } from "../support/in-process.ts";

const script = (box, path, text) => chmodSync(box.write(path, `#!/bin/sh\n${text}\n`), 0o755);
const hasConfigHooks = Number(/ 2\.(\d+)/.exec(execSync("git version", { encoding: "utf8" }))?.[1] ?? 99) >= 54;

test("a run in a pre-commit hook adds nothing to the commit, and no variable leads it to the checkout", async ({
	box,
}) => {
	script(box, "stop.sh", 'echo "$0 $CLAUDE_PROJECT_DIR" > "$HOME/stop"');
	box.write("go.work.log", "ignored, and named by a variable\n");
	dirtyRepository(box);
	script(box, "ignored guard.log", 'echo "$0 $CLAUDE_PROJECT_DIR" > "$HOME/guard"');
	const hook = (command) => `[{ hooks: [{ command: '${command}' }] }]`;
	box.agent(
		"hooked",
		`hooks: { PreToolUse: ${hook('"$CLAUDE_PROJECT_DIR/ignored guard.log"')}, Stop: ${hook("$CLAUDE_PROJECT_DIR/stop.sh")} }`,
	);
	box.model.script({ work: [bash('echo agent > run.sh; git add -A; cat "$GOWORK"; env | grep "=.*/project"')] });
	const pi = `'${process.execPath}' '${PI}' -p --subagent "hooked --worktree" work </dev/null`;
	script(box, ".git/hooks/pre-commit", `ANY=-I$PWD/x GOWORK=$PWD/go.work.log ${pi}`);
	// git is started without blocking, because this process is also the model's server.
	const prefix = ["sh", "-c", `${AS_AGENT} commit -qam mine`, "sh"];
	expect((await box.pi.start([], { prefix, env: { PI_SUBAGENT_EARLY_START: "true" } }).exited).code).toBe(0);

	expect(box.git("show", "--format=", "--name-only")).toBe("staged.txt\nunstaged.txt");
	expect(box.model.of("work")[1].last).toMatch(/^ignored, and named by a variable\s+Command exited with code 1$/);
	const { path } = box.record(box.sessions()[0]).worktree;
	expect(["guard", "stop"].map((name) => box.read(join(box.home, name)))).toEqual([
		`${box.project}/ignored guard.log ${path}\n`,
		`${path}/stop.sh ${path}\n`,
	]);
});

test.skipIf(!hasConfigHooks)("hooks in the configuration of git 2.54 or later never fire", async ({ box }) => {
	dirtyRepository(box);
	for (const [scope, name] of [
		["--global", "all"],
		["--local", "a=b.c"],
	]) {
		box.git("config", scope, `hook.${name}.command`, `echo >> ${box.home}/fired`);
		for (const event of ["reference-transaction", "post-index-change", "post-checkout"])
			box.git("config", scope, "--add", `hook.${name}.event`, event);
	}
	box.model.script({ work: [bash("touch made")] });
	const actions = ["apply", "undo", "discard"].map((action) => control(action, "general-purpose-1"));
	const host = await box.run([delegate({ worktree: true, task: "work" }), ...actions]);
	expect([host.results()[0].files, box.has(join(box.home, "fired"))]).toEqual([["made"], false]);
	box.git("branch", "by-the-user");
	expect(box.has(join(box.home, "fired"))).toBe(true);
});

test("a repository of another owner is refused with git's remedy", async ({ box }) => {
	dirtyRepository(box);
	// git's own stand-in for another owner, since only root could change the real one.
	const env = { GIT_TEST_ASSUME_DIFFERENT_OWNER: "1" };
	const { text } = await box.delegate({ worktree: true, task: "work" }, { env });
	expect(text).toMatch(/^A worktree cannot be made, .*safe\.directory/s);
	expect(text).not.toContain("git init");
});

test("a submodule with extensions.worktreeConfig can have a worktree", async ({ box }) => {
	sh(
		box,
		`git init -q ../library; cd ../library; echo a > a; git add a; ${AS_AGENT} commit -qm a; cd ../project; git init -q
		git -c protocol.file.allow=always submodule -q add ../library module; git -C module config extensions.worktreeConfig true`,
	);
	box.model.script({ work: [bash("echo b > a; git status --short")] });
	const calls = [delegate({ worktree: true, task: "work" }), control("apply", "general-purpose-1")];
	await box.run(calls, { cwd: join(box.project, "module") });
	expect([box.model.of("work")[1].last, box.git("-C", "module", "status", "--short")]).toEqual([" M a\n", " M a"]);
});

test("a worktree that is slow to make goes on while it advances, and ends when it hangs", async ({ box }) => {
	dirtyRepository(box);
	// The filter waits for the test, which moves the clock on by 600 ms for each of five files of one git command.
	script(box, "../filter", `cd ${box.root}; [ -e free ] || { echo >> calls; read _ < gate$(wc -c < calls); }; cat`);
	sh(
		box,
		`mkfifo ../gate{1..5}; echo '*.txt filter=slow' > .git/info/attributes; git config filter.slow.clean ${box.root}/filter`,
	);
	const calls = () => (box.has("../calls") ? box.read("../calls").length : 0);
	const env = { PI_SUBAGENT_ACTIVITY_TIMEOUT_MS: "1000" };
	vi.useFakeTimers({ toFake: ["setInterval", "clearInterval", "performance"] });

	const slow = box.delegate({ worktree: true, task: "work" }, { env });
	for (let call = 1; call <= 5; call++) {
		await until(() => calls() === call);
		await new Promise(setImmediate);
		vi.advanceTimersByTime(600);
		if (call === 5) box.write("../free", "");
		sh(box, `timeout 60 sh -c "echo > ../gate${call}"`);
	}
	expect((await slow).status).toBe("completed");

	sh(box, "rm ../free ../calls");
	const hung = box.delegate({ worktree: true, task: "work" }, { env });
	await until(() => calls() === 1);
	await new Promise(setImmediate);
	vi.advanceTimersByTime(1200);
	expect((await hung).status).toBe("timed_out");
});
