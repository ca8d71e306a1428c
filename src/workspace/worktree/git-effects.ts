/**
 * Keeps the side effects of an agent's git commands (checkout, merge, sparse checkout, filters) from counting as the
 * agent's own changes. Each correction takes a worktree whose tree `copy.tip` matches the files on disk, and adjusts
 * the worktree's trees for one kind of side effect.
 */
import type { ArchivedWorktree } from "../../domain/worktree.ts";
import { joinFirstItems } from "../../util/text.ts";
import type { ChangeArchive } from "../archive/archive.ts";
import type { TreeEntryChange } from "../archive/change.ts";
import { mergeOntoTree } from "../archive/merge.ts";
import { Git } from "../git/git.ts";
import { rawToText } from "../git/raw-paths.ts";
import { isGitUntouched } from "./git-stamp.ts";
import { archiveFilesChangedBetween } from "./rebuild-trees.ts";
import { isLinkedWorktree } from "./registration.ts";

/** The time limit for reading a worktree with git commands that may run the repository's filters, which can hang. */
export const GIT_FILTER_TIMEOUT_MS = 60_000;
/**
 * The most files, and the largest file, to check for lines stripped by a git clean filter. Such filters are used on
 * text files of modest size.
 */
const MAX_FILTERED = { files: 200, bytes: 50e6 };

interface CorrectionContext {
	archive: ChangeArchive;
	/** A git runner in the worktree's folder. */
	git: Git;
	head: string;
}

export interface CorrectedWorktree {
	worktree: ArchivedWorktree;
	warnings: string[];
}

/** Adjusts a worktree's trees so that the side effects of the agent's git commands do not count as its changes. */
export async function correctForGitSideEffects(
	uncorrected: ArchivedWorktree,
	archive: ChangeArchive,
): Promise<CorrectedWorktree> {
	const git = new Git(uncorrected.path, AbortSignal.timeout(GIT_FILTER_TIMEOUT_MS));
	// `git show HEAD:file > file` drops the lines that a filter strips, and changes none of git's own files.
	if (isGitUntouched(uncorrected)) {
		const isSaved = uncorrected.copy.tip === uncorrected.copy.committed;
		const restored = isSaved
			? undefined
			: await correctForCleanFilters(uncorrected, { archive, git, head: uncorrected.tip });
		return restored ?? { worktree: uncorrected, warnings: [] };
	}
	const head = (await isLinkedWorktree(uncorrected)) ? await git.resolve("HEAD") : undefined;
	let corrected: CorrectedWorktree = { worktree: uncorrected, warnings: [] };
	for (const correct of head
		? [correctForSwitch, correctForUserCommits, correctForSparseCheckout, correctForCleanFilters, detectAgentMerge]
		: []) {
		const next = await correct(corrected.worktree, { archive, git, head: head ?? "" });
		if (next) corrected = { worktree: next.worktree, warnings: [...corrected.warnings, ...next.warnings] };
	}
	return corrected;
}

/**
 * Handles an agent that checked out a commit without the user's uncommitted work. The agent did not mean to delete that
 * work, so the work is merged back into the worktree's tree.
 */
async function correctForSwitch(
	worktree: ArchivedWorktree,
	{ archive, git, head }: CorrectionContext,
): Promise<CorrectedWorktree | undefined> {
	const { start, copy } = worktree;
	const shared = head === start ? start : await mergeBase(git, start, head);
	if (!shared || shared === start || !(await hasSwitched(git))) return undefined;

	const sharedTree = await archive.writeTree(await archiveFilesChangedBetween(git, archive, start, shared), copy.start);
	const leftBehind = await archive.diffTrees(sharedTree, copy.start);
	const { tree: tip, conflicts } = await mergeOntoTree(archive, copy.tip, leftBehind);
	// If the user's missing work conflicts with the agent's version of a file, the agent's version is not based on the
	// user's. `apply` must then merge the two from their common ancestor.
	const alreadyApplied = new Set((await archive.diffTrees(copy.start, copy.applied)).map(({ path }) => path));
	const contested = leftBehind.filter(({ path }) => conflicts.has(path) && !alreadyApplied.has(path));
	const [applied, base] = await Promise.all([
		archive.writeTreeOfSide(contested, "before", copy.applied),
		archive.writeTreeOfSide(contested, "before", copy.base),
	]);
	return {
		worktree: { ...worktree, copy: { ...copy, tip, applied, base } },
		warnings: [
			"It moved to a commit that is not based on your work as it was, so the changes may hold more than its own. Read the diff first.",
		],
	};
}

