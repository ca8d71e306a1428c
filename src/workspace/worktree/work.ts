/** The agent's work in a worktree: saving it, and showing it. */
import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Worktree } from "../../domain/worktree.ts";
import { changedPaths, commitTree, git, gitLines, gitList, mergeTrees, resolveName, treeOf } from "./git.ts";
import { includedFiles } from "./include.ts";
import { snapshot, withIndex } from "./snapshot.ts";
import { branchRef, isCheckedOut } from "./worktree.ts";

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
	/** The commit to compare the work with: `applied`, unless the agent has left some of the user's work behind. */
	applied: string;
	/** The agent has moved to a commit that does not descend from the start. */
	hasMoved?: boolean;
}

/** This changes nothing, so it is safe while the agent works. */
export async function currentWork(worktree: Worktree): Promise<Work> {
	const { root, path, start, applied } = worktree;
	if (!(await isCheckedOut(worktree))) {
		if (existsSync(path) && !existsSync(join(path, ".git")))
			throw new Error(`${path} is no longer a git worktree. Its files are untouched; copy what you need from there.`);
		return { tree: await treeOf(root, (await resolveName(root, branchRef(worktree))) ?? worktree.tip), applied };
	}
	const onDisk = await snapshot(path, await includedFiles(path));
	const head = await resolveName(path, "HEAD");
	const base = head && (await git(path, ["merge-base", start, head], { accept: [1] }));
	if (!base || base === start) return { tree: onDisk, onDisk, applied };

	// The agent moved to a commit without the user's uncommitted work. That must not read as its deleting that work.
	const merged = await mergeTrees(root, await treeOf(root, base), await treeOf(root, start), onDisk);
	if (!merged.conflicts) return { tree: merged.tree, onDisk, applied, hasMoved: true };

	// Where both changed a file, the agent's is not based on the user's. Applying must merge them from what they share.
	const alreadyMoved = await changedPaths(root, start, applied);
	const contested = merged.conflicts.filter((file) => !alreadyMoved.includes(file));
	const shared = contested.length > 0 && (await preferring(root, applied, base, contested));
	return {
		tree: await preferring(root, merged.tree, onDisk, merged.conflicts),
		onDisk,
		applied: shared ? await commitTree(root, shared, [applied], "What the subagent's files are based on") : applied,
		hasMoved: true,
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

/** Commits the work to the worktree's branch. The warnings are about work that is elsewhere, or not the agent's. */
export async function saveWork(
	worktree: Worktree,
	message: string,
): Promise<{ worktree: Worktree; warnings: string[] }> {
	const { root, path } = worktree;
	const { tree, onDisk, applied, hasMoved } = await currentWork(worktree);
	const branchTip = (await resolveName(root, branchRef(worktree))) ?? worktree.tip;
	const made = onDisk ? await commitsMadeIn(path) : [];
	const warnings = onDisk ? await workElsewhere(worktree, made) : [];
	if (hasMoved)
		warnings.push(
			"It moved to a commit that is not based on your work, so the changes may hold other people's. Read the diff first.",
		);

	// Every commit that the agent made becomes an ancestor, also one that it then reset or switched away from.
	const parents = await gitLines(root, ["merge-base", "--independent", branchTip, worktree.tip, applied, ...made]);
	const [only = ""] = parents;
	const tip =
		parents.length === 1 && (await treeOf(root, only)) === tree ? only : await commitTree(root, tree, parents, message);
	if (tip !== branchTip) {
		// A checkout of the branch moves with it, or a resumed agent would see its own work as reverted.
		if (onDisk && (await git(path, ["symbolic-ref", "--quiet", "HEAD"], { accept: [1] })) === branchRef(worktree)) {
			await git(path, ["read-tree", "--reset", onDisk]);
			if (onDisk !== tree) await git(path, ["read-tree", "--reset", "-u", tip]);
		}
		await git(root, ["update-ref", branchRef(worktree), tip]);
	}
	return { worktree: { ...worktree, tip, applied }, warnings };
}

async function commitsMadeIn(path: string): Promise<string[]> {
	// It fails on a branch that has no commit yet.
	const log = await gitLines(
		path,
		["log", "--walk-reflogs", "--no-show-signature", "--max-count=500", "--format=%H %gs", "HEAD"],
		{ accept: [128] },
	);
	return [
		...new Set(log.flatMap((line) => /^(\w+) (?:commit|cherry-pick|revert|am\b|rebase.*finish)/.exec(line)?.[1] ?? [])),
	];
}

async function workElsewhere({ path, branch }: Worktree, made: string[]): Promise<string[]> {
	const names = (...filter: string[]): Promise<string[]> =>
		gitLines(path, ["for-each-ref", "--format=%(refname:short)", ...filter, "refs/heads"]);
	const branches =
		made.length > 0 ? await names("--no-merged=HEAD", ...made.map((commit) => `--contains=${commit}`)) : [];
	const others = branches.filter((name) => name !== branch);
	const stashes = await gitLines(path, ["stash", "list", "--format=%gd %gs"]);
	const own = stashes.filter((line) => line.includes(` ${branch}:`)).map((line) => line.split(" ")[0]);
	return [
		...(others.length > 0
			? [`It left commits on other branches, which are not among its changes: ${others.join(", ")}`]
			: []),
		...(own.length > 0 ? [`It stashed work, which is not among its changes: ${own.join(", ")}`] : []),
	];
}

/** What the user does not have yet: by default, as it was last saved. */
export async function describeChanges(
	worktree: Worktree,
	{ applied, tree }: Work = { applied: worktree.applied, tree: worktree.tip },
): Promise<{ files: string[]; stat: string }> {
	const [files, stat] = await Promise.all([
		gitList(worktree.root, [...DIFF, "--no-renames", "--name-only", "-z", applied, tree]),
		git(worktree.root, [...DIFF, "--stat=100,70,20", applied, tree]),
	]);
	return { files, stat };
}

export function patchOf({ root }: Worktree, { applied, tree }: Work): Promise<string> {
	return git(root, [...DIFF, applied, tree]);
}

/** Keeps the last commit from git's garbage collection after its branch is deleted. */
export async function keepDiscarded({ root, tip }: Worktree, sessionId: string): Promise<void> {
	await git(root, ["update-ref", `refs/pi-subagent/discarded/${sessionId}/${tip}`, tip]);
}

export async function forgetDiscarded(cwd: string, sessionId: string): Promise<void> {
	const refs = await gitLines(cwd, ["for-each-ref", "--format=%(refname)", `refs/pi-subagent/discarded/${sessionId}`]);
	for (const ref of refs) await git(cwd, ["update-ref", "-d", ref]);
}
