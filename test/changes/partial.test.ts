// Taking a part of a run's changes, by path or by hunk, through real git and without pi.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { ADVICE_FOR_TERMINAL_USER as advice } from "../../src/domain/advice.ts";
import { cleanWorktrees } from "../../src/history/clean.ts";
import { findPrunableSessions } from "../../src/history/prune.ts";
import { feedbackOfReview } from "../../src/history/review.ts";
import { performWorkAction } from "../../src/history/work-actions.ts";
import { parseWorkArguments } from "../../src/ui/commands/work-arguments.ts";
import { contents, LINES, sh } from "../support/files.ts";
import { arbitrariesOf, fill, perform, RUNS } from "../support/properties.ts";
import { withRun } from "../support/work.ts";

const read = (project, path) => readFileSync(join(project.root, path), "latin1");
const write = (project, path, text) => writeFileSync(join(project.root, path), text, "latin1");

/** Runs `commands` as a run's work, in the checkout or in a worktree whose work is then applied. */
async function appliedRun(project, place, ...commands) {
	if (place === "worktree") sh(project, "git init -q");
	const worktree = place === "worktree" && (await project.addWorktree());
	for (const command of commands) worktree ? sh(project, command, worktree) : await project.command(command);
	const run = await project.finish();
	if (worktree) await run.apply();
	return run;
}

test.for(["checkout", "worktree"])(
	"paths take files and folders as text, and the rest can be taken later (%s)",
	(place) =>
		withRun(async (project) => {
			sh(project, "echo old > README.md; echo old > 'a*'; echo old > ab");
			const before = contents(project.root);
			const run = await appliedRun(
				project,
				place,
				"mkdir -p docs/deep; for f in README.md 'a*' ab docs/deep/x docs/y; do echo new > \"$f\"; done",
			);
			const after = contents(project.root);

			await expect(run.undo("README.md", "nope", "doc")).rejects.toThrow(
				/no file or folder "nope", "doc". It changed .*README.md/,
			);
			expect(contents(project.root)).toEqual(after);
			expect(await run.undo("./docs/", "a*")).toMatch(/3 files.*partly applied/s);
			expect([run.state(), read(project, "a*"), read(project, "ab"), existsSync(join(project.root, "docs"))]).toEqual([
				"partly applied",
				"old\n",
				"new\n",
				false,
			]);
			expect(await run.diff()).toMatch(
				/^These changes are applied.*README.*These changes are (undone|not applied).*docs\/y/s,
			);
			expect((await run.diff(join(project.root, "ab"))).match(/^diff .*/gm)).toEqual(["diff --git a/ab b/ab"]);
			expect(await run.undo("a*")).toContain("nothing in your files at those paths");

			await run.apply("docs/y");
			expect([read(project, "docs/y"), existsSync(join(project.root, "docs/deep"))]).toEqual(["new\n", false]);
			await run.undo();
			expect([run.state(), contents(project.root)]).toEqual(["undone", before]);
			await run.apply();
			expect([run.state(), contents(project.root)]).toEqual(["applied", after]);
		}),
);

test("a conflict names the paths that go on without its files, in a form that the command reads back", () =>
	withRun(async (project) => {
		sh(project, "mkdir src; echo 1 > src/dev.log");
		const run = await appliedRun(
			project,
			"checkout",
			'echo 2 >> src/dev.log; mkdir lib; touch lib/a lib/b "src/it\'s mine" markers',
		);
		sh(project, "echo 3 >> src/dev.log");
		const [, command] = (await run.undo().catch((error) => error.summary)).split(
			"To go on without those files: /agents undo ",
		);
		expect(command).toBe(`coder-1 lib ./markers "src/it's mine"`);
		await run.undo(...parseWorkArguments("undo", command).paths);
		expect(Object.keys(contents(project.root))).toEqual(["src", "src/dev.log"]);
	}));