/**
 * Whether HEAD left the worktree's start commit by some means other than `git commit --amend`. An amend also drops that
 * commit from the history, but keeps all of its files.
 */
async function hasSwitched(git: Git): Promise<boolean> {
	const log = await reflog(git);
	const isAmend = (line: string): boolean => line.startsWith("commit (amend)");
	return !log.some(isAmend) || log.some((line) => /^(checkout|rebase|pull|reset: moving to (?!HEAD$))/.test(line));
}

/**
 * Handles an agent that merged or rebased onto the user's newer commits. The changes of those commits are the user's,
 * so they are added to the worktree's base and do not count as the agent's.
 */
async function correctForUserCommits(
	worktree: ArchivedWorktree,
	{ archive, git, head }: CorrectionContext,
): Promise<CorrectedWorktree | undefined> {
	const { start, copy } = worktree;
	const pulled = await findMergedUserCommit(worktree, head);
	if (pulled === copy.pulled) return undefined;

	const commonAncestor = await mergeBase(git, start, pulled ?? copy.pulled ?? start);
	const [from, to] = [copy.pulled ?? commonAncestor, pulled ?? commonAncestor];
	if (!from || !to) return undefined;
	const [before, after] = [
		await archiveFilesChangedBetween(git, archive, to, from),
		await archiveFilesChangedBetween(git, archive, from, to),
	];
	const changes = [...after].map(([path, entry]) => ({ path, before: before.get(path), after: entry }));
	// A conflict here means that the user committed their uncommitted work with further changes. The version in the
	// user's commit is then the common base of both sides.
	const mergeInto = async (tree: string): Promise<string> => {
		const merged = await mergeOntoTree(archive, tree, changes);
		return archive.writeTreeOfSide(
			changes.filter(({ path }) => merged.conflicts.has(path)),
			"after",
			merged.tree,
		);
	};
	const [applied, base] = [await mergeInto(copy.applied), await mergeInto(copy.base)];
	return { worktree: { ...worktree, copy: { ...copy, pulled, applied, base } }, warnings: [] };
}

/**
 * Finds the newest commit of the user's that the agent has merged or rebased onto: a commit reachable from the
 * worktree's HEAD or MERGE_HEAD, but not from its start commit.
 */
export async function findMergedUserCommit(
	{ path, root, start, copy }: ArchivedWorktree,
	knownHead?: string,
): Promise<string | undefined> {
	const git = new Git(path);
	const heads = (await git.resolve("MERGE_HEAD")) ? ["HEAD", "MERGE_HEAD"] : ["HEAD"];
	if (heads.length === 1 && knownHead === start) return undefined;
	const usersHead = await new Git(root).resolve("HEAD").catch(() => undefined);
	if (usersHead === start && !copy.pulled) return undefined;
	const pairs = heads.flatMap((head) =>
		[usersHead, copy.pulled].flatMap((commit) => (commit ? [[head, commit] as const] : [])),
	);
	const shared = (await Promise.all(pairs.map(([head, commit]) => mergeBase(git, head, commit)))).filter(Boolean);
	return (await git.lines(["merge-base", "--independent", start, ...shared])).find((commit) => commit !== start);
}

/**
 * Handles an agent that made the worktree a sparse checkout. The files that git removed from the folder do not count as
 * deleted.
 */
