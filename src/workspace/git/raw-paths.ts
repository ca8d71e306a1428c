/**
 * Helpers for file paths held as raw bytes. A file name need not be valid UTF-8, so paths are kept exactly as git
 * prints them, in latin1 strings with one character per byte.
 */

import { lstatSync, type Stats } from "node:fs";
import { relative, sep } from "node:path";
import { mayHaveCaseOrUnicodeVariant, spellingOnDisk } from "../../util/spelling.ts";
import { errorCode } from "../../util/text.ts";

/** A file path relative to a directory's root, with `/` separators, as a latin1 string (one character per byte). */
export type RawPath = string;

export const rawToBytes = (raw: string): Buffer => Buffer.from(raw, "latin1");
export const textToRaw = (text: string): string => Buffer.from(text).toString("latin1");
export const rawToText = (raw: string): string => rawToBytes(raw).toString();

/** A path in Unicode's composed form (NFC), as git spells it under `core.precomposeUnicode`. */
export function normalizePathToNfc(path: RawPath): RawPath {
	const text = rawToText(path);
	return text === text.normalize("NFC") ? path : textToRaw(text.normalize("NFC"));
}

export const relativeRawPath = (absolute: string, root: string): RawPath =>
	textToRaw(relative(root, absolute).replaceAll(sep, "/"));

/** Joins `root` and a raw path into an absolute path, as a Buffer that `node:fs` passes on without re-encoding. */
export const absolutePathBytes = (root: string, path: RawPath): Buffer =>
	Buffer.concat([Buffer.from(`${root}/`), rawToBytes(path)]);

/** The folder that contains `path`. The root directory is the empty string. */
export const parentFolderOf = (path: RawPath): RawPath => path.slice(0, Math.max(0, path.lastIndexOf("/")));
export const joinRawPath = (folder: RawPath, name: string): RawPath => (folder === "" ? name : `${folder}/${name}`);

/** The ancestor folders of `path`, outermost first, not including the root directory. */
export function ancestorFoldersOf(path: RawPath): RawPath[] {
	const parent = parentFolderOf(path);
	return parent === "" ? [] : [...ancestorFoldersOf(parent), parent];
}

export const isAtOrUnderAnyPath = (path: RawPath, ancestors: ReadonlySet<RawPath>): boolean =>
	path !== "" && (ancestors.has(path) || isAtOrUnderAnyPath(parentFolderOf(path), ancestors));

export const rawPathBasename = (path: RawPath): string => path.slice(path.lastIndexOf("/") + 1);
const folderOnDisk = (root: string, path: RawPath): string => joinRawPath(textToRaw(root), parentFolderOf(path));

/**
 * Calls `lstat` on `path` under `root`. Returns undefined if the path does not exist, and throws on any other error,
 * such as a denied permission. The last name must be spelt as on disk, so that `button.ts` counts as gone once it has
 * been renamed to `Button.ts`, on every file system.
 */
export function lstatRawPath(root: string, path: RawPath): Stats | undefined {
	const stats = lstatAnySpelling(root, path);
	return stats && spellingOnDisk(folderOnDisk(root, path), rawPathBasename(path)) === rawPathBasename(path)
		? stats
		: undefined;
}

/** Like `lstatRawPath`, but also finds a file whose name only the file system takes for the same. */
export function lstatAnySpelling(root: string, path: RawPath): Stats | undefined {
	try {
		return lstatSync(absolutePathBytes(root, path), { throwIfNoEntry: false });
	} catch (error) {
		if (["ENOTDIR", "ELOOP"].includes(errorCode(error) ?? "")) return undefined;
		throw error;
	}
}

/** `path` with its last name spelt as on disk. A path that does not exist is returned as it is. */
export function withNameOnDisk(root: string, path: RawPath): RawPath {
	if (!lstatAnySpelling(root, path)) return path;
	return joinRawPath(parentFolderOf(path), spellingOnDisk(folderOnDisk(root, path), rawPathBasename(path)));
}

/** Whether the existing file at `path` may have been renamed from a name that the file system takes for the same. */
export const mayHaveCaseOrUnicodeRename = (root: string, path: RawPath): boolean =>
	mayHaveCaseOrUnicodeVariant(folderOnDisk(root, path), rawPathBasename(path));

/**
 * A string made of a file's inode, size, mtime and ctime, for detecting a change without reading the file. The string
 * is empty for a missing file.
 */
export const statSignatureOf = (stats: Stats | undefined): string =>
	stats ? `${stats.ino} ${stats.size} ${stats.mtimeMs} ${stats.ctimeMs}` : "";
