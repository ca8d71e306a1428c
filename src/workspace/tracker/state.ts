/**
 * A tracker's `memory.json`: the results of its last directory scan that a git index cannot hold, such as folders,
 * permissions and ignored paths. The file is a cache, and may be deleted.
 */
import { existsSync, readFileSync } from "node:fs";
import { tryOrLog } from "../../util/debug.ts";
import type { RawPath } from "../git/raw-paths.ts";
import type { RepositoryPaths } from "../git/repository.ts";

const VERSION = 1;
/**
 * A value for `DirectoryTrackerState.stamps` that matches no real stat signature, and so makes the next scan check the ignore
 * rules again.
 */
export const STALE_IGNORE_STAMP = "?";

/** What a tracker knows about its directory after a scan. Stored as JSON, so the field names must not change. */
export interface DirectoryTrackerState {
	version: number;
	/** A random ID of the scan that produced this state. Before any scan, the ID of the git tree that the index was set to. */
	id: string;
	root: string;
	repository?: RepositoryPaths;
	/**
	 * The stat signatures of the repository's ignore files (`rules`) and of its git index (`tracked`) when `ignored` was
	 * computed. If either differs later, `ignored` may be out of date.
	 */
	stamps: { rules: string; tracked: string };
	/**
	 * Whether the tracker's git index may contain ignored files, because the ignore rules have changed since such files
	 * were last removed from it.
	 */
	mayKnowIgnored: boolean;
	/** The permission bits that most files in the directory have, with the executable bits set. */
	usual: number;
	/** The full modes of the files whose permissions differ from the directory's `usual` permissions. */
	modes: [RawPath, number][];
	/** Every tracked folder, as its path, its permission bits and its change signature. The root's path is "". */
	folders: [RawPath, number, string][];
	/** The outermost paths that are git-ignored, and the folders that could not be listed. */
	ignored: RawPath[];
	/** The inode and birth time of each git-ignored path and nested `.git`, by which it is recognized after a move. */
	identities: [string, RawPath][];
	/**
	 * The path of every `.git` in the directory. Only the creation and deletion of a `.git` is noticed, not changes in
	 * it.
	 */
	gitDirectories: RawPath[];
	/** New folders that are not tracked, because they would exceed the scan's limit on file count or total size. */
	excess: RawPath[];
	/** Files that are not archived because they are too large or unreadable, each with its stat signature. */
	skipped: [RawPath, string][];
	/**
	 * Files that changed within about a second before the scan. git compares timestamps in whole seconds and would miss a
	 * `chmod` of these files, so the next scan stats them itself.
	 */
	recent: RawPath[];
}

export function emptyTrackerState(root: string): DirectoryTrackerState {
	const lists = {
		modes: [],
		folders: [],
		ignored: [],
		excess: [],
		gitDirectories: [],
		identities: [],
		skipped: [],
		recent: [],
	};
	return {
		version: VERSION,
		id: "",
		root,
		stamps: { rules: STALE_IGNORE_STAMP, tracked: STALE_IGNORE_STAMP },
		mayKnowIgnored: false,
		usual: 0,
		...lists,
	};
}

export function readTrackerState(path: string): DirectoryTrackerState | undefined {
	if (!existsSync(path)) return undefined;
	const state = tryOrLog(`reading ${path}`, (): DirectoryTrackerState => JSON.parse(readFileSync(path, "utf8")));
	return state?.version === VERSION ? state : undefined;
}
