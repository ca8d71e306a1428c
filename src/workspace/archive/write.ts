/** Carries changes out on disk: all of them, or none. */
import { readdirSync } from "node:fs";
import * as fs from "node:fs/promises";
import { join } from "node:path";
import { debug } from "../../util/debug.ts";
import { errorCode, errorMessage, someOf } from "../../util/text.ts";
import { childOf, foldersAbove, onDisk, parentOf, type RawPath, textOf } from "../git/raw-paths.ts";
import type { Archive } from "./archive.ts";
import { type Change, type Entry, type FolderChange, inverse, isLink, type Move, PERMISSIONS } from "./change.ts";
import { type Reading, statInside } from "./read.ts";

export interface Update {
	root: string;
	/** Each `before` is as `reading` found it. */
	changes: Change[];
	/** A folder is removed only if that leaves it empty, and gets new permissions only if it still has the old. */
	folders: FolderChange[];
	reading: Reading;
}

const OWNER_ALL = 0o700;
const DRAFT = ".pi-subagent-draft";

/** A failure after which the files are as they were. */
export class NothingWritten extends Error {}

/** Resolves with what became of the folders. */
export function writeUpdate(archive: Archive, { root, changes, folders, reading }: Update): Promise<FolderChange[]> {
	return archive.withScratch(async (stage) => {
		await stageBlobs(archive, stage, changes);
		const meanwhile = reading.changedSince().map(textOf);
		if (meanwhile.length > 0)
			throw new NothingWritten(`Nothing was changed, because ${someOf(meanwhile, 5)} changed just now. Try again.`);

		const touched = [
			...changes.flatMap(({ path }) => [...foldersAbove(path), ...foldersFrom(root, path)]),
			...[...changes, ...folders].map(({ path }) => path),
		];
		const original = [...new Set(touched)].map((path) => ({ path, before: folderMode(root, path) }));
		const foldersSoFar = (): FolderChange[] =>
			original
				.map(({ path, before }) => ({ path, before, after: folderMode(root, path) }))
				.filter(({ before, after }) => before !== after);
		const done: Change[] = [];
		try {
			await carryOut(root, stage, changes, folders, done);
			return foldersSoFar();
		} catch (error) {
			const undone: Change[] = [];
			await carryOut(root, stage, done.map(inverse), foldersSoFar().map(inverse), undone).catch((cause: unknown) =>
				debug("restoring files", cause),
			);
			const restored = new Set(undone.map(({ path }) => path));
			const left = done.filter(({ path }) => !restored.has(path)).map(({ path }) => textOf(path));
			const state = left.length === 0 ? "Nothing was changed" : `Only ${someOf(left, 20)} changed`;
			throw new (left.length === 0 ? NothingWritten : Error)(
				`${state}, because a file could not be written: ${errorMessage(error)}. Fix that and try again.`,
				{
					cause: error,
				},
			);
		}
	});
}

/** Call after the update. A path that is gone, or whose place is taken, stays as it is. */
export async function moveIgnored({ root, folders }: Update, moves: Move[]): Promise<void> {
	if (moves.length === 0) return;
	for (const { from, to } of moves) {
		if (!statInside(root, from) || !canBeFolder(root, parentOf(to)) || statInside(root, to)) continue;
		await fs.mkdir(onDisk(root, parentOf(to)), { recursive: true });
		await fs.rename(onDisk(root, from), onDisk(root, to));
	}
	const emptied = folders.filter(({ path, after }) => after === undefined && folderMode(root, path) !== undefined);
	for (const { path } of emptied.sort((one, other) => other.path.length - one.path.length))
		await removeIfEmpty(onDisk(root, path));
}

/** Both sides, each in a file named by its ID, so that going back needs nothing more of git. */
async function stageBlobs(archive: Archive, stage: string, changes: Change[]): Promise<void> {
	const oids = new Set(changes.flatMap(({ before, after }) => [before?.oid ?? [], after?.oid ?? []].flat()));
	const [git, index] = [archive.gitIn(stage), join(stage, "index")];
	await git.raw(["update-index", "-z", "--index-info"], {
		index,
		input: [...oids].map((oid) => `100644 ${oid}\t${oid}`),
	});
	await git.raw(["checkout-index", "--all"], { index });
}

