/** Undoes recorded steps in the user's files, and redoes steps that were undone. */
import { existsSync, mkdirSync } from "node:fs";
import type { ChangeArchive } from "../archive/archive.ts";
import { invertChange, invertMove, type PathMove, pathAfterMove, squashChanges } from "../archive/change.ts";
import { describeMergeConflict, type MergeConflict } from "../archive/conflicts.ts";
import { UNDO_MERGE_LABEL } from "../archive/merge.ts";
import { type PlannedFileUpdate, planFileUpdate } from "../archive/plan-update.ts";
import { moveIgnoredPaths, NothingWrittenError, writeFileUpdate } from "../archive/write.ts";
import { lstatRawPath, rawToText } from "../git/raw-paths.ts";
import { changeLayersOf, type StepHistory } from "./history.ts";
import { type JournalStep, movesOfStep } from "./journal.ts";
import type { UndoScope } from "./undo-scope.ts";

/**
 * The result of an `apply` or `undo`. If `conflict` is set, no file was written, unless the caller asked for conflict
 * markers.
 */
export interface ApplyOrUndoResult {
	conflict?: MergeConflict;
	/** The new paths of files that had been renamed, and that received a change made under their old name. */
	followed?: string[];
	/** The ignored files and nested `.git`s that were not moved, because something else is at their destination. */
	unmoved?: string[];
}

/** Steps to undo or redo, and the new files that the undo writes beside those that it leaves. */
type StepsToWrite = StepHistory & Partial<Pick<UndoScope, "copies">>;

/**
 * Undoes or redoes the steps in `histories` by a three-way merge, which keeps edits made since. If any directory has a
 * conflict, no directory is written to, unless `withMarkers` is set.
 */
export function undoOrRedoSteps(
	histories: StepsToWrite[],
	direction: "undo" | "redo",
	withMarkers: boolean,
): Promise<ApplyOrUndoResult> {
	const archives = new Map(histories.map(({ timeline: { archive } }) => [archive.directory, archive]));
	const inOrder = [...archives.keys()].sort().flatMap((directory) => archives.get(directory) ?? []);
	return withLocks(inOrder, async () => {
		const plans: { history: StepHistory; update: PlannedFileUpdate; conflict?: MergeConflict }[] = [];
		for (const history of histories) {
			const update = await planUndoOrRedo(history, direction);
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
			unmerged: conflicts.flatMap(({ unmerged }) => unmerged),
			hunks: conflicts.map(({ hunks }) => hunks).join("\n\n"),
		};
		const at = Date.now();
		const unmoved: string[] = [];
		for (const { history, update } of conflicts.length === 0 || withMarkers ? plans : []) {
			const { timeline, steps } = history;
			const forward = steps.flatMap(movesOfStep);
			const moves = direction === "redo" ? forward : forward.map(invertMove).reverse();
			const paths = [...[...update.changes, ...update.folders].map(({ path }) => path), ...moves.map(({ to }) => to)];
			timeline.journal.saveSplits(steps.flatMap(({ id }) => history.splits?.get(id) ?? []));
			const begun = timeline.journal.leftOutPaths();
			const wasInterrupted = steps.some(({ id }) => begun.has(id));
			if (direction === "undo") timeline.journal.setLeftOut(steps, history.leftOut);
			await timeline.withoutAttribution(paths, async () => {
				await writeFileUpdate(timeline.archive, update).catch((error: unknown) => {
					const isFirstAttempt = direction === "undo" && !wasInterrupted;
					if (error instanceof NothingWrittenError && isFirstAttempt) timeline.journal.setLeftOut(steps, undefined);
					throw error;
				});
				const blocked = await moveIgnoredPaths(update, moves);
				unmoved.push(...blocked.map(({ from, to }) => `${rawToText(from)} (to ${rawToText(to)})`));
			});
			timeline.journal.setUndone(steps, direction === "undo" ? at : undefined);
			if (direction === "redo") timeline.journal.setLeftOut(steps, undefined);
		}
		const followed = plans.flatMap(({ update }) => update.followed.map(rawToText));
		return { conflict: conflicts.length > 0 ? conflict : undefined, followed, unmoved };
	});
}

/** Computes what an undo or redo of one directory's steps would write there. */
export function planUndoOrRedo(
	{ timeline: { archive, root }, steps, copies = [] }: StepsToWrite,
	direction: "undo" | "redo",
): Promise<PlannedFileUpdate> {
	if (direction === "undo" && steps.some(({ removedRoot }) => removedRoot)) mkdirSync(root, { recursive: true });
	if (!existsSync(root)) throw new Error(`Nothing was changed, because ${root}, where the changes were made, is gone.`);
	const layers = changeLayersOf(direction === "redo" ? withPathsBeforeMoves(root, steps) : steps);
	const folders = squashChanges(steps.flatMap((step) => step.folders)).filter(({ before, after }) => before !== after);
	return planFileUpdate(
		archive,
		root,
		direction === "redo"
			? { layers, folders }
			: {
					layers: [...layers.map((layer) => layer.map(invertChange)).reverse(), copies],
					folders: folders.map(invertChange),
					label: UNDO_MERGE_LABEL,
				},
	);
}

/**
 * A redo writes files first and moves ignored paths afterwards. So a change that a later step made to a moved file is
 * written at the path to which the undo has moved that file back.
 */
function withPathsBeforeMoves(root: string, steps: JournalStep[]): JournalStep[] {
	const movedBack: PathMove[] = [];
	return steps.map((step) => {
		const changes = step.changes.map((change) => ({
			...change,
			path: movedBack.reduceRight(pathAfterMove, change.path),
		}));
		movedBack.push(...(step.carried ?? []).filter(({ to }) => !lstatRawPath(root, to)).map(invertMove));
		return { ...step, changes };
	});
}

function withLocks<T>([first, ...rest]: ChangeArchive[], work: () => Promise<T>): Promise<T> {
	return first ? first.withLock(() => withLocks(rest, work)) : work();
}
