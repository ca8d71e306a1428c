import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { killHost } from "../support/faults.ts";
import { AS_AGENT, contents, dirtyRepository, gitState, kilobytes, LINES, outcomes, sh } from "../support/files.ts";
import { bash, call, control, delegate, expect, gate, test, together, until } from "../support/in-process.ts";

const coder = (task, rest) => delegate({ agent: "coder", ...rest, task });
const write = (path, content = "written\n") => call("write", { path, content });
const archives = (box) => join(box.agentDir, "subagent-changes");
const WRECK =
	"echo rewritten > shared.txt; rm doomed.txt untracked.txt; git show HEAD:unstaged.txt > unstaged.txt; chmod 700 run.sh; ln -s run.sh link; mkdir -p a/b; printf '\\0\\377' > a/b/bin";

test("all that a command changed is listed, shown, undone and brought back, and the repository is untouched", async ({
	box,
}) => {
	dirtyRepository(box);
	const [before, repository] = [contents(box.project), sh(box, "find .git -type f | sort | xargs sha1sum")];
	const seen = {};
	const look = (name, next) => () => {
		seen[name] = contents(box.project);
		return next;
	};
	box.model.script({ wreck: [bash(WRECK)] });
	box.env.PI_SUBAGENT_EARLY_START = "true";
	const host = await box.pi.run([
		coder("wreck"),
		look("wrecked", control("diff", "coder-1")),
		control("undo", "coder-1"),
		look("undone", control("list")),
		control("undo", "coder-1"),
		control("apply", "coder-1"),
		control("list"),
	]);

	const [result] = host.results();
	expect(result.files).toEqual([
		"a/b/bin",
		"doomed.txt",
		"link",
		"run.sh",
		"shared.txt",
		"unstaged.txt",
		"untracked.txt",
	]);
	expect(result.text).toContain(
		"Its changes are applied. 7 files, +2 -22:\nA a/b/bin (binary)\nD doomed.txt +0 -10\nA link +1 -0\nM run.sh +0 -0\nM shared.txt +1 -10\n",
	);
	expect([result.work, result.changes[4]]).toEqual([
		"applied",
		{ path: "shared.txt", kind: "modified", added: 1, removed: 10 },
	]);
	expect(result.text).toContain(`Patch: ${result.patch}\n`);
	const [diff, , undone, again, , applied] = outcomes(host).map(({ text }) => text);
	expect(diff).toMatch(/^diff --git.*\n\+rewritten\n.*\n-untracked\n/s);
	expect([undone, again, applied]).toEqual([
		expect.stringContaining(", undone)"),
		expect.stringContaining("Nothing was undone"),
		expect.stringContaining(", applied)"),
	]);
	expect([seen.undone, contents(box.project)]).toEqual([before, seen.wrecked]);
	expect(sh(box, "find .git -type f | sort | xargs sha1sum")).toBe(repository);
	sh(box, `git apply -R ${result.patch}`);
	expect(contents(box.project)).toEqual(before);
});

test("without a repository, what the user edits between steps and later is not the run's, and stays", async ({
	box,
}) => {
	for (const name of ["both.txt", "mine.txt"]) box.write(name, LINES);
	const user = (command, next) => () => sh(box, command) || next;
	box.model.script({
		work: [
			bash("sed -i 's/^1$/one/' both.txt"),
			user(
				"sed -i 's/^5$/five/' both.txt; echo more >> mine.txt",
				call("edit", { path: "both.txt", edits: [{ oldText: "9", newText: "nine" }] }),
			),
			user("echo new > new.txt", bash("true")),
			user("rm mine.txt", "done"),
		],
	});
	const result = await box.delegate({ task: "work" });
	expect([result.files, result.text]).toEqual([["both.txt"], expect.stringContaining("M both.txt +2 -2")]);
	expect(box.read(result.patch)).not.toContain("+five");

	sh(box, "sed -i 's/^7$/seven/' both.txt");
	await box.run([control("undo", result.sessionId)]);
	expect(contents(box.project)).toEqual({
		"both.txt": "644 1\n2\n3\n4\nfive\n6\nseven\n8\n9\n",
		"new.txt": "644 new\n",
	});
});

