import { readdirSync } from "node:fs";
import { join } from "node:path";
import { AS_AGENT, contents, outcomes } from "../support/files.ts";
import { bash, call, control, delegate, expect, test, together } from "../support/in-process.ts";

const apply = (sessionId, more) => call("subagent_control", { action: "apply", sessionId, ...more });

/** `user` names the file that must exist. The check logs where it ran. */
function repository(box) {
	box.git("init", "-b", "main");
	box.write("old", "library\n");
	box.write(
		"check.sh",
		`pwd >> ${box.root}/checks; for name in $(cat user* 2>/dev/null); do cat $name || exit 3; done\n`,
	);
	box.git("add", ".");
	box.git("commit", "-m", "base");
	box.model.script({ rename: [bash("mv old new")], use: [bash("echo old > user")] });
	return () => box.read(join(box.root, "checks")).trim().split("\n");
}
const inWorktree = (task, more) => delegate({ agent: "coder", worktree: true, check: "sh check.sh", task, ...more });

test("two runs that pass alone and fail together are caught by a real child, and a resume is shown why", async ({
	box,
}) => {
	const checks = repository(box);
	box.model.script({ mend: [bash("test -e new && echo new > user")] });
	let [before, after] = [];
	const host = await box.pi.run([
		together(inWorktree("rename"), inWorktree("use")),
		apply("coder-1", { verify: true }),
		() => {
			before = contents(box.project);
			return apply("coder-2", { verify: true });
		},
		() => {
			after = contents(box.project);
			return delegate({ sessionId: "coder-2", task: "mend" });
		},
		apply("coder-2", { verify: true }),
	]);
	const [skipped, failed, passed] = outcomes(host);
	expect(skipped.text).toContain("had already passed on these very files");
	expect([failed.isError, after]).toEqual([true, before]);
	expect(failed.text).toMatch(
		/coder-2 fails together.*failed \(exit code 3\).\ncat: old: No such file.*\nResume coder-2/,
	);
	expect(JSON.stringify(box.model.of("mend")[0])).toContain("cat: old: No such file");
	expect([passed.text, box.read("user")]).toEqual([expect.stringContaining("`sh check.sh` passed together"), "new\n"]);
	expect(checks().map((path) => path.endsWith(".scratch"))).toEqual([false, false, true, true]);
	expect([readdirSync(join(box.agentDir, "subagent-worktrees")).sort(), box.git("branch")]).toEqual([
		box.sessions(),
		expect.not.stringContaining("scratch"),
	]);
});

test("the dialog offers to verify first, apply all names the run that breaks, and a plain apply says what was not checked", async ({
	box,
}) => {
	repository(box);
	const host = box.rpc();
	box.model.script({ start: [inWorktree("rename"), inWorktree("use")] });
	await host.turn("start");
	const all = host.say("/agents apply all");
	const { options } = await host.answer("Verify with `sh check.sh`, then apply");
	await all;
	expect(options[0]).toMatch(/^Verify/);
	expect(host.notices().at(-1)).toMatch(
		/^1 of 2 runs could not be applied.\n\ncoder-2: Nothing was applied.*\/agent coder-2/s,
	);

	const one = host.say("/agents apply coder-2 --verify");
	await host.answer(true);
	expect((await host.answer("Leave it")).options[0]).toBe("Resume coder-2 to fix it");
	await one;
	const plain = host.say("/agents apply coder-2");
	await host.answer("Apply without verifying");
	await plain;
	expect(host.notices().at(-1)).toContain(
		"Its check `sh check.sh` passed on other files than you have now, so run it again. They differ in new, old",
	);

	await host.say("/agents clean");
	expect([host.notices().at(-1), box.git("branch")]).toEqual([
		expect.stringMatching(/^Removed 2 worktrees and freed \d+ kB/),
		"* main",
	]);
	box.model.script({
		again: [control("undo", "coder-2"), delegate({ sessionId: "coder-1", task: "look" })],
		look: [bash("mv new newer")],
	});
	await host.turn("again");
	expect([box.has("user"), host.results().at(-1).files]).toEqual([false, ["new", "newer"]]);
	await host.quit();
});

test("a script verifies with its own check under the agent's rules, and commits", async ({ box }) => {
	repository(box);
	box.git("config", "user.name", "User");
	box.git("config", "user.email", "u@localhost");
	box.agent("careful", "disallowedTools: Bash(make:*)");
	box.model.script({ work: [bash(`echo a > a; git add a; ${AS_AGENT} commit -qm mine`)] });
	const { sessionId, text } = await box.delegate({ agent: "careful", worktree: true, task: "work" });
	expect(text).toContain("It made 1 commit.");
	const say = async (command) => {
		const host = box.rpc();
		const said = host.say(command);
		await host.answer(true);
		await said;
		await host.quit();
		return host.notices().at(-1);
	};
	expect(await say(`/agents apply ${sessionId} --verify`)).toContain("has no check to verify it with. Give one");
	expect(await say(`/agents apply ${sessionId} --check 'make test'`)).toContain("its rules do not allow that command");
	expect(await say(`/agents apply ${sessionId} --check="echo mine > ${box.project}/a"`)).toContain("proves nothing");
	const commit = await box.pi.print(`/agents commit ${sessionId} -m "Add a" --branch add-a`);
	expect([commit.code, box.git("log", "--format=%an %s", "main..add-a")]).toEqual([0, "User mine"]);
});

test("an earlier pass does not count once an ignored file that it had a copy of has changed", async ({ box }) => {
	for (const [name, text] of [
		[".gitignore", ".env"],
		[".worktreeinclude", ".env"],
		[".env", "OK"],
	])
		box.write(name, text);
	repository(box);
	const spoil = () => box.write(".env", "BAD") && apply("coder-1", { verify: true });
	const host = await box.run([inWorktree("use", { check: "grep OK .env" }), spoil]);
	expect(outcomes(host)[0].text).toContain("fails together with your present files");
});

test("an action that writes refuses an argument that it does not have, and takes paths as models send them", async ({
	box,
}) => {
	box.git("init");
	box.model.script({ work: [bash(`touch a b c; git add c; ${AS_AGENT} commit -qm mine`)] });
	const act = (action, more) => call("subagent_control", { action, sessionId: "coder-1", ...more });
	const host = await box.run([
		delegate({ agent: "coder", task: "work" }),
		act("undo", { files: ["a"] }),
		act("discard", { paths: ["a"] }),
		act("undo", { paths: [""] }),
		act("undo", { paths: "a", verify: false, files: [] }),
		act("undo", { paths: '["c"]' }),
		control("list"),
	]);
	expect(host.results()[0].text).toMatch(/It made 1 commit in the checkout.*: \w+ mine/);
	expect(outcomes(host).map(({ isError }) => isError)).toEqual([true, true, true, false, false, false]);
	expect(outcomes(host)[0].text).toContain(
		"undo has no argument `files`, and nothing was changed. It takes `sessionId`, `paths`.",
	);
	expect([Object.keys(contents(box.project)), outcomes(host).at(-1).text]).toEqual([
		["b"],
		expect.stringContaining("partly applied"),
	]);
});
