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
import { isUndoableStep, type JournalStep, type StepSplit } from "./journal.ts";
import { ChangeTimeline } from "./timeline.ts";

/** The recorded steps of one session in one directory, including the steps of its nested runs. */
export interface StepHistory {
	timeline: ChangeTimeline;
	steps: JournalStep[];
	/** The time at which each undone step was undone, keyed by step ID. */
	undone: Map<string, number>;
	/** The paths that each step's undo leaves out, keyed by step ID. An undone step in `steps` lacks their changes. */
	leftOut: Map<string, RawPath[]>;
	/** For each step that a partial action has selected, by its ID, the split that the action must save first. */
	splits?: Map<string, StepSplit>;
}

export function readStepHistories(places: RecordedDirectory[], sessionId: string): StepHistory[] {
	return places.map((place) => {
		const timeline = new ChangeTimeline(place);
		const [undone, leftOut] = [timeline.journal.undoneTimes(), timeline.journal.leftOutPaths()];
		const steps = timeline.journal
			.read(sessionId)
			.filter(({ root }) => root === place.root)
			.map((step) => (undone.has(step.id) ? stepWithoutPaths(step, leftOut.get(step.id)) : step));
		return { timeline, steps, undone, leftOut };
	});
}

export function stepWithoutPaths(step: JournalStep, paths: RawPath[] = []): JournalStep {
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
		return stepWithoutPaths(step, paths);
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

const undoneTimesOf = (histories: StepHistory[]): Map<string, number> =>
	new Map(histories.flatMap(({ undone }) => [...undone]));
const timesOfChanges = (histories: StepHistory[]): number[] =>
	histories.flatMap(({ steps }) =>
		steps.filter((step) => isUndoableStep(step) && step.changes.length > 0).map(({ at }) => at),
	);
const hasParts = (histories: StepHistory[]): boolean =>
	histories.some(({ steps }) => steps.some(({ isPart }) => isPart));
const latestOf = (times: number[]): number => times.reduce((most, time) => Math.max(most, time), 1);

/**
 * The steps that the most recent `undo` reverted. Steps reverted by an earlier `undo` are left out, so that `apply`
 * does not restore an attempt that the user had already rejected. Partial undos count as one, unless the agent changed
 * files between them.
 *
 * @param among The only steps to consider, for an `apply` of a part of the changes.
 */
export function lastUndoneStepsOf(histories: StepHistory[], among: StepHistory[] = histories): StepHistory[] {
	const times = undoneTimesOf(histories);
	const latest = latestOf(among.flatMap(({ steps }) => steps.map(({ id }) => times.get(id) ?? 0)));
	const since = hasParts(histories) ? latestOf(timesOfChanges(histories).filter((at) => at <= latest)) : latest;
	return filterSteps(among, ({ id }) => (times.get(id) ?? 0) >= since);
}

/**
 * Squashes consecutive steps into layers, each a list of net file changes. A new layer begins when a step finds a file
 * different from how the previous steps left it, which means that someone else edited the file in between.
 */
export function changeLayersOf(steps: Pick<JournalStep, "changes">[]): TreeEntryChange[][] {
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
 * The work state (applied, partly applied or undone) of a session without a worktree, judged from its recorded steps. Returns
 * undefined if the session changed no file.
 */
export function workStateOfSteps(histories: StepHistory[]): WorkState | undefined {
	const hasNetChanges = (some: StepHistory[]): boolean => some.some(({ steps }) => changeLayersOf(steps).length > 0);
	const present = undoableStepsOf(histories);
	if (!hasNetChanges(present)) return hasNetChanges(undoneStepsOf(histories)) ? "undone" : undefined;
	// What was undone before the oldest present change was made is an earlier attempt, and no part of the present work.
	const oldest = timesOfChanges(present).reduce((least, time) => Math.min(least, time));
	const times = undoneTimesOf(histories);
	const leftOut = filterSteps(histories, ({ id }) => (times.get(id) ?? -1) >= oldest);
	return hasParts(histories) && hasNetChanges(leftOut) ? "partly applied" : "applied";
}
