/**
 * The first half of a directory scan: finds the paths that may have changed since the previous scan, from stat data and
 * folder listings, without reading the contents of any file.
 */

import { createHash } from "node:crypto";
import { readdirSync, type Stats } from "node:fs";
import { tryOrLog } from "../../util/debug.ts";
import { foldFileNameCaseAndUnicode } from "../../util/spelling.ts";
import { lstatWithoutFollowing } from "../archive/archive-files.ts";
import {
	isFileOrSymlink,
	type PathMove,
	PERMISSION_BITS,
	type TreeEntry,
	type TreeEntryChange,
} from "../archive/change.ts";
import {
	absolutePathBytes,
	isAtOrUnderAnyPath,
	lstatRawPath,
	mayHaveCaseOrUnicodeRename,
	parentFolderOf,
	type RawPath,
	statSignatureOf,
} from "../git/raw-paths.ts";
import type { GitIgnoreRules } from "./ignore-rules.ts";
import type { TrackerGitIndex } from "./index-file.ts";
import type { DirectoryTrackerState } from "./state.ts";
import { type DirectoryWalkResult, ScanLimitError, type ScanLimits, walkUntrackedPaths } from "./walk.ts";

/** The prefix of a folder signature that is a hash of the folder's listing, as opposed to one made of stat data. */
const LISTING_PREFIX = "names ";

type Folder = DirectoryTrackerState["folders"][number];

export interface ChangeCandidateOptions {
	index: TrackerGitIndex;
	rules: GitIgnoreRules;
	limits: ScanLimits | undefined;
	/** Whether a path is excluded from the scan altogether. */
	isExcluded(path: RawPath): boolean;
	/**
	 * Whether to check previously ignored paths against the ignore rules again. If false, those paths stay ignored, so
	 * that a changed `.gitignore` cannot make an old file look newly created.
	 */
	rechecksIgnored: boolean;
	/** Whether to stop tracking the files and folders that the ignore rules have come to match. */
	dropsIgnored: boolean;
	/** Files to track even if the ignore rules match them. */
	forcedPaths: RawPath[];
}

/**
 * The paths that may have changed since a directory's previous scan, with the updated lists of folders and ignored
 * paths.
 */
export interface ChangeCandidates
	extends Pick<DirectoryTrackerState, "folders" | "ignored" | "excess" | "gitDirectories" | "identities"> {
	/** The files and symlinks that are new or may have been modified, with their stat data. */
	files: Map<RawPath, Stats>;
	/**
	 * Paths to remove from the tracker's git index, because the file was deleted, replaced by a folder, or is newly
	 * ignored.
	 */
	gone: RawPath[];
	/** Git-ignored paths that were moved. They stay ignored at the new path, or undo would delete them as new files. */
	carried: PathMove[];
	/** The `.git` of each nested repository that was moved. */
	carriedGit: PathMove[];
	/** The entries that the tracker's git index had, before this scan, for the paths in `files` and `gone`. */
	indexed: Map<RawPath, TreeEntry | undefined>;
}

