/** Keeps a worktree's branch, for people and for git. Only here do the repository's filters run. */
import { join } from "node:path";
import type { CopiedWorktree, Worktree } from "../../domain/worktree.ts";
import { someOf } from "../../util/text.ts";
import { Archive, compareTrees } from "../archive/archive.ts";
import { holdsBytes } from "../archive/change.ts";
import { statInside } from "../archive/read.ts";
import { Git } from "../git/git.ts";
import { isAtOrUnder, type RawPath, textOf } from "../git/raw-paths.ts";
import { branchRef, isLinked, repositoryOf } from "./worktree.ts";

/** How much one commit may add to the user's `.git`, which keeps it long after the worktree is gone. */
const BUDGET_BYTES = { uncommitted: 5e6, work: 50e6 };
/** A filter that hangs must not keep a run from ending. */
const SAVE_TIMEOUT_MS = 15_000;
const TETHERED = { isTethered: true };

/** Gives a filled folder its index and its branch. A new one's first commit has the user's uncommitted work. */
export async function startBranch(worktree: CopiedWorktree, isNew: boolean, signal: AbortSignal): Promise<string> {
	const git = new Git(worktree.path, signal);
	await git.raw(["read-tree", worktree.tip]);
	const sparse = await outsideSparseCone(new Git(worktree.root, signal), worktree.path);
	const known = new Set(sparse.length > 0 ? await git.list(["ls-files", "-z"]) : []);
	const input = sparse.filter((path) => known.has(path));
	if (input.length > 0) await git.raw(["update-index", "--skip-worktree", "-z", "--stdin"], { input });

	let tip = worktree.tip;
	if (isNew) {
		await git.raw(["update-index", "-q", "--ignore-submodules", "--refresh"], { ...TETHERED, accept: [1] });
		const status = ["status", "--porcelain", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules=all"];
		const paths = (await git.list(status, TETHERED)).map((row) => row.slice(3));
		const { tree } = await stage(git, undefined, worktree.path, paths, BUDGET_BYTES.uncommitted);
		if (tree !== (await git.resolve(`${tip}^{tree}`)))
			tip = await git.commit(tree, [tip], "Uncommitted work when the subagent started");
	}
	await git.raw(["update-ref", "--create-reflog", branchRef(worktree), tip]);
	await git.raw(["symbolic-ref", "HEAD", branchRef(worktree)]);
	return tip;
}

/** The tracked paths that a sparse checkout leaves out. They are missing in `folder`, and not deleted. */
async function outsideSparseCone(checkout: Git, folder: string): Promise<RawPath[]> {
	const rows = await checkout.list(["ls-files", "-t", "-z"]);
	const skipped = rows.filter((row) => row.startsWith("S ")).map((row) => row.slice(2));
	return skipped.filter((path) => !statInside(folder, path));
}

/** Commits the user's present files, which are `files` in the archive, as a child of their HEAD and the worktree's start. */
export async function commitCheckout(
	{ root, start, copy }: CopiedWorktree,
	files: string,
	signal: AbortSignal,
): Promise<string> {
	const [git, archive] = [new Git(root, signal), Archive.of(copy.home)];
	const head = (await git.resolve("HEAD")) ?? start;
	const sparse = new Set(await outsideSparseCone(git, root));
	const changes = [...(await archive.compare(copy.start, files)), ...(await compareTrees(git, head, start))];
	const paths = [...new Set(changes.map(({ path }) => path))].filter((path) => !sparse.has(path));
	const { tree } = await archive.withScratch(async (folder) => {
		const index = join(folder, "index");
		await git.raw(["read-tree", head], { index });
		return stage(git, index, root, paths, BUDGET_BYTES.uncommitted);
	});
	return git.commit(
		tree,
		await git.lines(["merge-base", "--independent", start, head]),
		"The checkout's files after a conflict",
	);
}

/** Puts the folder's HEAD back on its own branch, if the agent has left that. No file changes. */
export async function returnToBranch(worktree: Worktree): Promise<void> {
	if (await isLinked(worktree)) await new Git(worktree.path).raw(["symbolic-ref", "HEAD", branchRef(worktree)]);
}

/** Commits the folder's files, which must be as in `copy.tip`. The warnings are about work that the commit lacks. */
export async function commitWork(
	worktree: CopiedWorktree,
	message: string,
): Promise<{ tip: string; warnings: string[]; hasOmissions: boolean }> {
	const { path, copy } = worktree;
	const signal = AbortSignal.timeout(SAVE_TIMEOUT_MS);
	const archive = Archive.of(copy.home);
	const repository = repositoryOf(worktree, signal);
	const inside = (await isLinked(worktree)) ? new Git(path, signal) : undefined;
	// Not through the folder's own `.git` or index, which the agent may have done anything to.
	const git = new Git(path, signal, { GIT_DIR: await repository.commonDirectory(), GIT_WORK_TREE: path });
	const paths = (await archive.compare(copy.committed, copy.tip)).map((change) => change.path);
	const { tree, omitted } = await archive.withScratch(async (folder) => {
		const index = join(folder, "index");
		await git.raw(["read-tree", worktree.tip], { index });
		return stage(git, index, path, paths, BUDGET_BYTES.work);
	});

	const branchTip = (await repository.resolve(branchRef(worktree))) ?? worktree.tip;
	const made = inside ? await commitsMade(inside) : [];
	const warnings = inside ? await workElsewhere(inside, worktree, made) : [];
	// Every commit that the agent made becomes an ancestor, also one that it then reset or switched away from.
	const parents = await repository.lines(["merge-base", "--independent", branchTip, worktree.tip, ...made]);
	const [only = ""] = parents;
	const isCommitted = parents.length === 1 && (await repository.resolve(`${only}^{tree}`)) === tree;
	const tip = isCommitted ? only : await repository.commit(tree, parents, message);
	await repository.raw(["update-ref", branchRef(worktree), tip]);
	// A checkout of the branch moves with it, or a resumed agent would see its own work as reverted.
	if (
		tip !== branchTip &&
		(await inside?.text(["symbolic-ref", "--quiet", "HEAD"], { accept: [1] })) === branchRef(worktree)
	)
		await inside?.raw(["read-tree", "--reset", tip], { ...TETHERED, accept: [128] });

	if (!inside) warnings.push("It removed or replaced its worktree's .git. Its changes were read from the files.");
	if (omitted.length > 0) {
		const names = someOf(omitted.map(textOf), 10);
		warnings.push(`Its branch lacks these changes, which are large or in a submodule. apply brings them: ${names}`);
	}
	return { tip, warnings, hasOmissions: omitted.length > 0 || copy.hasOmissions === true };
}

/** Stages the smallest files first, while they fit. A submodule stays one, so the files in it are omitted. */
async function stage(
	git: Git,
	index: string | undefined,
	root: string,
	paths: RawPath[],
	budget: number,
): Promise<{ tree: string; omitted: RawPath[] }> {
	const rows = paths.length > 0 ? await git.list(["ls-files", "--stage", "-z"], { index }) : [];
	const submodules = new Set(
		rows.filter((row) => row.startsWith("160000")).map((row) => row.slice(row.indexOf("\t") + 1)),
	);
	const found = paths.map((path) => ({ path, stats: statInside(root, path) }));
	const [added, removed, omitted]: [RawPath[], RawPath[], RawPath[]] = [[], [], []];
	let room = budget;
	for (const { path, stats } of found.sort((one, other) => (one.stats?.size ?? 0) - (other.stats?.size ?? 0))) {
		if (isAtOrUnder(path, submodules) || (stats?.isFile() && stats.size > room)) omitted.push(path);
		else if (!holdsBytes(stats)) removed.push(path);
		else {
			added.push(path);
			room -= stats.size;
		}
	}
	const update = (flags: string[], input: RawPath[]): Promise<string> | undefined =>
		input.length > 0 ? git.raw(["update-index", ...flags, "-z", "--stdin"], { ...TETHERED, index, input }) : undefined;
	await update(["--force-remove"], removed);
	await update(["--add", "--replace"], added.sort());
	return { tree: await git.text(["write-tree", "--missing-ok"], { ...TETHERED, index }), omitted };
}

async function commitsMade(git: Git): Promise<string[]> {
	// It fails on a branch that has no commit yet.
	const log = await git.lines(
		["log", "--walk-reflogs", "--no-show-signature", "--max-count=500", "--format=%H %gs", "HEAD"],
		{ accept: [128] },
	);
	return [
		...new Set(log.flatMap((line) => /^(\w+) (?:commit|cherry-pick|revert|am\b|rebase.*finish)/.exec(line)?.[1] ?? [])),
	];
}

async function workElsewhere(git: Git, { branch }: Worktree, made: string[]): Promise<string[]> {
	const filter = ["--no-merged=HEAD", ...made.map((commit) => `--contains=${commit}`)];
	const listing = ["for-each-ref", "--format=%(refname:short)", ...filter, "refs/heads"];
	const others = made.length > 0 ? (await git.lines(listing, { accept: [128] })).filter((name) => name !== branch) : [];
	const stashes = await git.lines(["stash", "list", "--format=%gd %gs"]);
	const own = stashes.filter((line) => line.includes(` ${branch}:`)).map((line) => line.split(" ")[0]);
	return [
		others.length > 0 && `It left commits on other branches, which are not among its changes: ${others.join(", ")}`,
		own.length > 0 && `It stashed work, which is not among its changes: ${own.join(", ")}`,
	].filter((text) => text !== false);
}

/** Keeps the last commit from git's garbage collection after its branch is deleted. */
export async function keepDiscarded(worktree: Worktree, sessionId: string): Promise<void> {
	await repositoryOf(worktree).raw([
		"update-ref",
		`refs/pi-subagent/discarded/${sessionId}/${worktree.tip}`,
		worktree.tip,
	]);
}

export async function forgetDiscarded(cwd: string, sessionId: string): Promise<void> {
	const git = new Git(cwd);
	const refs = await git.lines(["for-each-ref", "--format=%(refname)", `refs/pi-subagent/discarded/${sessionId}`]);
	for (const ref of refs) await git.raw(["update-ref", "-d", ref]);
}
