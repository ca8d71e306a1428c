/** The ignored files of a worktree: those that come along from the checkout, and those that the agent makes. */
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join, posix } from "node:path";
import type { CopiedWorktree, Copy } from "../../domain/worktree.ts";
import { attempt, debug } from "../../util/debug.ts";
import { decodeSavedFile } from "../../util/decode.ts";
import { errorMessage, plural } from "../../util/text.ts";
import { Archive } from "../archive/archive.ts";
import { Git } from "../git/git.ts";
import { childOf, foldersAbove, isAtOrUnder, onDisk, type RawPath, statAt, textOf } from "../git/raw-paths.ts";
import { agentDirPaths } from "../tracker/ignore-rules.ts";
import { carryOutCopy, planCopy } from "./copy-files.ts";

const MAX_PACKAGE_BYTES = 2e9;
const MAX_ABSENT = 200;

const isPackages = (path: RawPath): boolean => path.split("/").includes("node_modules");

/** A rule such as `node_modules/` does not match a link. */
export const isPackagesLink = (root: string, path: RawPath): boolean =>
	posix.basename(path) === "node_modules" && statAt(root, path)?.isSymbolicLink() === true;

/** @param ignored The checkout's outermost ignored paths. */
export async function carryIgnored(
	{ root, path: worktree, copy: { home } }: CopiedWorktree,
	ignored: RawPath[],
	signal: AbortSignal,
): Promise<Pick<Copy, "carried" | "absent"> & { problems: string[] }> {
	const agentDir = agentDirPaths(root);
	const candidates = ignored.filter((path) => !isAtOrUnder(path, agentDir));
	const problems: string[] = [];
	const copy = async (paths: RawPath[], what: string, isOfPackages: boolean): Promise<RawPath[]> => {
		const maxBytes = isOfPackages ? MAX_PACKAGE_BYTES : Number.POSITIVE_INFINITY;
		try {
			const plan = await planCopy(paths, { root, worktree, signal, maxBytes, followsLinksOut: isOfPackages });
			if (!plan) throw new Error(`it is over ${maxBytes / 1e9} GB`);
			const failures = await carryOutCopy(plan, signal);
			if (failures > 0) problems.push(`${plural(failures, "file")} of ${what} could not be copied to the worktree.`);
			return paths;
		} catch (error) {
			signal.throwIfAborted();
			debug(`copying ${what}`, error);
			problems.push(`${what} was not copied to the worktree: ${errorMessage(error)}.`);
			return [];
		}
	};

	const packages = new Set(await copy(candidates.filter(isPackages), "node_modules", true));
	const others = new Set(candidates.filter((path) => !packages.has(path)));
	const listed = (await listIncluded(root, Archive.of(home, signal))).filter(
		(path) => isAtOrUnder(path, others) && !isAtOrUnder(path, agentDir),
	);
	const included = await copy(listed, "what .worktreeinclude lists", false);
	const touched = new Set(included.flatMap((path) => [...foldersAbove(path), path]));
	const isMissed = (path: RawPath): boolean =>
		!touched.has(path) && (isFolderOrLink(root, path) || posix.basename(path).startsWith(".env"));
	return {
		carried: candidates.filter((path) => packages.has(path) || touched.has(path)),
		absent: [...others]
			.filter(isMissed)
			.sort((one, other) => one.split("/").length - other.split("/").length)
			.slice(0, MAX_ABSENT),
		problems,
	};
}

/** `.worktreeinclude` has the syntax of `.gitignore`. */
async function listIncluded(root: string, archive: Archive): Promise<RawPath[]> {
	const file = join(root, ".worktreeinclude");
	if (!existsSync(file)) return [];
	const paths = await archive.withScratch((folder) => {
		const patterns = join(folder, "patterns");
		writeFileSync(patterns, decodeSavedFile(readFileSync(file)));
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
	const stats = attempt("looking at an ignored path", () => statAt(root, path));
	return stats !== undefined && (stats.isDirectory() || stats.isSymbolicLink());
}

/**
 * What is never work: that which was copied in, even if the agent stops ignoring it, and a link that stands in for an
 * ignored folder.
 */
export function leftOutOf({ path: worktree, copy }: CopiedWorktree): (path: RawPath) => boolean {
	const [carried, absent] = [new Set(copy.carried), new Set(copy.absent)];
	return (path) =>
		isAtOrUnder(path, carried) ||
		isPackagesLink(worktree, path) ||
		(absent.has(path) && statAt(worktree, path)?.isSymbolicLink() === true);
}

/**
 * The ignored paths that hold something of the agent's. Tools keep caches in `node_modules`, so of a copied one only
 * the files that it edited count.
 */
export function madeByAgent({ path: root, copy }: CopiedWorktree, ignored: RawPath[], edited: RawPath[]): string[] {
	const holdsNewFile = (path: RawPath, since: number): boolean => {
		const stats = statAt(root, path);
		if (!stats?.isDirectory()) return stats !== undefined && stats.ctimeMs > since;
		return readdirSync(onDisk(root, path), "latin1").some((name) => holdsNewFile(childOf(path, name), since));
	};
	// What cannot be looked into may hold anything.
	const isTouched =
		(since: number) =>
		(path: RawPath): boolean =>
			attempt("looking at ignored files", () => holdsNewFile(path, since)) ?? true;
	const carried = new Set(copy.carried);
	return [
		...ignored.filter(isTouched(0)),
		...copy.carried.filter((path) => !isPackages(path)).filter(isTouched(copy.readyAt ?? 0)),
		...edited.filter((path) => isAtOrUnder(path, carried) && statAt(root, path)),
	].map(textOf);
}