export async function findChangeCandidates(
	last: DirectoryTrackerState,
	options: ChangeCandidateOptions,
): Promise<ChangeCandidates> {
	const { root } = last;
	const { index, rules, dropsIgnored, forcedPaths } = options;
	const [noticed, { folders, untracked }] = await Promise.all([index.staleEntries(), checkKnownFolders(last, options)]);
	// When a folder is replaced by a symlink that git cannot follow, `git diff-files` does not report the folder's files
	// as deleted, so they are looked up in the index.
	const isLinkNow = (path: RawPath): boolean =>
		!folders.has(path) && lstatWithoutFollowing(root, path)?.isSymbolicLink() === true;
	const links = new Set(last.folders.map(([path]) => path).filter(isLinkNow));
	const behindLinks = links.size > 0 ? await index.entriesWhere((path) => isAtOrUnderAnyPath(path, links)) : [];
	const respelt = await findRespeltEntries(last, index, untracked ?? []);
	const stale = [...new Map([...noticed, ...behindLinks, ...respelt].map((entry) => [entry.path, entry])).values()];

	const files = new Map<RawPath, Stats>();
	const gone = new Set<RawPath>();
	const starts = untracked && [...untracked];
	for (const { path, after } of stale) {
		const stats = after ? lstatRawPath(root, path) : lstatWithoutFollowing(root, path);
		if (isFileOrSymlink(stats)) files.set(path, stats);
		else gone.add(path);
		// `git ls-files --others` omits a new folder while the index has a file of the same name, so walk that folder too.
		if (stats?.isDirectory()) starts?.push(path);
	}
	const moves = new IgnoredMoves(last, starts !== undefined && !options.rechecksIgnored);
	const { ignored, excess, ...walked } = starts
		? await walkWithinLimits(last, starts, moves, options)
		: { files: [], folders: [], gitDirectories: [], ignored: last.ignored, excess: last.excess };
	for (const [path, stats] of walked.files) files.set(path, stats);
	for (const [path, stats] of walked.folders) {
		if (!folders.has(path)) folders.set(path, [path, stats.mode & PERMISSION_BITS, ""]);
	}

	if (dropsIgnored && last.folders.length > 0) {
		const indexed = (await index.paths()).filter((path) => !gone.has(path));
		for (const path of await rules.ignoredAmong([...indexed, ...folders.keys()].filter(Boolean))) {
			if (forcedPaths.includes(path)) continue;
			if (!folders.delete(path)) gone.add(path);
			files.delete(path);
			ignored.push(path);
		}
	}
	const ignoredSet = new Set(ignored);
	for (const path of forcedPaths) {
		const stats = isAtOrUnderAnyPath(path, ignoredSet) ? lstatWithoutFollowing(root, path) : undefined;
		if (isFileOrSymlink(stats)) files.set(path, stats);
	}
	const gitDirectories = [...new Set([".git", ...last.gitDirectories, ...walked.gitDirectories])].filter((path) =>
		lstatWithoutFollowing(root, path),
	);
	const nested = gitDirectories.filter((path) => path.includes("/"));
	const carried = moves.found.splice(0);
	for (const path of nested) moves.detectMoveTo(path);
	// A move to or from the name `.git` makes or breaks a repository, and is not reversed.
	const isGitMove = ({ from }: PathMove): boolean => last.gitDirectories.includes(from);
	return {
		files,
		gone: [...gone],
		indexed: new Map(stale.map(({ path, before }) => [path, before])),
		folders: [...folders.values()],
		ignored: ignored.filter((path) => !files.has(path)),
		identities: starts ? identitiesOf(root, [...ignored, ...nested]) : last.identities,
		carried: carried.filter((move) => !isGitMove(move)),
		carriedGit: moves.found.filter(isGitMove),
		excess,
		gitDirectories,
	};
}

/**
 * Finds the index entries whose file, or a folder above it, has been renamed to one of the `untracked` paths, where the
 * file system takes both names for the same. git still finds such a file under its old name, and so reports no deletion.
 */
async function findRespeltEntries(
	{ root, ignored }: DirectoryTrackerState,
	index: TrackerGitIndex,
	untracked: RawPath[],
): Promise<TreeEntryChange[]> {
	const known = new Set(ignored);
	const isSuspect = (path: RawPath): boolean =>
		!known.has(path) && tryOrLog("looking at a file", () => mayHaveCaseOrUnicodeRename(root, path)) === true;
	const newNames = new Set(untracked.filter(isSuspect).map(foldFileNameCaseAndUnicode));
	if (newNames.size === 0) return [];
	return index.entriesWhere(
		(path) => isAtOrUnderAnyPath(foldFileNameCaseAndUnicode(path), newNames) && !lstatWithoutFollowing(root, path),
	);
}

/**
 * Stats each known folder to find out whether any may contain new files, since creating a file changes its folder's
 * timestamps. If no folder has changed, git's slow search for untracked paths is skipped, and `untracked` is absent.
 */
async function checkKnownFolders(
	{ root, folders: known }: DirectoryTrackerState,
	{ index, rechecksIgnored }: ChangeCandidateOptions,
): Promise<{ folders: Map<RawPath, Folder>; untracked?: RawPath[] }> {
	const scannedAt = Date.now();
	const folders = new Map<RawPath, Folder>();
	let hasChanged = rechecksIgnored;
	// The list has each parent folder before its subfolders, so a parent has always been checked first.
	for (const [path, , signature] of known.length > 0 ? known : [["", 0, ""] as const]) {
		const isReachable = path === "" || folders.has(parentFolderOf(path));
		const stats = isReachable ? tryOrLog("looking at a folder", () => lstatRawPath(root, path)) : undefined;
		if (!stats?.isDirectory()) {
			hasChanged = true;
			continue;
		}
		// A folder that changed a moment ago could change again within the same timestamp tick (up to 2 s on a file system
		// with whole-second times). Such a folder is identified by a hash of its listing instead of its stat data.
		const isSettled = scannedAt - stats.ctimeMs > (stats.ctimeMs % 1000 === 0 ? 2000 : 20);
		const listingSignature =
			isSettled && !signature.startsWith(LISTING_PREFIX) ? undefined : listingSignatureOf(root, path);
		folders.set(path, [
			path,
			stats.mode & PERMISSION_BITS,
			isSettled ? statSignatureOf(stats) : (listingSignature ?? ""),
		]);
		hasChanged ||= signature !== statSignatureOf(stats) && signature !== listingSignature;
	}
	return { folders, untracked: hasChanged ? await index.untrackedPaths() : undefined };
}

