// What makes a worktree a place to work in: directions, packages, and a way out of conflicts.
import { join } from "node:path";
import { contents, dirtyRepository, LINES, outcomes, sh } from "../support/files.ts";
import { bash, call, control, delegate, expect, test, together } from "../support/in-process.ts";

const isolated = (task, rest) => delegate({ agent: "coder", worktree: true, ...rest, task });
const resume = (task) => delegate({ sessionId: "coder-1", task });
const states = (outcome) =>
	outcome.text.split("\n").map((line) => /, (not applied|applied|in conflict|undone|discarded)[,)]/.exec(line)?.[1]);

test.for([
	["a new agent", { agent: "coder" }],
	["a fork", { fork: true }],
])("%s is told where it is, and edits of the original are refused with the right path", async ([, how], { box }) => {
	dirtyRepository(box);
	const original = join(box.project, "sub/inner.txt");
	box.model.script({
		work: [
			call("write", { path: original, content: "x" }),
			call("edit", { path: original, edits: [{ oldText: "1", newText: "x" }] }),
			bash(`ln -s ${box.project}/missing.txt /${box.root}/dangling; touch made`),
			call("write", { path: join(box.root, "dangling"), content: "x" }),
		],
	});
	const before = contents(box.project);
	const { worktree } = await box.pi.delegate({ ...how, worktree: true, task: "work" });

	const requests = box.model.of("work");
	expect(requests[0].text).toContain(`Where you are told of ${box.project}/x, use ${worktree.path}/x.`);
	expect([1, 2, 4].map((turn) => /^Refused: .* Use (.*)\.$/.exec(requests[turn].last)?.[1])).toEqual(
		["sub/inner.txt", "sub/inner.txt", "missing.txt"].map((path) => join(worktree.path, path)),
	);
	expect(contents(box.project)).toEqual(before);
});

test("a command that changes the original is reported, with a way back, and the user's own edits are not", async ({
	box,
}) => {
	dirtyRepository(box);
	box.model.script({
		work: [bash("true"), () => box.write("mine.txt", "x") && bash(`rm ${box.project}/untracked.txt`)],
	});
	const { text } = (await box.run([isolated("work")])).results()[0];
	const [, way, files] = /changed in the original checkout .*\. (git apply -R \S+) takes that back: (.*)/.exec(text);
	sh(box, way);
	expect([files, box.read("untracked.txt")]).toEqual(["untracked.txt", "untracked\n"]);
});

test("npm test works at once, on the worktree's own packages, and nothing done to them reaches the user's", async ({
	box,
}) => {
	const linked = box.write(join(box.root, "linked/index.js"), "module.exports = 'linked';");
	box.write("package.json", { scripts: { test: "runner" } });
	box.write("packages/lib/index.js", "module.exports = 'old';");
	box.write("packages/lib/node_modules/inner/index.js", "");
	box.write(
		"node_modules/runner/cli.js",
		"#!/usr/bin/env node\nconsole.log(['lib', 'absolute', 'linked'].map(require).join());",
	);
	for (const path of ["dist/out.js", ".venv/bin/python"]) box.write(path, "");
	sh(
		box,
		"chmod +x runner/cli.js; mkdir .bin; ln -s ../runner/cli.js .bin/runner; ln -s ../packages/lib ../../linked .",
		join(box.project, "node_modules"),
	);
	sh(
		box,
		`ln -s $PWD/packages/lib node_modules/absolute; git init -q; printf 'node_modules/\\ndist\\n.venv/\\n' > .gitignore`,
	);
	const vandalise =
		"for file in node_modules/{runner/cli.js,linked/index.js,absolute/index.js}; do echo // >> $file; done; rm -r packages/lib/node_modules/inner";
	box.model.script({
		work: [bash(`echo "module.exports = 'new';" > packages/lib/index.js; npm test --silent`), bash(vandalise)],
	});
	const before = [contents(box.project), box.read(linked)];
	const result = await box.delegate({ worktree: true, task: "work" });

	const [first, second, third] = box.model.of("work");
	expect([second.last, third.last, result.files]).toEqual([
		"new,new,linked\n",
		"(no output)",
		["packages/lib/index.js"],
	]);
	expect([contents(box.project), box.read(linked)]).toEqual(before);
	for (const text of [first.system, result.text])
		expect(text).toMatch(/lacks these ignored paths: .venv, dist\. .*\.worktreeinclude/);
});

test("node_modules past its size is left out, and both sides are told", async ({ box }) => {
	dirtyRepository(box);
	sh(box, "mkdir node_modules; truncate -s 3G node_modules/huge");
	box.model.script({ work: [bash("ls node_modules")] });
	const { text } = await box.delegate({ worktree: true, task: "work" });
	expect([text, box.model.of("work")[0].system, box.model.of("work")[1].last]).toEqual([
		expect.stringContaining("node_modules was not copied to the worktree: it is over 2 GB"),
		expect.stringContaining("lacks these ignored paths: node_modules"),
		expect.stringContaining("No such file"),
	]);
});

