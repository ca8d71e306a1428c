/**
 * Computes how a directory's current files would change if some changes were merged into them, without writing to the
 * directory.
 */

import { readdirSync } from "node:fs";
import { absolutePathBytes, ancestorFoldersOf, joinRawPath, lstatAnySpelling, type RawPath } from "../git/raw-paths.ts";
import type { ChangeArchive } from "./archive.ts";
import { archiveFiles, lstatWithoutFollowing } from "./archive-files.ts";
import {
	changesContentOrMode,
	type FolderChange,
	squashChanges,
	type TreeEntry,
	type TreeEntryChange,
} from "./change.ts";
import { mergeChanges, THEIRS_MERGE_LABEL } from "./merge.ts";
import { matchChangePathsToDiskSpelling } from "./respell.ts";
import type { FileUpdate } from "./write.ts";

export interface FileChangesToMerge {
	/** The file changes to merge, as lists that are merged one after another. */
	layers: TreeEntryChange[][];
	folders: FolderChange[];
	/**
	 * New files in the directory, which git's rename detection may match to a changed file that has since been renamed.
	 */
	renameCandidates?: RawPath[];
	/**
	 * Files in the directory, such as an ignored `.env`, whose contents must not be read into the merge. A change that
	 * creates a file at such a path is a conflict.
	 */
	doNotRead?: Set<RawPath>;
	/** The label of the incoming changes in conflict markers. Defaults to `THEIRS_MERGE_LABEL`. */
	label?: string;
}

export interface PlannedFileUpdate extends FileUpdate {
	/**
	 * The paths that conflict. For each, the planned changes add conflict markers, save the other version as
	 * `<path>~<label>`, or keep the changed file that the other side deleted.
	 */
	conflicts: RawPath[];
	/** The new paths of files that had been renamed, and that receive a change made under their old name. */
	followed: RawPath[];
}

export async function planFileUpdate(
	archive: ChangeArchive,
	root: string,
	requested: FileChangesToMerge,
): Promise<PlannedFileUpdate> {
	const { renameCandidates = [], doNotRead, label = THEIRS_MERGE_LABEL } = requested;
	const { layers, folders } = matchChangePathsToDiskSpelling(root, requested.layers, requested.folders);
	const byPath = Map.groupBy(layers.flat(), ({ path }) => path);
	const archived = await archiveFiles(
		archive,
		root,
		[...byPath.keys(), ...renameCandidates].filter((path) => !doNotRead?.has(path)),
	);
	const files = new Map(archived.files);
	const steps: TreeEntryChange[][] = [];
	const conflicts: RawPath[][] = [];
	for (const layer of layers) {
		const paths = [...layer.map(({ path }) => path), ...renameCandidates];
		const ours = new Map(paths.flatMap((path) => entryIfPresent(path, files.get(path))));
		const merged = await mergeChanges(archive, layer, ours, label);
		for (const { path, after } of merged.changes) after ? files.set(path, after) : files.delete(path);
		steps.push(merged.changes);
		conflicts.push(merged.conflicts);
	}
	const redirected = avoidObstacles(root, squashChanges(steps.flat()).filter(changesContentOrMode), label);
	// The merge followed a rename if it modifies a file that the requested changes do not mention, or if it creates a
	// requested new file with other contents than were requested.
	const isFollowed = ({ path, before, after }: TreeEntryChange): boolean => {
		const own = byPath.get(path);
		return own
			? !before && own.every((change) => !change.before && change.after?.oid !== after?.oid)
			: before !== undefined;
	};
	return {
		root,
		folders,
		archived,
		changes: redirected.changes,
		followed: redirected.changes.filter(isFollowed).map(({ path }) => path),
		conflicts: [...new Set([...conflicts.flat(), ...redirected.blocked])],
	};
}

const entryIfPresent = (path: RawPath, entry: TreeEntry | undefined): [RawPath, TreeEntry][] =>
	entry ? [[path, entry]] : [];

/**
 * Redirects each new file whose path is blocked, by a folder that contains files or by a file or symlink where a parent
 * folder is needed. The new file goes to `<obstacle>~<label>`, and the obstacle is returned in `blocked`.
 */
function avoidObstacles(
	root: string,
	changes: TreeEntryChange[],
	label: string,
): { changes: TreeEntryChange[]; blocked: RawPath[] } {
	const removed = new Set(changes.filter(({ after }) => !after).map(({ path }) => path));
	const staysOccupied = (path: RawPath): boolean => {
		const stats = lstatWithoutFollowing(root, path);
		if (!stats?.isDirectory()) return stats !== undefined && !removed.has(path);
		return readdirSync(absolutePathBytes(root, path), "latin1").some((name) => staysOccupied(joinRawPath(path, name)));
	};
	const written = new Set(changes.filter(({ after }) => after).map(({ path }) => path));
	const willBeFile = (path: RawPath): boolean =>
		lstatWithoutFollowing(root, path)?.isDirectory()
			? written.has(path) && !staysOccupied(path)
			: written.has(path) || staysOccupied(path);
	const obstacleOf = (path: RawPath): RawPath | undefined =>
		ancestorFoldersOf(path).find(willBeFile) ?? [path].find(staysOccupied);

	const blocked = new Set<RawPath>();
	const redirected = changes.map((change) => {
		const obstacle = change.before ? undefined : obstacleOf(change.path);
		if (obstacle === undefined) return change;
		blocked.add(obstacle);
		let sidePath = `${obstacle}~${label}`;
		while (lstatAnySpelling(root, sidePath)) sidePath += `~${label}`;
		return { ...change, path: sidePath + change.path.slice(obstacle.length) };
	});
	return { changes: redirected, blocked: [...blocked] };
}
