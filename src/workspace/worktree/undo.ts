/** Updates a worktree's trees after an `undo`, so that the next `apply` takes the right changes from it. */
import type { ArchivedWorktree } from "../../domain/worktree.ts";
import { ChangeArchive } from "../archive/archive.ts";
import { invertChange, squashChanges } from "../archive/change.ts";
import { mergeOntoTree } from "../archive/merge.ts";
import type { RawPath } from "../git/raw-paths.ts";
import type { JournalStep } from "../recording/journal.ts";

/**
 * After a whole undo, `apply` takes from the worktree all that differs from its base tree. Moves the applied changes
 * that the user had reverted by hand into that tree, so that they stay out.
 */
export async function worktreeAfterWholeUndo(
	worktree: ArchivedWorktree,
	reverted: RawPath[],
): Promise<ArchivedWorktree> {
	if (reverted.length === 0) return worktree;
	const { copy } = worktree;
	const [archive, paths] = [ChangeArchive.forCheckout(copy.home), new Set(reverted)];
	const changes = (await archive.diffTrees(copy.base, copy.applied)).filter(({ path }) => paths.has(path));
	return { ...worktree, copy: { ...copy, base: await archive.writeTreeOfSide(changes, "after", copy.base) } };
}

/**
 * Takes the changes of a partial undo out of the worktree's `applied` tree. A file in doubt counts as not applied,
 * which loses nothing: applying a change that is already in the user's files leaves them as they are.
 *
 * @param applied The tree with the work that was applied before the undo.
 * @param steps The steps that were `undone`, and those of `apply` that are still `present`.
 */
export async function worktreeAfterPartialUndo(
	worktree: ArchivedWorktree,
	applied: string,
	steps: { undone: JournalStep[]; present: JournalStep[] },
): Promise<ArchivedWorktree> {
	const { copy } = worktree;
	const archive = ChangeArchive.forCheckout(copy.home);
	const work = await archive.diffTrees(copy.base, applied);
	const undone = squashChanges(steps.undone.flatMap(({ changes }) => changes));
	const pathsOf = (changes: { path: RawPath }[]): Set<RawPath> => new Set(changes.map(({ path }) => path));
	const [inWork, inUndone] = [pathsOf(work), pathsOf(undone)];
	const inPresent = pathsOf(steps.present.flatMap(({ changes }) => changes));
	const hunks = undone.filter(({ path }) => inPresent.has(path) && inWork.has(path));
	const merged = await mergeOntoTree(archive, applied, hunks.map(invertChange));
	// Where `apply` followed a rename, the undone file has another name than the worktree's, so its origin is unknown.
	const hasUnknownOrigin = undone.some(({ path }) => !inWork.has(path));
	const takenOut = work.filter(({ path }) =>
		inPresent.has(path) ? merged.conflicts.has(path) : inUndone.has(path) || hasUnknownOrigin,
	);
	return {
		...worktree,
		copy: {
			...copy,
			applied: await archive.writeTreeOfSide(takenOut, "before", merged.tree),
			appliedBy: steps.present.at(-1)?.id ?? copy.appliedBy,
			partlyTakenTip: copy.tip,
		},
	};
}