test("an undo that conflicts changes nothing and shows why; the person can have it with markers", async ({ box }) => {
	for (const name of ["a.txt", "z.txt"]) box.write(name, LINES);
	box.model.script({ work: [bash("sed -i 's/^5$/agent/' a.txt z.txt; echo x > made.txt")] });
	const { sessionId } = await box.delegate({ task: "work" });
	sh(box, "sed -i 's/agent/user/' z.txt; echo mine >> made.txt");
	const before = contents(box.project);

	const [refusal] = outcomes(await box.run([control("undo", sessionId)]));
	expect([refusal.isError, contents(box.project)]).toEqual([true, before]);
	expect(refusal.text).toMatch(
		/^Nothing was undone.*: made.txt, z.txt\..*z.txt:5\n<{7} checkout\nuser\n={7}\n5\n>{7} before-subagent/s,
	);
	expect((await box.pi.print(`/agents undo ${sessionId} markers`)).stdout).toContain("have conflict markers");
	expect([box.read("a.txt"), box.read("z.txt"), box.read("made.txt")]).toEqual([
		LINES,
		expect.stringContaining("<<<<<<<"),
		"x\nmine\n",
	]);
});

test("hooks, checks and nested runs count as the run's, in any project, and a subagent undoes only its own", async ({
	box,
}) => {
	dirtyRepository(box);
	const other = join(box.root, "other");
	box.write(join(other, "kept.txt"), "kept\n");
	const hook = (file) => `[{ hooks: [{ type: command, command: "echo x > ${file}" }] }]`;
	box.agent("lead", `check: echo x > checked\nhooks: { SubagentStart: ${hook("started")}, Stop: ${hook("stopped")} }`);
	box.model.script({
		first: [write("first.txt")],
		lead: [
			together(coder("inner"), coder("far", { cwd: other })),
			coder("regret"),
			control("undo", "coder-3"),
			() => control("undo", box.sessions()[0]),
		],
		inner: [write("inner.txt")],
		far: [bash("rm kept.txt")],
		regret: [bash("rm shared.txt")],
	});
	await box.delegate({ task: "first" });
	const before = [contents(box.project), contents(other)];
	const host = await box.pi.run([
		delegate({ agent: "lead", task: "lead" }),
		control("undo", "lead-1"),
		control("list"),
	]);

	expect(host.results()[0].files).toEqual(["started", "inner.txt", "stopped", "checked", join(other, "kept.txt")]);
	expect(box.model.of("lead").at(-1).last).toContain("only the work of its own runs");
	expect([contents(box.project), contents(other)]).toEqual(before);
	expect(outcomes(host)[1].text.match(/, undone\)/g)).toHaveLength(4);
});

test("only the files that changed while two runs' commands overlapped are in doubt", async ({ box }) => {
	box.write("readme", "x");
	const signal = (name) => join(box.root, name);
	const waitFor = (name) => `until [ -e ${signal(name)} ]; do sleep 0.05; done`;
	box.model.script({
		slow: [bash(`echo a > early; touch ${signal("began")}; ${waitFor("go")}; echo a > late`)],
		quick: [
			() => until(() => existsSync(signal("began"))).then(() => bash("echo b > contested")),
			write("edited"),
			() => box.write(signal("go"), "") && "done",
		],
	});
	const host = await box.run([
		together(coder("slow"), coder("quick")),
		control("undo", "coder-1"),
		control("apply", "coder-2"),
	]);

	const [slow, quick] = host.results();
	expect([slow.files, quick.files]).toEqual([
		["early", "contested", "late"],
		["contested", "edited"],
	]);
	expect(slow.text).toContain(
		"In doubt: coder-2 had a command running at the same time, and may be what changed contested.",
	);
	expect(quick.text).toMatch(/In doubt: coder-1 .* changed contested\./);
	expect(outcomes(host)[0].text).toContain("In doubt: coder-2");
	expect(readdirSync(box.project)).toEqual(["contested", "edited", "readme"]);
});

test("a run of another pi that overlaps is named by its session", async ({ box }) => {
	box.model.script({
		waits: [bash("touch ../began; until [ -e made ]; do sleep 0.05; done")],
		makes: [bash("touch made")],
	});
	const first = box.pi.begin([coder("waits")]);
	await until(() => box.has("../began"));
	const second = await box.run([coder("makes")], { leavesProcesses: true });
	await first.exited;
	expect(first.results()[0].text).toContain(`In doubt: the session ${second.results()[0].sessionId} had`);
});