async function correctForSparseCheckout(
	worktree: ArchivedWorktree,
	{ archive, git }: CorrectionContext,
): Promise<CorrectedWorktree | undefined> {
	const { copy } = worktree;
	const missing = (await archive.diffTrees(copy.committed, copy.tip)).filter(({ after }) => !after);
	if (missing.length === 0) return undefined;
	const rows = new Set(await git.list(["ls-files", "-t", "-z"], { accept: [128] }));
	const hidden = missing.filter(({ path }) => rows.has(`S ${path}`));
	if (hidden.length === 0) return undefined;
	return {
		worktree: { ...worktree, copy: { ...copy, tip: await archive.writeTreeOfSide(hidden, "before", copy.tip) } },
		warnings: [],
	};
}

/**
 * Sets `hadMarkers` if the agent ran a git merge, cherry-pick or rebase. Conflict markers in its files are then treated
 * as unresolved conflicts, and not as intended content such as test data.
 */
async function detectAgentMerge(
	worktree: ArchivedWorktree,
	{ git }: CorrectionContext,
): Promise<CorrectedWorktree | undefined> {
	const [log, unmerged] = await Promise.all([reflog(git), git.raw(["ls-files", "--unmerged"], { accept: [128] })]);
	const hasMerged = unmerged !== "" || log.some((line) => /^(commit \((merge|cherry-pick)|rebase)/.test(line));
	return hasMerged
		? { worktree: { ...worktree, copy: { ...worktree.copy, hadMarkers: true } }, warnings: [] }
		: undefined;
}

/**
 * Restores lines that a git clean filter stripped. When git rewrites a file from a commit, as `git stash` does, the
 * file loses the lines that the filter keeps out of commits, although the agent did not delete them.
 */
async function correctForCleanFilters(
	worktree: ArchivedWorktree,
	{ archive, git }: CorrectionContext,
): Promise<CorrectedWorktree | undefined> {
	const { start, copy } = worktree;
	const modified = (await archive.diffTrees(copy.start, copy.tip)).filter(({ before, after }) => before && after);
	if (modified.length === 0) return undefined;
	const input = modified.map(({ path }) => path);
	const attributes = await git.raw(["check-attr", "-z", "--stdin", "filter"], { input, accept: [128] });
	const rows = [...attributes.matchAll(/([^\0]+)\0filter\0([^\0]*)\0/g)];
	const filtered = new Set(
		rows.filter(([, , value]) => !/^un(specified|set)$/.test(value ?? "")).map(([, path]) => path),
	);
	if (filtered.size === 0) return undefined;

	const committed = [
		...(await git.raw(["ls-tree", "-r", "-l", "-z", start])).matchAll(/\d+ blob (\w+) +(\d+)\t([^\0]+)\0/g),
	]
		.filter(([, , size, path]) => filtered.has(path) && Number(size) <= MAX_FILTERED.bytes)
		.slice(0, MAX_FILTERED.files);
	const originals = new Map(modified.map(({ path, before }) => [path, before]));
	const stripped: TreeEntryChange[] = [];
	for (const [, blob = "", , path = ""] of committed) {
		const oid = await archive.git.text(["hash-object", "-w", "--stdin"], {
			input: await git.raw(["cat-file", "blob", blob]),
		});
		const original = originals.get(path);
		if (original && original.oid !== oid) stripped.push({ path, before: { ...original, oid }, after: original });
	}
	const { tree: tip } = await mergeOntoTree(archive, copy.tip, stripped);
	const restored = (await archive.diffTrees(copy.tip, tip)).map(({ path }) => rawToText(path));
	if (restored.length === 0) return undefined;
	return {
		worktree: { ...worktree, copy: { ...copy, tip } },
		warnings: [
			`Lines that a git filter strips were missing, and have been put back, in ${joinFirstItems(restored, 10)}`,
		],
	};
}

const reflog = (git: Git): Promise<string[]> =>
	git.lines(["log", "--walk-reflogs", "--no-show-signature", "--format=%gs", "HEAD"], { accept: [128] });

const mergeBase = (git: Git, one: string, other: string): Promise<string> =>
	git.text(["merge-base", one, other], { accept: [1, 128] });
