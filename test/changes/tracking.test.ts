// Which changes a step holds, through real git and without pi.
import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { listFileChanges } from "../../src/workspace/archive/patch.ts";
import { AS_AGENT, contents, sh } from "../support/files.ts";
import { withProject } from "../support/recording.ts";

const COMMIT = `git add -A; ${AS_AGENT} commit -qm x`;
const IGNORING = "printf '.env\\nbuild/\\n' > .gitignore; mkdir build; echo x | tee .env > build/out";

test.for([
	[
		"deleting .gitignore does not make ignored files new",
		IGNORING,
		["rm .gitignore; echo y >> .env", "touch new"],
		[".gitignore", "new"],
	],
	[
		"nor does deleting one that ignores itself",
		"mkdir v; echo '*' > v/.gitignore; touch v/lib",
		["rm v/.gitignore", "true"],
		[],
	],
	[
		"nor does deleting the repository that held the rule",
		"git init -q; echo key >> .git/info/exclude; touch key",
		["rm -rf .git"],
		[],
	],
	["a file that becomes ignored is not deleted", "touch a", ["echo a > .gitignore", "true"], [".gitignore"]],
	[
		"a tracked file counts although a rule matches it",
		`git init -q; ${IGNORING}; git add -f build/out`,
		["rm -r build"],
		["build/out"],
	],
	["git's global rules hold", "mkdir -p $HOME/git; echo '*.swp' > $HOME/git/ignore", ["touch a.swp b"], ["b"]],
	[
		"a nested repository's files count",
		`git init -q in; (cd in; echo x > a; ${COMMIT})`,
		["echo y > in/a; git init -q new; touch new/b"],
		["in/a", "new/b"],
	],
	["a chmod counts in the second of the file's writing", "touch a", ["chmod 600 a"], ["a"]],
	[
		"so does an edit that keeps size and time",
		"echo 1 > a; touch -d 2020-01-01 a",
		["echo 2 > b; touch -r a b; mv b a"],
		["a"],
	],
	["a touch is no change", "echo 1 > a", ["touch a"], []],
	["a pipe in a file's place is a deletion", "echo 1 > a", ["rm a; mkfifo b"], ["a"]],
	[
		"a link in a folder's place is not followed",
		"mkdir a ../b; echo x | tee a/f > ../b/f",
		["rm -r a; ln -s ../b a"],
		["a", "a/f"],
	],
	["nor is one that leads to itself", "mkdir a; echo x > a/f", ["rm -r a; ln -s a a"], ["a", "a/f"]],
	[
		"a stale lock of the user's index is no obstacle",
		`git init -q; touch a; ${COMMIT}; touch .git/index.lock`,
		["rm a"],
		["a"],
	],
	["nor is a damaged repository", "mkdir .git; echo junk > .git/HEAD; touch a", ["rm a"], ["a"]],
])("%s", ([, setUp, commands, expected]) =>
	withProject(async (project) => {
		sh(project, setUp);
		for (const command of commands) await project.step(() => sh(project, command));
		expect(project.changed()).toEqual(expected);
		const survivors = Object.keys(contents(project.root)).filter(
			(path) => !expected.some((one) => one.startsWith(path)),
		);
		expect([await project.undo(), Object.keys(contents(project.root))]).toEqual([
			[],
			expect.arrayContaining(survivors),
		]);
	}),
);

const LIMITS = { files: 5, totalBytes: 1000, fileBytes: 100 };

test("a project over the count is refused", () =>
	withProject(async (project) => {
		sh(project, "mkdir a; touch a/{1..9}");
		await expect(project.step(() => {})).rejects.toThrow("over 5 files");
	}, LIMITS));

test("a command that passes the count keeps its other changes, and names the folder", () =>
	withProject(async (project) => {
		sh(project, "touch notes");
		expect(await project.step(() => sh(project, "rm notes; mkdir many; touch many/{1..9}"))).toEqual(["many"]);
		expect(project.changed()).toEqual(["notes"]);
	}, LIMITS));

test("a large file that is cut down is not taken for a new one", () =>
	withProject(async (project) => {
		sh(project, "truncate -s 500 data");
		await project.step(() => sh(project, "truncate -s 5 data"));
		expect(project.timeline.journal.read()).toMatchObject([{ changes: [], unrecorded: ["data"] }]);
	}, LIMITS));

