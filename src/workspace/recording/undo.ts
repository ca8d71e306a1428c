/** Undoes recorded steps in the user's files, and redoes steps that were undone. */
import { existsSync, mkdirSync } from "node:fs";
import type { ChangeArchive } from "../archive/archive.ts";
import { invertChange, squashChanges } from "../archive/change.ts";
import { describeMergeConflict, type MergeConflict } from "../archive/conflicts.ts";
import { UNDO_MERGE_LABEL } from "../archive/merge.ts";
import { type PlannedFileUpdate, planFileUpdate } from "../archive/plan-update.ts";
import { moveIgnoredPaths, writeFileUpdate } from "../archive/write.ts";
import { rawToText } from "../git/raw-paths.ts";
import { changeLayersOf, type StepHistory } from "./history.ts";

/**
 * The result of an `apply` or `undo`. If `conflict` is set, no file was written, unless the caller asked for conflict
 * markers.
 */
export interface ApplyOrUndoResult {
	conflict?: MergeConflict;
	/** The new paths of files that had been renamed, and that received a change made under their old name. */
	followed?: string[];
}

/**
 * Undoes or redoes the steps in `histories` by a three-way merge, which keeps edits made since. If any directory has a
 * conflict, no directory is written to, unless `withMarkers` is set.
 */
export function undoOrRedoSteps(
	histories: StepHistory[],
	direction: "undo" | "redo",
	withMarkers: boolean,
): Promise<ApplyOrUndoResult> {
	const archives = new Map(histories.map(({ timeline: { archive } }) => [archive.directory, archive]));
	const inOrder = [...archives.keys()].sort().flatMap((directory) => archives.get(directory) ?? []);
	return withLocks(inOrder, async () => {
		const plans: { history: StepHistory; update: PlannedFileUpdate; conflict?: MergeConflict }[] = [];
		for (const history of histories) {
			const update = await plan(history, direction);
			const hasConflict = update.conflicts.length > 0;
			plans.push({
				history,
				update,
				conflict: hasConflict ? await describeMergeConflict(history.timeline.archive, update) : undefined,
			});
		}
		const conflicts = plans.flatMap(({ conflict }) => conflict ?? []);
		const conflict = {
			files: conflicts.flatMap(({ files }) => files),
			hunks: conflicts.map(({ hunks }) => hunks).join("\n\n"),
		};
		const at = Date.now();
		for (const { history, update } of conflicts.length === 0 || withMarkers ? plans : []) {
			const { timeline, steps } = history;
			const forward = steps.flatMap((step) => step.carried ?? []);
			const moves = direction === "redo" ? forward : forward.map(({ from, to }) => ({ from: to, to: from })).reverse();
			const paths = [...[...update.changes, ...update.folders].map(({ path }) => path), ...moves.map(({ to }) => to)];
			await timeline.withoutAttribution(paths, async () => {
				await writeFileUpdate(timeline.archive, update);
				await moveIgnoredPaths(update, moves);
			});
			timeline.journal.setUndone(steps, direction === "undo" ? at : undefined);
		}
		const followed = plans.flatMap(({ update }) => update.followed.map(rawToText));
		return { conflict: conflicts.length > 0 ? conflict : undefined, followed };
	});
}

function plan(
	{ timeline: { archive, root }, steps }: StepHistory,
	direction: "undo" | "redo",
): Promise<PlannedFileUpdate> {
	if (direction === "undo" && steps.some(({ removedRoot }) => removedRoot)) mkdirSync(root, { recursive: true });
	if (!existsSync(root)) throw new Error(`Nothing was changed, because ${root}, where the changes were made, is gone.`);
	const layers = changeLayersOf(steps);
	const folders = squashChanges(steps.flatMap((step) => step.folders)).filter(({ before, after }) => before !== after);
	return planFileUpdate(
		archive,
		root,
		direction === "redo"
			? { layers, folders }
			: {
					layers: layers.map((layer) => layer.map(invertChange)).reverse(),
					folders: folders.map(invertChange),
					label: UNDO_MERGE_LABEL,
				},
	);
}

function withLocks<T>([first, ...rest]: ChangeArchive[], work: () => Promise<T>): Promise<T> {
	return first ? first.withLock(() => withLocks(rest, work)) : work();
}
