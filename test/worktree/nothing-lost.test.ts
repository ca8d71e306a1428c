// Repositories and agents that make git's view of the files differ from the files.
import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { killHost, UNPRIVILEGED } from "../support/faults.ts";
import { AS_AGENT, contents, dirtyRepository, kilobytes, LINES, outcomes, sh } from "../support/files.ts";
import { bash, control, delegate, expect, test, together, until } from "../support/in-process.ts";

const isolated = (task, rest) => delegate({ agent: "coder", worktree: true, ...rest, task });

/** Runs each command in a worktree of its own, and applies them all. */
async function applyEach(box, commands, options) {
	box.model.script(Object.fromEntries(commands.map((command, index) => [`t${index}.`, [bash(command)]])));
	const applies = commands.map((_, index) => control("apply", `coder-${index + 1}`));
	const host = await box.run(
		[together(...commands.map((_, index) => isolated(`t${index}.`))), together(...applies)],
		options,
	);
	expect(outcomes(host).filter(({ isError }) => isError)).toEqual([]);
	return host.results().map((result, index) => ({ ...result, printed: box.model.of(`t${index}.`).at(-1).last }));
}

test("what is on disk decides, whatever the agent does to git's view of it", async ({ box }) => {
	dirtyRepository(box);
	const before = contents(box.project);
	const results = await applyEach(box, [
		"echo x > a; rm -rf .git && git init -q",
		"echo x > b; rm .git",
		"echo x > c; echo junk > $(git rev-parse --git-path index)",
		"git update-index --assume-unchanged run.sh; echo x > run.sh",
		"git rm -q --cached shared.txt; echo shared.txt >> .gitignore",
		"echo x > d; rm -rf $(git rev-parse --git-dir)",
	]);
	expect(contents(box.project)).toEqual({
		...before,
		...Object.fromEntries([..."abcd", "run.sh"].map((name) => [name, "644 x\n"])),
		".gitignore": `${before[".gitignore"]}shared.txt\n`,
	});
	expect([results[0].text, box.git("show", `${results[0].worktree.branch}:a`)]).toEqual([
		expect.stringContaining("replaced its worktree's .git"),
		"x",
	]);
});

test("ignored files that a command makes or changes are named and kept", async ({ box }) => {
	dirtyRepository(box);
	// As PowerShell saves it.
	box.write(".worktreeinclude", Buffer.from("\ufeff.env\r\n", "utf16le"));
	box.write(".env", "A=1\n");
	const commands = [
		"echo x > sub/report.log",
		"mkdir -p out; echo '*' > out/.gitignore; echo x > out/data",
		"echo B=2 >> .env",
	];
	const results = await applyEach(box, commands);
	expect(results.map(({ text }) => /only in the worktree: (.*)/.exec(text)?.[1])).toEqual([
		"sub/report.log",
		"out",
		".env",
	]);
	expect([box.read(join(results[0].worktree.path, "sub/report.log")), box.read(".env")]).toEqual(["x\n", "A=1\n"]);
});

test("lines that a clean filter strips survive apply, and the branch is filtered as any commit", async ({ box }) => {
	box.write(".gitattributes", "*.nb filter=strip\n");
	box.write("book.nb", `OUTPUT kept\n${LINES}`);
	sh(box, "git init -q -b main; git config filter.strip.clean 'grep -v OUTPUT'");
	dirtyRepository(box);
	const [{ worktree }] = await applyEach(box, ["sed -i 's/^9$/nine/' book.nb"]);
	const edited = LINES.replace("9", "nine");
	expect([box.read("book.nb"), box.git("show", `${worktree.branch}:book.nb`)]).toEqual([
		`OUTPUT kept\n${edited}`,
		edited.trim(),
	]);
});

test("the worktree has the bytes that the user has, and no smudge filter runs", async ({ box }) => {
	box.write(".gitattributes", "*.big filter=lfs\n*.c ident\n*.bat eol=crlf\n");
	for (const path of ["model.big", "main.c", "go.bat", "outside/tracked"]) box.write(path, "$Id$\n");
	dirtyRepository(box);
	sh(
		box,
		"git sparse-checkout set sub; mkdir -p outside empty; echo x > outside/untracked; chmod 600 staged.txt; git config core.autocrlf true",
	);
	sh(
		box,
		`git config filter.lfs.smudge 'touch ${box.root}/downloaded; sleep 300'; git config filter.lfs.clean cat; git config filter.lfs.required true`,
	);
	const before = contents(box.project);
	const [{ worktree, printed }] = await applyEach(box, ["git status --short 2>/dev/null; touch new"]);
	expect([contents(worktree.path), printed, box.has("../downloaded")]).toEqual([
		{ ...before, new: "644 " },
		"(no output)",
		false,
	]);
	expect(box.git("show", `${worktree.branch}:outside/tracked`)).toBe("$Id$");
});