/** It does not block, since pi and the lock's heartbeat must go on while many files are written. */
async function carryOut(
	root: string,
	stage: string,
	changes: Change[],
	folders: FolderChange[],
	done: Change[],
): Promise<void> {
	const deepestFirst = folders
		.map((folder) => ({ ...folder, found: folderMode(root, folder.path) }))
		.sort((one, other) => other.path.length - one.path.length);
	for (const { path, found } of deepestFirst) {
		if (found !== undefined && (found & OWNER_ALL) !== OWNER_ALL) await fs.chmod(onDisk(root, path), found | OWNER_ALL);
	}
	// A kill may have left one.
	for (const folder of new Set([...changes.map(({ path }) => parentOf(path)), ...folders.map(({ path }) => path)])) {
		if (statInside(root, childOf(folder, DRAFT))) await fs.unlink(onDisk(root, childOf(folder, DRAFT)));
	}
	// Removals go first, since a file may stand where a folder is to be, or the reverse.
	for (const change of changes.filter(({ after }) => !after)) {
		await fs.unlink(onDisk(root, change.path));
		done.push(change);
	}
	for (const { path, after, found } of deepestFirst) {
		if (after === undefined && found !== undefined) await removeIfEmpty(onDisk(root, path));
	}
	for (const change of changes) {
		if (!change.after) continue;
		await put(root, change.path, change.after, join(stage, change.after.oid));
		done.push(change);
	}
	for (const { path, before, after } of deepestFirst) {
		if (before === undefined && after !== undefined && canBeFolder(root, path))
			await fs.mkdir(onDisk(root, path), { recursive: true });
	}
	for (const { path, before, after, found } of deepestFirst) {
		const wanted = found === undefined || found === before ? (after ?? found) : found;
		const now = folderMode(root, path);
		if (now !== undefined && wanted !== undefined && now !== wanted) await fs.chmod(onDisk(root, path), wanted);
	}
}

/** By a rename, so that no reader and no crash finds half a file. */
async function put(root: string, path: RawPath, { mode }: Entry, blob: string): Promise<void> {
	const draft = onDisk(root, childOf(parentOf(path), DRAFT));
	try {
		await fs.mkdir(onDisk(root, parentOf(path)), { recursive: true });
		if (isLink(mode)) {
			await fs.symlink(await fs.readFile(blob), draft);
		} else {
			await fs.chmod(blob, 0o600);
			await fs.copyFile(blob, draft, fs.constants.COPYFILE_FICLONE | fs.constants.COPYFILE_EXCL);
			await fs.chmod(draft, mode & PERMISSIONS);
		}
		for (const folder of foldersFrom(root, path).reverse()) await fs.rmdir(onDisk(root, folder));
		await fs.rename(draft, onDisk(root, path));
	} catch (error) {
		await fs.rm(draft, { force: true }).catch((cause: unknown) => debug("removing a draft", cause));
		throw new Error(`${textOf(path)} (${errorMessage(error).split(",")[0]})`, { cause: error });
	}
}

/** Whether no file or link is at the path or above it. */
const canBeFolder = (root: string, path: RawPath): boolean =>
	[...foldersAbove(path), path].every((part) => statInside(root, part)?.isDirectory() ?? true);

function folderMode(root: string, path: RawPath): number | undefined {
	const stats = statInside(root, path);
	return stats?.isDirectory() ? stats.mode & PERMISSIONS : undefined;
}

async function removeIfEmpty(folder: Buffer): Promise<void> {
	try {
		await fs.rmdir(folder);
	} catch (error) {
		if (!["ENOTEMPTY", "EEXIST"].includes(errorCode(error) ?? "")) throw error;
	}
}

/** If a folder is at the path, that and all under it, outermost first. */
function foldersFrom(root: string, path: RawPath): RawPath[] {
	if (folderMode(root, path) === undefined) return [];
	return [path, ...readdirSync(onDisk(root, path), "latin1").flatMap((name) => foldersFrom(root, childOf(path, name)))];
}
