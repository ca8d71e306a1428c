/** Writes a set of file changes to a directory on disk, and rolls all of them back if one fails. */

import { readdirSync } from "node:fs";
import * as fs from "node:fs/promises";
import { join } from "node:path";
import { logDebugError } from "../../util/debug.ts";
import { foldFileNameCaseAndUnicode } from "../../util/spelling.ts";
import { errorCode, errorMessage, joinFirstItems } from "../../util/text.ts";
import {
	absolutePathBytes,
	ancestorFoldersOf,
	joinRawPath,
	lstatAnySpelling,
	parentFolderOf,
	type RawPath,
	rawToText,
	withNameOnDisk,
} from "../git/raw-paths.ts";
import type { ChangeArchive } from "./archive.ts";
import { type ArchivedFiles, archiveFiles, lstatWithoutFollowing } from "./archive-files.ts";
import {
	type FolderChange,
	invertChange,
	isSymlinkMode,
	type PathMove,
	PERMISSION_BITS,
	type TreeEntry,
	type TreeEntryChange,
} from "./change.ts";

export interface FileUpdate {
	root: string;
	/** The file changes to write. Each `before` is the file as it was on disk when `archived` was read. */
	changes: TreeEntryChange[];
	/**
	 * The folder changes to make. A folder is removed only if it is empty once the files are written, and gets its new
	 * permissions only if it still has the old ones.
	 */
	folders: FolderChange[];
	/** The affected files as they were when the update was planned, used to detect an edit made since then. */
	archived: ArchivedFiles;
}

const OWNER_ALL = 0o700;
/** The temporary name under which a file is written before it is renamed to its real name. */
const TEMPORARY_NAME = ".pi-subagent-draft";

/** Thrown when writing changes has failed and every file is still, or again, as it was before. */
export class NothingWrittenError extends Error {}

/**
 * Writes all of an update's changes to disk, or none, and reads the files back. Throws if any is not as planned.
 * Resolves with the folder changes that were actually made.
 */
export async function writeFileUpdate(archive: ChangeArchive, update: FileUpdate): Promise<FolderChange[]> {
	const folders = await writeOrRollBack(archive, update);
	const { root, changes } = update;
	const { files } = await archiveFiles(
		archive,
		root,
		changes.map(({ path }) => path),
	);
	const wrong = changes
		.filter(({ path, after }) => files.get(path)?.oid !== after?.oid)
		.map(({ path }) => rawToText(path));
	if (wrong.length === 0) return folders;
	throw new Error(
		`The files were written, but these are not as planned: ${joinFirstItems(wrong, 20)}. ` +
			"Another program may be writing to them. Look at them, and try again.",
	);
}

function writeOrRollBack(
	archive: ChangeArchive,
	{ root, changes, folders, archived }: FileUpdate,
): Promise<FolderChange[]> {
	return archive.withScratchFolder(async (stage) => {
		await stageBlobs(archive, stage, changes);
		const editedSincePlan = archived.changedSince().map(rawToText);
		if (editedSincePlan.length > 0)
			throw new NothingWrittenError(
				`Nothing was changed, because ${joinFirstItems(editedSincePlan, 5)} changed just now. Try again.`,
			);

		const touched = [
			...changes.flatMap(({ path }) => [...ancestorFoldersOf(path), ...folderAndSubfolders(root, path)]),
			...[...changes, ...folders].map(({ path }) => path),
		];
		const original = [...new Set(touched)].map((path) => ({ path, before: folderMode(root, path) }));
		const foldersSoFar = (): FolderChange[] =>
			original
				.map(({ path, before }) => ({ path, before, after: folderMode(root, path) }))
				.filter(({ before, after }) => before !== after);
		const done: TreeEntryChange[] = [];
		try {
			await writeChanges(root, stage, changes, folders, done);
			return foldersSoFar();
		} catch (error) {
			const undone: TreeEntryChange[] = [];
			await writeChanges(root, stage, done.map(invertChange), foldersSoFar().map(invertChange), undone).catch(
				(cause: unknown) => logDebugError("restoring files", cause),
			);
			const restored = new Set(undone.map(({ path }) => path));
			const left = done.filter(({ path }) => !restored.has(path)).map(({ path }) => rawToText(path));
			const state = left.length === 0 ? "Nothing was changed" : `Only ${joinFirstItems(left, 20)} changed`;
			throw new (left.length === 0 ? NothingWrittenError : Error)(
				`${state}, because a file could not be written: ${errorMessage(error)}. Fix that and try again.`,
				{
					cause: error,
				},
			);
		}
	});
}

