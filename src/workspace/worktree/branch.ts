/**
 * Maintains a worktree's branch in the user's repository, so that the work can be inspected with ordinary git commands.
 * Unlike the archive's trees, the commits made here go through the repository's clean filters.
 */

import { join } from "node:path";
import { isInDirectoryMarkedUntrusted } from "../../domain/confined-writes.ts";
import type { ArchivedWorktree, Worktree } from "../../domain/worktree.ts";
import { joinFirstItems } from "../../util/text.ts";
import { awaitBoth } from "../../util/waiting.ts";
import { ChangeArchive, diffGitTrees } from "../archive/archive.ts";
import { lstatWithoutFollowing } from "../archive/archive-files.ts";
import { isFileOrSymlink } from "../archive/change.ts";
import { Git } from "../git/git.ts";
import {
	isAtOrUnderAnyPath,
	joinRawPath,
	lstatAnySpelling,
	normalizePathToNfc,
	type RawPath,
	rawToText,
	withNameOnDisk,
} from "../git/raw-paths.ts";
import { branchRefOf, gitInUserCheckout, isLinkedWorktree } from "./registration.ts";

/**
 * The most bytes of files that one commit may add to the user's `.git`, which keeps them long after the worktree is
 * gone. `uncommitted` is for the user's uncommitted files, and `work` is for the agent's changes.
 */
const BUDGET_BYTES = { uncommitted: 5e6, work: 50e6 };
/**
 * The time limit for committing a worktree's changes, so that a git clean filter that hangs cannot keep a run from
 * ending.
 */
const SAVE_TIMEOUT_MS = 15_000;
const DIES_WITH_HOST = { diesWithHost: true };

/**
 * Creates the git index and the branch of a worktree whose files are already on disk. For a new worktree, the user's
 * uncommitted changes become the branch's first commit. Resolves with the commit at the branch's tip.
 */