test("a filter that hangs ends with a stop, a timeout or a killed host", async ({ box }) => {
	dirtyRepository(box);
	box.write(".git/info/attributes", "*.txt filter=hang\n");
	sh(box, "git config filter.hang.clean 'sleep 300'");
	const hangs = () => until(() => box.running("sleep 300").length > 0);

	const stopped = await box.run([
		isolated("work", { background: true }),
		() => hangs().then(() => control("stop", "coder-1")),
	]);
	expect(outcomes(stopped)[0].text).toMatch(/was stopped.*never got the task/s);
	box.passTimeDuring("sleep 300", 3000);
	const timedOut = await box.run([isolated("work")], { env: { PI_SUBAGENT_HARD_TIMEOUT_MS: "3000" } });
	expect([timedOut.results()[0].status, readdirSync(join(box.agentDir, "subagent-worktrees"))]).toEqual([
		"timed_out",
		[],
	]);
	const killed = box.pi.begin([isolated("work")]);
	await hangs();
	await killHost(box, killed);

	sh(box, "git config --unset filter.hang.clean");
	box.model.script({ again: [bash("touch made")] });
	expect((await box.delegate({ sessionId: box.sessions()[2], task: "again" })).files).toEqual(["made"]);
});

test("a filter that fails when the work is committed costs the branch, and not the work", async ({ box }) => {
	dirtyRepository(box);
	box.write(".git/info/attributes", "*.bad filter=broken\n");
	sh(box, "git config filter.broken.clean false; git config filter.broken.required true");
	const [{ status, text }] = await applyEach(box, ["echo x > a.bad"]);
	expect([status, text, box.read("a.bad")]).toEqual([
		"completed",
		expect.stringContaining("could not be committed"),
		"x\n",
	]);
});

test("the unapplied work of a worktree's own worktree stays usable", async ({ box }) => {
	dirtyRepository(box);
	box.model.script({
		outer: [together(isolated("inner", { cwd: "sub" }), isolated("other"))],
		inner: [bash("echo 1 > nested")],
		other: [bash("touch other")],
		more: [bash("echo 2 >> nested")],
	});
	const [first, second] = ["general-purpose-1/coder-1", "general-purpose-1/coder-2"];
	const host = await box.run([
		isolated("outer", { agent: "general-purpose" }),
		control("diff", first),
		delegate({ sessionId: first, task: "more" }),
		control("apply", first),
		control("apply", second),
		control("discard", second),
	]);
	expect(host.results()[0].text).toContain(`The work of its subagent ${first} is not applied.`);
	expect([outcomes(host).map(({ isError }) => isError), box.read("sub/nested"), box.has("other")]).toEqual([
		Array(4).fill(false),
		"1\n2\n",
		true,
	]);
});

