/** Translates between the paths that a user or a model writes after `diff`, `undo` and `apply`, and a run's changes. */
import { basename, dirname, join, relative, resolve } from "node:path";
import {
	directoryAndAncestors,
	isInside,
	realPath,
	relativeIfInside,
	resolveUserPath,
	toForwardSlashPath,
} from "../util/paths.ts";
import { joinFirstItems, oneLine } from "../util/text.ts";
import { rawToText } from "../workspace/git/raw-paths.ts";
import { selectWhere, type WorkSelection } from "../workspace/recording/split.ts";
import type { SessionWork } from "../workspace/session-work.ts";
import type { WorkRequest } from "./work-request.ts";

/** A path and the folders above it. Accents are composed, since a keyboard and a file system may encode them differently. */
const pathAndFoldersOf = (path: string): string[] => directoryAndAncestors(path.normalize("NFC"));

/**
 * Selects the changes at and under `paths`, which are plain text and never patterns. Resolves with undefined if no path
 * is given, and throws if one of them is not among the changes.
 */
export async function selectPaths(
	{ ctx, handle }: WorkRequest,
	work: SessionWork,
	paths: string[] = [],
): Promise<WorkSelection | undefined> {
	if (paths.length === 0) return undefined;
	const changed = await work.listChangedPaths();
	const known = new Set(changed.flatMap(pathAndFoldersOf));
	const found = paths.map((path) => meaningsOf(path, ctx.cwd, work).find((meaning) => known.has(meaning)));
	const unknown = paths.filter((_, index) => !found[index]).map((path) => JSON.stringify(oneLine(path, 200)));
	if (unknown.length > 0) {
		const names = changed.map((path) => displayPathOf(path, work));
		const list = names.length > 0 ? `It changed ${joinFirstItems(names, 20)}` : "It has no recorded changes.";
		throw new Error(
			`Nothing was done, because the changes of ${handle} have no file or folder ${joinFirstItems(unknown, 10)}. ${list}`,
		);
	}
	const selected = new Set(found);
	return selectWhere((path, { root }) =>
		pathAndFoldersOf(join(root, rawToText(path))).some((one) => selected.has(one)),
	);
}

/**
 * The absolute paths that a written path can stand for, most likely first: as the run's list of files spells it, from the
 * host's directory, through a symlink, or inside the run's worktree.
 */
function meaningsOf(path: string, cwd: string, { displayBase, worktree }: SessionWork): string[] {
	if (path.trim() === "") return [];
	const absolute = [resolve(realPath(displayBase), path), resolveUserPath(path, realPath(cwd))];
	const real = absolute.map((one) => join(realPath(dirname(one)), basename(one)));
	const inCheckout = real.flatMap((one) =>
		worktree && isInside(one, worktree.path) ? join(worktree.root, relative(worktree.path, one)) : [],
	);
	return [...absolute, ...real, ...inCheckout].map((one) => one.normalize("NFC"));
}

const displayPathOf = (path: string, { displayBase }: SessionWork): string =>
	toForwardSlashPath(relativeIfInside(path, realPath(displayBase)));

/**
 * The paths to give an action so that it leaves out the files that conflict. A folder stands for its files only where
 * that selects nothing else.
 *
 * @param conflicts The conflicting files, relative to the directory in which the changes were recorded.
 */
export async function pathsAvoiding(
	conflicts: string[],
	action: "apply" | "undo",
	work: SessionWork,
): Promise<string[]> {
	const sets = action === "undo" ? work.changesToUndo() : await work.changesToApply();
	const conflicting = new Set(sets.flatMap(({ root }) => conflicts.map((path) => join(root, path).normalize("NFC"))));
	const all = await work.pathsChangedBy(action);
	const wanted = new Set(all.filter((path) => !pathAndFoldersOf(path).some((one) => conflicting.has(one))));
	// A conflict in a renamed file has a name that the changes lack, and leaving out nothing would not help.
	if (wanted.size === all.length) return [];
	const wantedFolders = new Set([...wanted].flatMap(pathAndFoldersOf));
	const others = (await work.listChangedPaths()).filter((path) => !wantedFolders.has(path.normalize("NFC")));
	const barred = new Set([...others, ...conflicting].flatMap(pathAndFoldersOf));
	const outermost = [...wanted].map((path) => pathAndFoldersOf(path).findLast((one) => !barred.has(one)) ?? path);
	return [...new Set(outermost)].map((path) => displayPathOf(path, work));
}
