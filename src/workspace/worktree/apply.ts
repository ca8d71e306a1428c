/** Applies a worktree's changes to the user's checkout by a three-way merge. */

import { randomUUID } from "node:crypto";
import { isInDirectoryMarkedUntrusted, markDirectoryAsUntrusted } from "../../domain/confined-writes.ts";
import type { ArchivedWorktree } from "../../domain/worktree.ts";
import { ChangeArchive } from "../archive/archive.ts";
import { archiveFiles, lstatWithoutFollowing } from "../archive/archive-files.ts";
import { fileModeOf, isFileOrSymlink, type TreeEntryChange } from "../archive/change.ts";
import { describeMergeConflict, findUnresolvedConflicts } from "../archive/conflicts.ts";
import { type PlannedFileUpdate, planFileUpdate } from "../archive/plan-update.ts";
import { matchChangePathsToDiskSpelling } from "../archive/respell.ts";
import { NothingWrittenError, writeFileUpdate } from "../archive/write.ts";
import { ancestorFoldersOf, type RawPath, rawToText } from "../git/raw-paths.ts";
import { findRepositoryAt } from "../git/repository.ts";
import type { JournalStep } from "../recording/journal.ts";
import { ChangeTimeline } from "../recording/timeline.ts";
import type { ApplyOrUndoResult } from "../recording/undo.ts";
import { GitIgnoreRules } from "../tracker/ignore-rules.ts";
import { snapshotCheckout } from "./create.ts";
import { appliedTreeOf, isWorktreeReady, listUnappliedChanges } from "./work.ts";

/** Lists the worktree's files in which a merge left conflicts that the agent has not resolved. */
export async function listConflictedFiles(worktree: ArchivedWorktree): Promise<string[]> {
	const { hadMarkers, home } = worktree.copy;
	return hadMarkers
		? (await findUnresolvedConflicts(ChangeArchive.forCheckout(home), await listUnappliedChanges(worktree))).map(
				rawToText,
			)
		: [];
}

/**
 * Merges `changes`, which are all or some of the worktree's unapplied changes, into the user's files, and records them
 * as a journal step that can be undone. If there is a conflict, nothing is written unless `withMarkers` is set.
 */
export async function applyWorktreeChanges(
	worktree: ArchivedWorktree,
	{ changes, isPart }: { changes: TreeEntryChange[]; isPart: boolean },
	step: Pick<JournalStep, "claimants" | "replaces">,
	withMarkers: boolean,
): Promise<ApplyOrUndoResult & { worktree: ArchivedWorktree }> {
	const { root, copy } = worktree;
	const timeline = new ChangeTimeline({ root, home: copy.home });
	const { archive } = timeline;
	const applied = isPart ? await archive.writeTreeOfSide(changes, "after", appliedTreeOf(worktree)) : copy.tip;
	const renameCandidates = mayFollowRenames(root, changes)
		? await findRenameCandidates(worktree, (await snapshotCheckout({ root, home: copy.home })).tree)
		: [];
	return archive.withLock(async () => {
		const update = await planWorktreeApply(worktree, changes, renameCandidates);
		const conflict = update.conflicts.length > 0 ? await describeMergeConflict(archive, update) : undefined;
		if (conflict && !withMarkers) return { worktree, conflict };
		if (isInDirectoryMarkedUntrusted(worktree.path)) markDirectoryAsUntrusted(root);
		const id = await writeAsStep(timeline, update, step);
		const partlyTakenTip = applied === copy.tip ? undefined : copy.tip;
		const appliedWorktree = {
			...worktree,
			applied: partlyTakenTip ? worktree.applied : worktree.tip,
			copy: { ...copy, applied, appliedBy: id, partlyTakenTip, verifyFailure: undefined },
		};
		return { worktree: appliedWorktree, conflict, followed: update.followed.map(rawToText) };
	});
}

/**
 * Writes the update to disk as a journal step, and resolves with the step's ID. The step is journaled before any file
 * is written, so that an `apply` interrupted by a kill can still be undone.
 */