/**
 * Moves git-ignored files and folders for an undo or redo. Call this after `writeFileUpdate`. A move is skipped if its
 * source is missing or its destination is occupied. Resolves with the moves that were skipped for the latter reason.
 */
export async function moveIgnoredPaths({ root, folders }: FileUpdate, moves: PathMove[]): Promise<PathMove[]> {
	const blocked: PathMove[] = [];
	if (moves.length === 0) return blocked;
	for (const { from, to } of moves) {
		if (!lstatWithoutFollowing(root, from)) continue;
		const isOccupied = lstatAnySpelling(root, to) !== undefined && withNameOnDisk(root, to) !== from;
		if (!canBeFolder(root, parentFolderOf(to)) || isOccupied) {
			blocked.push({ from, to });
			continue;
		}
		await fs.mkdir(absolutePathBytes(root, parentFolderOf(to)), { recursive: true });
		await fs.rename(absolutePathBytes(root, from), absolutePathBytes(root, to));
	}
	const emptied = folders.filter(({ path, after }) => after === undefined && folderMode(root, path) !== undefined);
	for (const { path } of emptied.sort((one, other) => other.path.length - one.path.length))
		await removeIfEmpty(absolutePathBytes(root, path));
	return blocked;
}

/**
 * Extracts the old and new contents of every changed file into the folder `stage`, named by object ID, so that a
 * rollback needs no further git command.
 */
async function stageBlobs(archive: ChangeArchive, stage: string, changes: TreeEntryChange[]): Promise<void> {
	const oids = new Set(changes.flatMap(({ before, after }) => [before?.oid ?? [], after?.oid ?? []].flat()));
	const [git, index] = [archive.gitWithWorkTree(stage), join(stage, "index")];
	await git.raw(["update-index", "-z", "--index-info"], {
		index,
		input: [...oids].map((oid) => `100644 ${oid}\t${oid}`),
	});
	await git.raw(["checkout-index", "--all"], { index });
}

/**
 * Makes the file and folder changes on disk, and appends each finished file change to `done` for a rollback. The writes
 * are asynchronous, because pi and the heartbeat of the archive's lock must keep running meanwhile.
 */
async function writeChanges(
	root: string,
	stage: string,
	changes: TreeEntryChange[],
	folders: FolderChange[],
	done: TreeEntryChange[],
): Promise<void> {
	const deepestFirst = folders
		.map((folder) => ({ ...folder, found: folderMode(root, folder.path) }))
		.sort((one, other) => other.path.length - one.path.length);
	for (const { path, found } of deepestFirst) {
		if (found !== undefined && (found & OWNER_ALL) !== OWNER_ALL)
			await fs.chmod(absolutePathBytes(root, path), found | OWNER_ALL);
	}
	// Delete any temporary file that a killed process left behind during an earlier write.
	for (const folder of new Set([
		...changes.map(({ path }) => parentFolderOf(path)),
		...folders.map(({ path }) => path),
	])) {
		if (lstatWithoutFollowing(root, joinRawPath(folder, TEMPORARY_NAME)))
			await fs.unlink(absolutePathBytes(root, joinRawPath(folder, TEMPORARY_NAME)));
	}
	// Remove files first, because a file may occupy the path of a new folder, or a folder the path of a new file.
	for (const change of changes.filter(({ after }) => !after)) {
		await fs.unlink(absolutePathBytes(root, change.path));
		done.push(change);
	}
	for (const { path, after, found } of deepestFirst) {
		if (after === undefined && found !== undefined) await removeIfEmpty(absolutePathBytes(root, path));
	}
	// A folder that still holds unrecorded files cannot be made anew under another spelling of its name, so it is renamed.
	const removed = new Set(folders.filter(({ after }) => after === undefined).map(({ path }) => path));
	const created = folders.filter(({ after }) => after !== undefined).map(({ path }) => path);
	const needed = [...changes.filter(({ after }) => after).flatMap(({ path }) => ancestorFoldersOf(path)), ...created];
	for (const path of [...new Set(needed)].sort()) {
		const onDisk = withNameOnDisk(root, path);
		if (
			onDisk !== path &&
			[...removed].some((old) => foldFileNameCaseAndUnicode(old) === foldFileNameCaseAndUnicode(onDisk))
		)
			await fs.rename(absolutePathBytes(root, onDisk), absolutePathBytes(root, path));
	}
	for (const change of changes) {
		if (!change.after) continue;
		rejectOtherSpelling(root, change.path);
		await writeEntry(root, change.path, change.after, join(stage, change.after.oid));
		done.push(change);
	}
	for (const { path, before, after } of deepestFirst) {
		if (before === undefined && after !== undefined && canBeFolder(root, path))
			await fs.mkdir(absolutePathBytes(root, path), { recursive: true });
	}
	for (const { path, before, after, found } of deepestFirst) {
		const wanted = found === undefined || found === before ? (after ?? found) : found;
		const now = folderMode(root, path);
		if (now !== undefined && wanted !== undefined && now !== wanted)
			await fs.chmod(absolutePathBytes(root, path), wanted);
	}
}

