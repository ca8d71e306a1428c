/**
 * Reads and saves the changes in a worktree. The files on disk define the changes, whatever the agent has done to the
 * worktree's git index, HEAD or `.git`.
 */
import { existsSync } from "node:fs";
import { isAbsolute, join } from "node:path";
import { ARCHIVED_TREE_KEYS, type ArchivedWorktree } from "../../domain/worktree.ts";
import { logDebugError } from "../../util/debug.ts";
import { errorMessage, joinFirstItems } from "../../util/text.ts";
import { ChangeArchive } from "../archive/archive.ts";
import type { TreeEntryChange } from "../archive/change.ts";
import { planFileUpdate } from "../archive/plan-update.ts";
import { writeFileUpdate } from "../archive/write.ts";
import { Git } from "../git/git.ts";
import { rawToText, relativeRawPath } from "../git/raw-paths.ts";
import { ChangeJournal } from "../recording/journal.ts";
import { SESSION_REFS_PREFIX } from "../recording/prune-archives.ts";
import { DirectoryTracker } from "../tracker/tracker.ts";
import { commitWorkToBranch } from "./branch.ts";
import { correctForGitSideEffects, findMergedUserCommit, GIT_FILTER_TIMEOUT_MS } from "./git-effects.ts";
import { isGitUntouched, withGitStamp } from "./git-stamp.ts";
import { excludedPathFilterOf, listIgnoredPathsChangedByAgent } from "./ignored.ts";
import { archiveFilesChangedBetween } from "./rebuild-trees.ts";
import { branchRefOf, gitInUserCheckout, isLinkedWorktree } from "./registration.ts";
import { createCacheOrVenvPathFilter } from "./tool-folders.ts";

/** Whether the worktree's folder was completely created and still exists. */
export const isWorktreeReady = ({ path, copy }: ArchivedWorktree): boolean =>
	copy.readyAt !== undefined && existsSync(path);

/**
 * The git tree of the worktree's files with only the changes that are currently applied to the user's checkout. After
 * an `undo`, that is the tree without any of the changes.
 */
export function appliedTreeOf({ copy }: ArchivedWorktree): string {
	const isUndone =
		copy.appliedBy !== undefined &&
		new ChangeJournal(ChangeArchive.forCheckout(copy.home)).undoneTimes().has(copy.appliedBy);
	return isUndone ? copy.base : copy.applied;
}

export const listUnappliedChanges = (worktree: ArchivedWorktree): Promise<TreeEntryChange[]> =>
	ChangeArchive.forCheckout(worktree.copy.home).diffTrees(appliedTreeOf(worktree), worktree.copy.tip);

/**
 * The result of reading or saving a worktree's changes: the updated worktree record, and warnings for the call's
 * result.
 */
export interface WorktreeReadResult {
	worktree: ArchivedWorktree;
	/**
	 * The git tree of the files exactly as they are in the worktree's folder. The tree differs from `copy.tip` where a
	 * git command of the agent's removed some of the user's work. Absent if the folder was not read.
	 */
	treeOnDisk?: string;
	warnings: string[];
}

interface ReadOptions {
	/** The files that the agent's `edit` and `write` tools were used on. */
	edited?: string[];
	/**
	 * Set if no agent has run in the worktree since it was last saved. If most files are missing, someone was then
	 * deleting the folder, and the deletions are not the agent's changes.
	 */
	isIdle?: boolean;
}

/**
 * Reads the worktree's current files into the archive. Nothing in the worktree is modified, so this is safe while the
 * agent is running.
 */
export async function readWorktreeWork(
	worktree: ArchivedWorktree,
	{ edited = [], isIdle }: ReadOptions = {},
): Promise<WorktreeReadResult> {
	if (!isWorktreeReady(worktree)) return { worktree: await readWorkFromBranch(worktree), warnings: [] };
	const { path, copy } = worktree;
	const archive = ChangeArchive.forCheckout(copy.home);
	const found = await archive.withLock(async () => {
		const tracker = new DirectoryTracker(archive, path, "work");
		await tracker.startFrom(copy.tip, isGitUntouched(worktree));
		const filters = { isExcluded: excludedPathFilterOf(worktree), isAlsoIgnored: createCacheOrVenvPathFilter(path) };
		return tracker.snapshot({ rules: "strict", keepsTracked: true, ...filters });
	});
	if (isIdle && (await isHalfDeleted(archive, copy.tip, found.tree))) {
		const saved = await readWorkFromBranch(worktree);
		return { worktree: { ...saved, copy: { ...saved.copy, readyAt: undefined } }, warnings: [] };
	}
	const unreadable = found.skipped.map(([file]) => rawToText(file));
	const known = [...(worktree.ignored ?? []), ...edited].filter((file) => !isAbsolute(file));
	const made = listIgnoredPathsChangedByAgent(
		worktree,
		found.ignored,
		known.map((file) => relativeRawPath(join(path, file), path)),
	);
	const uncorrected = {
		...worktree,
		ignored: [...new Set([...made, ...unreadable])],
		copy: { ...copy, tip: found.tree },
	};
	const { worktree: corrected, warnings } = await correctForGitSideEffects(uncorrected, archive);
	if (unreadable.length > 0)
		warnings.push(`These files cannot be read, so they are not among its changes: ${joinFirstItems(unreadable, 10)}`);
	return { worktree: corrected, treeOnDisk: found.tree, warnings };
}

