// Undo never takes the only copy of anything, and takes nothing that is known to be the host's or the user's.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { vi } from "vitest";
import { processStartTime } from "../../src/processes/table.ts";
import { ownerProcessFileNameTag } from "../../src/workspace/archive/holders.ts";
import { ChangeTimeline } from "../../src/workspace/recording/timeline.ts";
import { hasBubblewrap } from "../support/engines.ts";
import { contents, LINES, outcomes, sh } from "../support/files.ts";
import { bash, call, control, delegate, expect, test, together, until } from "../support/in-process.ts";
import { running } from "../support/processes.ts";
import { withProject } from "../support/recording.ts";

const coder = (task, rest) => delegate({ agent: "coder", ...rest, task });
const write = (path, content = "written\n") => call("write", { path, content });
const PROJECT = `printf '/data/\\n/.env\\n/build/\\n*.log\\n' > .gitignore; mkdir data conf build
	echo rows > data/results.csv; echo KEY=1 > .env; echo built > build/out; echo logged > a.log; echo old > tracked
	echo far > ../outside; head -c 200 /dev/zero | tr '\\0' z > huge; git init -q lib; echo code > lib/main; echo hook > lib/.git/hook`;
const tagOf = (pid) => ownerProcessFileNameTag().replace(/\d+-\w+/, `${pid}-${processStartTime(pid)}`);
const LIMITS = { files: 100, totalBytes: 1e6, fileBytes: 150 };

/** The files that differ between two `contents`, with their later text, or null if they are gone. */
const difference = (before, after) =>
	Object.fromEntries(
		Object.keys({ ...before, ...after })
			.filter((path) => before[path] !== after[path] && !(after[path] ?? before[path]).endsWith("folder"))
			.map((path) => [path, after[path]?.slice(4).trim() ?? null]),
	);
const BESIDE = { "tracked~before-subagent": "old" };

test.for([
	["mv data/results.csv conf/; echo x > made", { "data/results.csv": null, "conf/results.csv": "rows" }],
	["mv .env conf/; sed -i s/1/2/ conf/.env", { ".env": null, "conf/.env": "KEY=2" }],
	["mv .env conf/ | then | sed -i s/1/2/ conf/.env", {}],
	["mv data conf/d | then | echo more >> conf/d/results.csv; echo x > conf/d/new", {}],
	["mv .env tracked; echo x > made", { ".env": null, tracked: "KEY=1", ...BESIDE }],
	["cat .env >> tracked | then | rm .env", { ".env": null, tracked: "old\nKEY=1", ...BESIDE }],
	["base64 .env > packed; rm .env; mv tracked renamed", { ".env": null, packed: "S0VZPTEK" }],
	["base64 .env > packed; echo > .env", { ".env": "", packed: "S0VZPTEK" }],
	["cp .env backup; echo OTHER=22 > .env; echo x > made", { ".env": "OTHER=22", backup: "KEY=1" }],
	["mv ../outside a | then | mv a b; echo more >> b", { a: "far", b: "far\nmore" }],
	["mv ../outside tracked; echo more >> tracked", { tracked: "far\nmore", ...BESIDE }],
	["cp ../outside a | then | cd ..; rm out*", { a: "far" }],
	["mv lib/.git/hook a", { a: "hook" }],
	["cp lib/.git/hook a; rm lib/.git/hook", { a: "hook" }],
	["head -c 3 huge > a; rm huge", { huge: null, a: "zzz" }],
	["cp build/out a; rm -r build; echo x > made", { "build/out": null, a: "built" }],
	["cp -r lib copy; rm -rf lib", { "copy/main": "code" }],
	["cp .env copy; echo more >> .env; rm a.log; echo y >> tracked", { ".env": "KEY=1\nmore", "a.log": null }],
	["echo x | tee ../draft > data/new | then | mv ../draft a; rm data/new; mv tracked b; echo y >> b", {}],
])("after `%s`, undo leaves just what it must, and apply loses nothing", ([commands, left]) =>
	withProject(async (project) => {
		sh(project, PROJECT);
		const before = contents(project.root);
		for (const command of commands.split(" | then | ")) await project.command(command);
		const after = contents(project.root);
		const warnings = (await project.work()).steps.undoWarnings(project.root).join("\n");
		expect([await project.undo(), difference(before, contents(project.root))]).toEqual([[], left]);
		for (const path of Object.keys(left).filter((path) => left[path] && path !== ".env"))
			expect(warnings).toContain(path);
		expect(await project.apply()).toEqual([]);
		expect(contents(project.root)).toMatchObject(after);
	}, LIMITS),
);

