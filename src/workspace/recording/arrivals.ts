/**
 * Finds the files that a command moved to a recorded path from somewhere that is not recorded: an ignored folder, a
 * `.git`, or outside the project. Such a file looks newly written, but it may be the user's only copy.
 */
import { tryOrLog } from "../../util/debug.ts";
import type { TreeEntryChange } from "../archive/change.ts";
import { lstatRawPath, type RawPath } from "../git/raw-paths.ts";
import type { DirectoryTracker } from "../tracker/tracker.ts";

/** git's index keeps only the low 32 bits of an inode number. */
const INDEX_INODE_RANGE = 2 ** 32;

/**
 * Lists the changed paths whose file was created before the time `since`, and was not a recorded file at the previous
 * scan. Call `findPreexistingUnrecordedFiles` before the current scan is committed, while the tracker still has the earlier inodes.
 */
export async function findPreexistingUnrecordedFiles(
	tracker: DirectoryTracker,
	root: string,
	changes: TreeEntryChange[],
	since: number,
): Promise<RawPath[]> {
	const recorded = changes.filter(({ before }) => before);
	const archived = new Set(recorded.map(({ before }) => before?.oid));
	const older = changes.flatMap(({ path, after }) => {
		const stats = after && !archived.has(after.oid) && tryOrLog("looking at a file", () => lstatRawPath(root, path));
		return stats && (stats.birthtimeMs || stats.mtimeMs) < since ? { path, stats } : [];
	});
	const inodes = await tracker.indexedInodes(older.length > 0 ? recorded.map(({ path }) => path) : []);
	const known = new Set(inodes.values());
	// The index has inode 0 on Windows, and for a file that changed during a scan. A recent modification time then shows
	// that the command wrote to the recorded file.
	return older
		.filter(({ path, stats }) =>
			inodes.get(path) === 0 ? stats.mtimeMs < since : !known.has(stats.ino % INDEX_INODE_RANGE),
		)
		.map(({ path }) => path);
}
