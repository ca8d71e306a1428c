/**
 * Decides which recorded changes an undo takes back. It leaves out the files that the user has already reverted, and
 * the files that may hold the only copy of something that the run did not make.
 */

import { existsSync } from "node:fs";
import { logDebugError } from "../../util/debug.ts";
import { archiveFiles } from "../archive/archive-files.ts";
import {
	changesContentOrMode,
	isSameTreeEntry,
	isSymlinkMode,
	squashChanges,
	type TreeEntry,
	type TreeEntryChange,
} from "../archive/change.ts";
import { UNDO_MERGE_LABEL } from "../archive/merge.ts";
import { matchChangePathsToDiskSpelling } from "../archive/respell.ts";
import { isAtOrUnderAnyPath, parentFolderOf, type RawPath } from "../git/raw-paths.ts";
import { type StepHistory, stepHistoryWithoutChanges } from "./history.ts";
import type { JournalStep } from "./journal.ts";
import { hashLines, isBuildOutput } from "./unarchived.ts";

const EMPTY_BLOB = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391";

/** The part of one directory's steps that an undo takes back. `leftOut` has the paths that were removed from them. */
export interface UndoScope extends StepHistory {
	/** The steps with every change that is still in the user's files, including those of the `kept` files. */
	present: StepHistory;
	/** The files that are already as they were before the run. */
	reverted: RawPath[];
	/** The files that stay, because they may hold content that exists nowhere else. */
	kept: RawPath[];
	/** New files for the undo to write: the versions that the run replaced at the `kept` paths. */
	copies: TreeEntryChange[];
}

export async function undoScopeOf(history: StepHistory): Promise<UndoScope> {
	const reverted = new Set(await findRevertedFiles(history));
	const present = stepHistoryWithoutChanges(history, (path) => reverted.has(path));
	const originals = originalVersionsOf(present.steps);
	// For each kept path, the index of the last step whose change of that path stays. A file that was moved in is rolled
	// back only to the version that arrived.
	const keptThrough = new Map(
		present.steps.flatMap(({ arrived = [] }, index) => arrived.map((path) => [path, index] as const)),
	);
	for (const path of reverted) keptThrough.delete(path);
	for (const path of await findHoldersOfLostContent(present, originals)) keptThrough.set(path, present.steps.length);
	const copies = [...keptThrough].flatMap(([path, last]) =>
		(originals.get(path) ?? [])
			.filter(({ index }) => index <= last)
			.map(({ version }, count) => ({
				path: `${path}~${UNDO_MERGE_LABEL}${count > 0 ? `_${count}` : ""}`,
				after: version,
			})),
	);
	const undoable = stepHistoryWithoutChanges(present, (path, index) => index <= (keptThrough.get(path) ?? -1));
	return { ...undoable, present, reverted: [...reverted], kept: [...keptThrough.keys()], copies };
}

/**
 * Narrows an undo to the steps that a partial action has selected. The scope is computed from all the steps first,
 * because whether a file holds an only copy can depend on a step that is not selected.
 */
export function selectedPartOfScope(scope: UndoScope, whole: StepHistory): UndoScope {
	const isSelected = ({ id }: JournalStep): boolean => whole.splits?.has(id) === true;
	const paths = new Set(whole.steps.filter(isSelected).flatMap(({ changes }) => changes.map(({ path }) => path)));
	const kept = scope.kept.filter((path) => paths.has(path));
	return {
		...scope,
		steps: scope.steps.filter(isSelected),
		present: { ...scope.present, steps: scope.present.steps.filter(isSelected) },
		reverted: scope.reverted.filter((path) => paths.has(path)),
		kept,
		copies: scope.copies.filter(({ path }) => kept.includes(path.slice(0, path.lastIndexOf("~")))),
	};
}