test("a conflict shows its hunks; a resume merges the user's files in; markers are not applied; then apply goes through", async ({
	box,
}) => {
	dirtyRepository(box);
	box.model.script({
		first: [
			bash("sed -i 's/^5$/agent/' shared.txt; printf '\\0agent' > image; echo agent >> doomed.txt; echo x > added.txt"),
		],
		lazy: [bash("git checkout -q .; cat shared.txt later.txt; ls image*")],
		resolve: [bash("sed -i '/^[<=>]/d' shared.txt; rm image~subagent")],
	});
	const meanwhile = "sed -i 's/^5$/user/' shared.txt; printf '\\0user' > image; rm doomed.txt; echo later > later.txt";
	let users = {};
	box.env.PI_SUBAGENT_EARLY_START = "true";
	const host = await box.pi.run([
		isolated("first"),
		() => {
			sh(box, meanwhile);
			users = contents(box.project);
			return control("apply", "coder-1");
		},
		control("list"),
		resume("lazy"),
		control("apply", "coder-1"),
		resume("resolve"),
		control("apply", "coder-1"),
	]);

	const [refusal, list, unresolved] = outcomes(host);
	expect(refusal.text).toMatch(
		/: doomed.txt, image, shared.txt\.\nResume coder-1.*shared.txt:6\n<{7} checkout\nuser\n={7}\nagent\n>{7} subagent/s,
	);
	expect([states(list), host.results().map(({ work }) => work)]).toEqual([
		["in conflict"],
		["not applied", "in conflict", "not applied"],
	]);
	expect(box.model.of("lazy")[0].last).toContain("These conflict: doomed.txt, image, shared.txt");
	expect(box.model.of("lazy")[1].last).toMatch(/<{7} checkout\nuser\n={7}\nagent\n.*later\nimage\nimage~subagent\n/s);
	expect(unresolved).toMatchObject({
		isError: true,
		text: expect.stringContaining("unresolved in shared.txt, image~subagent"),
	});
	expect(contents(box.project)).toEqual({
		...users,
		"added.txt": "644 x\n",
		"doomed.txt": `644 doomed.txt\n${LINES}agent\n`,
		"shared.txt": `644 shared.txt\n${LINES.replace("5", "user\nagent")}`,
	});
	await box.run([control("undo", "coder-1")], { args: ["-c"] });
	expect(contents(box.project)).toEqual(users);
});

test("work reads as not applied, applied, undone and discarded, and comes back whole after an undo", async ({
	box,
}) => {
	dirtyRepository(box);
	box.model.script({
		first: [bash("mkdir new; echo 1 > new/a; rm -r sub")],
		second: [bash("echo 2 >> new/a")],
		more: [bash("touch b")],
	});
	const [list, apply, undo] = [control("list"), control("apply", "coder-1"), control("undo", "coder-1")];
	const before = contents(box.project);
	const first = await box.run([
		isolated("first"),
		list,
		apply,
		resume("second"),
		apply,
		list,
		control("diff", "coder-1"),
		undo,
		list,
	]);
	expect([0, 3, 6].flatMap((index) => states(outcomes(first)[index]))).toEqual(["not applied", "applied", "undone"]);
	expect([outcomes(first)[4].text, contents(box.project)]).toEqual([
		expect.stringMatching(/^These changes are applied.*\+1\n\+2\n/s),
		before,
	]);

	const second = await box.run([apply, resume("more"), control("discard", "coder-1"), list], { args: ["-c"] });
	expect([states(outcomes(second)[2]), box.read("new/a"), box.has("sub"), box.has("b")]).toEqual([
		["discarded"],
		"1\n2\n",
		false,
		false,
	]);
	await box.run([undo], { args: ["-c"] });
	expect(contents(box.project)).toEqual(before);
});

test("apply follows a file that the user has renamed", async ({ box }) => {
	dirtyRepository(box);
	box.model.script({ work: [bash("echo agent >> shared.txt")] });
	await box.run([isolated("work"), () => sh(box, "mv shared.txt sub/moved.txt") || control("apply", "coder-1")]);
	expect([box.has("shared.txt"), box.read("sub/moved.txt")]).toEqual([false, `shared.txt\n${LINES}agent\n`]);
});

test("the person applies all that is waiting, sees the files first, and gets markers only by asking", async ({
	box,
}) => {
	dirtyRepository(box);
	box.model.script({
		host: [together(isolated("a"), isolated("b"), isolated("c"))],
		a: [bash("echo a >> shared.txt")],
		b: [bash("echo b >> shared.txt")],
		c: [bash("touch c")],
	});
	const host = box.rpc();
	await host.turn("host");
	const command = async (text, ...answers) => {
		const done = host.say(text);
		const questions = [];
		for (const answer of answers) questions.push(await host.answer(answer));
		await done;
		return questions;
	};

	const [question] = await command("/agents apply all", false);
	expect([question.message, box.has("c")]).toEqual([
		expect.stringMatching(/coder-1.*M shared.txt \+1 -0.*coder-3.*A c /s),
		false,
	]);
	await command("/agents apply all", true);
	await command("/agents apply coder-2", true, "Leave it");
	expect([box.has("c"), box.read("shared.txt"), host.notices().at(-1)]).toEqual([
		true,
		`shared.txt\n${LINES}a\n`,
		expect.stringContaining("<<<<<<<"),
	]);
	await command("/agents apply coder-2", true, "Apply with conflict markers");
	expect(box.read("shared.txt")).toBe(`shared.txt\n${LINES}<<<<<<< checkout\na\n=======\nb\n>>>>>>> subagent\n`);
	await command("/agents undo coder-2", true);
	expect(box.read("shared.txt")).toBe(`shared.txt\n${LINES}a\n`);
	await host.quit();
});