async function writeAsStep(
	timeline: ChangeTimeline,
	update: PlannedFileUpdate,
	about: Pick<JournalStep, "claimants" | "replaces">,
): Promise<string> {
	const { archive, journal, root } = timeline;
	const paths = update.changes.map(({ path }) => path);
	const step = { id: randomUUID(), at: Date.now(), root, kind: "applied", claimants: about.claimants } as const;
	const missing = [...new Set(paths.flatMap(ancestorFoldersOf))].filter((path) => !lstatWithoutFollowing(root, path));
	journal.append({ ...step, changes: update.changes, folders: missing.map((path) => ({ path, after: 0o755 })) });
	try {
		const folders = await timeline.withoutAttribution(paths, () => writeFileUpdate(archive, update));
		journal.append({ ...step, changes: update.changes, folders, replaces: about.replaces });
		return step.id;
	} catch (error) {
		if (error instanceof NothingWrittenError) journal.append({ ...step, changes: [], folders: [] });
		throw error;
	}
}

/** Whether a file that the worktree changed is missing from `root`, where the user may then have renamed it. */
export const mayFollowRenames = (root: string, changes: TreeEntryChange[]): boolean =>
	changes.some(({ path, before }) => before && !lstatWithoutFollowing(root, path));

/**
 * Lists the files added to the checkout since the worktree's changes were based on it, as candidates for git's rename
 * detection. The list is empty if no file was deleted, since nothing can then have been renamed.
 */
export async function findRenameCandidates(worktree: ArchivedWorktree, checkout: string): Promise<RawPath[]> {
	const since = await ChangeArchive.forCheckout(worktree.copy.home).diffTrees(appliedTreeOf(worktree), checkout);
	return since.some(({ after }) => !after) ? since.filter(({ before }) => !before).map(({ path }) => path) : [];
}

export async function planWorktreeApply(
	worktree: ArchivedWorktree,
	changes: TreeEntryChange[],
	renameCandidates: RawPath[],
): Promise<PlannedFileUpdate> {
	const { root, path: folder, copy } = worktree;
	const inFolder = (path: RawPath): ReturnType<typeof lstatWithoutFollowing> =>
		isWorktreeReady(worktree) ? lstatWithoutFollowing(folder, path) : undefined;
	// A git tree stores only the executable bit, so a new file takes its full permissions from the worktree's folder.
	const layer = changes.map((change) => {
		const stats = change.before ? undefined : inFolder(change.path);
		return change.after && stats?.isFile()
			? { ...change, after: { ...change.after, mode: fileModeOf(stats) } }
			: change;
	});
	const emptied = new Set(changes.filter(({ after }) => !after).flatMap(({ path }) => ancestorFoldersOf(path)));
	const folders = [...emptied].filter((path) => !inFolder(path)?.isDirectory()).map((path) => ({ path }));
	const archive = ChangeArchive.forCheckout(copy.home);
	return planFileUpdate(archive, root, {
		layers: [layer],
		folders,
		renameCandidates,
		doNotRead: await findIgnoredCollisions(
			archive,
			root,
			matchChangePathsToDiskSpelling(root, [changes], folders).layers.flat(),
		),
	});
}

/**
 * Finds the user's git-ignored files, such as `.env`, at paths where the agent created a different file. These must
 * stay out of the merge, which would show their contents to the model and commit them.
 */
async function findIgnoredCollisions(
	archive: ChangeArchive,
	root: string,
	changes: TreeEntryChange[],
): Promise<Set<RawPath>> {
	const collisions = changes.filter(
		({ path, before }) => !before && isFileOrSymlink(lstatWithoutFollowing(root, path)),
	);
	if (collisions.length === 0) return new Set();
	const { files } = await archiveFiles(
		archive,
		root,
		collisions.map(({ path }) => path),
	);
	const different = collisions.filter(({ path, after }) => files.get(path)?.oid !== after?.oid).map(({ path }) => path);
	return new GitIgnoreRules(archive, root, await findRepositoryAt(root)).ignoredAmong(different);
}
