/** Stores individual files in the change archive, regardless of git's ignore rules and filters. */
import { readlinkSync, type Stats, writeFileSync } from "node:fs";
import { join } from "node:path";
import {
	absolutePathBytes,
	ancestorFoldersOf,
	lstatRawPath,
	type RawPath,
	statSignatureOf,
	textToRaw,
} from "../git/raw-paths.ts";
import type { ChangeArchive } from "./archive.ts";
import { fileModeOf, isFileOrSymlink, isSymlinkMode, type TreeEntry } from "./change.ts";
import { packIfLarge } from "./packing.ts";

/** The files that one `archiveFiles` call stored, and a way to tell whether they have changed on disk since. */
export interface ArchivedFiles {
	/** The mode and object ID of each stored file. A requested path with no file or symlink on disk has no entry. */
	files: Map<RawPath, TreeEntry>;
	/** Lists the requested paths whose files were created, modified or deleted after they were stored. */
	changedSince(): RawPath[];
}

/**
 * Calls `lstat` on `path` under `root`, but returns undefined if any parent folder is a symlink. A file reached through
 * a symlink really has another path, which may be outside the project.
 */
export function lstatWithoutFollowing(root: string, path: RawPath): Stats | undefined {
	return ancestorFoldersOf(path).every((folder) => lstatRawPath(root, folder)?.isDirectory())
		? lstatRawPath(root, path)
		: undefined;
}

export async function archiveFiles(
	archive: ChangeArchive,
	root: string,
	paths: Iterable<RawPath>,
): Promise<ArchivedFiles> {
	const found = [...new Set(paths)].map((path) => ({ path, stats: lstatWithoutFollowing(root, path) }));
	const kept = found.flatMap(({ path, stats }) => (isFileOrSymlink(stats) ? { path, mode: fileModeOf(stats) } : []));
	const hash = (names: RawPath[]): Promise<string[]> => {
		const input = names.map((name) => `${quoteAsC(name)}\n`).join("");
		return archive.gitWithWorkTree(root).lines(["hash-object", "-w", "--no-filters", "--stdin-paths"], { input });
	};
	// `git hash-object` would follow a symlink, so git is given a temporary file that contains the symlink's target path.
	const withLinks = (folder: string): Promise<string[]> =>
		hash(
			kept.map(({ path, mode }, index) => {
				if (!isSymlinkMode(mode)) return path;
				writeFileSync(join(folder, String(index)), readlinkSync(absolutePathBytes(root, path), "buffer"));
				return textToRaw(join(folder, String(index)));
			}),
		);
	const hasLinks = kept.some(({ mode }) => isSymlinkMode(mode));
	const oids =
		kept.length === 0
			? []
			: await (hasLinks ? archive.withScratchFolder(withLinks) : hash(kept.map(({ path }) => path)));
	packIfLarge(
		archive,
		found.map(({ stats }) => stats?.size ?? 0),
	);
	const files = new Map(kept.map(({ path, mode }, index) => [path, { mode, oid: oids[index] ?? "" }]));
	const signature = (stats: Stats | undefined): string => (isFileOrSymlink(stats) ? statSignatureOf(stats) : "");
	return {
		files,
		changedSince: () =>
			found
				.filter(({ path, stats }) => signature(stats) !== signature(lstatWithoutFollowing(root, path)))
				.map(({ path }) => path),
	};
}

/** Quotes a path as a C string for `git hash-object --stdin-paths`, which has no `-z` option for unusual file names. */
function quoteAsC(path: RawPath): string {
	return `"${path.replace(/[^\w./-]/g, (byte) => `\\${byte.charCodeAt(0).toString(8).padStart(3, "0")}`)}"`;
}
