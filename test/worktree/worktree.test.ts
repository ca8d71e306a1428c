import { chmodSync, lstatSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { UNPRIVILEGED } from "../support/faults.ts";
import { AS_AGENT, contents, dirtyRepository, gitState, LINES, outcomes, sh } from "../support/files.ts";
import { bash, call, control, delegate, expect, test, together, until } from "../support/in-process.ts";

const isolated = (task, rest) => delegate({ agent: "coder", worktree: true, ...rest, task });
const leftovers = (box) => [
	box.git("worktree", "list").split("\n").length - 1,
	box.git("branch", "--list", "pi-subagent/*"),
];

test("three coders work at once on a dirty repository, and applying all three gives every byte", async ({ box }) => {
	dirtyRepository(box);
	const edits = [
		"sed -i.bak 's/^1$/one/' shared.txt && rm shared.txt.bak && echo more >> untracked.txt && printf '\\000\\377\\r\\n' > binary.bin && mv 'old name.txt' 'new 名前.txt'",
		"sed -i.bak 's/^9$/nine/' shared.txt && rm shared.txt.bak && rm doomed.txt && chmod +x run.sh && ln -s run.sh link && echo more >> staged.txt",
		`echo odd > $'-odd "name"\\n*.txt' && echo colon > ':(glob)x' && rm -r sub && echo file > sub && git init -q nested && echo deep > nested/file && echo more >> unstaged.txt`,
	];
	const allAsked = () => until(() => edits.every((_, index) => box.model.of(`t${index}`).length > 0));
	box.model.script(
		Object.fromEntries(edits.map((edit, index) => [`t${index}`, [() => allAsked().then(() => bash(edit))]])),
	);
	const meanwhile = "sed -i.bak 's/^5$/five/' shared.txt && rm shared.txt.bak";
	const expected = join(box.root, "expected");
	sh(box, `cp -a . ${expected} && cd ${expected} && ${[...edits, meanwhile].join(" && ")}`);
	const [before, state] = [contents(box.project), gitState(box)];
	let untouched = {};

	const host = await box.run([
		together(...edits.map((_, index) => isolated(`t${index}`))),
		() => {
			untouched = contents(box.project);
			sh(box, meanwhile);
			return control("diff", "coder-1");
		},
		together(...[1, 2, 3].map((number) => control("apply", `coder-${number}`))),
		control("apply", "coder-1"),
	]);

	expect(untouched).toEqual(before);
	expect(contents(box.project)).toEqual(contents(expected));
	expect(gitState(box)).toEqual(state);
	const [first] = host.results();
	expect(first.files).toEqual(["binary.bin", "new 名前.txt", "old name.txt", "shared.txt", "untracked.txt"]);
	expect(first.worktree).toEqual({
		path: expect.stringContaining(first.sessionId),
		branch: expect.stringMatching(/^pi-subagent\/coder-1-/),
	});
	expect(first.text).toMatch(/5 files, \+12 -11:.*\nM shared.txt \+1 -1\n.*Next: subagent_control/s);
	expect(outcomes(host)[0].text).toMatch(/\n-1\n\+one\n.*\n untracked\n\+more/s);
	expect(outcomes(host).at(-1).text).toContain("nothing new to apply");
});

test("a conflict changes nothing; a resume goes on in the same worktree, rebuilt, and only the new part is applied", async ({
	box,
}) => {
	dirtyRepository(box);
	box.model.script({
		first: [bash("echo agent >> shared.txt; echo new > added.txt; echo '' > .gitignore; echo theirs > kept.log")],
		second: [bash("pwd; git status --short; cat added.txt; echo second > later.txt")],
	});
	const { sessionId, worktree } = (await box.run([isolated("first")])).results()[0];
	const apply = async () => outcomes(await box.run([control("apply", sessionId)]))[0];

	for (const [change, undo, named] of [
		["echo user >> shared.txt", "git checkout -q shared.txt", "shared.txt"],
		["echo mine > kept.log", "rm kept.log", "kept.log"],
	]) {
		sh(box, change);
		const before = contents(box.project);
		expect(await apply()).toMatchObject({ isError: true, text: expect.stringContaining(`working tree: ${named}.`) });
		expect(contents(box.project)).toEqual(before);
		sh(box, undo);
	}
	await apply();
	sh(box, "rm added.txt");
	rmSync(worktree.path, { recursive: true });

	const host = await box.run([
		delegate({ sessionId, task: "second" }),
		control("apply", sessionId),
		control("discard", sessionId),
	]);
	expect(box.model.of("second")[1].last).toBe(`${worktree.path}\nnew\n`);
	expect([host.results()[0].files, box.has("added.txt"), box.read("later.txt")]).toEqual([
		["later.txt"],
		false,
		"second\n",
	]);
	const [, commit] = /Commit (\w+) still holds/.exec(outcomes(host)[1].text);
	sh(box, "git reflog expire --expire=now --all && git gc -q --prune=now");
	expect([box.git("show", `${commit}:added.txt`), ...leftovers(box)]).toEqual(["new", 0, ""]);
});

test("a host in a subdirectory gets it, included files come along and stay out of the diff, and no change leaves nothing", async ({
	box,
}) => {
	dirtyRepository(box);
	box.write(".worktreeinclude", ".env\nnode_modules/\nuntracked.txt\n");
	for (const path of [".env", "node_modules/lib/index.js", "other.log"]) box.write(path, `${path}\n`);
	box.agent("apart", "isolation: worktree");
	box.model.script({
		look: [
			bash(
				"basename $PWD; cat ../.env ../node_modules/lib/index.js; ls ../*.log; echo changed > ../.env; git add -f ../.env; echo x >> ../untracked.txt",
			),
		],
		ignored: [call("write", { path: "report.log", content: "findings" })],
	});
	const idle = Array.from({ length: 6 }, () => isolated("nothing"));
	const host = await box.run([together(delegate({ agent: "apart", task: "look" }), isolated("ignored"), ...idle)], {
		cwd: join(box.project, "sub"),
	});

	const [look, ignored, ...rest] = host.results();
	expect(box.model.of("look")[1].last).toMatch(/^sub\n\.env\nnode_modules\/lib\/index\.js\nls: /);
	expect([look.files, box.read(".env")]).toEqual([["untracked.txt"], ".env\n"]);
	expect(box.read(join(ignored.worktree.path, "sub/report.log"))).toBe("findings");
	expect(rest.map((result) => [result.status, result.worktree])).toEqual(Array(6).fill(["completed", undefined]));
	expect([
		leftovers(box)[0],
		leftovers(box)[1].split("\n").length,
		readdirSync(join(box.agentDir, "subagent-worktrees")).length,
	]).toEqual([2, 2, 2]);
});

test("work survives a stop and a killed host, with failing hooks, a broken signer and no identity", async ({ box }) => {
	dirtyRepository(box);
	for (const hook of ["pre-commit", "post-checkout", "reference-transaction"])
		chmodSync(box.write(`.git/hooks/${hook}`, "#!/bin/sh\nexit 1\n"), 0o755);
	sh(box, "git config commit.gpgSign true && git config gpg.program false && git config user.useConfigOnly true");
	box.model.script({ stopped: [bash("echo a > a.txt; sleep 300")], killed: [bash("echo b > b.txt; sleep 300")] });
	const bothSleep = () => until(() => box.running("sleep 300").length === 2).then(() => control("stop", "coder-1"));
	const host = box.pi.begin([
		together(isolated("stopped", { background: true }), isolated("killed", { background: true })),
		bothSleep,
		() => host.process.kill("SIGKILL") && "dead",
	]);
	await host.exited;
	await until(() => box.processes().length === 0);

	expect(host.requests().at(-1).last).toContain("A a.txt +1 -0");
	await box.run([control("apply", "coder-1"), control("apply", "coder-2")], { args: ["-c"] });
	expect([box.read("a.txt"), box.read("b.txt")]).toEqual(["a\n", "b\n"]);
});

test("work survives a timeout", async ({ box }) => {
	dirtyRepository(box);
	box.model.script({ slow: [bash("echo a > a.txt; sleep 300")] });
	box.passTimeDuring("sleep 300", 10_000);
	const host = await box.run([isolated("slow"), control("apply", "coder-1")], {
		env: { PI_SUBAGENT_HARD_TIMEOUT_MS: "10000" },
	});
	expect([host.results()[0].status, box.read("a.txt")]).toEqual(["timed_out", "a\n"]);
});

test("a child that commits, switches branch or resets takes none of the user's work with it", async ({ box }) => {
	dirtyRepository(box);
	const commit = (name) => `echo ${name} > ${name}.txt && git add ${name}.txt && ${AS_AGENT} commit -qm ${name}`;
	box.model.script({
		commits: [bash(`${commit("a")} && git switch -qc feature && ${commit("b")} && echo c > c.txt`)],
		leaves: [bash(`git switch -qc from-main main && ${commit("d")}`)],
		resets: [bash(`${commit("abandoned")} && git reset -q --hard main && echo e > e.txt`)],
	});
	const before = contents(box.project);
	const tasks = ["commits", "leaves", "resets"];
	const host = await box.run([
		together(...tasks.map((task) => isolated(task))),
		together(...tasks.map((_, index) => control("apply", `coder-${index + 1}`))),
	]);

	expect(contents(box.project)).toEqual({
		...before,
		...Object.fromEntries([..."abcde"].map((name) => [`${name}.txt`, `644 ${name}\n`])),
	});
	expect(box.git("log", "--format=%s", host.results()[2].worktree.branch)).toContain("abandoned");
});

test("a repository with no commit, a host that is in a worktree, a submodule and a hidden edit", async ({ box }) => {
	box.model.script({ append: [bash("echo agent >> file")], inside: [bash("cat file; echo agent >> module/file")] });
	const applied = (cwd, task) => box.run([isolated(task), control("apply", "coder-1")], { cwd });
	box.git("init", "-b", "main");
	box.write("file", "user\n");
	await applied(box.project, "append");
	expect([box.read("file"), box.has(".git/index")]).toEqual(["user\nagent\n", false]);

	const [library, linked] = [join(box.root, "library"), join(box.root, "linked")];
	sh(
		box,
		`git init -q ${library} && cd ${library} && echo library > file && git add . && ${AS_AGENT} commit -qm library`,
	);
	sh(box, `git add . && ${AS_AGENT} commit -qm first && git worktree add -q ${linked}`);
	sh(
		box,
		`git -c protocol.file.allow=always submodule -q add ${library} module && git update-index --assume-unchanged file && echo hidden > file`,
		linked,
	);
	await applied(linked, "inside");
	expect([box.model.of("inside")[1].last, box.read(join(linked, "module/file")), box.has("module")]).toEqual([
		"hidden\n",
		"library\nagent\n",
		false,
	]);
});

test("prune asks before it deletes, and again before it deletes unapplied work", async ({ box }) => {
	dirtyRepository(box);
	box.model.script({ edit: [bash("echo a > $RANDOM$RANDOM.txt")] });
	await box.run([
		together(isolated("edit"), isolated("edit"), delegate({ task: "plain" })),
		control("apply", "coder-1"),
	]);
	const unapplied = box.sessions().filter((id) => box.record(id).worktree?.applied !== box.record(id).worktree?.tip);
	expect((await box.pi.print("/agents prune 0")).stderr).toContain("deleted none");

	const host = box.rpc();
	const prune = async (days, ...answers) => {
		const done = host.say(`/agents prune ${days}`);
		for (const answer of answers) await host.answer(answer);
		await done;
		return box.sessions();
	};
	expect(await prune(1)).toHaveLength(3);
	expect(await prune(0, false)).toHaveLength(3);
	expect(await prune(0, true, false)).toEqual(unapplied);
	expect(leftovers(box)[0]).toBe(1);
	expect([await prune(0, true), leftovers(box)]).toEqual([[], [0, ""]]);
	await host.quit();
});

test("a handle whose session has been deleted says so", async ({ box }) => {
	const host = await box.run([
		delegate({ agent: "coder", task: "plain" }),
		() => rmSync(box.sessionPath(box.sessions()[0]), { recursive: true }) ?? control("undo", "coder-1"),
		delegate({ sessionId: "coder-1", task: "go on" }),
	]);
	const resumed = await box.pi.print("/agent coder-1 go on", { args: ["-c"] });
	expect([host.results("subagent_control")[0].text, host.results()[1].text, resumed.stderr]).toEqual(
		Array(3).fill(expect.stringMatching(/coder-1 has been deleted, as by \/agents prune/)),
	);
});

test("a child that leaves the user's uncommitted work behind and edits the same file cannot erase it", async ({
	box,
}) => {
	dirtyRepository(box);
	box.model.script({ work: [bash("git switch -qc fix main; echo agent >> unstaged.txt; echo agent > untracked.txt")] });
	const before = contents(box.project);
	const host = await box.run([isolated("work"), control("apply", "coder-1"), control("apply", "coder-1")]);
	expect(host.results()[0].text).toContain("not based on your work");
	expect(outcomes(host).map((outcome) => outcome.text)).toEqual(
		Array(2).fill(expect.stringContaining("working tree: unstaged.txt, untracked.txt.")),
	);
	expect(contents(box.project)).toEqual(before);
});

test("work that a child leaves on another branch or in a stash is named", async ({ box }) => {
	dirtyRepository(box);
	box.model.script({
		work: [
			bash(
				`git switch -qc side && ${AS_AGENT} commit -qm x --allow-empty && git switch -q - && echo x >> run.sh && ${AS_AGENT} stash -q`,
			),
		],
	});
	const [result] = (await box.run([isolated("work")])).results();
	expect(result.text).toMatch(/on other branches, .*: side\n.*stashed work, .*: stash@\{0\}/);
});

test("apply keeps modes and line ends, and is not misled by a merge driver or a sparse checkout", async ({ box }) => {
	box.write(".gitattributes", "* text=auto\nshared.txt merge=ours\n");
	box.write("windows.txt", "a\r\nb\r\n");
	box.write("outside/file", "x\n");
	dirtyRepository(box);
	sh(box, "git config merge.ours.driver true && chmod 600 run.sh && git sparse-checkout set sub");
	box.model.script({
		work: [
			bash(
				"echo c >> windows.txt; echo agent | tee -a shared.txt >> run.sh; mkdir -p fresh outside; echo y | tee fresh/file > outside/file",
			),
		],
	});
	await box.run([
		isolated("work"),
		() => box.write("shared.txt", `user\n${box.read("shared.txt")}`) && control("apply", "coder-1"),
	]);

	expect([box.read("windows.txt"), box.read("fresh/file"), box.read("outside/file")]).toEqual([
		"a\r\nb\r\nc\n",
		"y\n",
		"y\n",
	]);
	expect(box.read("shared.txt")).toBe(`user\nshared.txt\n${LINES}agent\n`);
	expect(lstatSync(join(box.project, "run.sh")).mode & 0o777).toBe(0o600);
});

test("an apply that fails half way is undone", async ({ box }) => {
	dirtyRepository(box);
	box.model.script({ work: [bash("mkdir new; echo agent | tee new/a.txt sub/z.txt >> run.sh; rm doomed.txt")] });
	const { sessionId } = (await box.run([isolated("work")])).results()[0];
	sh(box, "chmod 555 sub");
	const before = contents(box.project);
	expect(outcomes(await box.pi.run([control("apply", sessionId)], { prefix: UNPRIVILEGED }))[0]).toMatchObject({
		isError: true,
		text: expect.stringMatching(/^Nothing was changed, because .* sub\/z.txt \(EACCES/),
	});
	expect(contents(box.project)).toEqual(before);
});

test("in a worktree, inherited modes and path rules hold, a missing guard blocks, and a subagent cannot apply another's work", async ({
	box,
}) => {
	dirtyRepository(box);
	box.agent("parent", "permissionMode: acceptEdits");
	box.agent("ruled", "disallowedTools: Write(/sub/inner.txt)");
	box.agent(
		"guarded",
		"hooks: { PreToolUse: [{ matcher: Bash, hooks: [{ type: command, command: ./not-copied.sh }] }] }",
	);
	const write = (path) => call("write", { path, content: "x" });
	box.model.script({
		outer: [isolated("inner", { agent: "ruled", cwd: "sub" })],
		inner: [write("inner.txt"), write("new.txt")],
		guard: [bash("touch ran")],
		meddle: [
			() =>
				control(
					"apply",
					box.sessions().find((id) => box.record(id).worktree),
				),
		],
	});
	const host = await box.pi.run([
		together(delegate({ agent: "parent", task: "outer" }), isolated("guard", { agent: "guarded" })),
		delegate({ task: "meddle" }),
	]);

	expect(
		box
			.sessions()
			.map(box.record)
			.find((record) => record.agent === "ruled").files,
	).toEqual(["sub/new.txt"]);
	expect([host.results()[1].files, box.model.of("guard")[1].last]).toEqual([
		[],
		expect.stringContaining("exit code 127"),
	]);
	expect([box.model.of("meddle")[1].last, box.has("sub/new.txt")]).toEqual([
		expect.stringContaining("only the work of its own runs"),
		false,
	]);
});