test("an edit in place is not taken for a file that was moved in, whatever its name", () =>
	withProject(async (project) => {
		const names = ["[a]", ":!b", "-c d", "é"];
		for (const name of names) writeFileSync(join(project.root, name), "old\n");
		const before = contents(project.root);
		await project.command("true");
		for (const name of names) await project.command(`echo new >> './${name}'`);
		expect([await project.undo(), contents(project.root)]).toEqual([[], before]);
	}));

test("a nested repository goes back with its .git, unless another has taken its place", () =>
	withProject(async (project) => {
		sh(project, PROJECT);
		const repositories = () => sh(project, "find . -name .git -o -name main | sort");
		await project.command("mv lib conf/lib2");
		await project.undo();
		expect([repositories(), existsSync(join(project.root, "conf/lib2"))]).toEqual(["./lib/.git\n./lib/main\n", false]);
		await project.apply();
		expect(repositories()).toBe("./conf/lib2/.git\n./conf/lib2/main\n");
		sh(project, "git init -q lib");
		expect((await (await project.work()).undo(false)).unmoved).toEqual(["conf/lib2/.git (to lib/.git)"]);
	}));

test("an undo whose result is not as planned fails, and apply after its retry brings all back", () =>
	withProject(async (project) => {
		sh(project, "echo old | tee a > b");
		await project.command("echo new | tee a > b");
		const meddle = vi.spyOn(Object.getPrototypeOf(project.timeline.archive), "withScratchFolder");
		meddle.mockImplementationOnce(async (use) => {
			const folders = await project.timeline.archive.withScratchFolder(use);
			sh(project, "echo new > b");
			return folders;
		});
		await expect(project.undo()).rejects.toThrow("not as planned: b.");
		meddle.mockRestore();
		expect([await project.undo(), sh(project, "cat a b")]).toEqual([[], "old\nold\n"]);
		expect([await project.apply(), sh(project, "cat a b")]).toEqual([[], "new\nnew\n"]);
	}));

test("a process that holds the archive keeps it for as long as it lives, whatever became of the lock file", () =>
	withProject(async (project) => {
		const { archive } = project.timeline;
		const holder = spawn("sleep", ["300"]);
		const folder = await archive.withLock(() => join(archive.directory, "../open"));
		writeFileSync(join(folder, `${basename(archive.directory)}.held-${tagOf(holder.pid)}`), "");
		const holderWasAlive = archive.withLock(() => !holder.killed);
		await until(() => existsSync(`${archive.directory}.lock`));
		holder.kill();
		await once(holder, "exit");
		expect([await holderWasAlive, readdirSync(folder)]).toEqual([false, []]);
	}));

test("the confirmation and the answer name what stays; a model's own copy of a deleted file stays too", async ({
	box,
}) => {
	sh(box, PROJECT);
	box.model.script({
		host: [coder("work")],
		work: [
			...[write("settings", "KEY=1\n"), write("made", 'KEY = "1"'), write("tracked")],
			together(bash("mv data/results.csv conf/; mv lib lib2"), bash("cp ../outside copy; rm .env ../outside")),
		],
	});
	const host = box.pi.rpc();
	await host.turn("host");
	expect(host.results()[0].text).toMatch(
		/undo leaves them: conf\/results.csv\n.*cannot restore them: .env, .*outside\n/,
	);
	const [, question] = await Promise.all([host.say("/agents undo coder-1"), host.answer(true)]);
	await host.quit();
	const stays = /Left in place, since they may hold the only copy.*: conf\/results.csv, settings, made, copy\n/;
	expect([question.message, host.notices().at(-1)]).toEqual([
		expect.stringMatching(stays),
		expect.stringMatching(stays),
	]);
	expect(sh(box, "cat conf/results.csv settings copy lib/main lib/.git/hook")).toBe("rows\nKEY=1\nfar\ncode\nhook\n");
	expect([box.read("made"), box.read("tracked"), box.has("lib2")]).toEqual(['KEY = "1"', "old\n", false]);
});

test("what the host's tools and the user's ! write during a run's command is not the run's", async ({ box }) => {
	const waitFor = (name) => `until [ -e ../${name} ]; do sleep 0.05; done`;
	box.model.script({
		work: [bash(`touch early ../began; ${waitFor("polling")}; touch polled; ${waitFor("go")}; touch late`)],
		host: [
			coder("work", { background: true }),
			() => until(() => box.has("../began")).then(() => write("written")),
			bash("echo x > by-bash"),
			() => ({
				...bash(waitFor("project/polled")),
				beforeEnd: () => void until(() => box.running("sleep 0.05").length > 1).then(() => box.write("../polling", "")),
			}),
		],
		finish: [control("wait", "coder-1"), control("undo", "coder-1")],
	});
	const host = box.pi.rpc();
	await host.turn("host");
	await host.send("bash", { command: "sleep 2.5; echo x > by-user" });
	box.write("../go", "");
	await until(() => box.has("late"));
	await host.turn("finish");
	await host.quit();
	const [waited, undone] = outcomes(host).map(({ text }) => text);
	expect(readdirSync(box.project)).toEqual(["by-bash", "by-user", "written"]);
	expect(waited).toMatch(/2 files changed while a command of the host or the user was running too.*: by-bash, by-user/);
	expect(undone).toMatch(/3 files.*you or the host may have changed them: by-bash, by-user/s);
});

