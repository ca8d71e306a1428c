/** Creates a worktree on disk, with byte-for-byte copies of the files in the user's checkout. */

import { chmodSync, mkdirSync } from "node:fs";
import { dirname } from "node:path";
import type { ArchivedWorktree } from "../../domain/worktree.ts";
import { tryOrLog } from "../../util/debug.ts";
import { foldFileNameCaseAndUnicode } from "../../util/spelling.ts";
import { joinFirstItems } from "../../util/text.ts";
import { ChangeArchive } from "../archive/archive.ts";
import { lstatWithoutFollowing } from "../archive/archive-files.ts";
import { PERMISSION_BITS } from "../archive/change.ts";
import { Git } from "../git/git.ts";
import {
	absolutePathBytes,
	ancestorFoldersOf,
	isAtOrUnderAnyPath,
	lstatAnySpelling,
	type RawPath,
	rawToText,
} from "../git/raw-paths.ts";
import { repositoryOfNewWorktree } from "../git/repository.ts";
import type { DirectoryTrackerState } from "../tracker/state.ts";
import { type DirectorySnapshot, DirectoryTracker } from "../tracker/tracker.ts";
import { initWorktreeBranch } from "./branch.ts";
import { withGitStamp } from "./git-stamp.ts";
import { copyIgnoredPaths, isNodeModulesOrVenvSymlink, outermostIgnoredPaths } from "./ignored.ts";
import { chooseBranchName, registerWorktree } from "./registration.ts";
import { createCacheOrVenvPathFilter, isFolderSelfGitignored, isToolCacheFolder, isVenv } from "./tool-folders.ts";

/** Where a run's worktree is created, and which checkout it copies. */
export interface WorktreeLocation {
	/** The top level of the checkout to copy. For a nested run, this may be the parent run's worktree. */
	root: string;
	/** The top level of the user's own checkout, whose archive stores the worktree's files. */
	home: string;
	/** The directory in which the run's worktree is created. */
	path: string;
}

/** Stores a checkout's files in the archive as a git tree, except caches, venvs, and ignored or unreadable files. */
export function snapshotCheckout(
	{ root, home }: Omit<WorktreeLocation, "path">,
	signal?: AbortSignal,
): Promise<DirectorySnapshot> {
	const archive = ChangeArchive.forCheckout(home, signal);
	return archive.withLock(async () => {
		const isToolFile = createCacheOrVenvPathFilter(root);
		const isAlsoIgnored = (path: RawPath): boolean => isToolFile(path) || isNodeModulesOrVenvSymlink(root, path);
		const snapshot = await new DirectoryTracker(archive, root, "source").snapshot({ rules: "strict", isAlsoIgnored });
		const unreadable = snapshot.skipped.map(([path]) => [path, undefined] as const);
		return unreadable.length === 0
			? snapshot
			: { ...snapshot, tree: await archive.writeTree(unreadable, snapshot.tree) };
	});
}

/**
 * Builds the record of a new worktree (its path, branch name, start commit and trees) without creating the folder or
 * the branch.
 */
export async function planWorktree(
	{ root, home, path }: WorktreeLocation,
	{ tree }: DirectorySnapshot,
	{ handle, sessionId }: { handle: string; sessionId: string },
): Promise<ArchivedWorktree> {
	const git = new Git(root);
	const [head, branch] = await Promise.all([git.resolve("HEAD"), chooseBranchName(git, handle, sessionId)]);
	const start = head ?? (await git.commit(await git.text(["mktree"]), [], "No commit yet"));
	const trees = { start: tree, base: tree, applied: tree, tip: tree, committed: tree };
	const copy = { ...trees, home, madeAt: Date.now(), carried: [], absent: [] };
	return { path, root, branch, start, applied: start, tip: start, copy };
}

/**
 * Creates the worktree's folder and branch. The folder gets the files of the tree `copy.tip`, plus what a git tree
 * cannot hold, taken from `source`: empty folders, permissions and selected git-ignored files.
 */
export async function createWorktree(
	planned: ArchivedWorktree,
	source: DirectoryTrackerState,
	isNew: boolean,
	signal: AbortSignal,
	copiesIgnored = true,
): Promise<{ worktree: ArchivedWorktree; problems: string[] }> {
	const { root, path, copy } = planned;
	await registerWorktree(planned, signal);
	const tracker = new DirectoryTracker(ChangeArchive.forCheckout(copy.home, signal), path, "work");
	await tracker.populate(copy.tip, source.repository && repositoryOfNewWorktree(source.repository, path));
	await rejectMergedNames(planned);
	// A folder that ignores itself must not be made empty. pytest, for one, writes its `.gitignore` only in a new folder.
	const ignoredPaths = outermostIgnoredPaths(
		source.ignored,
		(folder) =>
			!lstatWithoutFollowing(path, folder) &&
			[isToolCacheFolder, isVenv, isFolderSelfGitignored].some((is) => is(root, folder)),
	);
	if (isNew) copyFoldersAndModes({ ...source, ignored: ignoredPaths }, path);
	const tip = await initWorktreeBranch(planned, isNew, signal);
	const { problems, ...ignored } = copiesIgnored
		? await copyIgnoredPaths(planned, ignoredPaths, signal)
		: { carried: [], absent: [], problems: [] };
	const unreadable = source.skipped.map(([file]) => rawToText(file));
	return {
		worktree: withGitStamp({
			...planned,
			...(isNew && { start: tip, applied: tip, tip }),
			ignored: undefined,
			copy: { ...copy, ...ignored, readyAt: Date.now() + 1 },
		}),
		problems: [
			...problems,
			...(unreadable.length > 0
				? [`Its worktree lacks what could not be read: ${joinFirstItems(unreadable, 10)}`]
				: []),
		],
	};
}

/**
 * Throws if the checkout has two names, such as `Makefile` and `makefile`, that the worktree's file system takes for
 * one. The worktree would lack a file, and its work would seem to delete that file.
 */
async function rejectMergedNames({ path, copy }: ArchivedWorktree): Promise<void> {
	// Only a file system that folds case finds the worktree's `.git` under this name.
	if (!lstatAnySpelling(path, ".GIT")) return;
	const files = [...(await ChangeArchive.forCheckout(copy.home).listTree(copy.tip)).keys()];
	const names = new Set(files.flatMap((file) => [...ancestorFoldersOf(file), file]));
	const same = [...Map.groupBy(names, foldFileNameCaseAndUnicode).values()].find(
		(group) => group.length > 1 && group.some((name) => !lstatWithoutFollowing(path, name)),
	);
	if (same)
		throw new Error(
			`A worktree cannot be made in ${dirname(path)}, whose file system takes ${same.map(rawToText).join(" and ")} for the same name. Rename one, or run without a worktree.`,
		);
}

/**
 * Reproduces in the worktree what git does not store: empty folders, and unusual permissions such as a private key's
 * 0600.
 */
function copyFoldersAndModes({ folders, modes, ignored }: DirectoryTrackerState, worktree: string): void {
	const hidden = new Set(ignored);
	for (const [folder] of folders) {
		if (!isAtOrUnderAnyPath(folder, hidden))
			tryOrLog("making a folder", () => mkdirSync(absolutePathBytes(worktree, folder), { recursive: true }));
	}
	for (const [file, mode] of modes) {
		if (lstatWithoutFollowing(worktree, file)?.isFile())
			chmodSync(absolutePathBytes(worktree, file), mode & PERMISSION_BITS);
	}
}
