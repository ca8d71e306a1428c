/** What a checkout holds on disk, as a git tree. The checkout's own index is only ever read. */
import { existsSync, readdirSync, statSync } from "node:fs";
import { copyFile, mkdtemp, rm, stat, utimes } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { git, gitList, gitPath } from "./git.ts";

/** Calls `use` with the path for an index that nothing else sees. */
export async function withIndex<T>(use: (index: string) => Promise<T>): Promise<T> {
	const folder = await mkdtemp(join(tmpdir(), "pi-subagent-index-"));
	try {
		return await use(join(folder, "index"));
	} finally {
		await rm(folder, { recursive: true, force: true });
	}
}

/** Calls `use` with the tree, and with a private index that matches it for as long as the call lasts. */
export function withSnapshot<T>(
	root: string,
	leftOut: string[],
	use: (tree: string, index: string) => Promise<T>,
): Promise<T> {
	return withIndex(async (index) => {
		await copyIndex(await gitPath(root, "index"), index);
		await revealHiddenChanges(root, index);
		await openNestedRepositories(root, index);
		await git(root, ["add", "--all", "--sparse"], { index });
		if (leftOut.length > 0)
			await git(root, ["update-index", "--force-remove", "-z", "--stdin"], { index, input: leftOut });
		return use(await git(root, ["write-tree"], { index }), index);
	});
}

export function snapshot(root: string, leftOut: string[] = []): Promise<string> {
	return withSnapshot(root, leftOut, async (tree) => tree);
}

/** A copy knows which ignored files are tracked, and spares git from reading every file again. */
async function copyIndex(from: string, to: string): Promise<void> {
	if (!existsSync(from)) return;
	const { atime, mtimeMs } = await stat(from);
	await copyFile(from, to);
	// git rereads the files that are as new as the index. A later time would hide an edit made in that same moment.
	await utimes(to, atime, Math.floor(mtimeMs / 1000));
}

/** git does not look at a file marked assume-unchanged or skip-worktree, but the user sees it. */
async function revealHiddenChanges(root: string, index: string): Promise<void> {
	const entries = await gitList(root, ["ls-files", "-v", "-z"], { index });
	const marked = (tags: RegExp): string[] =>
		entries
			.filter((entry) => tags.test(entry))
			.map((entry) => entry.slice(2))
			.filter((path) => existsSync(join(root, path)));
	for (const [flag, input] of [
		["--no-assume-unchanged", marked(/^[a-z]/)],
		["--no-skip-worktree", marked(/^s/i)],
	] as const) {
		if (input.length > 0) await git(root, ["update-index", flag, "-z", "--stdin"], { index, input });
	}
}

/**
 * Of a submodule, or another repository in the tree, git would record a commit ID and none of the files. It does
 * enter a directory that the index has a file in, so each gets a stand-in, which `git add` then finds deleted.
 */
async function openNestedRepositories(root: string, index: string): Promise<void> {
	const staged = await gitList(root, ["ls-files", "--stage", "-z"], { index });
	const submodules = staged
		.filter((entry) => entry.startsWith("160000"))
		.map((entry) => entry.slice(entry.indexOf("\t") + 1))
		.filter(
			(path) =>
				statSync(join(root, path), { throwIfNoEntry: false })?.isDirectory() &&
				readdirSync(join(root, path)).length > 0,
		)
		.map((path) => `${path}/`);
	const untracked = async (): Promise<string[]> =>
		(await gitList(root, ["ls-files", "--others", "--exclude-standard", "-z"], { index })).filter((path) =>
			path.endsWith("/"),
		);

	const opened = new Set<string>();
	for (
		let nested = [...submodules, ...(await untracked())];
		nested.length > 0;
		nested = (await untracked()).filter((path) => !opened.has(path))
	) {
		const empty = await git(root, ["hash-object", "-w", "--stdin"]);
		const input = nested.map((path) => `100644 ${empty}\t${path}.pi-subagent-stand-in`);
		await git(root, ["update-index", "--add", "--replace", "-z", "--index-info"], { index, input });
		for (const path of nested) opened.add(path);
	}
}
