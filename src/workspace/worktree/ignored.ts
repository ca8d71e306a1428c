/**
 * Handles a worktree's git-ignored files: copies some from the user's checkout, and finds those that the agent created.
 */
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { delimiter, isAbsolute, join, posix } from "node:path";
import type { ArchivedTrees, ArchivedWorktree } from "../../domain/worktree.ts";
import { logDebugError, tryOrLog } from "../../util/debug.ts";
import { decodeTextFile } from "../../util/decode.ts";
import { isInside, realPath } from "../../util/paths.ts";
import { errorMessage, pluralize } from "../../util/text.ts";
import { ChangeArchive } from "../archive/archive.ts";
import { Git } from "../git/git.ts";
import {
	absolutePathBytes,
	ancestorFoldersOf,
	isAtOrUnderAnyPath,
	joinRawPath,
	lstatRawPath,
	parentFolderOf,
	type RawPath,
	rawToText,
	relativeRawPath,
	textToRaw,
} from "../git/raw-paths.ts";
import { agentDirPathsUnder } from "../tracker/ignore-rules.ts";
import { executeFileCopy, planFileCopy } from "./copy-files.ts";
import {
	absolutePathsIn,
	checkoutRelocationsOf,
	externalVenvRelocationsOf,
	type Relocation,
	relocatableEnvVariables,
} from "./relocation.ts";
import { findVenvs, isFolderSelfGitignored, isToolCacheFolder, isVenv } from "./tool-folders.ts";
import { hasPythonCode, relocateInstalledFiles } from "./venvs.ts";

/** The size limit for all `node_modules` folders together, and for each venv that `.worktreeinclude` does not list. */
const MAX_PACKAGES_BYTES = 2e9;
const MAX_ABSENT = 200;

/** Whether `path` is in `node_modules`, or in the metadata that setuptools keeps beside an editable install's code. */
const isInstalledPackage = (path: RawPath): boolean => /(^|\/)(node_modules|[^/]+\.egg-info)(\/|$)/.test(path);

/**
 * Whether `path` is a symlink that stands for `node_modules` or a venv. Such a symlink must be treated as ignored
 * explicitly, because the usual ignore rules `node_modules/` and `.venv/` match only real folders.
 */
export function isNodeModulesOrVenvSymlink(root: string, path: RawPath): boolean {
	const name = posix.basename(path);
	const holdsPackages = name === "node_modules" || (/env/i.test(name) && isVenv(root, path));
	return holdsPackages && lstatRawPath(root, path)?.isSymbolicLink() === true;
}

/**
 * Copies into a worktree the checkout's `node_modules` folders and venvs, the active venv if that is outside the
 * checkout, and the git-ignored files that `.worktreeinclude` lists or a variable names. In the result, `carried` has
 * the copied paths, and `absent` has the folders, symlinks and `.env` files left behind.
 *
 * @param ignored The outermost git-ignored paths of the checkout.
 */
export async function copyIgnoredPaths(
	{ root, path: worktree, copy: { home } }: ArchivedWorktree,
	ignored: RawPath[],
	signal: AbortSignal,
): Promise<Pick<ArchivedTrees, "carried" | "absent"> & { problems: string[] }> {
	const agentDir = agentDirPathsUnder(root);
	const candidates = new Set(ignored.filter((path) => !isAtOrUnderAnyPath(path, agentDir)));
	const isCandidate = (path: RawPath): boolean =>
		isAtOrUnderAnyPath(path, candidates) && !isAtOrUnderAnyPath(path, agentDir);
	const enclosing = { path: worktree, originals: [home, root] };
	const [problems, copied]: [string[], Set<RawPath>] = [[], new Set()];
	/** @param venv For a copy of one venv, its real path and the path of the copy. */
	const copy = async (paths: RawPath[], what: string, maxBytes: number, arePackages: boolean, venv?: Relocation) => {
		if (paths.length === 0) return;
		const relocations = [...checkoutRelocationsOf(enclosing), ...(venv ? [venv] : [])];
		const isFromOutside = venv && !paths.some(isCandidate);
		const sources = isFromOutside ? [textToRaw(venv[0])] : paths.map((path) => join(textToRaw(root), path));
		try {
			const plan = await planFileCopy(sources, { root, relocations, signal, maxBytes, followsLinksOut: arePackages });
			if (!plan) throw new Error(`it is over ${maxBytes / 1e9} GB`);
			for (const path of paths) copied.add(path);
			const { copies, failed } = await executeFileCopy(plan, signal);
			if (failed.length > 0)
				problems.push(`${pluralize(failed.length, "file")} of ${what} could not be copied to the worktree.`);
			if (arePackages) relocateInstalledFiles(copies, relocations);
		} catch (error) {
			signal.throwIfAborted();
			logDebugError(`copying ${what}`, error);
			problems.push(`${what} was not copied to the worktree: ${errorMessage(error)}.`);
		}
	};

	await copy([...candidates].filter(isInstalledPackage), "node_modules", MAX_PACKAGES_BYTES, true);
	const listed = (await listIncluded(root, ChangeArchive.forCheckout(home, signal))).filter(isCandidate);
	const named = listPathsInVariables(root).filter(isCandidate);
	const venvs = [
		...[...candidates].filter((path) => isFolderOrLink(root, path)).flatMap((path) => findVenvs(root, path)),
		...[...named, ...listed].flatMap((path) => (/\/(bin|pyvenv\.cfg)$/.test(path) ? parentFolderOf(path) : path)),
	];
	for (const venv of new Set(venvs)) {
		if (!isCandidate(venv) || isAtOrUnderAnyPath(venv, copied) || !isVenv(root, venv)) continue;
		const isListed = listed.some((path) => path === venv || path === `${venv}/pyvenv.cfg`);
		const name = rawToText(venv);
		const relocation = [realPath(join(root, name)), join(worktree, name)] as const;
		const isLinkWithin = relocation[0] !== join(root, name) && isInside(relocation[0], root);
		await copy([venv], name, isListed ? Infinity : MAX_PACKAGES_BYTES, true, isLinkWithin ? undefined : relocation);
	}
	const outside = externalVenvRelocationsOf(enclosing).filter(([, to]) => !existsSync(to));
	for (const [from, to] of outside.length > 0 && (await hasPythonCode(root, signal)) ? outside : []) {
		const path = relativeRawPath(to, worktree);
		await copy([path], `The venv ${from}`, MAX_PACKAGES_BYTES, true, [from, to]);
		if (existsSync(to)) writeFileSync(join(to, ".gitignore"), "*\n");
	}
	const files = [...listed, ...named.filter((path) => lstatRawPath(root, path)?.isFile())];
	const remaining = [...new Set(files)].filter((path) => !isAtOrUnderAnyPath(path, copied));
	await copy(remaining, "what .worktreeinclude lists", Infinity, false);

	const touched = new Set([...copied].flatMap((path) => [...ancestorFoldersOf(path), path]));
	const isWorthReporting = (path: RawPath): boolean =>
		!touched.has(path) && (isFolderOrLink(root, path) || posix.basename(path).startsWith(".env"));
	return {
		carried: [
			...[...candidates].filter((path) => touched.has(path)),
			...[...copied].filter((path) => !isCandidate(path)),
		],
		absent: [...candidates]
			.filter((path) => isWorthReporting(path) && !isToolCacheFolder(root, path))
			.sort((one, other) => one.split("/").length - other.split("/").length)
			.slice(0, MAX_ABSENT),
		problems,
	};
}

