/** A run's own checkout: made from what the user sees, and removed only once its work is in a commit. */
import { existsSync } from "node:fs";
import { mkdir, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { Worktree } from "../../domain/worktree.ts";
import { withFileLock } from "../../util/file-lock.ts";
import { errorMessage } from "../../util/text.ts";
import { commitTree, git, gitPath, resolveName, treeOf } from "./git.ts";
import { copyIncluded } from "./include.ts";
import { snapshot } from "./snapshot.ts";

/** The end of a UUID v7 is its random part. */
export const branchName = (handle: string, sessionId: string): string =>
	`pi-subagent/${handle.replace(/[^a-z0-9-]+/g, "-")}-${sessionId.slice(-8)}`;

export const branchRef = (worktree: Worktree): string => `refs/heads/${worktree.branch}`;

/** The top of the checkout that `cwd` is in. Throws if there is none, or if git is too old to merge without one. */
export async function findRepository(cwd: string): Promise<string> {
	const [root, version] = await Promise.all([git(cwd, ["rev-parse", "--show-toplevel"]), git(cwd, ["version"])]).catch(
		(error) => {
			throw new Error(
				`A worktree needs a git repository, and ${cwd} is not in one. Run without it, or \`git init\` first. (${errorMessage(error)})`,
				{ cause: error },
			);
		},
	);
	const [major = 0, minor = 0] = version.match(/\d+/g)?.map(Number) ?? [];
	if (major < 2 || (major === 2 && minor < 38))
		throw new Error(`A worktree needs git 2.38 or later, and this is ${version}.`);
	return root;
}

/** Records the user's files in a commit. Nothing is checked out yet. */
export async function planWorktree(root: string, path: string, branch: string): Promise<Worktree> {
	const [tree, head] = await Promise.all([snapshot(root), resolveName(root, "HEAD")]);
	const isClean = head !== undefined && tree === (await treeOf(root, head));
	const start = isClean
		? head
		: await commitTree(root, tree, head ? [head] : [], "Uncommitted work when the subagent started");
	return { path, branch, root, start, applied: start, tip: start };
}

/** Makes the checkout if it is missing, from the branch or, if that is gone too, from the last saved commit. */
export async function checkOut(worktree: Worktree): Promise<void> {
	if (await isCheckedOut(worktree)) return;
	const { root, path, branch } = worktree;
	await mkdir(dirname(path), { recursive: true, mode: 0o700 });
	await changingWorktrees(root, async () => {
		// What is here is half a checkout, which no agent has worked in.
		if (existsSync(join(path, ".git"))) await rm(path, { recursive: true, force: true });
		if (!(await resolveName(root, branchRef(worktree))))
			await git(root, ["update-ref", branchRef(worktree), worktree.tip]);
		// Twice, to take over the registration of a folder that was deleted by hand.
		await git(root, ["worktree", "add", "--quiet", "--force", "--force", "--no-checkout", path, branch]);
	});
	await git(path, ["read-tree", "--reset", "-u", "HEAD"]);
	await copyIncluded(root, path);
}

/** git writes the index last, so a checkout that a crash cut short has none, and must not count as deletions. */
export async function isCheckedOut({ path }: Worktree): Promise<boolean> {
	return existsSync(join(path, ".git")) && existsSync(await gitPath(path, "index"));
}

export async function removeWorktree(worktree: Worktree): Promise<void> {
	const { root, path } = worktree;
	await changingWorktrees(root, async () => {
		await rm(path, { recursive: true, force: true });
		// It fails only if the user has pruned the registration already.
		await git(root, ["worktree", "remove", "--force", "--force", path], { accept: [128] });
		// Unlike deleting the ref, this spares a branch that the user has checked out to look at.
		await git(root, ["branch", "--quiet", "-D", worktree.branch], { accept: [1] });
	});
}

/** git reads the records of all worktrees when it adds or removes one, and fails on one that is half written. */
async function changingWorktrees(root: string, change: () => Promise<void>): Promise<void> {
	const common = await git(root, ["rev-parse", "--path-format=absolute", "--git-common-dir"]);
	await withFileLock(join(common, "pi-subagent-worktrees"), change);
}
