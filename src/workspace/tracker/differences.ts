/**
 * The second half of a directory scan: works out what has changed since the previous scan, including the permission
 * bits and the folders that git does not store.
 */
import { accessSync, constants, existsSync, type Stats } from "node:fs";
import { tryOrLog } from "../../util/debug.ts";
import {
	changesContentOrMode,
	type FolderChange,
	isFileOrSymlink,
	isSymlinkMode,
	type TreeEntry,
	type TreeEntryChange,
} from "../archive/change.ts";
import { absolutePathBytes, lstatRawPath, type RawPath, statSignatureOf } from "../git/raw-paths.ts";
import type { ChangeCandidates } from "./candidates.ts";
import type { DirectoryTrackerState } from "./state.ts";
import type { ScanLimits } from "./walk.ts";

/**
 * How long after its last change a file is rechecked for `chmod`. git compares timestamps in whole seconds, so it
 * misses a second change within the same second.
 */
const RECENT_CHANGE_MS = 1100;

const withStats = (root: string, path: RawPath): [RawPath, Stats | undefined] => [
	path,
	tryOrLog("looking at a file", () => lstatRawPath(root, path)),
];

/**
 * Splits files into those that can be archived (`kept`) and those that are too large or unreadable (`skipped`).
 * `unrecorded` lists the skipped files that have appeared, changed or gone since the previous scan.
 */
export function partitionArchivableFiles(
	last: DirectoryTrackerState,
	files: Map<RawPath, Stats>,
	limits: ScanLimits | undefined,
): { kept: Map<RawPath, Stats>; skipped: DirectoryTrackerState["skipped"]; unrecorded: RawPath[] } {
	const [kept, before, after] = [new Map<RawPath, Stats>(), new Map(last.skipped), new Map<RawPath, string>()];
	for (const [path, stats] of [...last.skipped.map(([path]) => withStats(last.root, path)), ...files]) {
		if (!isFileOrSymlink(stats)) continue;
		const isTooLarge = limits !== undefined && stats.size > limits.fileBytes;
		if (isTooLarge || (stats.isFile() && !isReadable(absolutePathBytes(last.root, path))))
			after.set(path, statSignatureOf(stats));
		else kept.set(path, stats);
	}
	const unrecorded = [...new Set([...before.keys(), ...after.keys()])].filter(
		(path) => before.get(path) !== after.get(path),
	);
	return { kept, skipped: [...after], unrecorded };
}

function isReadable(file: Buffer): boolean {
	try {
		accessSync(file, constants.R_OK);
		return true;
	} catch {
		return !existsSync(file);
	}
}

/**
 * Computes the tracker's record of file permissions after a scan. `chmodded` in the result lists the files whose
 * permissions changed without git noticing.
 */
export function computeFileModes(
	last: DirectoryTrackerState,
	kept: Map<RawPath, Stats>,
	gone: RawPath[],
	scannedAt: number,
): Pick<DirectoryTrackerState, "usual" | "modes" | "recent"> & { chmodded: RawPath[] } {
	const usual = last.usual || (kept.size > 0 ? commonestPermissions(kept.values()) : 0);
	const [before, modes] = [new Map(last.modes), new Map(last.modes)];
	const examined = new Set([...kept.keys(), ...gone]);
	const unnoticed = last.recent.filter((path) => !examined.has(path)).map((path) => withStats(last.root, path));
	const recent: RawPath[] = [];
	for (const path of gone) modes.delete(path);
	for (const [path, stats] of [...unnoticed, ...kept]) {
		if (!stats) continue;
		if (stats.isFile() && stats.mode !== usualMode(usual, stats.mode)) modes.set(path, stats.mode);
		else modes.delete(path);
		if (scannedAt - stats.ctimeMs < RECENT_CHANGE_MS) recent.push(path);
	}
	const isChmodded = (path: RawPath): boolean =>
		before.get(path) !== modes.get(path) && isReadable(absolutePathBytes(last.root, path));
	return { usual, modes: [...modes], recent, chmodded: unnoticed.map(([path]) => path).filter(isChmodded) };
}

/**
 * The file changes since the previous scan, each with its full permission bits.
 *
 * @param now The current tree entries of the `kept` and `chmodded` files. A file missing from the map was deleted
 * during the scan.
 */
export function fileChangesSinceScan(
	last: DirectoryTrackerState,
	{ indexed, gone }: ChangeCandidates,
	{ kept, chmodded, now }: { kept: RawPath[]; chmodded: RawPath[]; now: Map<RawPath, TreeEntry> },
): TreeEntryChange[] {
	const [modes, wasSkipped, hasSameBytes] = [new Map(last.modes), new Map(last.skipped), new Set(chmodded)];
	const change = (path: RawPath): TreeEntryChange => {
		const entry = (hasSameBytes.has(path) ? now : indexed).get(path);
		const before = entry && { oid: entry.oid, mode: modes.get(path) ?? usualMode(last.usual, entry.mode) };
		return { path, before, after: now.get(path) };
	};
	// Leave out files that the previous scan skipped as too large or unreadable. Their earlier contents are unknown, so
	// they would look newly created, and undo would delete them.
	const paths = [...new Set([...gone, ...kept, ...chmodded])].filter((path) => !wasSkipped.has(path));
	return paths.sort().map(change).filter(changesContentOrMode);
}

export function folderChangesBetween(last: DirectoryTrackerState, now: DirectoryTrackerState): FolderChange[] {
	const [before, after] = [last, now].map(({ folders }) => new Map(folders.map(([path, mode]) => [path, mode])));
	return [...new Set([...last.folders, ...now.folders].map(([path]) => path))]
		.map((path) => ({ path, before: before?.get(path), after: after?.get(path) }))
		.filter((change) => change.path !== "" && change.before !== change.after);
}

/**
 * The full mode of a file that has the directory's usual permissions. `mode` tells whether the file is a symlink or
 * executable.
 */
function usualMode(usual: number, mode: number): number {
	return isSymlinkMode(mode) ? mode : constants.S_IFREG | (mode & 0o100 ? usual : usual & 0o666);
}

/** The most common read and write permission bits among `files`, with the matching executable bits added. */
function commonestPermissions(files: Iterable<Stats>): number {
	const groups = [...Map.groupBy(files, ({ mode }) => mode & 0o666)];
	const [plain = 0o644] = groups.sort(([, one], [, other]) => other.length - one.length)[0] ?? [];
	return plain | 0o100 | ((plain & 0o044) >> 2);
}
