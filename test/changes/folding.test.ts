// Names that the file system takes for the same, in a FUSE folder that stands in for macOS and Windows.
import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { judgeToolCallByRules } from "../../src/rules/rules.ts";
import { recordedPathOf } from "../../src/workspace/recording/recorder.ts";
import { hasFuse, mountFoldingFolder } from "../support/engines.ts";
import { AS_AGENT, contents, sh } from "../support/files.ts";
import { withProject } from "../support/recording.ts";

const [COMPOSED, DECOMPOSED] = ["r\u00e9sum\u00e9.txt", "re\u0301sume\u0301.txt"];

describe.skipIf(!hasFuse())("in a folder that folds case and Unicode form (skipped without FUSE)", () => {
	let mount = null;
	beforeAll(async () => {
		mount = await mountFoldingFolder();
		return mount.stop;
	});
	/** A repository with the settings that `git init` writes on macOS. Every other repository, the archive too, has them. */
	const inRepository = (use, folding = ["project", "worktree"]) =>
		withProject(
			(project) => {
				const settings = "git config --global core.ignoreCase true; git config --global core.precomposeUnicode true";
				const files = "mkdir -p src/cache; echo 1 | tee button.ts src/a.ts src/cache/x; echo SECRET > .env";
				const commit = `git init -q; printf '.env\\ncache\\n' > .gitignore; git add .; ${AS_AGENT} commit -qm base`;
				sh(project, `mkdir -p $HOME; ${settings}; ${files}; ${commit}`);
				return use(project);
			},
			undefined,
			Object.fromEntries(folding.map((name) => [name, mount.path])),
		);
	const respell = (from, to) => `mv ${from} t && mv t ${to}`;

	test.for([
		["a file, in two commands", ["mv button.ts t", "mv t Button.ts"]],
		["a file, in one command", [respell("button.ts", "Button.ts")]],
		["a file that is deleted and written anew", ["rm button.ts; echo 2 > BUTTON.ts"]],
		["a folder that holds an ignored one", [`${respell("src", "Src")}; echo 2 > Src/b.ts`]],
	])("a change of case is recorded, undone and brought back: %s", ([, commands]) =>
		inRepository(async (project) => {
			const before = contents(project.root);
			for (const command of commands) await project.command(command);
			const after = contents(project.root);
			expect([await project.undo(), contents(project.root)]).toEqual([[], before]);
			expect([await project.apply(), contents(project.root)]).toEqual([[], after]);
		}),
	);

	test("a decomposed name is not the run's, and its edit is recorded under that name", () =>
		inRepository(async (project) => {
			sh(project, `echo mine > ${DECOMPOSED}`);
			const before = contents(project.root);
			await project.command("touch new");
			expect(project.changed()).toEqual(["new"]);
			for (const name of [COMPOSED, "SRC/A.TS"])
				await project.step(
					() => sh(project, `echo 2 >> ${name}`),
					recordedPathOf(join(project.root, name), project.root),
				);
			expect(project.changed()).toEqual(["new", Buffer.from(DECOMPOSED).toString("latin1"), "src/a.ts"]);
			expect([await project.undo(), contents(project.root)]).toEqual([[], before]);
		}));

	test("an undo follows a file that the user has respelt since", () =>
		inRepository(async (project) => {
			await project.command(`echo 2 | tee new.ts >> src/a.ts; ${respell(".env", ".ENV")}`);
			sh(project, `${respell("src", "SRC")}; ${respell("new.ts", "New.ts")}`);
			expect((await project.work()).steps.undoWarnings(project.root)).toEqual([]);
			expect([await project.undo(), sh(project, "ls; cat SRC/a.ts")]).toEqual([[], "SRC\nbutton.ts\n1\n"]);
		}));

	test("a worktree's change of case is applied, and its branch has each name once", () =>
		inRepository(async (project) => {
			sh(project, `echo 1 > ${DECOMPOSED}; git add ${COMPOSED}; ${AS_AGENT} commit -qm accent`);
			const worktree = await project.addWorktree();
			sh(project, `${respell("button.ts", "Button.ts")}; ${respell("src", "Src")}; echo 2 >> ${COMPOSED}`, worktree);
			expect(await project.apply()).toEqual([]);
			expect(sh(project, "find * -type f | LC_ALL=C sort")).toBe(`Button.ts\nSrc/a.ts\nSrc/cache/x\n${DECOMPOSED}\n`);
			const onBranch = sh(project, `git ls-tree -rz --name-only ${project.facts.worktree.branch}`);
			expect(onBranch).toBe(`.gitignore\0Button.ts\0Src/a.ts\0${COMPOSED}\0`);
		}));

	test.for([
		["a name of the user's", "echo 2 > BUTTON.TS; rm -f nothing", /same name as button\.ts|^button\.ts$/],
		["an ignored file, which is not shown", "echo 2 > .ENV; git add -f .ENV; echo '!.ENV' >> .gitignore", /^\.env$/],
		["another new name", "echo 1 > new; echo 2 > NEW", /Nothing was changed.*same name/],
	])("work from a file system that does not fold changes nothing if it collides with %s", ([, command, refusal]) =>
		inRepository(
			async (project) => {
				const before = contents(project.root);
				sh(project, command, await project.addWorktree());
				const outcome = await (await project.work()).apply({ name: "coder-1", withMarkers: false }).then(
					({ conflict }) => [conflict.files.join(), conflict.hunks],
					({ message }) => [message, ""],
				);
				expect(outcome).toEqual([expect.stringMatching(refusal), expect.not.stringContaining("SECRET")]);
				expect(contents(project.root)).toEqual(before);
			},
			["project"],
		),
	);

	test("a tracked file with a decomposed name reaches a worktree that does not fold", () =>
		inRepository(
			async (project) => {
				sh(project, `echo 1 > ${DECOMPOSED}; git add ${COMPOSED}; ${AS_AGENT} commit -qm accent`);
				sh(project, `echo 2 >> ${DECOMPOSED}`, await project.addWorktree());
				expect([await project.apply(), sh(project, "cat r*.txt")]).toEqual([[], "1\n2\n"]);
			},
			["project"],
		));

	test("a checkout with two names that its worktree would merge is refused", () =>
		inRepository(
			async (project) => {
				sh(project, "echo 2 > Button.ts");
				await expect(project.addWorktree()).rejects.toThrow("takes Button.ts and button.ts for the same name");
			},
			["worktree"],
		));

	test("a ban holds under every spelling of the project's own path", () => {
		const root = join(mkdtempSync(join(mount.path, "ban")), "app");
		sh({ project: mount.path }, `mkdir -p ${root}/stra\u00dfe; touch ${root}/stra\u00dfe/key`);
		const rules = [{ tool: "read", pattern: "stra\u00dfe/**", effect: "deny" }];
		const read = (path) => judgeToolCallByRules(rules, { tool: "read", input: { path }, cwd: root }, [root]);
		expect(["../APP/stra\u00dfe/key", "STRASSE/key", "other"].map(read)).toEqual(["deny", "deny", "allow"]);
	});
});