test("a partial undo still leaves the only copy of an ignored file, also after an undo and a partial apply", () =>
	withRun(async (project) => {
		sh(project, "git init -q; echo data > .gitignore; echo 'the only copy of it' > data");
		const run = await appliedRun(project, "checkout", "gzip -c data > copy.gz; rm data");
		await project.step(() => write(project, ".gitignore", "data\nmore\n"), ".gitignore");
		expect(await run.undo("copy.gz")).toContain("Left in place");
		await run.undo();
		await run.apply(".");
		await run.undo();
		expect([sh(project, "gunzip -c copy.gz"), read(project, ".gitignore")]).toEqual([
			"the only copy of it\n",
			"data\n",
		]);
	}));

test("what was dropped before a resume does not come back with the undo and apply of the later work", () =>
	withRun(async (project) => {
		const run = await appliedRun(project, "checkout", "touch kept dropped");
		await run.undo("dropped");
		await project.command("touch later");
		await run.undo();
		await run.apply();
		expect([run.state(), Object.keys(contents(project.root))]).toEqual(["partly applied", ["kept", "later"]]);
		await run.apply("dropped");
		expect(run.state()).toBe("applied");
	}));

test.for(["checkout", "worktree"])(
	"a review drops and brings back single hunks, beside the user's own edit (%s)",
	(place) =>
		withRun(async (project) => {
			const text = (...lines) => `${lines.join("\r\n")}\xe9`;
			write(project, "code", text(1, 2, 3, 4, 5, 6, 7, 8));
			const run = await appliedRun(
				project,
				place,
				"sed -i s/1/fix/ code; printf '\\0' > binary",
				"sed -i 's/3/comment/; s/8/last/' code",
			);
			sh(project, "sed -i s/5/user/ code");
			const { files } = await run.open();
			expect(files.map(({ edit, hunks, added }) => [edit.name, hunks.length, added])).toEqual([
				["binary", 1, 0],
				["code", 3, 3],
			]);

			await run.review((name, hunk) => name === "code" && !hunk.includes("comment"));
			expect([run.state(), read(project, "code"), existsSync(join(project.root, "binary"))]).toEqual([
				"partly applied",
				text("fix", 2, 3, 4, "user", 6, 7, "last"),
				false,
			]);
			await run.review((_name, hunk) => /comment|fix/.test(hunk));
			expect(read(project, "code")).toBe(text("fix", 2, "comment", 4, "user", 6, 7, 8));
			await run.apply();
			expect([run.state(), read(project, "code")]).toEqual([
				"applied",
				text("fix", 2, "comment", 4, "user", 6, 7, "last"),
			]);
			await run.undo();
			expect([run.state(), read(project, "code")]).toEqual(["undone", text(1, 2, 3, 4, "user", 6, 7, 8)]);
		}),
);

test("a review of waiting work applies what is kept, quotes the rest for the agent, and refuses once the work has changed", () =>
	withRun(async (project) => {
		write(project, "code", LINES);
		sh(project, "git init -q");
		const worktree = await project.addWorktree();
		sh(project, "sed -i 's/1/fix/; s/5/comment/' code; echo x > README", worktree);
		const run = await project.finish();
		const [review, stale] = [await run.open(), await run.open()];
		const [readme, code] = review.files;
		[readme.isKept[0], code.isKept[1]] = [false, false];
		expect(feedbackOfReview(review)).toBeUndefined();
		code.notes[0] = "Add a test.";
		expect(feedbackOfReview(review)).toMatch(
			/code:1\n-1\n\+fix\nNote: Add a test\.\n\nThe user dropped.*\n\nREADME: all your changes\n\ncode:5\n-5\n\+comment$/,
		);
		await run.carryOut(review);
		expect([run.state(), contents(project.root)]).toEqual([
			"partly applied",
			{ code: `644 ${LINES.replace("1", "fix")}` },
		]);
		await expect(run.carryOut(stale)).rejects.toThrow("no longer those that you reviewed");
	}));

const NAMES = ["a", "b", "c*"];
const { edits } = arbitrariesOf(NAMES, []);
const path = fc.array(fc.constantFrom(...NAMES), { minLength: 1, maxLength: 2 }).map((names) => names.join("/"));
const actions = fc.array(fc.tuple(fc.constantFrom("undo", "apply"), fc.array(path, { minLength: 1, maxLength: 2 })), {
	minLength: 2,
	maxLength: 5,
});

