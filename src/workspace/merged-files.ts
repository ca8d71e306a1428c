/** Computes the files that the checkout would have after an `apply`, without writing to the checkout. */
import type { RecordedDirectory } from "../domain/changes.ts";
import { ChangeArchive } from "./archive/archive.ts";
import type { PlannedFileUpdate } from "./archive/plan-update.ts";
import type { RawPath } from "./git/raw-paths.ts";
import { planUndoOrRedo } from "./recording/undo.ts";
import type { SessionWork } from "./session-work.ts";
import type { DirectorySnapshot } from "./tracker/tracker.ts";
import { findRenameCandidates, mayFollowRenames, planWorktreeApply } from "./worktree/apply.ts";
import { snapshotCheckout } from "./worktree/create.ts";

export interface MergedFiles {
	/** The archive's git tree of the user's files, without the work. */
	checkoutTree: string;
	/** The user's files together with the work, from which a worktree can be made. */
	merged: DirectorySnapshot;
	/** The files that `apply` would write or remove. */
	paths: Set<RawPath>;
}

/** Merges the work that `apply` would take with the present files of `target`. Resolves with undefined on a conflict. */
export async function mergeWorkAwayFromCheckout(
	work: SessionWork,
	target: RecordedDirectory,
	signal?: AbortSignal,
): Promise<MergedFiles | undefined> {
	const { root, home } = target;
	const snapshot = await snapshotCheckout(target, signal);
	const updates: PlannedFileUpdate[] = [];
	for (const history of work.steps.toRedo().filter(({ timeline }) => timeline.root === root))
		updates.push(await planUndoOrRedo(history, "redo"));
	if (work.worktree) {
		const [worktree, changes] = [{ ...work.worktree, root }, await work.unappliedWorktreeChanges()];
		const renamed = mayFollowRenames(root, changes) ? await findRenameCandidates(worktree, snapshot.tree) : [];
		updates.push(await planWorktreeApply(worktree, changes, renamed));
	}
	if (updates.some(({ conflicts }) => conflicts.length > 0)) return undefined;
	const changes = updates.flatMap((update) => update.changes);
	const paths = new Set(changes.map(({ path }) => path));
	// Each update was planned against the same files, so two that write one file do not show what `apply` would leave.
	if (paths.size < changes.length)
		throw new Error(
			"Its work cannot be verified, because an earlier worktree of it changed the same files. Apply it without.",
		);
	const removedFolders = new Set(
		updates.flatMap(({ folders }) => folders.filter(({ after }) => after === undefined).map(({ path }) => path)),
	);
	const merged = {
		...snapshot,
		tree: await ChangeArchive.forCheckout(home).writeTreeOfSide(changes, "after", snapshot.tree),
		folders: snapshot.folders.filter(([path]) => !removedFolders.has(path)),
		modes: snapshot.modes.filter(([path]) => !paths.has(path)),
	};
	return { checkoutTree: snapshot.tree, merged, paths };
}

/** The files of `target` that differ now from the archive's git tree `tree`. */
export async function listFilesChangedSince(tree: string, target: RecordedDirectory): Promise<RawPath[]> {
	const now = await snapshotCheckout(target);
	return (await ChangeArchive.forCheckout(target.home).diffTrees(tree, now.tree)).map(({ path }) => path);
}
