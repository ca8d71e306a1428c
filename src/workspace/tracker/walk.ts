/**
 * Walks a directory's untracked paths to find the files that a tracker has not indexed yet. git cannot do this walk,
 * because it does not enter nested repositories and cannot stop at a size limit.
 */
import { readdirSync, type Stats } from "node:fs";
import { tryOrLog } from "../../util/debug.ts";
import { isFileOrSymlink } from "../archive/change.ts";
import { absolutePathBytes, joinRawPath, lstatAnySpelling, type RawPath } from "../git/raw-paths.ts";

/** The largest file count and total size of new files that one directory scan takes on, and the largest single file. */
export interface ScanLimits {
	files: number;
	totalBytes: number;
	/** The size in bytes above which a file is not archived. Such a file does not count toward `totalBytes`. */
	fileBytes: number;
}

/** Thrown when a directory scan finds more files, or more bytes, than its limits allow. */
export class ScanLimitError extends Error {}

export interface DirectoryWalkResult {
	files: Map<RawPath, Stats>;
	folders: Map<RawPath, Stats>;
	/** The outermost git-ignored paths, and also the folders that could not be listed. */
	ignored: RawPath[];
	gitDirectories: RawPath[];
}

export interface DirectoryWalkOptions {
	root: string;
	limits: ScanLimits | undefined;
	isExcluded(path: RawPath): boolean;
	ignoredAmong(paths: RawPath[]): Promise<Set<RawPath>>;
}

/**
 * Walks the paths in `starts` breadth first, so that one `git check-ignore` process serves each depth level. Throws
 * `ScanLimitError` as soon as a limit is exceeded.
 */
export async function walkUntrackedPaths(
	starts: RawPath[],
	{ root, limits, isExcluded, ignoredAmong }: DirectoryWalkOptions,
): Promise<DirectoryWalkResult> {
	const walked: DirectoryWalkResult = { files: new Map(), folders: new Map(), ignored: [], gitDirectories: [] };
	let [count, bytes] = [0, 0];
	const countAndFilter = (names: RawPath[]): RawPath[] => {
		count += names.length;
		if (limits && count > limits.files) throw new ScanLimitError(`over ${limits.files.toLocaleString("en")} files`);
		// git refuses to store a path named `.git`, in upper or lower case.
		const isDotGit = (path: RawPath): boolean => /(^|\/)\.git$/i.test(path);
		walked.gitDirectories.push(...names.filter(isDotGit));
		return names.filter((path) => !isDotGit(path) && !isExcluded(path));
	};

	for (let level = countAndFilter(starts); level.length > 0; ) {
		const ignored = await ignoredAmong(level);
		const next: RawPath[][] = [];
		for (const path of level) {
			if (ignored.has(path)) {
				walked.ignored.push(path);
				continue;
			}
			const stats = tryOrLog("looking at a file", () => lstatAnySpelling(root, path));
			if (stats?.isDirectory()) {
				walked.folders.set(path, stats);
				const names = tryOrLog("listing a folder", () => readdirSync(absolutePathBytes(root, path), "latin1"));
				if (names) next.push(countAndFilter(names.map((name) => joinRawPath(path, name))));
				else walked.ignored.push(path);
			} else if (isFileOrSymlink(stats)) {
				walked.files.set(path, stats);
				if (limits && stats.size <= limits.fileBytes) bytes += stats.size;
				if (limits && bytes > limits.totalBytes)
					throw new ScanLimitError(`over ${limits.totalBytes / 1e9} GB of files`);
			}
		}
		level = next.flat();
	}
	return walked;
}
