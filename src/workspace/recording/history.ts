/** Reads a session's recorded steps from the journal, filters them, and combines them into net file changes. */
import { join } from "node:path";
import type { RecordedDirectory, WorkState } from "../../domain/changes.ts";
import { isInside, realPath, relativeIfInside } from "../../util/paths.ts";
import {
	changesContentOrMode,
	isSameTreeEntry,
	squashChanges,
	type TreeEntry,
	type TreeEntryChange,
} from "../archive/change.ts";
import type { ChangeSet } from "../archive/patch.ts";
import { ancestorFoldersOf, type RawPath, rawToText } from "../git/raw-paths.ts";
import { isUndoableStep, type JournalStep } from "./journal.ts";
import { ChangeTimeline } from "./timeline.ts";

/** The recorded steps of one session in one directory, including the steps of its nested runs. */
export interface StepHistory {
	timeline: ChangeTimeline;
	steps: JournalStep[];
	/** The time at which each undone step was undone, keyed by step ID. */
	undone: Map<string, number>;
	/** The paths that each step's undo leaves out, keyed by step ID. An undone step in `steps` lacks their changes. */
	leftOut: Map<string, RawPath[]>;
}

export function readStepHistories(places: RecordedDirectory[], sessionId: string): StepHistory[] {
	return places.map((place) => {
		const timeline = new ChangeTimeline(place);
		const [undone, leftOut] = [timeline.journal.undoneTimes(), timeline.journal.leftOutPaths()];
		const steps = timeline.journal
			.read(sessionId)
			.filter(({ root }) => root === place.root)
			.map((step) => (undone.has(step.id) ? withoutPaths(step, leftOut.get(step.id)) : step));
		return { timeline, steps, undone, leftOut };
	});
}

function withoutPaths(step: JournalStep, paths: RawPath[] = []): JournalStep {
	const removed = new Set(paths);
	return { ...step, changes: step.changes.filter(({ path }) => !removed.has(path)) };
}

/** Removes from each step the changes that `isLeftOut` selects by path and step index, and adds them to `leftOut`. */
export function stepHistoryWithoutChanges(
	history: StepHistory,
	isLeftOut: (path: RawPath, index: number) => boolean,
): StepHistory {
	const leftOut = new Map(history.leftOut);
	const steps = history.steps.map((step, index) => {
		const paths = step.changes.map(({ path }) => path).filter((path) => isLeftOut(path, index));
		leftOut.set(step.id, [...(leftOut.get(step.id) ?? []), ...paths]);
		return withoutPaths(step, paths);
	});
	return { ...history, steps, leftOut };
}

/** Keeps only the steps for which `isKept` returns true, and drops any history that has no step left. */
export function filterSteps(
	histories: StepHistory[],
	isKept: (step: JournalStep, isUndone: boolean) => boolean,
): StepHistory[] {
	return histories
		.map((history) => ({
			...history,
			steps: history.steps.filter((step) => isKept(step, history.undone.has(step.id))),
		}))
		.filter(({ steps }) => steps.length > 0);
}

/** The recorded steps whose changes are currently in the files: those that can be undone and have not been. */
export const undoableStepsOf = (histories: StepHistory[]): StepHistory[] =>
	filterSteps(histories, (step, isUndone) => isUndoableStep(step) && !isUndone);
export const undoneStepsOf = (histories: StepHistory[]): StepHistory[] =>
	filterSteps(histories, (_step, isUndone) => isUndone);

/**
 * The steps that the most recent `undo` reverted. Steps reverted by an earlier `undo` are left out, so that `apply`
 * does not restore an attempt that the user had already rejected.
 */
export function lastUndoneStepsOf(histories: StepHistory[]): StepHistory[] {
	const times = new Map(histories.flatMap(({ steps, undone }) => steps.map(({ id }) => [id, undone.get(id) ?? 0])));
	const latest = [...times.values()].reduce((most, time) => Math.max(most, time), 1);
	return filterSteps(histories, ({ id }) => times.get(id) === latest);
}

/**
 * Squashes consecutive steps into layers, each a list of net file changes. A new layer begins when a step finds a file
 * different from how the previous steps left it, which means that someone else edited the file in between.
 */
export function changeLayersOf(steps: JournalStep[]): TreeEntryChange[][] {
	const layers: TreeEntryChange[][][] = [];
	let latest = new Map<RawPath, TreeEntry | undefined>();
	let folders = new Set<RawPath>();
	// Each side of a layer is written as a git tree, where one path cannot be both a file and a folder. A change that
	// would need both also begins a new layer.
	const continuesLayer = ({ path, before }: TreeEntryChange): boolean =>
		latest.has(path)
			? isSameTreeEntry(latest.get(path), before)
			: !folders.has(path) && !ancestorFoldersOf(path).some((folder) => latest.has(folder));
	for (const { changes } of steps) {
		if (layers.length === 0 || !changes.every(continuesLayer)) {
			layers.push([]);
			[latest, folders] = [new Map(), new Set()];
		}
		layers.at(-1)?.push(changes);
		for (const { path, after } of changes) {
			latest.set(path, after);
			for (const folder of ancestorFoldersOf(path)) folders.add(folder);
		}
	}
	return layers
		.map((layer) => squashChanges(layer.flat()).filter(changesContentOrMode))
		.filter((layer) => layer.length > 0);
}

/**
 * Returns a function that formats a raw path under `root` for display: relative to `base` if the file is inside `base`,
 * and otherwise in full.
 */
export function createPathFormatter(root: string, base: string): (path: RawPath) => string {
	const from = isInside(root, base) ? base : realPath(base);
	return (path) => relativeIfInside(join(root, rawToText(path)), from);
}

export function changeSetsOfSteps(histories: StepHistory[], base: string): ChangeSet[] {
	return histories
		.map(({ timeline: { archive, root }, steps }) => ({
			archive,
			root,
			layers: changeLayersOf(steps),
			displayPathOf: createPathFormatter(root, base),
		}))
		.filter(({ layers }) => layers.length > 0);
}

/**
 * The work state ("applied" or "undone") of a session without a worktree, judged from its recorded steps. Returns
 * undefined if the session changed no file.
 */
export function workStateOfSteps(histories: StepHistory[]): WorkState | undefined {
	const hasNetChanges = (some: StepHistory[]): boolean => some.some(({ steps }) => changeLayersOf(steps).length > 0);
	if (hasNetChanges(undoableStepsOf(histories))) return "applied";
	return hasNetChanges(undoneStepsOf(histories)) ? "undone" : undefined;
}