/** Lists the paths in the checkout that environment variables name, such as the `go.work` of `GOWORK`. */
function listPathsInVariables(root: string): RawPath[] {
	return relocatableEnvVariables(process.env)
		.flatMap(([, value]) => [...value.split(delimiter).filter(isAbsolute), ...absolutePathsIn(value)])
		.map((path) => realPath(path))
		.filter((path) => isInside(path, root))
		.map((path) => relativeRawPath(path, root));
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
		isNodeModulesOrVenvSymlink(worktree, path) ||
		(absent.has(path) && lstatRawPath(worktree, path)?.isSymbolicLink() === true);
}

/**
 * Lists the worktree's git-ignored paths in which the agent created or changed a file. Tools write in caches, and in a
 * copied `node_modules` or venv, all the time, so there only the files in `edited` count.
 */
export function listIgnoredPathsChangedByAgent(
	{ path: root, copy }: ArchivedWorktree,
	ignored: RawPath[],
	edited: RawPath[],
): string[] {
	const carried = new Set(copy.carried);
	const isGenerated = (path: RawPath): boolean =>
		isToolCacheFolder(root, path) ||
		path.endsWith(".egg-info") ||
		(isAtOrUnderAnyPath(path, carried) && (isVenv(root, path) || (carried.has(path) && isInstalledPackage(path))));
	const holdsNewFile = (path: RawPath, since: number): boolean => {
		const stats = lstatRawPath(root, path);
		if (!stats?.isDirectory()) return stats !== undefined && stats.ctimeMs > since;
		const list = (): string[] => readdirSync(absolutePathBytes(root, path), "latin1");
		return !isGenerated(path) && list().some((name) => holdsNewFile(joinRawPath(path, name), since));
	};
	// A path that cannot be read counts as changed, because it may contain the agent's files.
	const isTouched =
		(since: number) =>
		(path: RawPath): boolean =>
			tryOrLog("looking at ignored files", () => holdsNewFile(path, since)) ?? true;
	const folders = outermostIgnoredPaths(
		ignored,
		(folder) => isToolCacheFolder(root, folder) || isFolderSelfGitignored(root, folder),
	);
	const unwatched = new Set([...carried, ...folders.filter((path) => !isTouched(0)(path))]);
	return [
		...folders.filter((path) => !unwatched.has(path)),
		...copy.carried.filter(isTouched(copy.readyAt ?? 0)),
		...edited.filter((path) => isAtOrUnderAnyPath(path, unwatched) && lstatRawPath(root, path)),
	].map(rawToText);
}

/**
 * git lists the entries of a folder that ignores itself, and not the folder. This function replaces such entries with
 * their folder, if `isIgnoredWhole` is true of that.
 */
export function outermostIgnoredPaths(ignored: RawPath[], isIgnoredWhole: (folder: RawPath) => boolean): RawPath[] {
	const whole = new Set([...new Set(ignored.map(parentFolderOf))].filter(isIgnoredWhole));
	return [...new Set(ignored.map((path) => ancestorFoldersOf(path).find((folder) => whole.has(folder)) ?? path))];
}
