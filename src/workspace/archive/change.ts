/** The types and helpers that describe a change to one file or folder, shared by all of the workspace code. */
import { constants, type Stats } from "node:fs";
import type { RawPath } from "../git/raw-paths.ts";

/**
 * One version of a file or symlink. `mode` holds the file type and permission bits, and `oid` is the git object ID of
 * the contents in the archive.
 */
export interface TreeEntry {
	mode: number;
	oid: string;
}

/** The state of one path before and after a change. `before` is absent for a creation, and `after` for a deletion. */
export interface PathBeforeAfter<Side> {
	path: RawPath;
	before?: Side;
	after?: Side;
}

/** The creation, modification or deletion of one file or symlink. */
export type TreeEntryChange = PathBeforeAfter<TreeEntry>;
/** The creation, deletion or `chmod` of one folder. `before` and `after` are permission bits. */
export type FolderChange = PathBeforeAfter<number>;

export interface PathMove {
	from: RawPath;
	to: RawPath;
}

/** Where `path` is once the file or folder `from` has been moved to `to`. */
export const pathAfterMove = (path: RawPath, { from, to }: PathMove): RawPath =>
	`${path}/`.startsWith(`${from}/`) ? to + path.slice(from.length) : path;
export const invertMove = ({ from, to }: PathMove): PathMove => ({ from: to, to: from });

export const PERMISSION_BITS = 0o7777;

export const isSymlinkMode = (mode: number): boolean => (mode & constants.S_IFMT) === constants.S_IFLNK;

/**
 * The mode to record for a file. A symlink gets no permission bits, because operating systems report different ones and
 * do not use them.
 */
export const fileModeOf = (stats: Stats): number => (stats.isSymbolicLink() ? constants.S_IFLNK : stats.mode);

/**
 * Whether `stats` describes a regular file or a symlink. Folders, sockets, pipes and devices have no contents to
 * archive.
 */
export const isFileOrSymlink = (stats: Stats | undefined): stats is Stats =>
	stats !== undefined && (stats.isFile() || stats.isSymbolicLink());

/** Converts a file mode to git's octal string, which tells only whether the file is a symlink, executable or plain. */
export const gitModeOf = (mode: number): string =>
	isSymlinkMode(mode) ? "120000" : mode & 0o100 ? "100755" : "100644";

/** Builds a tree entry from an octal mode and an object ID, as git prints them. */
export const parseTreeEntry = (mode: string, oid: string): TreeEntry => ({ mode: Number.parseInt(mode, 8), oid });

export const isSameTreeEntry = (one?: TreeEntry, other?: TreeEntry): boolean =>
	one?.oid === other?.oid && one?.mode === other?.mode;
export const changesContentOrMode = ({ before, after }: TreeEntryChange): boolean => !isSameTreeEntry(before, after);

export const invertChange = <Side>({ path, before, after }: PathBeforeAfter<Side>): PathBeforeAfter<Side> => ({
	path,
	before: after,
	after: before,
});

/** Combines a sequence of changes into one net change per path, from the path's first `before` to its last `after`. */
export function squashChanges<Side>(changes: PathBeforeAfter<Side>[]): PathBeforeAfter<Side>[] {
	return [...Map.groupBy(changes, ({ path }) => path)].map(([path, all]) => ({
		path,
		before: all[0]?.before,
		after: all.at(-1)?.after,
	}));
}
