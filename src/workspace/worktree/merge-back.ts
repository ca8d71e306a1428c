/** The way out of a conflict: the user's present files are merged into the worktree, and become what its work is based on. */
import type { CopiedWorktree } from "../../domain/worktree.ts";
import { Archive } from "../archive/archive.ts";
import { mergeOntoTree } from "../archive/merge.ts";
import { textOf } from "../git/raw-paths.ts";
import { newcomersIn, planApply } from "./apply.ts";
import { commitCheckout, returnToBranch } from "./branch.ts";
import { snapshotOf } from "./check-out.ts";
import { commitFolder, givenTree, moveFolder, unappliedChanges } from "./work.ts";

/** The worktree must be saved. */
export async function mergeCheckoutIn(
	worktree: CopiedWorktree,
	signal: AbortSignal,
): Promise<{ worktree: CopiedWorktree; conflicts: string[] }> {
	const { root, copy } = worktree;
	const archive = Archive.of(copy.home);
	const snapshot = await snapshotOf({ root, home: copy.home }, signal);
	const update = await planApply(
		worktree,
		await unappliedChanges(worktree),
		await newcomersIn(worktree, snapshot.tree),
	);
	// The snapshot lacks an ignored file that an earlier apply brought.
	const checkout = await archive.treeOf(update.reading.files, snapshot.tree);
	const withWork = await archive.sideOf(update.changes, "after", checkout);
	const takingOutEarlierWork = await archive.compare(givenTree(worktree), copy.base);
	const withoutWork = (await mergeOntoTree(archive, checkout, takingOutEarlierWork)).tree;

	const commit = await commitCheckout(worktree, snapshot.tree, signal);
	const merged: CopiedWorktree = {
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
		},
	};
	await moveFolder(merged, copy.tip);
	await returnToBranch(merged);
	// Once it is committed, no `git checkout .` of the agent's can take the user's files out again.
	const committed = await commitFolder(merged, "Merge the checkout's present files");
	return { worktree: committed.worktree, conflicts: update.conflicts.map(textOf) };
}
