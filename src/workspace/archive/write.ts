/** Carries changes out on disk: all of them, or none. */
import { randomUUID } from "node:crypto";
import * as fs from "node:fs";
import { join } from "node:path";
import { attempt } from "../../util/debug.ts";
import { errorCode, errorMessage, someOf } from "../../util/text.ts";
import { childOf, foldersAbove, onDisk, parentOf, type RawPath, textOf } from "../git/raw-paths.ts";
import type { Archive } from "./archive.ts";
import { type Change, type Entry, type FolderChange, inverse, isLink, PERMISSIONS } from "./change.ts";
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

/** Resolves with what became of the folders. */
export function writeUpdate(archive: Archive, { root, changes, folders, reading }: Update): Promise<FolderChange[]> {
	return archive.withScratch(async (stage) => {
		await stageBlobs(archive, stage, changes);
		const meanwhile = reading.changedSince().map(textOf);
		if (meanwhile.length > 0)
			throw new Error(`Nothing was changed, because ${someOf(meanwhile, 5)} changed just now. Try again.`);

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
			carryOut(root, stage, changes, folders, done);
			return foldersSoFar();
		} catch (error) {
			const undone: Change[] = [];
			attempt("restoring files", () => carryOut(root, stage, done.map(inverse), foldersSoFar().map(inverse), undone));
			const restored = new Set(undone.map(({ path }) => path));
			const left = done.filter(({ path }) => !restored.has(path)).map(({ path }) => textOf(path));
			const state = left.length === 0 ? "Nothing was changed" : `Only ${someOf(left, 20)} changed`;
			throw new Error(
				`${state}, because a file could not be written: ${errorMessage(error)}. Fix that and try again.`,
				{
					cause: error,
				},
			);
		}
	});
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

function carryOut(root: string, stage: string, changes: Change[], folders: FolderChange[], done: Change[]): void {
	const deepestFirst = folders
		.map((folder) => ({ ...folder, found: folderMode(root, folder.path) }))
		.sort((one, other) => other.path.length - one.path.length);
	for (const { path, found } of deepestFirst) {
		if (found !== undefined && (found & OWNER_ALL) !== OWNER_ALL) fs.chmodSync(onDisk(root, path), found | OWNER_ALL);
	}
	// Removals go first, since a file may stand where a folder is to be, or the reverse.
	for (const change of changes.filter(({ after }) => !after)) {
		fs.unlinkSync(onDisk(root, change.path));
		done.push(change);
	}
	for (const { path, after, found } of deepestFirst) {
		if (after === undefined && found !== undefined) removeIfEmpty(onDisk(root, path));
	}
	for (const change of changes) {
		if (!change.after) continue;
		put(root, change.path, change.after, join(stage, change.after.oid));
		done.push(change);
	}
	for (const { path, before, after } of deepestFirst) {
		const isFree = (part: RawPath): boolean => statInside(root, part)?.isDirectory() ?? true;
		if (before === undefined && after !== undefined && [...foldersAbove(path), path].every(isFree))
			fs.mkdirSync(onDisk(root, path), { recursive: true });
	}
	for (const { path, before, after, found } of deepestFirst) {
		const wanted = found === undefined || found === before ? (after ?? found) : found;
		const now = folderMode(root, path);
		if (now !== undefined && wanted !== undefined && now !== wanted) fs.chmodSync(onDisk(root, path), wanted);
	}
}

/** By a rename, so that no reader and no crash finds half a file. */
function put(root: string, path: RawPath, { mode }: Entry, blob: string): void {
	const target = onDisk(root, path);
	const draft = onDisk(root, childOf(parentOf(path), `.pi-subagent-${randomUUID()}`));
	fs.mkdirSync(onDisk(root, parentOf(path)), { recursive: true });
	try {
		if (isLink(mode)) {
			fs.symlinkSync(fs.readFileSync(blob), draft);
		} else {
			fs.chmodSync(blob, 0o600);
			fs.copyFileSync(blob, draft, fs.constants.COPYFILE_FICLONE);
			fs.chmodSync(draft, mode & PERMISSIONS);
		}
		for (const folder of foldersFrom(root, path).reverse()) fs.rmdirSync(onDisk(root, folder));
		fs.renameSync(draft, target);
	} catch (error) {
		attempt("removing a draft", () => fs.rmSync(draft, { force: true }));
		throw new Error(`${textOf(path)} (${errorMessage(error).split(",")[0]})`, { cause: error });
	}
}

function folderMode(root: string, path: RawPath): number | undefined {
	const stats = statInside(root, path);
	return stats?.isDirectory() ? stats.mode & PERMISSIONS : undefined;
}

function removeIfEmpty(folder: Buffer): void {
	try {
		fs.rmdirSync(folder);
	} catch (error) {
		if (!["ENOTEMPTY", "EEXIST"].includes(errorCode(error) ?? "")) throw error;
	}
}

/** If a folder is at the path, that and all under it, outermost first. */
function foldersFrom(root: string, path: RawPath): RawPath[] {
	if (folderMode(root, path) === undefined) return [];
	return [
		path,
		...fs.readdirSync(onDisk(root, path), "latin1").flatMap((name) => foldersFrom(root, childOf(path, name))),
	];
}