/** Throws if writing at `path` would reach a file or folder whose name the file system merely takes for the same. */
function rejectOtherSpelling(root: string, path: RawPath): void {
	for (const asked of [...ancestorFoldersOf(path), path]) {
		const onDisk = withNameOnDisk(root, asked);
		if (onDisk !== asked)
			throw new Error(`${rawToText(asked)} (this file system takes it for the same name as ${rawToText(onDisk)})`);
	}
}

/**
 * Writes one file or symlink under a temporary name and renames it, so that no reader or crash sees a half-written
 * file.
 */
async function writeEntry(root: string, path: RawPath, { mode }: TreeEntry, blob: string): Promise<void> {
	const temporary = absolutePathBytes(root, joinRawPath(parentFolderOf(path), TEMPORARY_NAME));
	try {
		await fs.mkdir(absolutePathBytes(root, parentFolderOf(path)), { recursive: true });
		if (isSymlinkMode(mode)) {
			await fs.symlink(await fs.readFile(blob), temporary);
		} else {
			await fs.chmod(blob, 0o600);
			await fs.copyFile(blob, temporary, fs.constants.COPYFILE_FICLONE | fs.constants.COPYFILE_EXCL);
			await fs.chmod(temporary, mode & PERMISSION_BITS);
		}
		for (const folder of folderAndSubfolders(root, path).reverse()) await fs.rmdir(absolutePathBytes(root, folder));
		await fs.rename(temporary, absolutePathBytes(root, path));
	} catch (error) {
		await fs.rm(temporary, { force: true }).catch((cause: unknown) => logDebugError("removing a draft", cause));
		throw new Error(`${rawToText(path)} (${errorMessage(error).split(",")[0]})`, { cause: error });
	}
}

/** Whether a folder can exist at `path`: neither the path nor any of its ancestors is a file or symlink. */
const canBeFolder = (root: string, path: RawPath): boolean =>
	[...ancestorFoldersOf(path), path].every((part) => lstatAnySpelling(root, part)?.isDirectory() ?? true);

function folderMode(root: string, path: RawPath): number | undefined {
	const stats = lstatWithoutFollowing(root, path);
	return stats?.isDirectory() ? stats.mode & PERMISSION_BITS : undefined;
}

async function removeIfEmpty(folder: Buffer): Promise<void> {
	try {
		await fs.rmdir(folder);
	} catch (error) {
		if (!["ENOTEMPTY", "EEXIST"].includes(errorCode(error) ?? "")) throw error;
	}
}

/**
 * Lists the folder at `path` and all its subfolders, outermost first. Returns an empty list if `path` is not a folder.
 */
function folderAndSubfolders(root: string, path: RawPath): RawPath[] {
	if (folderMode(root, path) === undefined) return [];
	return [
		path,
		...readdirSync(absolutePathBytes(root, path), "latin1").flatMap((name) =>
			folderAndSubfolders(root, joinRawPath(path, name)),
		),
	];
}
