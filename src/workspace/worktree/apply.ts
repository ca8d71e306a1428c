/** Merges between a worktree and the user's files, in either direction. */
import { randomUUID } from "node:crypto";
import type { CopiedWorktree } from "../../domain/worktree.ts";
import { Archive } from "../archive/archive.ts";
import { type Change, modeOf } from "../archive/change.ts";
import { describeConflict, findUnresolved } from "../archive/conflicts.ts";
import { type PlannedUpdate, planUpdate } from "../archive/plan-update.ts";
import { statInside } from "../archive/read.ts";
import { writeUpdate } from "../archive/write.ts";
import { foldersAbove, type RawPath, textOf } from "../git/raw-paths.ts";
import type { Step } from "../recording/journal.ts";
import { Timeline } from "../recording/timeline.ts";
import type { Attempt } from "../recording/undo.ts";
import { snapshotOf } from "./check-out.ts";
import { givenTree, isReady, moveFolder, unappliedChanges } from "./work.ts";

/** The files in which a merge has left something that the agent has not resolved. */
export async function unresolvedFiles(worktree: CopiedWorktree): Promise<string[]> {
	const { hadMarkers, home } = worktree.copy;
	return hadMarkers ? (await findUnresolved(Archive.of(home), await unappliedChanges(worktree))).map(textOf) : [];
}

/** Brings the work into the user's files, as a step that can be undone. With a conflict, it does so only with markers. */
export async function applyWork(
	worktree: CopiedWorktree,
	step: Pick<Step, "claimants" | "replaces">,
	withMarkers: boolean,
): Promise<Attempt & { worktree: CopiedWorktree }> {
	const { root, copy } = worktree;
	const timeline = new Timeline({ root, home: copy.home });
	const { archive } = timeline;
	const changes = await unappliedChanges(worktree);
	const mayBeRenamed = changes.some(({ path, before }) => before && !statInside(root, path));
	const newcomers = mayBeRenamed ? await newcomersIn(worktree, (await snapshotOf({ root, home: copy.home })).tree) : [];
	return archive.locked(async () => {
		const update = await planApply(worktree, changes, newcomers);
		const conflict = update.conflicts.length > 0 ? await describeConflict(archive, update) : undefined;
		if (conflict && !withMarkers) return { worktree, conflict };
		const paths = update.changes.map(({ path }) => path);
		const folders = await timeline.apart(paths, () => writeUpdate(archive, update));
		const id = randomUUID();
		timeline.journal.append({ ...step, id, at: Date.now(), root, kind: "applied", changes: update.changes, folders });
		const given = { ...copy, applied: copy.tip, appliedBy: id, hadMarkers: undefined };
		return { worktree: { ...worktree, applied: worktree.tip, copy: given }, conflict };
	});
}

/** Merges the user's present files into the folder, with markers. From then on the work is based on those. */
export async function mergeCheckoutIn(
	worktree: CopiedWorktree,
	signal: AbortSignal,
): Promise<{ worktree: CopiedWorktree; conflicts: string[] }> {
	const { root, copy } = worktree;
	const archive = Archive.of(copy.home);
	const { tree } = await snapshotOf({ root, home: copy.home }, signal);
	const newcomers = await newcomersIn(worktree, tree);
	const update = await planApply(worktree, await unappliedChanges(worktree), newcomers);
	// The snapshot lacks an ignored file that the work collides with.
	const applied = await archive.treeOf(update.reading.files, tree);
	const tip = await archive.sideOf(update.changes, "after", applied);
	// What the user was given earlier is in their files too, and an undo takes it out.
	const earlier = await archive.compare(givenTree(worktree), copy.base);
	const without = await planUpdate(archive, root, { layers: [earlier], folders: [], newcomers });
	const clean = without.changes.filter(
		({ path }) => !without.conflicts.some((file) => path === file || path.startsWith(`${file}~`)),
	);
	const base = await archive.sideOf(clean, "after", applied);

	const appliedBy = earlier.length > 0 ? copy.appliedBy : undefined;
	const merged = { ...worktree, copy: { ...copy, base, applied, appliedBy, tip } };
	await moveFolder(merged, copy.tip);
	return { worktree: merged, conflicts: update.conflicts.map(textOf) };
}

async function newcomersIn(worktree: CopiedWorktree, checkout: string): Promise<RawPath[]> {
	const since = await Archive.of(worktree.copy.home).compare(givenTree(worktree), checkout);
	return since.some(({ after }) => !after) ? since.filter(({ before }) => !before).map(({ path }) => path) : [];
}

function planApply(worktree: CopiedWorktree, changes: Change[], newcomers: RawPath[]): Promise<PlannedUpdate> {
	const { root, path: folder, copy } = worktree;
	const inFolder = (path: RawPath): ReturnType<typeof statInside> =>
		isReady(worktree) ? statInside(folder, path) : undefined;
	// A tree knows two modes, so a new file takes its own from the folder.
	const layer = changes.map((change) => {
		const stats = change.before ? undefined : inFolder(change.path);
		return change.after && stats?.isFile() ? { ...change, after: { ...change.after, mode: modeOf(stats) } } : change;
	});
	const emptied = new Set(changes.filter(({ after }) => !after).flatMap(({ path }) => foldersAbove(path)));
	const folders = [...emptied].filter((path) => !inFolder(path)?.isDirectory()).map((path) => ({ path }));
	return planUpdate(Archive.of(copy.home), root, { layers: [layer], folders, newcomers });
}
