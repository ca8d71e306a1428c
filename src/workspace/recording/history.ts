/** A session's steps, as the changes that they add up to. */
import { join } from "node:path";
import type { Place, WorkState } from "../../domain/changes.ts";
import { isInside, realPath, shortPath } from "../../util/paths.ts";
import { type Change, type Entry, endToEnd, isRealChange, isSameEntry } from "../archive/change.ts";
import type { ChangeSet } from "../archive/patch.ts";
import { foldersAbove, type RawPath, textOf } from "../git/raw-paths.ts";
import { isUndoable, type Step } from "./journal.ts";
import { Timeline } from "./timeline.ts";

/** The steps of a session in one directory, those of its nested runs included. */
export interface History {
	timeline: Timeline;
	steps: Step[];
	undone: Map<string, number>;
}

export function readHistories(places: Place[], sessionId: string): History[] {
	return places.map((place) => {
		const timeline = new Timeline(place);
		const steps = timeline.journal.read(sessionId).filter(({ root }) => root === place.root);
		return { timeline, steps, undone: timeline.journal.undone() };
	});
}

/** The histories with only some of their steps. One with none is dropped. */
export function only(histories: History[], isKept: (step: Step, isUndone: boolean) => boolean): History[] {
	return histories
		.map((history) => ({
			...history,
			steps: history.steps.filter((step) => isKept(step, history.undone.has(step.id))),
		}))
		.filter(({ steps }) => steps.length > 0);
}

export const inEffect = (histories: History[]): History[] =>
	only(histories, (step, isUndone) => isUndoable(step) && !isUndone);
export const takenBack = (histories: History[]): History[] => only(histories, (_step, isUndone) => isUndone);

/** What the latest undo took out. An attempt that was undone before it stays out. */
export function lastTakenBack(histories: History[]): History[] {
	const times = new Map(histories.flatMap(({ steps, undone }) => steps.map(({ id }) => [id, undone.get(id) ?? 0])));
	const latest = [...times.values()].reduce((most, time) => Math.max(most, time), 1);
	return only(histories, ({ id }) => times.get(id) === latest);
}

/** Steps that follow on from one another become one layer. A new one begins where someone else came between. */
export function layersOf(steps: Step[]): Change[][] {
	const layers: Change[][][] = [];
	let latest = new Map<RawPath, Entry | undefined>();
	let folders = new Set<RawPath>();
	// One side of a layer is a tree, in which a name cannot be both a file and a folder.
	const followsOn = ({ path, before }: Change): boolean =>
		latest.has(path)
			? isSameEntry(latest.get(path), before)
			: !folders.has(path) && !foldersAbove(path).some((folder) => latest.has(folder));
	for (const { changes } of steps) {
		if (layers.length === 0 || !changes.every(followsOn)) {
			layers.push([]);
			[latest, folders] = [new Map(), new Set()];
		}
		layers.at(-1)?.push(changes);
		for (const { path, after } of changes) {
			latest.set(path, after);
			for (const folder of foldersAbove(path)) folders.add(folder);
		}
	}
	return layers.map((layer) => endToEnd(layer.flat()).filter(isRealChange)).filter((layer) => layer.length > 0);
}

/** Names a file relative to `base` if it lies there, and in full if not. */
export function namer(root: string, base: string): (path: RawPath) => string {
	const from = isInside(root, base) ? base : realPath(base);
	return (path) => shortPath(join(root, textOf(path)), from);
}

export function changeSetsOf(histories: History[], base: string): ChangeSet[] {
	return histories
		.map(({ timeline: { archive, root }, steps }) => ({
			archive,
			root,
			layers: layersOf(steps),
			nameOf: namer(root, base),
		}))
		.filter(({ layers }) => layers.length > 0);
}

/** For a session without a worktree. Undefined if it has changed nothing. */
export function workStateOf(histories: History[]): WorkState | undefined {
	const changeSomething = (some: History[]): boolean => some.some(({ steps }) => layersOf(steps).length > 0);
	if (changeSomething(inEffect(histories))) return "applied";
	return changeSomething(takenBack(histories)) ? "undone" : undefined;
}