async function findRevertedFiles({ timeline: { archive, root }, steps, leftOut }: StepHistory): Promise<RawPath[]> {
	// A step that is not undone has an entry in `leftOut` only if its undo was interrupted. The files which that undo had
	// already restored were not reverted by the user, and `apply` must bring them back.
	const interrupted = steps.filter(({ id }) => leftOut.has(id));
	const restoredByUndo = new Set(
		interrupted.flatMap(({ id, changes }) =>
			changes.map(({ path }) => path).filter((path) => !leftOut.get(id)?.includes(path)),
		),
	);
	const net = squashChanges(steps.flatMap(({ changes }) => changes)).filter(
		(change) => changesContentOrMode(change) && !restoredByUndo.has(change.path),
	);
	const folders = steps.flatMap((step) => step.folders);
	const [onDisk = []] = matchChangePathsToDiskSpelling(root, [net], folders).layers;
	const now = await archiveFiles(
		archive,
		root,
		onDisk.map(({ path }) => path),
	).catch((error: unknown) => logDebugError(`reading the files of ${root}`, error));
	if (!now || !existsSync(root)) return [];
	// `git checkout` restores a file with default permissions, so those count only if the run changed them.
	const isReverted = ({ path, before, after }: TreeEntryChange): boolean =>
		before && (!after || before.mode === after.mode)
			? now.files.get(path)?.oid === before.oid
			: isSameTreeEntry(now.files.get(path), before);
	return net.filter((change, index) => isReverted(onDisk[index] ?? change)).map(({ path }) => path);
}

type OriginalVersions = Map<RawPath, { version: TreeEntry; index: number }[]>;

/** For each path, the versions that the run replaced but had not made, each with the index of the replacing step. */
function originalVersionsOf(steps: JournalStep[]): OriginalVersions {
	const [originals, made]: [OriginalVersions, Map<RawPath, string | undefined>] = [new Map(), new Map()];
	for (const [index, { changes, arrived }] of steps.entries()) {
		for (const { path, before, after } of changes) {
			if (before && before.oid !== made.get(path))
				originals.set(path, [...(originals.get(path) ?? []), { version: before, index }]);
			made.set(path, after?.oid);
		}
		for (const path of arrived ?? []) made.delete(path);
	}
	return originals;
}

/**
 * Finds the files into which the run may have copied unarchived content before destroying it. A command can compress or
 * convert what it copies, and so can a model. Once such a file is gone, all that commands wrote is therefore in doubt,
 * and so is every new file. Otherwise a file is in doubt only if it has gained lines that an unarchived file has lost.
 */
async function findHoldersOfLostContent(
	{ timeline, steps }: StepHistory,
	originals: OriginalVersions,
): Promise<RawPath[]> {
	const lost = steps.flatMap((step) => step.lost ?? []);
	if (lost.length === 0) return [];
	const isAnyGone = lost.some(({ isGone }) => isGone);
	const commands = isAnyGone ? steps.filter(({ kind, isEdit }) => kind === "own" && !isEdit) : [];
	const byCommands = new Set(commands.flatMap(({ changes }) => changes.map(({ path }) => path)));
	// A repository that was copied and then deleted has its only `.git` in the copy, so the copy stays whole.
	const repositories = new Set(
		commands.flatMap(({ unrecorded = [] }) => unrecorded.filter((path) => path.endsWith("/.git")).map(parentFolderOf)),
	);
	const safe = new Set([EMPTY_BLOB, ...[...originals.values()].flat().map(({ version }) => version.oid)]);
	const linesOf = async (entry?: TreeEntry): Promise<number[]> =>
		entry ? hashLines(await timeline.archive.git.raw(["cat-file", "blob", entry.oid])) : [];
	const holdsLostContent = async ({ path, before, after }: TreeEntryChange): Promise<boolean> => {
		if (!after || after.oid === before?.oid) return false;
		if (!before && isAtOrUnderAnyPath(path, repositories)) return true;
		if (safe.has(after.oid) || isSymlinkMode(after.mode)) return false;
		if (byCommands.has(path) || (isAnyGone && !before)) return true;
		const gained = new Set(await linesOf(after));
		// Build output repeats lines of the source, so only a whole copy of it counts.
		const hasLostLines = (): boolean =>
			lost.some(
				({ path, lines }) =>
					lines.length > 0 && lines[isBuildOutput(path) ? "every" : "some"]((line) => gained.has(line)),
			);
		if (!hasLostLines()) return false;
		for (const line of await linesOf(before)) gained.delete(line);
		return hasLostLines();
	};
	const holders: RawPath[] = [];
	for (const change of squashChanges(steps.flatMap(({ changes }) => changes)))
		if (await holdsLostContent(change)) holders.push(change.path);
	return holders;
}