test("what the person edits while a question is open is not the run's", async ({ box }) => {
	box.agent("careful", "permissionMode: ask");
	box.model.script({
		host: [delegate({ agent: "careful", task: "work" })],
		work: [together(bash("touch a"), bash("touch b"))],
	});
	const host = box.pi.rpc();
	const turn = host.turn("host");
	const allow = async () => host.answer((await host.nextQuestion()).options.find((option) => /once/i.test(option)));
	await allow();
	await host.nextQuestion();
	box.write("mine", "x");
	await allow();
	await turn;
	expect(host.results()[0].files).toEqual(["a", "b"]);
	await host.quit();
});

test("the result warns when HEAD, a branch or the stash moved, and not when the user moved them", async ({ box }) => {
	dirtyRepository(box);
	box.model.script({
		moves: [bash(`${AS_AGENT} stash -q; git branch side; ${AS_AGENT} commit -qm x --allow-empty`)],
		still: [bash("true"), () => box.git("commit", "-m", "mine", "--allow-empty") && bash("true")],
	});
	const before = contents(box.project);
	const host = await box.run([coder("moves"), coder("still"), control("undo", "coder-1")]);
	expect(host.results().map(({ text }) => /Warning: (.*) moved/.exec(text)?.[1])).toEqual([
		"HEAD, the branch main, the stash, the branch side",
		undefined,
	]);
	expect(contents(box.project)).toEqual(before);
});

test("a command that a stop cuts short is undone", async ({ box }) => {
	dirtyRepository(box);
	const before = contents(box.project);
	box.model.script({ stopped: [bash("rm untracked.txt; sleep 300")] });
	const stop = () => until(() => box.running("sleep 300").length === 1).then(() => control("stop", "coder-1"));
	const host = await box.pi.run([coder("stopped", { background: true }), stop, control("undo", "coder-1")]);
	expect([outcomes(host)[0].text, contents(box.project)]).toEqual([
		expect.stringContaining("D untracked.txt +0 -1"),
		before,
	]);
});

test("a command that a timeout cuts short is undone", async ({ box }) => {
	dirtyRepository(box);
	const before = contents(box.project);
	box.model.script({ slow: [bash(`${WRECK}; sleep 300`)] });
	box.passTimeDuring("sleep 300", 10_000);
	const host = await box.run([coder("slow"), control("undo", "coder-1")], {
		env: { PI_SUBAGENT_ACTIVITY_TIMEOUT_MS: "8000" },
	});
	const [{ status, files }] = host.results();
	expect([status, files.length, contents(box.project)]).toEqual(["timed_out", 7, before]);
});

test.for([
	["its own", [bash("rm untracked.txt; sed -i 's/^1$/one/' shared.txt; sleep 300")]],
	["a nested run's", [coder("nested")]],
])(
	"a host that is killed in %s command leaves it undoable, apart from what the user does next",
	async ([, work], { box }) => {
		dirtyRepository(box);
		box.model.script({ work, nested: [bash("rm untracked.txt; sed -i 's/^1$/one/' shared.txt; sleep 300")] });
		const killed = box.pi.begin([delegate({ task: "work" })]);
		await until(() => box.running("sleep 300").length === 1);
		await killHost(box, killed);
		sh(box, "sed -i 's/^9$/nine/' shared.txt; rm doomed.txt; echo mine > mine.txt");

		const host = await box.run([control("undo", "general-purpose-1")], { args: ["-c"] });
		expect(host.requests()[0].text).toMatch(/interrupted.*2 files, \+1 -2:\nM shared.txt \+1 -1\nD untracked.txt/s);
		expect([box.read("shared.txt"), box.read("untracked.txt"), box.has("doomed.txt"), box.has("mine.txt")]).toEqual([
			`shared.txt\n${LINES.replace("9", "nine")}`,
			"untracked\n",
			false,
			true,
		]);
	},
);

