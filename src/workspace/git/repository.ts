/**
 * Locates the user's own git repository, and the files in it (index, HEAD, ignore rules) that are watched for changes.
 */
import { existsSync, readFileSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { logDebugError } from "../../util/debug.ts";
import { Git } from "./git.ts";
import { statSignatureOf } from "./raw-paths.ts";

/** The absolute paths of a git repository's important files. Stored in a tracker's `memory.json`. */
export interface RepositoryPaths {
	root: string;
	index: string;
	head: string;
	/** The `.git` directory that all worktrees of the repository share. */
	common: string;
	/** The files other than `.gitignore` that hold ignore rules: `info/exclude` and the user's global ignore file. */
	ruleFiles: string[];
}

/**
 * A git runner for exactly the repository at `root`. `GIT_DIR` is set because git would otherwise skip a damaged `.git`
 * and use a repository in a parent directory.
 */
export function gitForRepository({ root }: Pick<RepositoryPaths, "root">, signal?: AbortSignal): Git {
	return new Git(root, signal, { GIT_DIR: join(root, ".git"), GIT_WORK_TREE: root });
}

/**
 * Finds the git repository whose top level is `root`. Resolves with undefined if there is none or git cannot open it.
 */
export async function findRepositoryAt(root: string, signal?: AbortSignal): Promise<RepositoryPaths | undefined> {
	if (!existsSync(join(root, ".git"))) return undefined;
	const git = gitForRepository({ root }, signal);
	try {
		const [[gitDirectory = "", common = ""], configured] = await Promise.all([
			git.lines(["rev-parse", "--git-dir", "--git-common-dir"]),
			git.text(["config", "--type=path", "core.excludesFile"], { accept: [1] }),
		]);
		const global = configured || join(process.env.XDG_CONFIG_HOME || join(homedir(), ".config"), "git", "ignore");
		return {
			root,
			index: resolve(root, gitDirectory, "index"),
			head: resolve(root, gitDirectory, "HEAD"),
			common: resolve(root, common),
			ruleFiles: [resolve(root, common, "info", "exclude"), resolve(root, global)],
		};
	} catch (error) {
		logDebugError(`opening the repository of ${root}`, error);
		return undefined;
	}
}

/** A checkout's own git directory: its `.git`, or the folder that a `.git` file points to. */
export function gitDirectoryOf(checkout: string): string {
	const dotGit = join(checkout, ".git");
	if (!statSync(dotGit).isFile()) return dotGit;
	const pointer = readFileSync(dotGit, "utf8").trimEnd();
	return resolve(checkout, pointer.replace(/^gitdir: /, ""));
}

/** The paths of the repository of a worktree that was just added to the repository `original`. */
export function repositoryOfNewWorktree(original: RepositoryPaths, root: string): RepositoryPaths {
	const gitDirectory = gitDirectoryOf(root);
	return { ...original, root, index: join(gitDirectory, "index"), head: join(gitDirectory, "HEAD") };
}

/** A string built from the stat data of all `files`, which changes whenever any of the files changes. */
export const statSignatureOfFiles = (files: string[]): string =>
	files.map((file) => statSignatureOf(existsSync(file) ? statSync(file) : undefined)).join();
