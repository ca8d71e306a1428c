/**
 * Handles a worktree's git-ignored files: copies some from the user's checkout, and finds those that the agent created.
 */
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join, posix } from "node:path";
import type { ArchivedTrees, ArchivedWorktree } from "../../domain/worktree.ts";
import { logDebugError, tryOrLog } from "../../util/debug.ts";
import { decodeTextFile } from "../../util/decode.ts";
import { errorMessage, pluralize } from "../../util/text.ts";
import { ChangeArchive } from "../archive/archive.ts";
import { Git } from "../git/git.ts";
import {
	absolutePathBytes,
	ancestorFoldersOf,
	isAtOrUnderAnyPath,
	joinRawPath,
	lstatRawPath,
	type RawPath,
	rawToText,
} from "../git/raw-paths.ts";
import { agentDirPathsUnder } from "../tracker/ignore-rules.ts";
import { executeFileCopy, planFileCopy } from "./copy-files.ts";

const MAX_NODE_MODULES_BYTES = 2e9;
const MAX_ABSENT = 200;

const isInNodeModules = (path: RawPath): boolean => path.split("/").includes("node_modules");

/**
 * Whether `path` is a symlink named `node_modules`. Such a symlink must be treated as ignored explicitly, because the
 * usual ignore rule `node_modules/` matches only real folders.
 */
export const isNodeModulesSymlink = (root: string, path: RawPath): boolean =>
	posix.basename(path) === "node_modules" && lstatRawPath(root, path)?.isSymbolicLink() === true;

/**
 * Copies the checkout's `node_modules` folders, and the git-ignored paths that `.worktreeinclude` lists, into a
 * worktree. In the result, `carried` has the copied paths, and `absent` has the folders, symlinks and `.env` files left
 * behind.
 *
 * @param ignored The outermost git-ignored paths of the checkout.
 */
export async function copyIgnoredPaths(
	{ root, path: worktree, copy: { home } }: ArchivedWorktree,
	ignored: RawPath[],
	signal: AbortSignal,
): Promise<Pick<ArchivedTrees, "carried" | "absent"> & { problems: string[] }> {
	const agentDir = agentDirPathsUnder(root);
	const candidates = ignored.filter((path) => !isAtOrUnderAnyPath(path, agentDir));
	const problems: string[] = [];
	const copy = async (paths: RawPath[], what: string, isNodeModules: boolean): Promise<RawPath[]> => {
		const maxBytes = isNodeModules ? MAX_NODE_MODULES_BYTES : Number.POSITIVE_INFINITY;
		try {
			const plan = await planFileCopy(paths, { root, worktree, signal, maxBytes, followsLinksOut: isNodeModules });
			if (!plan) throw new Error(`it is over ${maxBytes / 1e9} GB`);
			const failures = await executeFileCopy(plan, signal);
			if (failures > 0) problems.push(`${pluralize(failures, "file")} of ${what} could not be copied to the worktree.`);
			return paths;
		} catch (error) {
			signal.throwIfAborted();
			logDebugError(`copying ${what}`, error);
			problems.push(`${what} was not copied to the worktree: ${errorMessage(error)}.`);
			return [];
		}
	};

	const packages = new Set(await copy(candidates.filter(isInNodeModules), "node_modules", true));
	const others = new Set(candidates.filter((path) => !packages.has(path)));
	const listed = (await listIncluded(root, ChangeArchive.forCheckout(home, signal))).filter(
		(path) => isAtOrUnderAnyPath(path, others) && !isAtOrUnderAnyPath(path, agentDir),
	);
	const included = await copy(listed, "what .worktreeinclude lists", false);
	const touched = new Set(included.flatMap((path) => [...ancestorFoldersOf(path), path]));
	const isWorthReporting = (path: RawPath): boolean =>
		!touched.has(path) && (isFolderOrLink(root, path) || posix.basename(path).startsWith(".env"));
	return {
		carried: candidates.filter((path) => packages.has(path) || touched.has(path)),
		absent: [...others]
			.filter(isWorthReporting)
			.sort((one, other) => one.split("/").length - other.split("/").length)
			.slice(0, MAX_ABSENT),
		problems,
	};
}

/** Lists the untracked files that match the checkout's `.worktreeinclude`, a file with the syntax of `.gitignore`. */
async function listIncluded(root: string, archive: ChangeArchive): Promise<RawPath[]> {
	const file = join(root, ".worktreeinclude");
	if (!existsSync(file)) return [];
	const paths = await archive.withScratchFolder((folder) => {
		const patterns = join(folder, "patterns");
		writeFileSync(patterns, decodeTextFile(readFileSync(file)));
		return new Git(root, archive.signal).list([
			"ls-files",
			"--others",
			"--ignored",
			`--exclude-from=${patterns}`,
			"-z",
		]);
	});
	return paths.map((path) => path.replace(/\/$/, ""));
}

function isFolderOrLink(root: string, path: RawPath): boolean {
	const stats = tryOrLog("looking at an ignored path", () => lstatRawPath(root, path));
	return stats !== undefined && (stats.isDirectory() || stats.isSymbolicLink());
}

/**
 * Returns a predicate for the worktree paths that never count as the agent's changes: ignored files copied from the
 * checkout, even if the agent stops ignoring them, and symlinks that stand in for an ignored folder.
 */
export function excludedPathFilterOf({ path: worktree, copy }: ArchivedWorktree): (path: RawPath) => boolean {
	const [carried, absent] = [new Set(copy.carried), new Set(copy.absent)];
	return (path) =>
		isAtOrUnderAnyPath(path, carried) ||
		isNodeModulesSymlink(worktree, path) ||
		(absent.has(path) && lstatRawPath(worktree, path)?.isSymbolicLink() === true);
}

/**
 * Lists the worktree's git-ignored paths in which the agent created or changed a file. Build tools write caches into
 * `node_modules`, so in a copied `node_modules` only the files in `edited` count.
 */
export function listAgentIgnoredPaths(
	{ path: root, copy }: ArchivedWorktree,
	ignored: RawPath[],
	edited: RawPath[],
): string[] {
	const holdsNewFile = (path: RawPath, since: number): boolean => {
		const stats = lstatRawPath(root, path);
		if (!stats?.isDirectory()) return stats !== undefined && stats.ctimeMs > since;
		return readdirSync(absolutePathBytes(root, path), "latin1").some((name) =>
			holdsNewFile(joinRawPath(path, name), since),
		);
	};
	// A path that cannot be read counts as changed, because it may contain the agent's files.
	const isTouched =
		(since: number) =>
		(path: RawPath): boolean =>
			tryOrLog("looking at ignored files", () => holdsNewFile(path, since)) ?? true;
	const carried = new Set(copy.carried);
	return [
		...ignored.filter(isTouched(0)),
		...copy.carried.filter((path) => !isInNodeModules(path)).filter(isTouched(copy.readyAt ?? 0)),
		...edited.filter((path) => isAtOrUnderAnyPath(path, carried) && lstatRawPath(root, path)),
	].map(rawToText);
}