test("when every process is killed at once, what changed after that is named and left alone", async ({ box }) => {
	dirtyRepository(box);
	box.model.script({ work: [bash("rm untracked.txt; echo agent > shared.txt; sleep 300")] });
	box.pi.begin([delegate({ task: "work" })]);
	await until(() => box.running("sleep 300").length === 1);
	for (const signal of ["SIGSTOP", "SIGKILL"]) for (const { pid } of box.processes()) process.kill(pid, signal);
	const killedAt = Date.now();
	// The host's last heartbeat vouches for a moment after it.
	await until(() => box.processes().length === 0 && Date.now() > killedAt + 500);
	box.write("mine.txt", "mine");

	const host = await box.run([control("undo", "general-purpose-1")], { args: ["-c"] });
	expect(host.requests()[0].text).toMatch(/1 file changed after it was killed.*-late.patch takes that back: mine.txt/);
	expect([box.read("shared.txt"), box.has("untracked.txt"), box.has("mine.txt")]).toEqual([
		`shared.txt\n${LINES}`,
		true,
		true,
	]);
});

test("undo covers all calls of a session, and a resumed agent is told of it", async ({ box }) => {
	box.model.script({ one: [write("one")], two: [write("two")], three: [] });
	const resume = (task) => delegate({ sessionId: "coder-1", task });
	const host = await box.run([coder("one"), resume("two"), control("undo", "coder-1"), resume("three")]);
	expect([host.results()[1].files, host.results()[1].text]).toEqual([
		["two"],
		expect.stringContaining("earlier calls"),
	]);
	expect([readdirSync(box.project), box.model.of("three")[0].last]).toEqual([
		[],
		expect.stringContaining("have been undone"),
	]);
});

test("ignored files are recorded only once edited, files outside never, and the result says so", async ({ box }) => {
	dirtyRepository(box);
	box.write(".env", "SECRET=1\n");
	const outside = join(box.root, "outside.txt");
	box.model.script({
		work: [write(".env"), bash("echo more >> .env; echo x > build.log; truncate -s 101M huge"), write(outside)],
	});
	const host = await box.run([coder("work"), control("undo", "coder-1")]);
	const [{ files, text }] = host.results();
	expect(files).toEqual([".env", "huge", outside]);
	expect(text).toMatch(
		/not recorded, being unreadable, over 100 MB .*: huge\.\nEdited but not recorded, being outside the project: /,
	);
	expect([box.read(".env"), box.has("build.log"), outcomes(host)[0].text]).toEqual([
		"SECRET=1\n",
		true,
		expect.stringContaining("not undone: huge"),
	]);
});

test("a file that the run first ignores and then deletes is restored", async ({ box }) => {
	dirtyRepository(box);
	const before = contents(box.project);
	box.model.script({ work: [bash("echo untracked.txt >> .gitignore"), bash("true"), bash("git clean -qfX")] });
	await box.run([coder("work"), control("undo", "coder-1")]);
	expect(contents(box.project)).toEqual(before);
});

test("a recorded session that is resumed with recording off still names its edits", async ({ box }) => {
	box.model.script({ one: [write("one")], two: [write("two")] });
	const { sessionId } = await box.delegate({ task: "one" });
	const { files, text } = await box.delegate({ sessionId, task: "two" }, { env: { PI_SUBAGENT_RECORD: "false" } });
	expect([files, text]).toEqual([["two"], expect.stringMatching(/^Ran on .*\nFiles edited: two\n\n/)]);
});

test("in a directory past the limits the run goes on, its edits are still undone, and the result says what was not", async ({
	box,
}) => {
	sh(box, "for n in $(seq 25); do truncate -s 90M video$n; done");
	box.model.script({ work: [bash("touch made"), write("written"), bash("touch also")] });
	const host = await box.run([coder("work"), control("undo", "coder-1")]);
	expect(host.results()[0]).toMatchObject({
		status: "completed",
		files: ["written"],
		text: expect.stringContaining(
			`What its commands changed was not recorded, and cannot be undone: ${box.project} has over 2 GB of files.`,
		),
	});
	expect([box.has("written"), box.has("also"), kilobytes(box, archives(box)) < 1000]).toEqual([false, true, true]);
});

test("without git the run goes on, and says that nothing was recorded", async ({ box }) => {
	const bin = join(box.root, "bin");
	sh(box, `mkdir ${bin}; ln -s ${process.execPath} $(which bash sh ps) ${bin}`);
	box.model.script({ work: [bash("echo x > made"), write("written")] });
	const result = await box.delegate({ task: "work" }, { env: { PATH: bin } });
	expect([result.status, result.files, box.has("made")]).toEqual(["completed", ["written"], true]);
	expect(result.text).toMatch(/commands changed was not recorded.*git is not installed/);
});

