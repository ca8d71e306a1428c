/** Brings a worktree's work into the user's files. */
import { randomUUID } from "node:crypto";
import type { CopiedWorktree } from "../../domain/worktree.ts";
import { Archive } from "../archive/archive.ts";
import { type Change, holdsBytes, modeOf } from "../archive/change.ts";
import { describeConflict, findUnresolved } from "../archive/conflicts.ts";
import { type PlannedUpdate, planUpdate } from "../archive/plan-update.ts";
import { readFiles, statInside } from "../archive/read.ts";
import { NothingWritten, writeUpdate } from "../archive/write.ts";
import { foldersAbove, type RawPath, textOf } from "../git/raw-paths.ts";
import { findRepositoryAt } from "../git/repository.ts";
import type { Step } from "../recording/journal.ts";
import { Timeline } from "../recording/timeline.ts";
import type { Attempt } from "../recording/undo.ts";
import { IgnoreRules } from "../tracker/ignore-rules.ts";
import { snapshotOf } from "./check-out.ts";
import { givenTree, isReady, unappliedChanges } from "./work.ts";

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
		const id = await writeAsStep(timeline, update, step);
		const given = { ...worktree, applied: worktree.tip, copy: { ...copy, applied: copy.tip, appliedBy: id } };
		return { worktree: given, conflict, followed: update.followed.map(textOf) };
	});
}

/** The step is in the journal first, so that an apply which a kill cuts short can be undone. Resolves with its ID. */
async function writeAsStep(
	timeline: Timeline,
	update: PlannedUpdate,
	about: Pick<Step, "claimants" | "replaces">,
): Promise<string> {
	const { archive, journal, root } = timeline;
	const paths = update.changes.map(({ path }) => path);
	const step = { id: randomUUID(), at: Date.now(), root, kind: "applied", claimants: about.claimants } as const;
	const missing = [...new Set(paths.flatMap(foldersAbove))].filter((path) => !statInside(root, path));
	journal.append({ ...step, changes: update.changes, folders: missing.map((path) => ({ path, after: 0o755 })) });
	try {
		const folders = await timeline.apart(paths, () => writeUpdate(archive, update));
		journal.append({ ...step, changes: update.changes, folders, replaces: about.replaces });
		return step.id;
	} catch (error) {
		if (error instanceof NothingWritten) journal.append({ ...step, changes: [], folders: [] });
		throw error;
	}
}

/** The checkout's new files, if one of them may be a renamed one. */
export async function newcomersIn(worktree: CopiedWorktree, checkout: string): Promise<RawPath[]> {
	const since = await Archive.of(worktree.copy.home).compare(givenTree(worktree), checkout);
	return since.some(({ after }) => !after) ? since.filter(({ before }) => !before).map(({ path }) => path) : [];
}

export async function planApply(
	worktree: CopiedWorktree,
	changes: Change[],
	newcomers: RawPath[],
): Promise<PlannedUpdate> {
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
	const archive = Archive.of(copy.home);
	return planUpdate(archive, root, {
		layers: [layer],
		folders,
		newcomers,
		secrets: await ignoredInTheWay(archive, root, changes),
	});
}

/** The user's ignored files, such as `.env`, at the paths of new ones. A merge would show them to the model and commit them. */
async function ignoredInTheWay(archive: Archive, root: string, changes: Change[]): Promise<Set<RawPath>> {
	const collisions = changes.filter(({ path, before }) => !before && holdsBytes(statInside(root, path)));
	if (collisions.length === 0) return new Set();
	const { files } = await readFiles(
		archive,
		root,
		collisions.map(({ path }) => path),
	);
	const different = collisions.filter(({ path, after }) => files.get(path)?.oid !== after?.oid).map(({ path }) => path);
	return new IgnoreRules(archive, root, await findRepositoryAt(root)).ignoredAmong(different);
}
