/** The agent's work in a worktree: saving it, and showing it. */
import { existsSync } from "node:fs";
import { join } from "node:path";
import { commitTree, git, gitList, mergeTrees, resolveName, treeOf } from "./git.ts";
import { includedFiles } from "./include.ts";
import { snapshot, withIndex } from "./snapshot.ts";
import { branchRef, isCheckedOut, type Worktree } from "./worktree.ts";

const DIFF = [
	"diff",
	"--no-ext-diff",
	"--no-textconv",
	"--no-color",
	"--find-renames",
	"--src-prefix=a/",
	"--dst-prefix=b/",
];

interface Work {
	/** The user's files at the start, with the agent's changes on top. */
	tree: string;
	/** The files in the checkout, if there is one. */
	onDisk?: string;
}

/** This changes nothing, so it is safe while the agent works. */
export async function currentWork(worktree: Worktree): Promise<Work> {
	const { root, path, start } = worktree;
	if (!(await isCheckedOut(worktree))) {
		if (existsSync(path) && !existsSync(join(path, ".git")))
			throw new Error(`${path} is no longer a git worktree. Its files are untouched; copy what you need from there.`);
		return { tree: await treeOf(root, (await resolveName(root, branchRef(worktree))) ?? worktree.tip) };
	}
	const onDisk = await snapshot(path, await includedFiles(path));
	const head = await resolveName(path, "HEAD");
	const base = head && (await git(path, ["merge-base", start, head], { accept: [1] }));
	if (!base || base === start) return { tree: onDisk, onDisk };

	// The agent moved to a commit without the user's uncommitted work. That must not read as its deleting that work.
	const merged = await mergeTrees(root, await treeOf(root, base), await treeOf(root, start), onDisk);
	return {
		tree: merged.conflicts ? await preferring(root, merged.tree, onDisk, merged.conflicts) : merged.tree,
		onDisk,
	};
}

/** `tree`, with these paths as they are in `preferred`. */
function preferring(root: string, tree: string, preferred: string, paths: string[]): Promise<string> {
	return withIndex(async (index) => {
		await git(root, ["read-tree", tree], { index });
		await git(
			root,
			["--literal-pathspecs", "reset", "--quiet", "--pathspec-from-file=-", "--pathspec-file-nul", preferred],
			{ index, input: paths },
		);
		return git(root, ["write-tree"], { index });
	});
}

/** Commits the work to the worktree's branch, and returns the worktree with its new tip. */
export async function saveWork(worktree: Worktree, message: string): Promise<Worktree> {
	const { root, path } = worktree;
	const { tree, onDisk } = await currentWork(worktree);
	const branchTip = (await resolveName(root, branchRef(worktree))) ?? worktree.tip;
	// Every commit that the agent made becomes an ancestor, also one that it then reset or switched away from.
	const known = [branchTip, worktree.tip, ...(onDisk ? await commitsOnNoBranch(path) : [])];
	const parents = (await git(root, ["merge-base", "--independent", ...known])).split("\n");
	const [only = ""] = parents;
	const tip =
		parents.length === 1 && (await treeOf(root, only)) === tree ? only : await commitTree(root, tree, parents, message);
	if (tip === branchTip) return { ...worktree, tip };

	// A checkout of the branch moves with it, or a resumed agent would see its own work as reverted.
	if (onDisk && (await git(path, ["symbolic-ref", "--quiet", "HEAD"], { accept: [1] })) === branchRef(worktree)) {
		await git(path, ["read-tree", "--reset", onDisk]);
		if (onDisk !== tree) await git(path, ["read-tree", "--reset", "-u", tip]);
	}
	await git(root, ["update-ref", branchRef(worktree), tip]);
	return { ...worktree, tip };
}

async function commitsOnNoBranch(path: string): Promise<string[]> {
	const lines = (text: string): string[] => text.split("\n").filter(Boolean);
	// Both fail on a branch that has no commit yet.
	const visited = lines(await git(path, ["rev-list", "--walk-reflogs", "--max-count=200", "HEAD"], { accept: [128] }));
	const elsewhere = ["--not", "--branches", "--tags", "--remotes"];
	return lines(
		await git(path, ["rev-list", "--max-count=200", "HEAD", ...new Set(visited), ...elsewhere], { accept: [128] }),
	);
}

/** What the user does not have yet, up to `work`, which is a tree or a commit. */
export async function describeChanges(
	{ root, applied }: Worktree,
	work: string,
): Promise<{ files: string[]; stat: string }> {
	const [files, stat] = await Promise.all([
		gitList(root, [...DIFF, "--no-renames", "--name-only", "-z", applied, work]),
		git(root, [...DIFF, "--stat=100,70,20", applied, work]),
	]);
	return { files, stat };
}

export function patchOf({ root, applied }: Worktree, work: string): Promise<string> {
	return git(root, [...DIFF, applied, work]);
}

/** Keeps the last commit from git's garbage collection after its branch is deleted. */
export async function keepDiscarded({ root, tip }: Worktree, sessionId: string): Promise<void> {
	await git(root, ["update-ref", `refs/pi-subagent/discarded/${sessionId}/${tip}`, tip]);
}

export async function forgetDiscarded(cwd: string, sessionId: string): Promise<void> {
	const refs = await git(cwd, ["for-each-ref", "--format=%(refname)", `refs/pi-subagent/discarded/${sessionId}`]);
	for (const ref of refs.split("\n").filter(Boolean)) await git(cwd, ["update-ref", "-d", ref]);
}
