/** `.worktreeinclude`: the ignored files that a worktree needs, in the syntax of `.gitignore`. */
import { constants, existsSync } from "node:fs";
import { cp, readFile, writeFile } from "node:fs/promises";
import { isAbsolute, join } from "node:path";
import pLimit from "p-limit";
import type { Worktree } from "../../domain/worktree.ts";
import { gitList, gitPath } from "./git.ts";

const LIST = "pi-subagent-included";

export async function copyIncluded(root: string, worktree: string): Promise<void> {
	const patterns = join(root, ".worktreeinclude");
	if (!existsSync(patterns)) return;
	const listed = await gitList(root, ["ls-files", "--others", "--ignored", `--exclude-from=${patterns}`, "-z"]);
	// A listed file that is not ignored came with the snapshot, and its changes do belong in the diff.
	const ignored = await ignoredAmong(root, listed);
	await writeFile(await gitPath(worktree, LIST), ignored.join("\0"));
	// Copies and not links, so that nothing which the agent does to them reaches the user's.
	const options = { recursive: true, verbatimSymlinks: true, force: false, mode: constants.COPYFILE_FICLONE };
	await pLimit(16).map(ignored, (path) => cp(join(root, path), join(worktree, path), options));
}

/** The files that were copied in. They stay out of the diff even if the agent adds them or stops ignoring them. */
export async function includedFiles(worktree: string): Promise<string[]> {
	const list = await gitPath(worktree, LIST);
	return existsSync(list)
		? (await readFile(list, "utf8")).split("\0").filter((path) => path !== "" && !path.endsWith("/"))
		: [];
}

async function ignoredAmong(root: string, paths: string[]): Promise<string[]> {
	if (paths.length === 0) return [];
	// The `./` keeps a name that starts with a colon from being read as pathspec magic.
	const input = paths.map((path) => `./${path}`);
	const ignored = await gitList(root, ["check-ignore", "-z", "--stdin"], { input, accept: [1, 128] });
	return ignored.map((path) => path.slice(2));
}

/** The worktree, with those of the files that the agent edited which git ignores added to its list of them. */
export async function withIgnored(worktree: Worktree, edited: string[]): Promise<Worktree & { ignored: string[] }> {
	const present = edited.filter((file) => !isAbsolute(file) && existsSync(join(worktree.path, file)));
	return {
		...worktree,
		ignored: [...new Set([...(worktree.ignored ?? []), ...(await ignoredAmong(worktree.path, present))])],
	};
}