test.for(["checkout", "worktree"])(
	"any order of partial undos and applies loses nothing, and ends where the whole action would (%s)",
	async (place) => {
		const seen = new Set();
		const property = fc.asyncProperty(
			edits(3),
			fc.array(edits(2), { minLength: 1, maxLength: 2 }),
			actions,
			fc.boolean(),
			(tree, commands, steps, undoFirst) =>
				withRun(async (project) => {
					const { root } = project;
					// A worktree's work has no empty folders, and its undo need not remove a folder that it has emptied.
					const look = () =>
						Object.fromEntries(
							Object.entries(contents(root)).filter(([, what]) => place === "checkout" || !what.endsWith("folder")),
						);
					fill(project, tree);
					const before = look();
					if (place === "worktree") sh(project, "git init -q");
					const worktree = place === "worktree" && (await project.addWorktree());
					for (const command of commands)
						worktree ? perform(worktree, command) : await project.step(() => perform(root, command));
					const run = await project.finish();
					if (worktree) await run.apply();
					const after = look();
					const changed = Object.keys({ ...before, ...after }).filter((name) => before[name] !== after[name]);

					for (const [action, asked] of steps) {
						const isUnder = (paths, name) => paths.some((one) => `${name}/`.startsWith(`${one}/`));
						const paths = asked.filter((one) => changed.some((name) => isUnder([one], name)));
						if (paths.length === 0) continue;
						const earlier = look();
						const conflict = await run[action](...paths).then(
							() => undefined,
							(error) => error.files ?? Promise.reject(error),
						);
						const wanted = (name) =>
							(conflict || !isUnder(paths, name) ? earlier : action === "undo" ? before : after)[name];
						const files = (entries) => entries.filter(([, what]) => what && !what.endsWith("folder")).sort();
						expect(files(Object.entries(look()))).toEqual(
							files(Object.keys({ ...before, ...after }).map((name) => [name, wanted(name)])),
						);
						seen.add(run.state());
					}
					for (const action of undoFirst ? ["undo", "apply"] : ["apply", "undo"]) {
						await run[action]();
						expect(look()).toEqual(action === "undo" ? before : after);
					}
				}),
		);
		await fc.assert(property, { seed: 25, numRuns: RUNS / 2 });
		expect(seen).toContain("partly applied");
	},
);

test.for(["checkout", "worktree"])(
	"work that the user has reverted by hand comes back after an undo of just that (%s)",
	(place) =>
		withRun(async (project) => {
			const run = await appliedRun(project, place, "touch a b");
			const atRiskInPrune = async () => (await findPrunableSessions(-1)).map(({ unappliedWork }) => unappliedWork);
			expect(await atRiskInPrune()).toEqual([undefined]);
			sh(project, "rm a");
			expect(await run.apply()).toContain("undo just those, and then apply");
			if (place === "worktree") {
				expect((await cleanWorktrees(run.host))[0].keptBecause).toContain("no longer in your files");
				expect(await atRiskInPrune()).toEqual([project.facts.worktree.branch]);
			}
			await run.undo("a");
			await run.apply();
			sh(project, "rm a b");
			await run.undo();
			await run.apply();
			expect(Object.keys(contents(project.root))).toEqual(["a", "b"]);
		}),
);

test("an undo with markers says that a binary file was not merged, and where its other version is", () =>
	withRun(async (project) => {
		sh(project, "printf '\\0old' > app.db");
		await project.command("printf '\\0agent' > app.db");
		const { host } = await project.finish();
		sh(project, "printf '\\0user' > app.db");
		expect(await performWorkAction(host, "undo", "coder-1", { advice, withMarkers: true })).toMatch(
			/\(binary\)\nWarning: these could not be merged: app.db\. .*: app.db~before-subagent$/,
		);
		expect(sh(project, "cat app.db app.db~before-subagent")).toBe("\0user\0old");
	}));
