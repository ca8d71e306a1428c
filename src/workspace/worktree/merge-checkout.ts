/**
 * Merges the user's current files into a worktree after `apply` has hit a conflict, so that the agent can resolve the
 * conflict there. The user's files become the new base of the worktree's changes.
 */
import type { ArchivedWorktree } from "../../domain/worktree.ts";
import { ChangeArchive } from "../archive/archive.ts";
import { mergeOntoTree } from "../archive/merge.ts";
import { rawToText } from "../git/raw-paths.ts";
import { findRenameCandidates, planWorktreeApply } from "./apply.ts";
import { commitCheckoutFiles, returnToWorktreeBranch } from "./branch.ts";
import { snapshotCheckout } from "./create.ts";
import { appliedTreeOf, listUnappliedChanges, tryCommitWorkToBranch, updateWorktreeToTip } from "./work.ts";

/**
 * Merges the checkout's current files into the worktree, leaving conflict markers, and commits the result. The worktree
 * must have been saved with `saveWorktreeWork` first.
 */
export async function mergeCheckoutFiles(
	worktree: ArchivedWorktree,
	signal: AbortSignal,
): Promise<{ worktree: ArchivedWorktree; conflicts: string[] }> {
	const { root, copy } = worktree;
	const archive = ChangeArchive.forCheckout(copy.home);
	const snapshot = await snapshotCheckout({ root, home: copy.home }, signal);
	const update = await planWorktreeApply(
		worktree,
		await listUnappliedChanges(worktree),
		await findRenameCandidates(worktree, snapshot.tree),
	);
	// Add the files that the merge has read, because the snapshot omits any git-ignored file that an earlier `apply`
	// created.
	const checkout = await archive.writeTree(update.archived.files, snapshot.tree);
	const withWork = await archive.writeTreeOfSide(update.changes, "after", checkout);
	const takingOutEarlierWork = await archive.diffTrees(appliedTreeOf(worktree), copy.base);
	const withoutWork = (await mergeOntoTree(archive, checkout, takingOutEarlierWork)).tree;

	const commit = await commitCheckoutFiles(worktree, snapshot.tree, signal);
	const merged: ArchivedWorktree = {
		...worktree,
		start: commit,
		applied: commit,
		tip: commit,
		copy: {
			...copy,
			start: checkout,
			committed: checkout,
			applied: checkout,
			appliedBy: takingOutEarlierWork.length > 0 ? copy.appliedBy : undefined,
			base: withoutWork,
			tip: withWork,
			pulled: undefined,
			verifyFailure: undefined,
		},
	};
	await updateWorktreeToTip(merged, copy.tip);
	await returnToWorktreeBranch(merged);
	// Commit the merge, so that a `git checkout .` by the agent cannot revert the user's merged files.
	const committed = await tryCommitWorkToBranch(merged, "Merge the checkout's present files");
	return { worktree: committed.worktree, conflicts: update.conflicts.map(rawToText) };
}