test("edits of one file that overlap are undone as one", () =>
	withProject(async (project) => {
		sh(project, "echo 0 > a");
		await project.step(async () => {
			sh(project, "echo 1 >> a");
			await project.step(() => sh(project, "echo 2 >> a"), "a");
			sh(project, "echo 3 >> a");
		}, "a");
		expect([await project.undo(), contents(project.root)]).toEqual([[], { a: "644 0\n" }]);
	}));

test("an undo during a command is not that command's change", () =>
	withProject(async (project) => {
		await project.step(() => sh(project, "touch a"));
		await project.step(() => project.undo());
		expect(project.changed()).toEqual(["a"]);
	}));

test("a file that the run made a folder, in which it then deleted a file of the user's, is a conflict", () =>
	withProject(async (project) => {
		sh(project, "echo x > a");
		await project.step(() => sh(project, "rm a; mkdir a"));
		sh(project, "echo mine > a/b");
		await project.step(() => sh(project, "rm -r a"));
		expect([await project.undo(), contents(project.root)]).toEqual([["a"], {}]);
	}));

test("undo never writes through a link that has taken a folder's place", () =>
	withProject(async (project) => {
		sh(project, "mkdir a ../elsewhere; touch a/file a/other");
		await project.step(() => sh(project, "rm a/file"));
		sh(project, "rm -r a; ln -s ../elsewhere a");
		expect([await project.undo(), sh(project, "ls ../elsewhere")]).toEqual([["a"], ""]);
	}));

test("a rule that the user has changed holds from the next command", () =>
	withProject(async (project) => {
		sh(project, "echo '*.log' > .gitignore; echo mine > notes.log");
		await project.step(() => {});
		sh(project, "echo > .gitignore");
		await project.step(() => sh(project, "mv notes.log notes.md"));
		expect(project.changed()).toEqual(["notes.log", "notes.md"]);
	}));

test("a repository that comes or goes is named", () =>
	withProject(async (project) => {
		sh(project, "git init -q old; touch old/file");
		await project.step(() => sh(project, "rm -rf old; git init -q new"));
		expect(project.timeline.journal.read()[0].unrecorded).toEqual(["old/.git", "new/.git"]);
	}));

test("a project that is deleted whole comes back", () =>
	withProject(async (project) => {
		sh(project, "mkdir a; echo x > a/b");
		const before = contents(project.root);
		await project.step(() => sh(project, "rm -r ../project"));
		expect([existsSync(project.root), await project.undo(), contents(project.root)]).toEqual([false, [], before]);
	}));

test("apply brings back the latest undo, and not an attempt that was undone before it", () =>
	withProject(async (project) => {
		for (const attempt of ["echo 1 | tee a > b", "echo 2 > a"]) {
			await project.step(() => sh(project, attempt));
			await project.undo();
		}
		expect([await project.apply(), contents(project.root)]).toEqual([[], { a: "644 2\n" }]);
	}));

test("a file that is made and then deleted, with an edit of the user's between, is in no list", () =>
	withProject(async (project) => {
		await project.step(() => sh(project, "echo 1 > a"));
		sh(project, "echo 2 >> a");
		await project.step(() => sh(project, "rm a; touch b"));
		expect((await listFileChanges((await project.work()).changesToUndo())).map(({ path }) => path)).toEqual(["b"]);
	}));

test("ignored files go back with the folder that they were moved in, and are never taken for new", () =>
	withProject(async (project) => {
		sh(
			project,
			"printf '/app/data/\\n.env\\n' > .gitignore; mkdir -p app/data; echo x | tee .env app/{.env,main} > app/data/db",
		);
		const before = contents(project.root);
		await project.step(() => sh(project, "mv app web; mv .env config"));
		await project.step(() => {});
		const after = contents(project.root);
		expect([project.changed(), await project.undo(), contents(project.root)]).toEqual([
			["app/main", "web/main"],
			[],
			before,
		]);
		expect([await project.apply(), contents(project.root)]).toEqual([[], after]);
	}));

test("a new file that gets a deleted ignored one's inode is new", () =>
	withProject(async (project) => {
		sh(project, "echo .env > .gitignore; touch .env");
		await project.step(() => sh(project, "rm .env; touch new"));
		expect(project.changed()).toEqual(["new"]);
	}));
