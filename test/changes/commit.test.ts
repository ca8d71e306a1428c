// `/agents commit` and `/agents clean`, through real git and without pi.
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { cleanWorktrees } from "../../src/history/clean.ts";
import { contents, LINES, sh } from "../support/files.ts";
import { withRun } from "../support/work.ts";

const inRepository = (use) =>
	withRun((project) => {
		for (const name of ["code", "staged", "other"]) writeFileSync(join(project.root, name), LINES);
		project.sh = (command, cwd) => sh(project, command, cwd).trimEnd();
		project.sh(
			"git init -qb main; git config user.name User; git config user.email u@localhost; printf '.env\\n.hooks\\n' > .gitignore; git add .; git commit -qm base",
		);
		project.hook = (script, folder = ".git/hooks") => {
			project.sh(`mkdir -p ${folder}`);
			writeFileSync(join(project.root, folder, "pre-commit"), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
		};
		project.changesOf = (range) => project.sh(`git diff -U0 ${range} | grep '^[-+][^-+]' | xargs`);
		project.all = () => [
			contents(project.root),
			project.sh("git ls-files -s; git for-each-ref refs/heads/main refs/heads/new; git worktree list | wc -l"),
		];
		return use(project);
	});

test("only the kept changes are committed, as the user and signed, and the user's edits stay as they were", () =>
	inRepository(async (project) => {
		project.sh(
			"ssh-keygen -qt ed25519 -N '' -f ../key; git config gpg.format ssh; git config user.signingKey $PWD/../key; git config commit.gpgSign true",
		);
		project.sh("sed -i s/1/staged/ code staged; git add .; sed -i s/3/unstaged/ code; echo secret > .env");
		project.hook("git diff --cached --name-only | xargs > ../seen");
		await project.command("sed -i s/6/fix/ code; rm other; ln -s code link; touch dropped");
		await project.step(() => project.sh("echo more >> .env"), ".env");
		project.sh("sed -i s/9/later/ code");
		const run = await project.finish();
		await run.undo("dropped");
		const files = contents(project.root);

		expect(await run.commit({ message: "-$(x) `y`\n\n# body" })).toMatch(
			/^Committed the changes of coder-1 as \w+: -\$\(x\) `y`\n3 files: code, link, other\nLeft out.*: \.env$/,
		);
		expect(project.sh("git log -1 --format='%an %cn %B'; git cat-file -p HEAD | grep -c gpgsig; cat ../seen")).toBe(
			"User User -$(x) `y`\n\n# body\n\n1\ncode link other",
		);
		expect(["HEAD~ HEAD code", "--cached", ""].map(project.changesOf)).toEqual([
			"-6 +fix",
			"-1 +staged -1 +staged",
			"-3 +unstaged -9 +later",
		]);
		expect(contents(project.root)).toEqual(files);
		await expect(run.commit()).rejects.toThrow("HEAD has all the changes");

		await project.command("sed -i s/fix/better/ code");
		await run.commit();
		expect([project.changesOf("HEAD~ HEAD"), project.sh("git log -1 --format=%s")]).toEqual(["-fix +better", "work"]);
		expect(await run.undo("code")).toContain("committed already, and the commit stays: code");
	}));

test("undo calls a change of mode committed only if HEAD has that mode", () =>
	inRepository(async (project) => {
		await project.command("chmod +x code other; chmod 600 staged");
		project.sh("git commit -qm mode other");
		expect(await (await project.finish()).undo()).toMatch(/the commit stays: other$/);
	}));

test("a commit goes through the user's filters and line endings", () =>
	inRepository(async (project) => {
		project.sh(
			"echo 'sed /secret/d' > strip; git config filter.strip.clean 'sh ./strip'; git config core.autocrlf true; echo 'code filter=strip' > .gitattributes",
		);
		project.sh("git add . 2>&1; git commit -qm filters; sed -i 's/$/\\r/' other");
		await project.command("echo secret >> code; sed -i s/2/fix/ code other");
		await (await project.finish()).commit();
		expect([project.changesOf("HEAD~ HEAD"), project.sh("git status --porcelain 2>/dev/null")]).toEqual([
			"-2 +fix -2 +fix",
			"",
		]);
	}));

test("work that builds on uncommitted edits is refused by name, and so is a commit during a merge", () =>
	inRepository(async (project) => {
		project.sh("sed -i s/2/mine/ code; echo mine > draft");
		await project.command("sed -i s/mine/agent/ code draft; echo more >> other");
		const [run, before] = [await project.finish(), project.all()];
		for (const options of [{}, { branch: "new" }])
			await expect(run.commit(options)).rejects.toThrow("uncommitted edits, or conflict with HEAD: code, draft.");
		expect(project.all()).toEqual(before);
		await run.undo("code", "draft");
		project.sh("git rev-parse HEAD > .git/MERGE_HEAD");
		await expect(run.commit()).rejects.toThrow("A merge is in progress");
		for (const [branch, why] of [
			["main", "exists"],
			["a..b", "does not allow"],
			["-D", "does not allow"],
		])
			await expect(run.commit({ branch })).rejects.toThrow(why);
	}));

test("a worktree's work is applied for its commit, and a failing hook leaves all as it was", () =>
	inRepository(async (project) => {
		project.sh("echo staged >> staged; git add staged; git config core.hooksPath .hooks");
		project.sh("sed -i s/2/fix/ code; mkdir new; touch new/file", await project.addWorktree());
		project.hook("echo lint saw $(grep fix code); exit 1", ".hooks");
		const [run, before] = [await project.finish(), project.all()];
		for (const options of [{}, { branch: "new" }]) {
			await expect(run.commit(options)).rejects.toThrow("git commit failed.\nlint saw fix");
			expect([run.state(), project.all()]).toEqual(["not applied", before]);
		}
		project.sh("sed -i s/8/mine/ code; git add code");
		project.hook("sed -i s/fix/formatted/ code; git add code", ".hooks");
		expect(await run.commit()).toMatch(/^Applied and committed.*a hook changed what was committed.*these: code/s);
		expect([run.state(), project.sh("git status --porcelain")]).toEqual(["applied", "M  staged"]);
	}));

test("a new branch has the agent's own commits on HEAD and none of the user's work, and its worktree can then be cleaned", () =>
	inRepository(async (project) => {
		project.sh("sed -i s/9/unrelated/ code; echo mine > draft");
		const worktree = await project.addWorktree();
		project.sh(
			"sed -i s/1/one/ code; git commit -qam typo; git commit -q --amend -m First --author 'A <a@localhost>'",
			worktree,
		);
		project.sh("sed -i s/4/two/ code; git commit -qam Second; echo loose > loose; echo key > .env", worktree);
		project.sh("echo later >> other; git commit -qm later other");
		const [run, files] = [await project.finish(), contents(project.root)];
		const clean = (answer) => cleanWorktrees(run.host, async (_name, ignored) => answer && ignored.join() === ".env");
		expect(await clean(true)).toMatchObject([{ keptBecause: "it has work that is not applied" }]);

		await run.commit({ branch: "new", message: "Rest" });
		expect(project.sh("git log --format='%an %s' main..new")).toBe("User Rest\nUser Second\nUser First");
		expect(["main new~2", "main new"].map(project.changesOf)).toEqual(["-1 +one", "-1 +one -4 +two +loose"]);
		expect([run.state(), contents(project.root), project.sh("git branch --show-current")]).toEqual([
			"committed",
			files,
			"main",
		]);

		expect(await clean(false)).toMatchObject([{ keptBecause: expect.stringContaining("ignored files: .env") }]);
		expect((await clean(true))[0].freedBytes).toBeGreaterThan(50);
		expect([existsSync(worktree), project.sh("git branch --format='%(refname:short)'"), await clean(true)]).toEqual([
			false,
			"main\nnew",
			[],
		]);

		await run.apply("code");
		expect(await run.commit({ branch: "part" })).toContain("squashed");
		expect([project.sh("git rev-list --count main..part"), project.changesOf("main part")]).toEqual([
			"1",
			"-1 +one -4 +two",
		]);
	}));

test("the first commit of a repository can be a run's, and undo does not call uncommitted work committed", () =>
	withRun(async (project) => {
		sh(project, "git init -q; git config user.name User; git config user.email u@localhost; touch mine");
		await project.command("echo one > code");
		const run = await project.finish();
		await run.commit();
		expect(sh(project, "git ls-tree --name-only HEAD; git status --porcelain")).toBe("code\n?? mine\n");
		await project.command("echo two > second");
		expect(await run.undo("second")).not.toContain("committed");
	}));
