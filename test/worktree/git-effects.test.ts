// What git does to a worktree's files at the agent's command is not the agent's work.
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { AS_AGENT, contents, dirtyRepository, LINES, outcomes, sh } from "../support/files.ts";
import { bash, call, control, delegate, expect, test, until } from "../support/in-process.ts";

const isolated = (task) => delegate({ agent: "coder", worktree: true, task });
const resume = (task) => delegate({ sessionId: "coder-1", task });
const [apply, undo] = [control("apply", "coder-1"), control("undo", "coder-1")];
/** A step of the host in which the user acts first. */
const after = (box, command, next) => () => sh(box, `(${command}) >/dev/null`) || next;

test.for(["merge --no-edit", "rebase"])(
	"the user's commits that `git %s` brings are not the run's",
	async (command, { box }) => {
		dirtyRepository(box);
		sh(box, `git add -A; ${AS_AGENT} commit -qm clean`);
		box.model.script({ first: [bash("echo agent > mine")], update: [bash(`${AS_AGENT} ${command} main; ls theirs`)] });
		const host = await box.run([
			isolated("first"),
			after(box, `echo user > theirs; git add theirs; ${AS_AGENT} commit -m theirs`, resume("update")),
			after(box, `${AS_AGENT} revert --no-edit HEAD`, apply),
		]);
		expect([box.model.of("update")[1].last, host.results()[1].files]).toEqual([
			expect.stringMatching(/theirs\n$/),
			["mine"],
		]);
		expect([box.has("mine"), box.has("theirs")]).toEqual([true, false]);
	},
);

test("an amend of the first commit keeps the agent's deletions, and makes no conflict", async ({ box }) => {
	dirtyRepository(box);
	box.model.script({
		work: [bash(`rm untracked.txt; sed -i s/^unstaged$/agent/ unstaged.txt; ${AS_AGENT} commit -qa --amend -m x`)],
	});
	await box.run([isolated("work"), apply]);
	expect([box.has("untracked.txt"), box.read("unstaged.txt")]).toEqual([false, `unstaged.txt\n${LINES}agent\n`]);
});

test("lines that a filter strips survive a stash and a checkout", async ({ box }) => {
	box.write(".gitattributes", "*.nb filter=strip\n");
	for (const name of ["a.nb", "b.nb"]) box.write(name, `OUTPUT kept\n${LINES}`);
	sh(box, "git init -q -b main; git config filter.strip.clean 'grep -v OUTPUT'");
	dirtyRepository(box);
	box.model.script({ work: [bash(`sed -i s/^9$/nine/ *.nb; git checkout b.nb; ${AS_AGENT} stash; git stash pop`)] });
	const host = await box.run([isolated("work"), apply]);
	expect([host.results()[0].files, box.read("a.nb"), box.read("b.nb")]).toEqual([
		["a.nb"],
		`OUTPUT kept\n${LINES.replace("9", "nine")}`,
		`OUTPUT kept\n${LINES}`,
	]);
});

test.for([
	["backs out of the merge", "git reset -q --hard HEAD~1"],
	["had left its branch", "sed -i '/^[<=>]/d' shared.txt"],
])("an agent that %s takes none of the user's work with it", async ([how, command], { box }) => {
	dirtyRepository(box);
	const leave = how.includes("branch") ? "git switch -qc side; " : "";
	box.model.script({ first: [bash(`${leave}echo agent >> shared.txt`)], second: [bash(`${command}; touch more`)] });
	const host = await box.run([
		isolated("first"),
		after(box, "echo user | tee -a shared.txt run.sh > notes.md", apply),
		resume("second"),
		apply,
	]);
	expect([host.results()[1].files, box.read("notes.md"), box.read("run.sh")]).toEqual([
		["more", "shared.txt"],
		"user\n",
		`run.sh\n${LINES}user\n`,
	]);
	// Without the merge, its line still conflicts with the user's.
	expect([outcomes(host)[1].isError, box.read("shared.txt")]).toEqual(
		leave ? [false, `shared.txt\n${LINES}user\nagent\n`] : [true, `shared.txt\n${LINES}user\n`],
	);
});

test("an ignored file of the user's that the work collides with is neither shown nor committed", async ({ box }) => {
	dirtyRepository(box);
	box.write(".env", "SECRET=1\n");
	box.model.script({
		first: [bash("echo A=1 > .env; git add -f .env")],
		second: [bash("cat .env*; mv .env~subagent example")],
	});
	await box.run([isolated("first"), apply, resume("second"), apply]);
	expect([box.model.requests.some(({ text }) => text.includes("SECRET")), box.git("log", "--all", "-SSECRET")]).toEqual(
		[false, ""],
	);
	expect([box.read(".env"), box.read("example")]).toEqual(["SECRET=1\n", "A=1\n"]);
});

test("markers that the person applied and undid are still not applied for the model", async ({ box }) => {
	dirtyRepository(box);
	box.model.script({ first: [bash("echo agent >> shared.txt")] });
	const { sessionId } = (
		await box.run([isolated("first"), after(box, "echo user >> shared.txt", apply), resume("idle")])
	).results()[0];
	await box.pi.print(`/agents apply ${sessionId} markers`);
	expect(box.read("shared.txt")).toContain("<<<<<<<");
	const host = await box.run([control("undo", sessionId), control("apply", sessionId)]);
	expect([outcomes(host)[1].isError, box.read("shared.txt")]).toEqual([true, `shared.txt\n${LINES}user\n`]);
});

