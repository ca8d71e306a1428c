// Random trees and edits, through real git and without pi. A few names make files, folders and links collide often.
import { randomUUID } from "node:crypto";
import * as fs from "node:fs";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { contents, sh } from "./files.ts";

export const RUNS = Number(process.env.PROPERTY_RUNS ?? 20);
export const raw = (text) => Buffer.from(text).toString("latin1");
const fold = (name) => Buffer.from(name, "latin1").toString().normalize().toLowerCase();

/** Random edits of paths that are made of `names`. `pathKinds` adds kinds of edit that take only a path. */
export function arbitrariesOf(names, pathKinds) {
	const name = fc.constantFrom(...names);
	const path = fc.array(name, { minLength: 1, maxLength: 2 }).map((names) => names.join("/"));
	const bytes = fc.constantFrom("", "text\n", "crlf\r\n$Id$", "\0\xff", "1\n2\n3\n4\n5\n6\n7\n8\n");
	const edit = fc.oneof(
		{ weight: 4, arbitrary: fc.record({ kind: fc.constant("write"), path, bytes }) },
		{ weight: 2, arbitrary: fc.record({ kind: fc.constantFrom("append", "prepend"), path }) },
		fc.record({ kind: fc.constantFrom("remove", "folder"), path }),
		fc.record({ kind: fc.constantFrom("link", "move"), path, other: path }),
		...pathKinds.map((kind) => ({ weight: 3, arbitrary: fc.record({ kind: fc.constant(kind), path }) })),
		fc.record({ kind: fc.constant("chmod"), path, mode: fc.constantFrom(0o700, 0o755, 0o600, 0o664) }),
	);
	const edits = (minLength) => fc.array(edit, { minLength, maxLength: 8, size: "max" });
	return { edit, edits };
}

/** Whatever is in the way goes. `mark` makes the text that an edit adds. */
export function perform(root, list, mark = () => "more\n") {
	const at = (path) => Buffer.from(`${root}/${path}`, "latin1");
	const stat = (path) => {
		const [top] = path.split("/");
		return top === path || stat(top)?.isDirectory() ? fs.lstatSync(at(path), { throwIfNoEntry: false }) : undefined;
	};
	const remove = (path) => {
		if (!stat(path)?.isDirectory()) return stat(path) && fs.unlinkSync(at(path));
		for (const child of fs.readdirSync(at(path), "latin1")) remove(`${path}/${child}`);
		fs.rmdirSync(at(path));
	};
	const clear = (path) => {
		const [top] = path.split("/");
		if (top !== path && !stat(top)?.isDirectory()) {
			remove(top);
			fs.mkdirSync(at(top));
		}
		remove(path);
		return at(path);
	};
	for (const { kind, path, other, bytes, mode } of list) {
		const isFile = stat(path)?.isFile();
		if (kind === "write") fs.writeFileSync(clear(path), bytes + mark(), "latin1");
		if (kind === "append" && isFile) fs.appendFileSync(at(path), mark());
		if (kind === "prepend" && isFile)
			fs.writeFileSync(at(path), mark() + fs.readFileSync(at(path), "latin1"), "latin1");
		if (kind === "remove") remove(path);
		if (kind === "folder") fs.mkdirSync(clear(path));
		if (kind === "link") fs.symlinkSync(Buffer.from(other, "latin1"), clear(path));
		if (kind === "chmod" && (isFile || stat(path)?.isDirectory())) fs.chmodSync(at(path), isFile ? mode : mode | 0o700);
		if (kind === "respell" && stat(path)) {
			// Not every system renames a file to another spelling of its own name in one step.
			fs.renameSync(at(path), at("respelt"));
			fs.renameSync(at("respelt"), at(path));
		}
		const isApart = kind === "move" && fold(other.split("/")[0]) !== fold(path.split("/")[0]);
		if (isApart && stat(path) && !(stat(path).isDirectory() && other.includes("/")))
			fs.renameSync(at(path), clear(other));
	}
}

export function fill(project, tree) {
	fs.writeFileSync(`${project.root}/.gitattributes`, "* text=auto eol=crlf ident\n");
	perform(project.root, tree);
}

/** Each edit adds a word of its own, so a word that is missing is work that was lost. */
const word = () => `<${randomUUID()}>\n`;
const wordsIn = (root) =>
	Object.values(contents(root))
		.join()
		.match(/<[\w-]{36}>/g) ?? [];

/** Defines the properties of undo and apply as tests. `inProject` gives each run a new project. */
export function testUndoAndApply({ edit, edits }, inProject) {
	test("undo restores every byte, mode, link and folder, and apply brings them all back", async () => {
		const property = fc.asyncProperty(edits(3), fc.array(edits(1), { minLength: 1, maxLength: 3 }), (tree, commands) =>
			inProject(async (project) => {
				fill(project, tree);
				const before = contents(project.root);
				for (const command of commands) await project.step(() => perform(project.root, command));
				const after = contents(project.root);
				expect([await project.undo(), contents(project.root)]).toEqual([[], before]);
				expect([await project.apply(), contents(project.root)]).toEqual([[], after]);
			}),
		);
		await fc.assert(property, { seed: 21, numRuns: RUNS });
	});

	test("an undo keeps all that the user wrote between the run's commands and after, or changes nothing", async () => {
		const rounds = fc.array(fc.tuple(edits(1), fc.array(edit, { maxLength: 2 })), { minLength: 1, maxLength: 2 });
		const seen = new Set();
		const property = fc.asyncProperty(edits(3), rounds, (tree, turns) =>
			inProject(async (project) => {
				const { root } = project;

				fill(project, tree);
				for (const [command, own] of turns) {
					await project.step(() => perform(root, command));
					perform(root, own, word);
				}
				const [before, kept] = [contents(root), wordsIn(root)];
				const conflict = (await project.undo()).length > 0;
				seen.add(conflict);
				if (conflict) expect(contents(root)).toEqual(before);
				else expect(wordsIn(root)).toEqual(expect.arrayContaining(kept));
			}),
		);
		await fc.assert(property, { seed: 22, numRuns: RUNS });
		expect(seen.size).toBe(2);
	});

	test("apply loses nothing of either side, changes nothing if it is refused, and can be undone", async () => {
		const seen = new Set();
		const property = fc.asyncProperty(edits(3), edits(1), fc.array(edit, { maxLength: 4 }), (tree, agents, users) =>
			inProject(async (project) => {
				const { root } = project;
				fill(project, tree);
				sh(project, "git init -q");
				const worktree = await project.addWorktree();
				const files = (folder) => Object.entries(contents(folder)).filter(([, what]) => !what.endsWith("folder"));
				expect(files(worktree)).toEqual(files(root));
				perform(worktree, agents, word);
				perform(root, users, word);
				const [before, words] = [contents(root), [...wordsIn(root), ...wordsIn(worktree)]];

				const conflict = (await project.apply()).length > 0;
				seen.add(conflict);
				if (conflict) {
					expect(contents(root)).toEqual(before);
					await project.apply(true);
				}
				expect(wordsIn(root)).toEqual(expect.arrayContaining(words));
				expect([await project.undo(), contents(root)]).toEqual([[], before]);
			}),
		);
		await fc.assert(property, { seed: 23, numRuns: RUNS });
		expect(seen.size).toBe(2);
	});
}
