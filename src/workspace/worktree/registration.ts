/** Registers and removes worktrees in the user's git repository, and names their branches. */

import { existsSync, statSync } from "node:fs";
import { chmod, mkdir, readdir, rename, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { ErrorWithAdvice } from "../../domain/advice.ts";
import {
	clearUntrustedDirectoryMark,
	isInDirectoryMarkedUntrusted,
	markDirectoryAsUntrusted,
} from "../../domain/confined-writes.ts";
import type { Worktree } from "../../domain/worktree.ts";
import { withFileLock } from "../../util/file-lock.ts";
import { realPath } from "../../util/paths.ts";
import { errorCode, errorMessage } from "../../util/text.ts";
import { awaitBoth } from "../../util/waiting.ts";
import { Git, requireGitMergeTree } from "../git/git.ts";

export const WORKTREE_BRANCH_PREFIX = "pi-subagent";

/**
 * The suffix that makes a worktree's branch name unique: the end of the session ID, which in a UUID v7 is the random
 * part.
 */
export const branchSuffixOf = (sessionId: string): string => `-${sessionId.slice(-8)}`;

export async function chooseBranchName(git: Git, handle: string, sessionId: string): Promise<string> {
	// git cannot create `pi-subagent/x` while a branch named `pi-subagent` exists, so a hyphen is used in that case.
	const separator = (await git.resolve(`refs/heads/${WORKTREE_BRANCH_PREFIX}`)) ? "-" : "/";
	return WORKTREE_BRANCH_PREFIX + separator + handle.replace(/[^a-z0-9-]+/g, "-") + branchSuffixOf(sessionId);
}

export const branchRefOf = (worktree: Worktree): string => `refs/heads/${worktree.branch}`;

/**
 * Resolves with the top level of the git checkout that contains `cwd`. Throws if `cwd` is in no repository, or if git
 * is older than worktree runs need.
 */
export async function requireRepositoryRoot(cwd: string): Promise<string> {
	const git = new Git(cwd);
	const topLevel = git.text(["rev-parse", "--show-toplevel"]).catch((error: unknown) => {
		// For any other cause, such as a repository of another owner (`safe.directory`), git's message has the remedy.
		if (!/not a git repository|must be run in a work tree/.test(errorMessage(error)))
			throw new Error(`A worktree cannot be made, because ${errorMessage(error)}`, { cause: error });
		throw new ErrorWithAdvice(
			({ argument }) =>
				`A worktree needs a git repository, and ${cwd} is not in one. \`git init\` first, or run without ${argument("worktree")}, \`isolation\` and \`runOn\`. (${errorMessage(error)})`,
			{ cause: error },
		);
	});
	const [root] = await awaitBoth(topLevel, requireGitMergeTree(git, "A worktree"));
	return root;
}

/**
 * A git runner in the user's own checkout, for commands on the repository that a worktree belongs to. `root` is only a
 * fallback, because it may be a parent run's worktree that has been deleted or damaged.
 */
export const gitInUserCheckout = ({ root, copy }: Pick<Worktree, "root" | "copy">, signal?: AbortSignal): Git =>
	new Git(copy?.home ?? root, signal);

/**
 * Whether git still recognizes the folder as a worktree of the user's repository. The agent may have deleted or
 * replaced the folder's `.git` file.
 */
export async function isLinkedWorktree(worktree: Worktree): Promise<boolean> {
	if (!statSync(join(worktree.path, ".git"), { throwIfNoEntry: false })?.isFile()) return false;
	const [own, expected] = await Promise.all(
		[new Git(worktree.path), gitInUserCheckout(worktree)].map((git) =>
			git.commonDirectory().then(realPath, () => undefined),
		),
	);
	return own !== undefined && own === expected;
}

/**
 * Registers an empty folder as a git worktree, with a detached HEAD at the commit `tip`. Anything already at the
 * worktree's path is deleted.
 */
export async function registerWorktree(worktree: Worktree, signal: AbortSignal): Promise<void> {
	const { path, tip } = worktree;
	const git = gitInUserCheckout(worktree, signal);
	await mkdir(dirname(path), { recursive: true, mode: 0o700 });
	await removeWorktreeFolder(path);
	if (isInDirectoryMarkedUntrusted(worktree.root)) markDirectoryAsUntrusted(path);
	// `--force` is given twice so that git takes over the registration, even a locked one, of a folder deleted by hand.
	const [hasOwnConfig] = await awaitBoth(
		git.text(["config", "--type=bool", "extensions.worktreeConfig"], { accept: [1] }),
		withWorktreesLock(git, () =>
			git.raw(["worktree", "add", "--quiet", "--force", "--force", "--no-checkout", "--detach", path, tip]),
		),
	);
	// With `extensions.worktreeConfig`, git applies the shared `core.worktree` and `core.bare` to every worktree. A
	// submodule has the first, which would point the agent's git at the submodule's git directory.
	if (hasOwnConfig !== "true") return;
	for (const setting of [
		["core.bare", "false"],
		["core.worktree", path],
	])
		await new Git(path, signal).raw(["config", "--worktree", ...setting]);
}

export async function removeWorktree(worktree: Pick<Worktree, "path" | "branch" | "root" | "copy">): Promise<void> {
	const { path, branch, copy, root } = worktree;
	await removeWorktreeFolder(path);
	clearUntrustedDirectoryMark(path);
	if (!existsSync(copy?.home ?? root)) return;
	const git = gitInUserCheckout(worktree);
	await withWorktreesLock(git, async () => {
		// `git worktree remove` exits with 128 if the user has already pruned the worktree's registration.
		await git.raw(["worktree", "remove", "--force", "--force", path], { accept: [128] });
		// Unlike `git update-ref -d`, `git branch -D` refuses to delete a branch that the user has checked out.
		await git.raw(["branch", "--quiet", "-D", branch], { accept: [1] });
	});
}

/**
 * Deletes a worktree's folder. The folder is renamed first, because after a crash a half-deleted worktree would look as
 * if the agent had deleted those files.
 */
export async function removeWorktreeFolder(path: string): Promise<void> {
	const renamed = `${path}.removed`;
	await removeAll(renamed);
	if (!existsSync(path)) return;
	await rename(path, renamed).catch((error: unknown) => {
		// Windows cannot move a folder in which a program has a file open, or has its working directory.
		if (!["EBUSY", "EPERM", "EACCES"].includes(errorCode(error) ?? "")) throw error;
		const advice = "Close any terminal, editor or server that is using it, and try again";
		throw new Error(`The worktree ${path} could not be removed (${errorCode(error)}). ${advice}.`, { cause: error });
	});
	await removeAll(renamed);
}

/**
 * Deletes a folder recursively, and makes its subfolders writable if the first attempt fails. Some tools, such as Go
 * with its module cache, create read-only folders.
 */
async function removeAll(path: string): Promise<void> {
	const remove = (): Promise<void> => rm(path, { recursive: true, force: true });
	const makeWritable = async (folder: string): Promise<void> => {
		await chmod(folder, 0o700);
		const entries = await readdir(folder, { withFileTypes: true });
		for (const entry of entries) if (entry.isDirectory()) await makeWritable(join(folder, entry.name));
	};
	await remove().catch(() => makeWritable(path).then(remove, remove));
}

/**
 * Runs `change` under a lock for the whole repository. When git adds or removes a worktree, it reads the records of all
 * worktrees, and fails on a record that another git process is still writing.
 */
async function withWorktreesLock(git: Git, change: () => Promise<unknown>): Promise<void> {
	await withFileLock(join(await git.commonDirectory(), "pi-subagent-worktrees"), change);
}
