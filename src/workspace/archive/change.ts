/** A change to one path, as all of the workspace speaks of it. */
import { constants, type Stats } from "node:fs";
import type { RawPath } from "../git/raw-paths.ts";

/** A file or a link. `mode` has its type and all its permissions, and `oid` names its bytes in the archive. */
export interface Entry {
	mode: number;
	oid: string;
}

/** A side is absent where nothing is at the path. */
export interface Sides<Side> {
	path: RawPath;
	before?: Side;
	after?: Side;
}

export type Change = Sides<Entry>;
/** Its sides are permissions. */
export type FolderChange = Sides<number>;

export interface Move {
	from: RawPath;
	to: RawPath;
}

export const PERMISSIONS = 0o7777;

export const isLink = (mode: number): boolean => (mode & constants.S_IFMT) === constants.S_IFLNK;

/** Systems differ on the permissions of a link, and none uses them. */
export const modeOf = (stats: Stats): number => (stats.isSymbolicLink() ? constants.S_IFLNK : stats.mode);

/** Sockets, pipes and devices have no bytes to keep. */
export const holdsBytes = (stats: Stats | undefined): stats is Stats =>
	stats !== undefined && (stats.isFile() || stats.isSymbolicLink());

/** Of a file's permissions, git keeps only whether it is executable. */
export const gitMode = (mode: number): string => (isLink(mode) ? "120000" : mode & 0o100 ? "100755" : "100644");

/** From the two fields as git prints them. */
export const entryOf = (mode: string, oid: string): Entry => ({ mode: Number.parseInt(mode, 8), oid });

export const isSameEntry = (one?: Entry, other?: Entry): boolean =>
	one?.oid === other?.oid && one?.mode === other?.mode;
export const isRealChange = ({ before, after }: Change): boolean => !isSameEntry(before, after);

export const inverse = <Side>({ path, before, after }: Sides<Side>): Sides<Side> => ({
	path,
	before: after,
	after: before,
});

/** For each path, its first `before` and its last `after`. */
export function endToEnd<Side>(changes: Sides<Side>[]): Sides<Side>[] {
	return [...Map.groupBy(changes, ({ path }) => path)].map(([path, all]) => ({
		path,
		before: all[0]?.before,
		after: all.at(-1)?.after,
	}));
}