function listingSignatureOf(root: string, folder: RawPath): string | undefined {
	return tryOrLog("listing a folder", () => {
		const entries = readdirSync(absolutePathBytes(root, folder), { encoding: "latin1", withFileTypes: true });
		const names = entries.map((entry) => `${entry.name}/${entry.isDirectory()}/${entry.isFile()}`);
		return LISTING_PREFIX + createHash("sha1").update(names.join("/")).digest("base64");
	});
}

/**
 * Walks the untracked paths in `starts`. If they exceed the scan limits in a project that is already tracked, the new
 * folders are skipped and returned as `excess`, so that the rest of the project stays tracked.
 */
async function walkWithinLimits(
	last: DirectoryTrackerState,
	starts: RawPath[],
	moves: IgnoredMoves,
	{ rules, limits, isExcluded, rechecksIgnored, dropsIgnored }: ChangeCandidateOptions,
): Promise<DirectoryWalkResult & { excess: RawPath[] }> {
	const { root } = last;
	const ignored = new Set(rechecksIgnored ? [] : last.ignored);
	const knownFolders = new Set(rechecksIgnored ? [] : last.folders.map(([path]) => path));
	const ignoredAmong = async (paths: RawPath[]): Promise<Set<RawPath>> => {
		for (const path of paths) if (moves.detectMoveTo(path)) ignored.add(path);
		const known = paths.filter((path) => isAtOrUnderAnyPath(path, ignored));
		const unknown = paths.filter((path) => !knownFolders.has(path) && !isAtOrUnderAnyPath(path, ignored));
		return new Set([...known, ...(await rules.ignoredAmong(unknown))]);
	};
	const walkWithout = async (excess: RawPath[]): Promise<DirectoryWalkResult & { excess: RawPath[] }> => {
		const skipped = new Set(excess);
		const rest = starts.filter((path) => !skipped.has(path));
		return { ...(await walkUntrackedPaths(rest, { root, limits, isExcluded, ignoredAmong })), excess };
	};
	try {
		return await walkWithout(dropsIgnored ? [] : last.excess.filter((path) => lstatRawPath(root, path)));
	} catch (error) {
		if (!(error instanceof ScanLimitError) || last.folders.length === 0) throw error;
		const folders = starts.filter((path) => lstatRawPath(root, path)?.isDirectory());
		const ignoredSet = await ignoredAmong(folders);
		return walkWithout(folders.filter((path) => !ignoredSet.has(path)));
	}
}

/**
 * Identifies a file or folder across renames by its inode and birth time. The inode alone is not enough, because the
 * file system reuses the inodes of deleted files. Returns undefined if the file system reports no birth time.
 */
export function inodeIdentityOf(root: string, path: RawPath): string | undefined {
	const stats = tryOrLog("looking at an ignored path", () => lstatRawPath(root, path));
	return stats?.birthtimeMs ? `${stats.ino} ${stats.birthtimeMs}` : undefined;
}

function identitiesOf(root: string, paths: RawPath[]): DirectoryTrackerState["identities"] {
	return paths.flatMap((path) => {
		const identity = inodeIdentityOf(root, path);
		return identity ? [[identity, path]] : [];
	});
}

/**
 * Detects git-ignored files and folders that a command has moved, directly or with a parent folder. Their contents are
 * not archived, so undo can restore them only by moving them back.
 */
class IgnoredMoves {
	readonly found: PathMove[] = [];
	readonly #root: string;
	/** The ignored paths that are missing from where the previous scan saw them, keyed by inode and birth time. */
	readonly #missing: Map<string, RawPath>;

	constructor({ root, identities }: DirectoryTrackerState, isEnabled: boolean) {
		this.#root = root;
		this.#missing = new Map(
			isEnabled ? identities.filter(([identity, path]) => inodeIdentityOf(root, path) !== identity) : [],
		);
	}

	/** Whether the path `to` is an ignored file or folder that was moved there. If so, the move is added to `found`. */
	detectMoveTo(to: RawPath): boolean {
		const from = this.#missing.size > 0 ? this.#missing.get(inodeIdentityOf(this.#root, to) ?? "") : undefined;
		if (from !== undefined) this.found.push({ from, to });
		return from !== undefined;
	}
}
