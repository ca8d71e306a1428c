/** A worktree as the user's repository knows it: a branch, and a registered folder. */
import { existsSync, statSync } from "node:fs";
import { chmod, mkdir, readdir, rename, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { Worktree } from "../../domain/worktree.ts";
import { withFileLock } from "../../util/file-lock.ts";
import { realPath } from "../../util/paths.ts";
import { errorMessage } from "../../util/text.ts";
import { Git, requireMergingGit } from "../git/git.ts";

export const BRANCH_PREFIX = "pi-subagent";

/** The end of a UUID v7 is its random part. */
export const branchEnding = (sessionId: string): string => `-${sessionId.slice(-8)}`;

export async function branchName(git: Git, handle: string, sessionId: string): Promise<string> {
	// A ref cannot be both a branch and a folder of branches.
	const separator = (await git.resolve(`refs/heads/${BRANCH_PREFIX}`)) ? "-" : "/";
	return BRANCH_PREFIX + separator + handle.replace(/[^a-z0-9-]+/g, "-") + branchEnding(sessionId);
}

export const branchRef = (worktree: Worktree): string => `refs/heads/${worktree.branch}`;

/** The top of the checkout that `cwd` is in. Throws if there is none, or if git is too old to merge without one. */
export async function findRepository(cwd: string): Promise<string> {
	const git = new Git(cwd);
	const root = await git.text(["rev-parse", "--show-toplevel"]).catch((error: unknown) => {
		throw new Error(
			`A worktree needs a git repository, and ${cwd} is not in one. \`git init\` first, or run without \`worktree\`, \`isolation\` and \`runOn\`. (${errorMessage(error)})`,
			{ cause: error },
		);
	});
	await requireMergingGit(git, "A worktree");
	return root;
}

/** git in the repository that the worktree belongs to. The worktree of a run above it may be gone, or damaged. */
export const repositoryOf = ({ root, copy }: Worktree, signal?: AbortSignal): Git =>
	new Git(copy?.home ?? root, signal);

/** Whether git still takes the folder for a worktree of that repository. The agent may have seen to it that it does not. */
export async function isLinked(worktree: Worktree): Promise<boolean> {
	if (!statSync(join(worktree.path, ".git"), { throwIfNoEntry: false })?.isFile()) return false;
	const [own, expected] = await Promise.all(
		[new Git(worktree.path), repositoryOf(worktree)].map((git) =>
			git.commonDirectory().then(realPath, () => undefined),
		),
	);
	return own !== undefined && own === expected;
}

/** Registers an empty folder at the worktree's tip, on no branch yet. Whatever was at its path is deleted. */
export async function registerWorktree(worktree: Worktree, signal: AbortSignal): Promise<void> {
	const { path, tip } = worktree;
	const git = repositoryOf(worktree, signal);
	await mkdir(dirname(path), { recursive: true, mode: 0o700 });
	await removeFolder(path);
	// Twice, to take over the registration of a folder that was deleted by hand.
	await changingWorktrees(git, () =>
		git.raw(["worktree", "add", "--quiet", "--force", "--force", "--no-checkout", "--detach", path, tip]),
	);
}

export async function removeWorktree(worktree: Worktree): Promise<void> {
	const { path, branch, copy, root } = worktree;
	await removeFolder(path);
	if (!existsSync(copy?.home ?? root)) return;
	const git = repositoryOf(worktree);
	await changingWorktrees(git, async () => {
		// It fails only if the user has pruned the registration already.
		await git.raw(["worktree", "remove", "--force", "--force", path], { accept: [128] });
		// Unlike deleting the ref, this spares a branch that the user has checked out to look at.
		await git.raw(["branch", "--quiet", "-D", branch], { accept: [1] });
	});
}

/** The folder is moved aside first, because half of one would read as work that deletes files. */
export async function removeFolder(path: string): Promise<void> {
	const aside = `${path}.removed`;
	await removeAll(aside);
	if (!existsSync(path)) return;
	await rename(path, aside);
	await removeAll(aside);
}

/** Some tools, Go's among them, leave folders that even their owner cannot write in. */
async function removeAll(path: string): Promise<void> {
	const remove = (): Promise<void> => rm(path, { recursive: true, force: true });
	const open = async (folder: string): Promise<void> => {
		await chmod(folder, 0o700);
		const entries = await readdir(folder, { withFileTypes: true });
		for (const entry of entries) if (entry.isDirectory()) await open(join(folder, entry.name));
	};
	await remove().catch(() => open(path).then(remove, remove));
}

/** git reads the records of all worktrees when it adds or removes one, and fails on one that is half written. */
async function changingWorktrees(git: Git, change: () => Promise<unknown>): Promise<void> {
	await withFileLock(join(await git.commonDirectory(), "pi-subagent-worktrees"), change);
}
