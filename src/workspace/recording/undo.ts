/** Takes recorded steps out of the user's files, and puts them back. */
import { existsSync, mkdirSync } from "node:fs";
import type { Archive } from "../archive/archive.ts";
import { endToEnd, inverse } from "../archive/change.ts";
import { type Conflict, describeConflict } from "../archive/conflicts.ts";
import { BEFORE_RUN } from "../archive/merge.ts";
import { type PlannedUpdate, planUpdate } from "../archive/plan-update.ts";
import { moveIgnored, writeUpdate } from "../archive/write.ts";
import { textOf } from "../git/raw-paths.ts";
import { type History, layersOf } from "./history.ts";

/** With a conflict, nothing was written unless markers were asked for. */
export interface Attempt {
	conflict?: Conflict;
	/** The files that took a change in the place of a renamed one. */
	followed?: string[];
}

/** Later edits are kept. No directory is written to unless all of them can be. */
export function moveSteps(histories: History[], direction: "out" | "in", withMarkers: boolean): Promise<Attempt> {
	const archives = new Map(histories.map(({ timeline: { archive } }) => [archive.directory, archive]));
	const inOrder = [...archives.keys()].sort().flatMap((directory) => archives.get(directory) ?? []);
	return withLocks(inOrder, async () => {
		const plans: { history: History; update: PlannedUpdate; conflict?: Conflict }[] = [];
		for (const history of histories) {
			const update = await plan(history, direction);
			const hasConflict = update.conflicts.length > 0;
			plans.push({
				history,
				update,
				conflict: hasConflict ? await describeConflict(history.timeline.archive, update) : undefined,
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
			const moves = direction === "in" ? forward : forward.map(({ from, to }) => ({ from: to, to: from })).reverse();
			const paths = [...[...update.changes, ...update.folders].map(({ path }) => path), ...moves.map(({ to }) => to)];
			await timeline.apart(paths, async () => {
				await writeUpdate(timeline.archive, update);
				await moveIgnored(update, moves);
			});
			timeline.journal.setUndone(steps, direction === "out" ? at : undefined);
		}
		const followed = plans.flatMap(({ update }) => update.followed.map(textOf));
		return { conflict: conflicts.length > 0 ? conflict : undefined, followed };
	});
}

function plan({ timeline: { archive, root }, steps }: History, direction: "out" | "in"): Promise<PlannedUpdate> {
	if (direction === "out" && steps.some(({ removedRoot }) => removedRoot)) mkdirSync(root, { recursive: true });
	if (!existsSync(root)) throw new Error(`Nothing was changed, because ${root}, where the changes were made, is gone.`);
	const layers = layersOf(steps);
	const folders = endToEnd(steps.flatMap((step) => step.folders)).filter(({ before, after }) => before !== after);
	return planUpdate(
		archive,
		root,
		direction === "in"
			? { layers, folders }
			: {
					layers: layers.map((layer) => layer.map(inverse)).reverse(),
					folders: folders.map(inverse),
					label: BEFORE_RUN,
				},
	);
}

function withLocks<T>([first, ...rest]: Archive[], work: () => Promise<T>): Promise<T> {
	return first ? first.locked(() => withLocks(rest, work)) : work();
}
