/**
 * Splits recorded steps for an `undo` or `apply` of only a part of a session's changes. The selected part becomes steps
 * of its own, which are then undone or redone like any others.
 */
import { randomUUID } from "node:crypto";
import { changesContentOrMode, type PathMove, squashChanges, type TreeEntryChange } from "../archive/change.ts";
import { ancestorFoldersOf, type RawPath, rawToText } from "../git/raw-paths.ts";
import { type StepHistory, stepWithoutPaths } from "./history.ts";
import { isUndoableStep, type JournalStep, movesOfStep, type StepSplit } from "./journal.ts";

/** Where a change was made: the recorded directory, and the step. A worktree's unapplied changes have no step. */
export interface ChangeOrigin {
	root: string;
	step?: JournalStep;
}

/** The part of a session's changes that one `undo` or `apply` takes. */
export interface WorkSelection {
	/**
	 * How much of one file's change is selected: all of it, or undefined for none. To select some hunks, an `apply` gets
	 * a change that ends at an intermediate version of the file, and an `undo` gets one that starts from such a version.
	 */
	partOf(change: TreeEntryChange, origin: ChangeOrigin): TreeEntryChange | undefined;
	/** Whether a changed folder, or a moved path that is not archived, is selected. */
	covers(path: RawPath, origin: ChangeOrigin): boolean;
}

/** Selects all that has changed at the paths, or in the steps, for which `covers` is true. */
export const selectWhere = (covers: WorkSelection["covers"]): WorkSelection => ({
	covers,
	partOf: (change, origin) => (covers(change.path, origin) ? change : undefined),
});

/** A selection without some files, whose paths are given as a merge conflict lists them. */
export const selectAllBut = (selection: WorkSelection, files: string[]): WorkSelection => ({
	covers: (path, origin) => !files.includes(rawToText(path)) && selection.covers(path, origin),
	partOf: (change, origin) => (files.includes(rawToText(change.path)) ? undefined : selection.partOf(change, origin)),
});

/**
 * Splits, in memory, each step that `action` could take. The keys of the result's `splits` are the IDs of the selected
 * steps.
 *
 * @param sessionId The session whose steps `history` has.
 */
export function splitStepHistory(
	history: StepHistory,
	sessionId: string,
	action: "apply" | "undo",
	selection: WorkSelection,
): StepHistory {
	const { root, journal } = history.timeline;
	const [undone, leftOut] = [new Map(history.undone), new Map(history.leftOut)];
	// An undone step in `history` lacks the changes that its undo left out, and the journal must keep those.
	const stored = new Map(journal.read(sessionId).map((step) => [step.id, step]));
	const candidates = history.steps
		.filter((step) => (action === "apply" ? undone.has(step.id) : isUndoableStep(step) && !undone.has(step.id)))
		.flatMap(({ id }) => stored.get(id) ?? []);
	const parents = addedOrRemovedParentsOf(candidates, root, selection);
	const splits = new Map<string, StepSplit>();
	for (const step of candidates) {
		const { selected, rest } = splitStep(step, root, action, selection, parents);
		// A step with no effect only notes which unrecorded content the run destroyed. A later undo must still see that
		// note, so the step stays with the changes that are in the user's files.
		if (hasEffect(step) ? !hasEffect(selected) : action === "undo") continue;
		// The part that ends up undone keeps the ID, since a worktree's record that names it must not claim to be applied.
		const inFiles = action === "undo" ? rest : selected;
		if (hasEffect(rest)) inFiles.id = randomUUID();
		const parts = !hasEffect(rest) ? [selected] : action === "undo" ? [rest, selected] : [selected, rest];
		splits.set(selected.id, { id: step.id, parts });
		const [undoneAt, leftOutPaths] = [undone.get(step.id), leftOut.get(step.id)];
		if (undoneAt !== undefined) undone.set(inFiles.id, undoneAt);
		if (leftOutPaths) leftOut.set(inFiles.id, leftOutPaths);
	}
	const partsById = new Map([...splits.values()].map(({ id, parts }) => [id, parts]));
	const steps = history.steps
		.flatMap((step) => partsById.get(step.id) ?? step)
		.map((step) => (undone.has(step.id) ? stepWithoutPaths(step, leftOut.get(step.id)) : step));
	return { ...history, steps, undone, leftOut, splits };
}

const hasEffect = (step: JournalStep): boolean =>
	step.changes.length + step.folders.length + movesOfStep(step).length > 0;

/**
 * The folders around the selected files that the steps created or removed. Both parts of a step keep the changes of such
 * a folder, because it has to come with its first file and go with its last, whichever part has that file.
 */
function addedOrRemovedParentsOf(steps: JournalStep[], root: string, selection: WorkSelection): Set<RawPath> {
	const selected = steps.flatMap((step) => [
		...step.changes.filter((change) => selection.partOf(change, { root, step })),
		...step.folders.filter(({ path }) => selection.covers(path, { root, step })),
	]);
	const parents = new Set(selected.flatMap(({ path }) => ancestorFoldersOf(path)));
	return new Set(
		squashChanges(steps.flatMap(({ folders }) => folders))
			.filter(({ path, before, after }) => parents.has(path) && (before === undefined) !== (after === undefined))
			.map(({ path }) => path),
	);
}

function splitStep(
	step: JournalStep,
	root: string,
	action: "apply" | "undo",
	selection: WorkSelection,
	parents: Set<RawPath>,
): { selected: JournalStep; rest: JournalStep } {
	const covers = (path: RawPath): boolean => selection.covers(path, { root, step });
	const cuts = step.changes.map((change) => ({ change, part: selection.partOf(change, { root, step }) }));
	const remainders = cuts.flatMap(({ change, part }) => {
		if (!part) return change;
		const remainder = action === "undo" ? { ...change, after: part.before } : { ...change, before: part.after };
		return changesContentOrMode(remainder) ? remainder : [];
	});
	const partWith = (isSelected: boolean, changes: TreeEntryChange[]): JournalStep => {
		const hasMove = ({ from, to }: PathMove): boolean => (covers(from) || covers(to)) === isSelected;
		const folders = step.folders.filter(({ path }) => covers(path) === isSelected || (isSelected && parents.has(path)));
		const [carried, carriedGit] = [step.carried?.filter(hasMove), step.carriedGit?.filter(hasMove)];
		return { ...step, isPart: true, changes, folders, carried, carriedGit };
	};
	return {
		selected: partWith(
			true,
			cuts.flatMap(({ part }) => part ?? []),
		),
		rest: partWith(false, remainders),
	};
}