/**
 * Whether more than half of the saved files are missing and nothing else has changed. That pattern means that someone
 * was deleting the worktree's folder, so the deletions must not be applied.
 */
async function isHalfDeleted(archive: ChangeArchive, saved: string, treeOnDisk: string): Promise<boolean> {
	const changes = await archive.diffTrees(saved, treeOnDisk);
	if (changes.length < 2 || changes.some(({ after }) => after)) return false;
	return changes.length * 2 > (await archive.listTree(saved)).size;
}

/**
 * Reconstructs the changes of a worktree whose folder is gone, from its last saved tree and any later commits on its
 * branch.
 */
async function readWorkFromBranch(worktree: ArchivedWorktree): Promise<ArchivedWorktree> {
	const { copy } = worktree;
	const git = gitInUserCheckout(worktree, AbortSignal.timeout(GIT_FILTER_TIMEOUT_MS));
	const tip = copy.readyAt === undefined ? undefined : await git.resolve(branchRefOf(worktree));
	if (!tip || tip === worktree.tip) return { ...worktree, ignored: undefined };
	const archive = ChangeArchive.forCheckout(copy.home);
	const tree = await archive.writeTree(await archiveFilesChangedBetween(git, archive, worktree.tip, tip), copy.tip);
	return { ...worktree, ignored: undefined, tip, copy: { ...copy, tip: tree, committed: tree } };
}

/**
 * Reads the worktree's changes into the archive, and commits them to its branch. All of the run's processes must have
 * exited.
 */
export async function saveWorktreeWork(
	before: ArchivedWorktree,
	{ sessionId, message, ...options }: { sessionId: string; message: string } & ReadOptions,
): Promise<WorktreeReadResult> {
	const { worktree, treeOnDisk, warnings } = await readWorktreeWork(before, options);
	const { tip, committed: committedTree } = before.copy;
	if (treeOnDisk === tip && committedTree === tip && isGitUntouched(worktree)) return { worktree, warnings };
	await pinWorktreeTrees(worktree, sessionId);
	if (!treeOnDisk) return { worktree, warnings };
	await updateWorktreeToTip(worktree, treeOnDisk);
	const committed = await tryCommitWorkToBranch(worktree, message);
	return { worktree: committed.worktree, warnings: [...warnings, ...committed.warnings] };
}

/**
 * Commits the worktree's files, which must match the tree `copy.tip`, to its branch. A failure is only a warning,
 * because `diff` and `apply` read the archive and not the branch.
 */
export async function tryCommitWorkToBranch(worktree: ArchivedWorktree, message: string): Promise<WorktreeReadResult> {
	try {
		const isUntouched = isGitUntouched(worktree);
		const { tip, warnings, hasOmissions, agentCommits } = await commitWorkToBranch(worktree, message, isUntouched);
		// Recompute `pulled` after committing. If the agent merged the user's commits and then backed out, the new commit
		// has them as ancestors without containing their changes.
		const pulled =
			!isUntouched && (await isLinkedWorktree(worktree)) ? await findMergedUserCommit(worktree) : worktree.copy.pulled;
		const copy = { ...worktree.copy, committed: worktree.copy.tip, hasOmissions, pulled };
		// The stamp stands for git's usual state. The next save has to look again at any other.
		const saved = { ...worktree, tip, agentCommits, copy };
		return {
			worktree: warnings.length > 0 || (!isUntouched && !(await isAtSavedCommit(saved))) ? saved : withGitStamp(saved),
			warnings,
		};
	} catch (error) {
		logDebugError(`committing to ${worktree.branch}`, error);
		const warning = `Its work could not be committed to its branch, but diff and apply have it: ${errorMessage(error)}`;
		return { worktree, warnings: [warning] };
	}
}

/** Whether the worktree's HEAD is the saved commit, with no merge in progress. */
async function isAtSavedCommit({ path, tip }: ArchivedWorktree): Promise<boolean> {
	const found = await new Git(path).lines(["cat-file", "--batch-check=%(objectname)"], {
		input: "HEAD\nMERGE_HEAD\n",
		accept: [128],
	});
	return found.join() === `${tip},MERGE_HEAD missing`;
}

/** Rewrites the files in the worktree's folder, which match the git tree `from`, to match the tree `copy.tip`. */
export async function updateWorktreeToTip({ path, copy }: ArchivedWorktree, from: string): Promise<void> {
	if (from === copy.tip) return;
	const archive = ChangeArchive.forCheckout(copy.home);
	const layers = [await archive.diffTrees(from, copy.tip)];
	await writeFileUpdate(archive, await planFileUpdate(archive, path, { layers, folders: [] }));
}

/**
 * Points the session's ref in the archive at the worktree's git trees, so that they are kept until the session is
 * pruned.
 */
export async function pinWorktreeTrees({ copy }: ArchivedWorktree, sessionId: string): Promise<void> {
	const { git } = ChangeArchive.forCheckout(copy.home);
	const holder = await git.text(["mktree"], {
		input: ARCHIVED_TREE_KEYS.map((name) => `040000 tree ${copy[name]}\t${name}\n`).join(""),
	});
	await git.raw(["update-ref", `${SESSION_REFS_PREFIX}/${sessionId}`, holder]);
}