test("what a run applies from its subagent's worktree is its own change", async ({ box }) => {
	dirtyRepository(box);
	box.model.script({ outer: [isolated("inner"), control("apply", "coder-1")], inner: [bash("touch nested")] });
	const host = await box.run([
		together(delegate({ task: "outer" }), isolated("outer", { agent: "general-purpose" })),
		control("undo", "general-purpose-1"),
		control("list"),
	]);
	expect(host.results().map(({ files, text }) => [files, text.includes("work of its subagent")])).toEqual(
		Array(2).fill([["nested"], false]),
	);
	expect([box.has("nested"), outcomes(host)[1].text]).toEqual([
		false,
		expect.stringMatching(/general-purpose-1\/coder-1 \(.*undone/),
	]);
});

test("a link that stands in for an ignored folder is no change", async ({ box }) => {
	dirtyRepository(box);
	box.write(".git/info/exclude", ".venv/\n");
	for (const path of ["node_modules/a", ".venv/b"]) box.write(path, "");
	const before = contents(box.project);
	const [{ files }] = await applyEach(box, [
		`rm -r node_modules; ln -s ${box.project}/{node_modules,.venv} .; ln -s ../node_modules sub; touch new`,
	]);
	expect([files, contents(box.project)]).toEqual([["new"], { ...before, new: "644 " }]);
});

test("an agent dir inside the repository is never copied or recorded", async ({ box }) => {
	dirtyRepository(box);
	sh(box, `cp -r ${box.agentDir} agent`);
	box.write(".worktreeinclude", "*\n");
	const options = { env: { PI_CODING_AGENT_DIR: join(box.project, "agent") } };
	await applyEach(box, ["touch a"], options);
	const [{ printed, files, text }] = await applyEach(box, ["ls -d agent; touch b"], options);
	expect([printed, files, text.includes("Warning")]).toEqual([expect.stringContaining("No such file"), ["b"], false]);
	box.model.script({ shared: [bash("touch c agent/sessions/d")] });
	expect((await box.delegate({ task: "shared" }, options)).files).toEqual(["c"]);
});

test("names that are not UTF-8 are applied and undone, beside a branch named pi-subagent", async ({ box }) => {
	dirtyRepository(box);
	sh(box, "git branch pi-subagent; echo old > $'old\\xe9'");
	const before = contents(box.project);
	const [{ sessionId, worktree }] = await applyEach(box, [
		"mkdir $'d\\xff'; echo x > $'d\\xff/caf\\xe9'; echo new >> $'old\\xe9'",
	]);
	expect(contents(box.project)).toEqual({
		...before,
		"d\xff": "755 folder",
		"d\xff/caf\xe9": "644 x\n",
		"old\xe9": "644 old\nnew\n",
	});
	await box.run([control("undo", sessionId)]);
	expect([contents(box.project), worktree.branch]).toEqual([before, expect.stringMatching(/^pi-subagent-coder-1-/)]);
});

test("large untracked files come along and do not grow the user's .git", async ({ box }) => {
	dirtyRepository(box);
	sh(box, "head -c 20M /dev/urandom > data.bin; truncate -s 200M huge.bin");
	const size = kilobytes(box, ".git");
	const [{ printed, files }] = await applyEach(box, ["cat data.bin huge.bin | wc -c; touch new"]);
	expect([Number(printed), files, kilobytes(box, ".git") - size < 300]).toEqual([220 * 1024 * 1024, ["new"], true]);
});

test("a submodule stays one on the branch, and the result names the changes in it", async ({ box }) => {
	dirtyRepository(box);
	sh(
		box,
		`git init -q ../library && cd ../library && echo library > file && git add . && ${AS_AGENT} commit -qm library`,
	);
	sh(box, `git -c protocol.file.allow=always submodule -q add ../library module && ${AS_AGENT} commit -qm module`);
	const [{ worktree, text }] = await applyEach(box, ["echo agent | tee -a module/file > top"]);
	expect([box.git("ls-tree", worktree.branch, "module"), text, box.read("module/file")]).toEqual([
		box.git("ls-tree", "main", "module"),
		expect.stringContaining("in a submodule. apply brings them: module/file"),
		"library\nagent\n",
	]);
});

test("a file that cannot be read is named, and is no deletion", async ({ box }) => {
	dirtyRepository(box);
	const command =
		"echo x | tee a >> run.sh; chmod 0 run.sh; mkdir -p locked/in; touch locked/in/file; chmod 500 locked/in";
	const [{ text, sessionId, worktree }] = await applyEach(box.pi, [command], { prefix: UNPRIVILEGED });
	expect([text, box.read("run.sh"), box.has("a")]).toEqual([
		expect.stringMatching(/cannot be read, .*: run.sh/),
		`run.sh\n${LINES}`,
		true,
	]);
	await box.pi.run([control("discard", sessionId)], { prefix: UNPRIVILEGED });
	expect(box.has(worktree.path)).toBe(false);
});

test("a worktree's work outlasts the deletion of the recorded changes", async ({ box }) => {
	dirtyRepository(box);
	box.model.script({ work: [bash("echo x >> unstaged.txt")] });
	const { sessionId } = await box.delegate({ worktree: true, task: "work" });
	rmSync(join(box.agentDir, "subagent-changes"), { recursive: true });
	await box.run([control("apply", sessionId)]);
	expect(box.read("unstaged.txt")).toBe(`unstaged.txt\n${LINES}unstaged\nx\n`);
});

test("a failed run's apply warns, and discarded work that its branch lacks is kept as a patch", async ({ box }) => {
	dirtyRepository(box);
	sh(
		box,
		`git init -q module; cd module; echo 1 > file; git add .; ${AS_AGENT} commit -qm 1; cd ..; git add module; ${AS_AGENT} commit -qm 2`,
	);
	box.agent("coder", "check: exit 1");
	box.model.script({ work: [bash("echo agent >> module/file")] });
	const actions = ["apply", "undo", "discard"].map((action) => control(action, "coder-1"));
	const host = await box.run([delegate({ agent: "coder", worktree: true, task: "work" }), ...actions]);
	const [applied, , discarded] = host.results("subagent_control");
	expect(applied.text).toContain("its last run ended as failed");
	expect(box.read(/is in (\S+\.patch)/.exec(discarded.text)[1])).toContain("+agent");
});