test("a command of the host that began before the first run is the host's too", async ({ box }) => {
	box.model.script({ work: [bash("touch ../began; until [ -e mine ]; do sleep 0.05; done"), write("made")] });
	const own = bash("until [ -e ../began ]; do sleep 0.05; done; touch mine");
	const host = await box.run([together(own, coder("work"))]);
	expect(host.results()[0].files).toEqual(["made"]);
});

test.skipIf(!hasBubblewrap())(
	"what the user edits where a sandbox lets no command write is the user's",
	async ({ box }) => {
		box.agent("reader", "sandbox: read-only");
		box.agent("boxed", "sandbox: workspace-write");
		box.write("part/readme", "x");
		const waitFor = (name) => bash(`touch made; until [ -e ${join(box.project, name)} ]; do sleep 0.0731; done`);
		box.model.script({ reads: [waitFor("first")], writes: [waitFor("second")] });
		const host = box.pi.begin([
			delegate({ agent: "reader", task: "reads" }),
			delegate({ agent: "boxed", task: "writes", cwd: "part" }),
		]);
		for (const name of ["first", "second"]) {
			await until(() => running("sleep 0.0731").length > 0 && (name === "first" || box.has("part/made")));
			box.write(name, "mine");
		}
		await host.exited;
		expect(host.results().map(({ files }) => files)).toEqual([[], ["part/made"]]);
	},
);

test.for([false, true])(
	"a file that the user has reverted stays out of diff, undo and apply (worktree: %s)",
	async (worktree, { box }) => {
		for (const name of ["a", "b"]) box.write(name, LINES);
		box.git("init");
		box.model.script({ work: [bash("echo new | tee -a a b > c")] });
		const revert = () => sh(box, "seq 9 > b; rm c") || control("diff", "coder-1");
		const again = ["undo", "apply", "undo", "apply"].map((action) => control(action, "coder-1"));
		const host = await box.run([coder("work", { worktree }), control("apply", "coder-1"), revert, ...again]);
		const [, diff, undone] = outcomes(host).map(({ text }) => text);
		expect(diff.match(/^diff --git.*/gm)).toEqual(["diff --git a/a b/a"]);
		expect(undone).toMatch(/1 file,.*Already reverted.*: b, c/s);
		expect(contents(box.project)).toEqual({ a: `644 ${LINES}new\n`, b: `644 ${LINES}` });
	},
);

test("the next run removes what a killed one left in the archive, and a pruned session stays gone", async ({ box }) => {
	const { archive } = new ChangeTimeline({ root: box.project, home: box.project });
	const leftovers = [
		"objects/ab/tmp_obj_x",
		"objects/pack/tmp_pack_x",
		`scratch-${tagOf(2 ** 30)}x/index`,
		"scratch-x/index",
	];
	const inUse = `scratch-${ownerProcessFileNameTag()}x/index`;
	for (const name of await archive.withLock(() => [...leftovers, inUse])) box.write(join(archive.directory, name), "x");
	box.agent("lead", "");
	box.model.script({ lead: [coder("work")], work: [write("made")] });
	const { sessionId } = await box.delegate({ agent: "lead", task: "lead" });
	expect([...leftovers, inUse].filter((name) => existsSync(join(archive.directory, name)))).toEqual([inUse]);

	const pruned = box.sessionPath(box.sessions().find((id) => id !== sessionId));
	rmSync(pruned, { recursive: true });
	await box.run([control("undo", sessionId)]);
	expect([box.has("made"), existsSync(pruned)]).toEqual([false, false]);
});

test("what pytest and pip remove from folders that ignore themselves puts no file in doubt", () =>
	withProject(async (project) => {
		sh(project, "git init -q; mkdir -p .pytest_cache/v env/lib; touch env/pyvenv.cfg; echo old > code");
		sh(
			project,
			"for name in .pytest_cache/.gitignore env/.gitignore; do echo '*' > $name; done; echo failed | tee .pytest_cache/v/last env/lib/six.py",
		);
		await project.command("echo new > code; find .pytest_cache/v env/lib -type f -delete");
		expect([await project.undo(), sh(project, "cat code*")]).toEqual([[], "old\n"]);
	}));