test("apply after undo brings back the work of a discarded worktree too", async ({ box }) => {
	dirtyRepository(box);
	box.model.script({ first: [bash("echo 1 > a")], second: [bash("echo 2 | tee -a a > b")] });
	await box.run([
		isolated("first"),
		apply,
		control("discard", "coder-1"),
		resume("second"),
		apply,
		undo,
		apply,
		undo,
		apply,
	]);
	expect([box.read("a"), box.read("b")]).toEqual(["1\n2\n", "2\n"]);
});

test("a worktree that was half deleted is one that is gone, and not work that deletes files", async ({ box }) => {
	dirtyRepository(box);
	const before = contents(box.project);
	box.model.script({ first: [bash("echo 1 > a")], look: [bash("cat a")] });
	const { sessionId, worktree } = (await box.run([isolated("first")])).results()[0];
	for (const step of [delegate({ sessionId, task: "look" }), control("apply", sessionId)]) {
		sh(box, "rm -r *", worktree.path);
		await box.run([step]);
	}
	expect([box.model.of("look")[1].last, contents(box.project)]).toEqual(["1\n", { ...before, a: "644 1\n" }]);
});

test("a worktree that is deleted while its agent works is not said to be unchanged", async ({ box }) => {
	dirtyRepository(box);
	box.model.script({ work: [call("write", { path: "feature.txt", content: "x" }), bash('rm -rf "$PWD"')] });
	const { text } = (await box.run([isolated("work")])).results()[0];
	expect([text, text.includes("changed nothing")]).toEqual([
		expect.stringMatching(/worktree was deleted.*It had edited feature.txt/),
		false,
	]);
});

test("an apply that a kill cuts short is undone whole, also after it has been finished", async ({ box }) => {
	dirtyRepository(box);
	const before = contents(box.project);
	box.model.script({ work: [bash("mkdir many; cd many; seq 1000 | xargs touch")] });
	const { sessionId } = (await box.run([isolated("work")])).results()[0];
	for (const steps of [["undo"], ["apply", "undo"]]) {
		const killed = box.pi.begin([control("apply", sessionId)]);
		await until(() => box.has("many") && readdirSync(join(box.project, "many")).length > 0);
		killed.process.kill("SIGKILL");
		await killed.exited;
		await box.run(steps.map((action) => control(action, sessionId)));
		expect(contents(box.project)).toEqual(before);
	}
});

test("a node_modules that is a link is copied like any other", async ({ box }) => {
	dirtyRepository(box);
	const shared = box.write(join(box.root, "packages/lib/index.js"), "original\n");
	sh(box, `ln -s ${box.root}/packages node_modules`);
	box.model.script({ work: [bash("cat node_modules/lib/index.js; echo broken > node_modules/lib/index.js")] });
	const { files } = (await box.run([isolated("work")])).results()[0];
	expect([box.model.of("work")[1].last, box.read(shared), files]).toEqual(["original\n", "original\n", []]);
});

/** A run that has made `mine` and changed `shared.txt`, in a repository in which all else is committed. */
function withCleanStart(box, more) {
	dirtyRepository(box);
	sh(box, `git add -A; ${AS_AGENT} commit -qm clean`);
	box.model.script({ first: [bash("echo agent | tee -a shared.txt > mine")], ...more });
}
const COMMIT_ALL = `git add -A; ${AS_AGENT} commit -m user`;

test.for([
	["a merge that is backed out of in a later call", `${AS_AGENT} merge --no-edit main`, "git reset --hard HEAD~1"],
	["a rebase that is backed out of at once", `${AS_AGENT} rebase main; git reset --hard ORIG_HEAD`, "true"],
	["a merge that is never committed", `${AS_AGENT} merge --no-commit main`, "true"],
	["a sparse checkout", "git sparse-checkout set --no-cone /mine /shared.txt", "true"],
])("%s changes none of the user's files", async ([, second, third], { box }) => {
	withCleanStart(box, { second: [bash(second)], third: [bash(third)] });
	const host = await box.run([
		isolated("first"),
		after(box, `echo user | tee -a run.sh > theirs; ${COMMIT_ALL}`, resume("second")),
		resume("third"),
		apply,
	]);
	expect(host.results().map(({ files }) => files)).toEqual(Array(3).fill(["mine", "shared.txt"]));
	expect(box.git("status", "--short")).toBe(" M shared.txt\n?? mine");
});

test("the user's committed fix of applied work is not the run's after a rebase", async ({ box }) => {
	withCleanStart(box, { update: [bash(`${AS_AGENT} rebase main; touch more`)] });
	const host = await box.run([
		isolated("first"),
		apply,
		after(box, `${COMMIT_ALL}; sed -i s/agent/fixed/ shared.txt; ${COMMIT_ALL}`, resume("update")),
	]);
	expect(host.results()[1].files).toEqual(["more"]);
});

test("markers of the agent's own merge are not applied, and those in its test data are", async ({ box }) => {
	withCleanStart(box, {
		merge: [bash(`${AS_AGENT} merge main; ${AS_AGENT} commit -am merged`)],
		data: [bash("printf '<<<<<<< HEAD\\n=======\\n>>>>>>> main\\n' > fixture")],
	});
	const host = await box.run([
		isolated("first"),
		after(box, `echo user >> shared.txt; ${COMMIT_ALL}`, resume("merge")),
		apply,
		isolated("data"),
		control("apply", "coder-2"),
	]);
	expect([outcomes(host)[0].text, box.read("shared.txt"), box.has("fixture")]).toEqual([
		expect.stringContaining("unresolved in shared.txt"),
		`shared.txt\n${LINES}user\n`,
		true,
	]);
});