test("a run that only reads stores nothing, and neither does one with PI_SUBAGENT_RECORD=false", async ({ box }) => {
	dirtyRepository(box);
	box.model.script({
		read: [call("read", { path: "run.sh" }), bash("git log -1")],
		work: [write("a"), bash("touch b")],
	});
	await box.delegate({ task: "read" });
	const host = await box.run([coder("work"), control("undo", "coder-1")], { env: { PI_SUBAGENT_RECORD: "false" } });
	expect([existsSync(archives(box)), host.results()[0].text, outcomes(host)[0].text]).toEqual([
		false,
		expect.stringContaining("Files edited: a\n"),
		expect.stringMatching(/Nothing was undone.*recording off/),
	]);
});

test("prune frees the space of the sessions that it deletes, and the others can still be undone", async ({ box }) => {
	box.write("kept.txt", "original\n");
	const held = gate("done");
	box.model.script({
		big: [bash("head -c 5M /dev/urandom > big")],
		small: [bash("rm kept.txt big")],
		hold: [bash("true"), held],
	});
	const old = await box.delegate({ task: "big" });
	sh(box, `rm big; touch big; touch -d '9 days ago' ${box.sessionPath(old.sessionId)}/*`);
	const { sessionId } = await box.delegate({ task: "small" });
	const host = box.rpc();
	const prune = async (days) => {
		await Promise.all([host.say(`/agents prune ${days}`), host.answer(true)]);
		return kilobytes(box, archives(box));
	};
	const busy = box.pi.begin([coder("hold")]);
	await held.reached;
	expect([(await prune(5)) > 5000, host.notices().at(-1)]).toEqual([true, expect.stringContaining("A later prune")]);
	held.open();
	await busy.exited;
	await host.say("/agents prune 5");
	expect([kilobytes(box, archives(box)) < 500, host.notices().at(-1)]).toEqual([
		true,
		expect.stringMatching(/^No subagent session is that old.* freed 5\.\d MB\.$/),
	]);
	await Promise.all([host.say(`/agents undo ${sessionId}`), host.answer(true)]);
	expect(box.read("kept.txt")).toBe("original\n");
	await Promise.all([host.say("/agents prune 0"), host.answer(true).then(() => host.answer(true))]);
	expect(host.questions().at(-1).title).toContain("1 session with unapplied work");
	expect(readdirSync(archives(box))).toEqual(["open"]);
	await host.quit();
});

test("the reviewer reads a patch and runs git, and cannot write", async ({ box }) => {
	dirtyRepository(box);
	const allowed = ["git diff HEAD -- '*.txt'", "git log --oneline -3", "git show HEAD:run.sh", "git status --short"];
	const refused = [
		...[
			"git diff --output=x",
			"git log -p --output x",
			"git show '--out'put=x",
			"git diff --out\\put=x",
			"git diff {--output=x,}",
		],
		...[
			"git diff > x",
			"git status; touch x",
			"git log $(touch x)",
			"git diff\ntouch x",
			"GIT_EXTERNAL_DIFF='touch x' git diff",
		],
		...[
			"git -c diff.external='touch x' diff",
			"git difftool -y -x 'touch x'",
			"git checkout .",
			"git stash",
			"touch x",
		],
	];
	box.model.script({ review: [...[...allowed, ...refused].map(bash), write("x")] });
	const [before, state] = [contents(box.project), gitState(box).slice(1)];
	await box.pi.delegate({ agent: "reviewer", task: "review" });

	const answers = box.model
		.of("review")
		.slice(1)
		.map(({ last }) => last);
	expect(answers.slice(0, 4)).toEqual(
		["+unstaged", "base", "run.sh\n1", "?? untracked.txt"].map((text) => expect.stringContaining(text)),
	);
	expect(answers.slice(4, -1)).toEqual(refused.map(() => expect.stringMatching(/^Refused/)));
	expect([contents(box.project), gitState(box).slice(1), existsSync(archives(box))]).toEqual([before, state, false]);
});

test("an agent in plan mode cannot undo", async ({ box }) => {
	box.agent("planner", "permissionMode: plan");
	box.model.script({ work: [control("undo", "coder-1")] });
	await box.pi.delegate({ agent: "planner", task: "work" });
	expect(box.model.of("work")[1].last).toContain("plan mode");
});