export async function initWorktreeBranch(
	worktree: ArchivedWorktree,
	isNew: boolean,
	signal: AbortSignal,
): Promise<string> {
	const git = new Git(worktree.path, signal);
	const [sparse] = await awaitBoth(
		outsideSparseCone(new Git(worktree.root, signal), worktree.path),
		git.raw(["read-tree", worktree.tip]),
	);
	const known = new Set(sparse.length > 0 ? await git.list(["ls-files", "-z"]) : []);
	const input = sparse.filter((path) => known.has(path));
	if (input.length > 0) await git.raw(["update-index", "--skip-worktree", "-z", "--stdin"], { input });

	let tip = worktree.tip;
	if (isNew) {
		// With optional locks, `git status` saves the files' stat data in the new index, so that no later command reads them all.
		const refreshingGit = new Git(worktree.path, signal, { GIT_OPTIONAL_LOCKS: "1" });
		const status = ["status", "--porcelain", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules=all"];
		const paths = (await refreshingGit.list(status, DIES_WITH_HOST)).map((row) => row.slice(3));
		const staged =
			paths.length > 0 && (await stageWithinBudget(git, undefined, worktree.path, paths, BUDGET_BYTES.uncommitted));
		if (staged && staged.tree !== (await git.resolve(`${tip}^{tree}`)))
			tip = await git.commit(staged.tree, [tip], "Uncommitted work when the subagent started");
	}
	await git.raw(["update-ref", "--create-reflog", branchRefOf(worktree), tip]);
	await git.raw(["symbolic-ref", "HEAD", branchRefOf(worktree)]);
	return tip;
}

/**
 * Lists the tracked paths that the user's sparse checkout excludes and that are missing from `folder`. Those paths must
 * not be committed as deletions.
 */
async function outsideSparseCone(checkout: Git, folder: string): Promise<RawPath[]> {
	const rows = await checkout.list(["ls-files", "-t", "-z"]);
	const skipped = rows.filter((row) => row.startsWith("S ")).map((row) => row.slice(2));
	return skipped.filter((path) => !lstatWithoutFollowing(folder, path));
}

/**
 * Creates a commit of the checkout's current files, descended from both the user's HEAD and the worktree's start
 * commit. `files` is the archive's git tree of those files.
 */
export async function commitCheckoutFiles(
	{ root, start, copy }: ArchivedWorktree,
	files: string,
	signal: AbortSignal,
): Promise<string> {
	const [git, archive] = [new Git(root, signal), ChangeArchive.forCheckout(copy.home)];
	const head = (await git.resolve("HEAD")) ?? start;
	const sparse = new Set(await outsideSparseCone(git, root));
	const changes = [...(await archive.diffTrees(copy.start, files)), ...(await diffGitTrees(git, head, start))];
	const paths = [...new Set(changes.map(({ path }) => path))].filter((path) => !sparse.has(path));
	const { tree } = await archive.withScratchFolder(async (folder) => {
		const index = join(folder, "index");
		await git.raw(["read-tree", head], { index });
		return stageWithinBudget(git, index, root, paths, BUDGET_BYTES.uncommitted);
	});
	return git.commit(
		tree,
		await git.lines(["merge-base", "--independent", start, head]),
		"The checkout's files after a conflict",
	);
}

/**
 * Points the worktree's HEAD at the worktree's own branch again, in case the agent switched away. No file is changed.
 */
export async function returnToWorktreeBranch(worktree: Worktree): Promise<void> {
	if (await isLinkedWorktree(worktree))
		await new Git(worktree.path).raw(["symbolic-ref", "HEAD", branchRefOf(worktree)]);
}

/**
 * Commits the worktree's files, which must match the tree `copy.tip`, to the worktree's branch. The returned warnings
 * describe work that the commit lacks.
 *
 * @param isGitUntouched True if no git command has changed the worktree's HEAD, index or branch since it was last saved.
 */
export async function commitWorkToBranch(
	worktree: ArchivedWorktree,
	message: string,
	isGitUntouched: boolean,
): Promise<{ tip: string; warnings: string[]; hasOmissions: boolean; agentCommits?: string[] }> {
	const { path, copy } = worktree;
	const signal = AbortSignal.timeout(SAVE_TIMEOUT_MS);
	const archive = ChangeArchive.forCheckout(copy.home);
	const repository = gitInUserCheckout(worktree, signal);
	const worktreeGit = isGitUntouched || (await isLinkedWorktree(worktree)) ? new Git(path, signal) : undefined;
	// Bypass the worktree's own `.git` file and git index, which the agent may have changed or deleted.
	const git = new Git(path, signal, { GIT_DIR: await repository.commonDirectory(), GIT_WORK_TREE: path });
	const paths = (await archive.diffTrees(copy.committed, copy.tip)).map((change) => change.path);
	const stage = async (folder: string): ReturnType<typeof stageWithinBudget> => {
		const index = join(folder, "index");
		await git.raw(["read-tree", worktree.tip], { index });
		return stageWithinBudget(git, index, path, paths, BUDGET_BYTES.work);
	};
	const { tree, omitted } =
		paths.length > 0
			? await archive.withScratchFolder(stage)
			: { tree: await git.text(["rev-parse", `${worktree.tip}^{tree}`]), omitted: [] };

	const foundTip = isGitUntouched ? worktree.tip : await repository.resolve(branchRefOf(worktree));
	const branchTip = foundTip ?? worktree.tip;
	const agentCommits = worktreeGit && !isGitUntouched ? await listAgentCommits(worktreeGit) : [];
	const warnings = worktreeGit && !isGitUntouched ? await warnOfWorkElsewhere(worktreeGit, worktree, agentCommits) : [];
	const standing =
		worktreeGit && agentCommits.length > 0
			? await listStandingCommits(worktreeGit, worktree, agentCommits)
			: worktree.agentCommits;
	// Make every commit of the agent's an ancestor of the new tip, even a commit that it reset or switched away from.
	const tips = [...new Set([branchTip, worktree.tip, ...agentCommits])];
	const parents = tips.length === 1 ? tips : await repository.lines(["merge-base", "--independent", ...tips]);
	const [firstParent = ""] = parents;
	const isCommitted = parents.length === 1 && (await repository.resolve(`${firstParent}^{tree}`)) === tree;
	const tip = isCommitted ? firstParent : await repository.commit(tree, parents, message);
	if (tip !== foundTip) await repository.raw(["update-ref", branchRefOf(worktree), tip]);
	// If the worktree has the branch checked out, reset its git index to the new tip. Otherwise `git status` would show a
	// resumed agent its own work as reverted.
	if (
		tip !== branchTip &&
		(await worktreeGit?.text(["symbolic-ref", "--quiet", "HEAD"], { accept: [1] })) === branchRefOf(worktree)
	)
		await worktreeGit?.raw(["read-tree", "--reset", tip], { ...DIES_WITH_HOST, accept: [128] });

	if (!worktreeGit) warnings.push("It removed or replaced its worktree's .git. Its changes were read from the files.");
	if (omitted.length > 0) {
		const names = joinFirstItems(omitted.map(rawToText), 10);
		warnings.push(
			`Its branch lacks these changes, which ${isInDirectoryMarkedUntrusted(path) ? "need a git filter that a confined agent could have changed, or " : ""}are large or in a submodule. apply brings them: ${names}`,
		);
	}
	return { tip, warnings, hasOmissions: omitted.length > 0 || copy.hasOmissions === true, agentCommits: standing };
}

/**
 * Stages `paths` in a git index, smallest file first, until `budget` bytes are used, and writes the tree. `omitted` has
 * the files that did not fit, the files inside submodules, since a submodule must remain a submodule, and the files
 * whose clean filter must not run, since that filter may be what keeps a secret out of commits.
 */
async function stageWithinBudget(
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
	// On macOS, git's index spells accents composed, and git does not convert the names that it reads from its stdin.
	const hasAccents = paths.some((path) => /[^\0-\x7f]/.test(path));
	const composes =
		hasAccents && (await git.text(["config", "--type=bool", "core.precomposeUnicode"], { accept: [1] })) === "true";
	const found = paths.map((path) => {
		const stats = lstatWithoutFollowing(root, composes ? decomposedOnDisk(root, path) : path);
		const composed = composes ? normalizePathToNfc(path) : path;
		// git can add a file under its composed name only where the file system finds the file by that name.
		return { path: stats && composed !== path && !lstatAnySpelling(root, composed) ? path : composed, stats };
	});
	const [added, removed, omitted]: [RawPath[], RawPath[], RawPath[]] = [[], [], []];
	const unfiltered = await git.pathsWithUntrustedFilter(paths, index);
	let bytesLeft = budget;
	for (const { path, stats } of found.sort((one, other) => (one.stats?.size ?? 0) - (other.stats?.size ?? 0))) {
		if (isAtOrUnderAnyPath(path, submodules) || (stats?.isFile() && (stats.size > bytesLeft || unfiltered.has(path))))
			omitted.push(path);
		else if (!isFileOrSymlink(stats)) removed.push(path);
		else {
			added.push(path);
			bytesLeft -= stats.size;
		}
	}
	const update = (flags: string[], input: RawPath[]): Promise<string> | undefined =>
		input.length > 0
			? git.raw(["update-index", ...flags, "-z", "--stdin"], { ...DIES_WITH_HOST, index, input })
			: undefined;
	await update(["--force-remove"], removed);
	await update(["--add", "--replace"], added.sort());
	return { tree: await git.text(["write-tree", "--missing-ok"], { ...DIES_WITH_HOST, index }), omitted };
}

/** `path` with its accents encoded as they are on disk. A name that differs on disk in more than that stays as it is. */
const decomposedOnDisk = (root: string, path: RawPath): RawPath =>
	path.split("/").reduce((folder, name) => {
		const asked = joinRawPath(folder, name);
		return (
			[withNameOnDisk(root, asked)].find((found) => normalizePathToNfc(found) === normalizePathToNfc(asked)) ?? asked
		);
	}, "");

/** Lists the commits that were created in the worktree, according to the reflog of its HEAD. */
async function listAgentCommits(git: Git): Promise<string[]> {
	// `git log` exits with 128 if HEAD is on a branch that has no commit yet.
	const log = await git.lines(
		["log", "--walk-reflogs", "--no-show-signature", "--max-count=500", "--format=%H %gs", "HEAD"],
		{ accept: [128] },
	);
	return [
		...new Set(
			log.flatMap(
				(line) =>
					/^(\w+) (?:commit|cherry-pick|revert|am\b|rebase.*(?:finish|pick|reword|squash|fixup|continue)\b)/.exec(
						line,
					)?.[1] ?? [],
			),
		),
	];
}

/**
 * The agent's commits that lead to the worktree's HEAD, oldest first. A commit that an earlier call amended or reset is
 * an ancestor of the saved `tip` too, so of those ancestors only the ones that were listed before count.
 */
async function listStandingCommits(
	git: Git,
	{ start, tip, agentCommits }: Worktree,
	made: string[],
): Promise<string[]> {
	const since = (commit: string): Promise<string[]> =>
		git.lines(["rev-list", "--reverse", "--topo-order", "--no-merges", "HEAD", `^${commit}`], { accept: [128] });
	const all = await since(start);
	const recent = agentCommits ? await since(tip) : all;
	return all.filter((commit) => agentCommits?.includes(commit) || (recent.includes(commit) && made.includes(commit)));
}

/** Warnings about work that the agent left on other branches or in the stash, where `apply` does not look. */
async function warnOfWorkElsewhere(git: Git, { branch }: Worktree, agentCommits: string[]): Promise<string[]> {
	const filter = ["--no-merged=HEAD", ...agentCommits.map((commit) => `--contains=${commit}`)];
	const listing = ["for-each-ref", "--format=%(refname:short)", ...filter, "refs/heads"];
	const others =
		agentCommits.length > 0 ? (await git.lines(listing, { accept: [128] })).filter((name) => name !== branch) : [];
	const stashes = await git.lines(["stash", "list", "--format=%gd %gs"]);
	const own = stashes.filter((line) => line.includes(` ${branch}:`)).map((line) => line.split(" ")[0]);
	return [
		others.length > 0 && `It left commits on other branches, which are not among its changes: ${others.join(", ")}`,
		own.length > 0 && `It stashed work, which is not among its changes: ${own.join(", ")}`,
	].filter((text) => text !== false);
}

/**
 * Creates a ref to a discarded worktree's last commit, so that git's garbage collection keeps the commit after the
 * branch is deleted.
 */
export async function keepDiscardedCommit(worktree: Worktree, sessionId: string): Promise<void> {
	await gitInUserCheckout(worktree).raw([
		"update-ref",
		`refs/pi-subagent/discarded/${sessionId}/${worktree.tip}`,
		worktree.tip,
	]);
}

export async function deleteDiscardedRefs(cwd: string, sessionId: string): Promise<void> {
	const git = new Git(cwd);
	const refs = await git.lines(["for-each-ref", "--format=%(refname)", `refs/pi-subagent/discarded/${sessionId}`]);
	for (const ref of refs) await git.raw(["update-ref", "-d", ref]);
}
