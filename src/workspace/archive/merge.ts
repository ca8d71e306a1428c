/**
 * Three-way merges recorded changes with files that may have been edited since. The merge happens inside the archive,
 * and writes none of the user's files.
 */
import { join } from "node:path";
import { withFileLock } from "../../util/file-lock.ts";
import { requireGitMergeTree } from "../git/git.ts";
import { ancestorFoldersOf, isAtOrUnderAnyPath, type RawPath } from "../git/raw-paths.ts";
import type { ChangeArchive } from "./archive.ts";
import {
	gitModeOf,
	isSameTreeEntry,
	isSymlinkMode,
	parseTreeEntry,
	type TreeEntry,
	type TreeEntryChange,
} from "./change.ts";

/**
 * The label of the user's side of a merge. A label appears in conflict markers, and as the `~label` suffix of a file
 * version that could not be merged.
 */
export const OURS_MERGE_LABEL = "checkout";
/** The label of the subagent's side of a merge, in conflict markers and `~label` file suffixes. */
export const THEIRS_MERGE_LABEL = "subagent";
/** The label of the incoming side when the merge is an undo, whose incoming files are those from before the run. */
export const UNDO_MERGE_LABEL = "before-subagent";

export interface MergeResult {
	/**
	 * The changes that turn the current files into the merged files. A conflicting file gets conflict markers, or the
	 * other version is added beside it.
	 */
	changes: TreeEntryChange[];
	conflicts: RawPath[];
}

/**
 * Three-way merges `changes` into the current files. git is started only if a file differs from both sides of its
 * change.
 *
 * @param ours The current files at the changed paths, and any files that those may have been renamed to.
 */
export async function mergeChanges(
	archive: ChangeArchive,
	changes: TreeEntryChange[],
	ours: Map<RawPath, TreeEntry>,
	label: string = THEIRS_MERGE_LABEL,
): Promise<MergeResult> {
	const isUncontested = ({ path, before, after }: TreeEntryChange): boolean =>
		[before, after].some((side) => isSameInGit(side, ours.get(path)));
	const byPath = new Map(changes.map((change) => [change.path, change]));
	const { entries, conflicts } = changes.every(isUncontested)
		? { entries: new Map(changes.map(({ path, after }) => [path, after])), conflicts: [] }
		: await mergeInGit(archive, changes, ours, label);

	const result = [...new Set([...byPath.keys(), ...entries.keys()])].flatMap((path) => {
		const before = ours.get(path);
		const merged = entries.has(path) ? entries.get(path) : before;
		const after = merged && { oid: merged.oid, mode: mergedMode(merged.mode, before, byPath.get(path)) };
		return isSameTreeEntry(before, after) ? [] : { path, before, after };
	});
	return { changes: result, conflicts };
}

/**
 * Merges `changes` into a git tree, and resolves with the new tree. A path that conflicts keeps its version from
 * `tree`, and is listed in `conflicts`.
 */
export async function mergeOntoTree(
	archive: ChangeArchive,
	tree: string,
	changes: TreeEntryChange[],
): Promise<{ tree: string; conflicts: Set<RawPath> }> {
	if (changes.length === 0) return { tree, conflicts: new Set() };
	const paths = new Set(changes.map(({ path }) => path));
	const all = await archive.listTree(tree);
	const merged = await mergeChanges(archive, changes, new Map([...all].filter(([path]) => paths.has(path))));
	const others = new Set([...all.keys()].filter((path) => !paths.has(path)));
	const folders = new Set([...others].flatMap(ancestorFoldersOf));
	const isBlocked = ({ path, after }: TreeEntryChange): boolean =>
		after !== undefined && (folders.has(path) || isAtOrUnderAnyPath(path, others));
	const conflicts = new Set([...merged.conflicts, ...changes.filter(isBlocked).map(({ path }) => path)]);
	const clean = merged.changes.filter(({ path }) => paths.has(path) && !isAtOrUnderAnyPath(path, conflicts));
	return { tree: await archive.writeTreeOfSide(clean, "after", tree), conflicts };
}

function isSameInGit(one: TreeEntry | undefined, other: TreeEntry | undefined): boolean {
	return one?.oid === other?.oid && (one && gitModeOf(one.mode)) === (other && gitModeOf(other.mode));
}

/**
 * The full mode of a merged file. git merges only the executable bit, so the other permission bits are taken from the
 * side that changed them.
 */
function mergedMode(fromGit: number, ours: TreeEntry | undefined, change: TreeEntryChange | undefined): number {
	if (isSymlinkMode(fromGit)) return fromGit;
	const sides = ours?.mode === change?.before?.mode ? [change?.after, ours] : [ours, change?.after];
	const mode = sides.find((side) => side && !isSymlinkMode(side.mode))?.mode ?? fromGit;
	if (gitModeOf(mode) === gitModeOf(fromGit)) return mode;
	return fromGit & 0o100 ? mode | 0o100 | ((mode & 0o044) >> 2) : mode & ~0o111;
}

/**
 * Runs `git merge-tree`, and resolves with the merged entries that differ from `ours` and with the conflicting paths.
 */
async function mergeInGit(
	archive: ChangeArchive,
	changes: TreeEntryChange[],
	ours: Map<RawPath, TreeEntry>,
	label: string,
): Promise<{ entries: Map<RawPath, TreeEntry | undefined>; conflicts: RawPath[] }> {
	const { git } = archive;
	const [base, theirs, current] = await Promise.all([
		archive.writeTreeOfSide(changes, "before"),
		archive.writeTreeOfSide(changes, "after"),
		archive.writeTree(ours),
		requireGitMergeTree(git, "Merging with later edits"),
	]);
	// `git merge-tree` has no `--merge-base` option before git 2.40, so each side is made a child commit of the base.
	const root = await git.commit(base, [], "base");
	const [left, right] = await Promise.all([current, theirs].map((tree) => git.commit(tree, [root], "side")));
	// git labels conflict markers with the names of the merged refs. All merges in the archive use the same ref names, so
	// a lock admits one merge at a time.
	const [tree = "", ...stages] = await withFileLock(join(archive.directory, "merge"), async () => {
		const input = `update refs/${OURS_MERGE_LABEL} ${left}\nupdate refs/${label} ${right}\n`;
		await git.raw(["update-ref", "--stdin"], { input });
		return git.list(["merge-tree", "--write-tree", "--no-messages", "-z", OURS_MERGE_LABEL, label], { accept: [1] });
	});

	const entries = new Map((await archive.diffTrees(current, tree)).map(({ path, after }) => [path, after]));
	const conflicts = new Set<RawPath>();
	for (const line of stages) {
		const [, mode = "", oid = "", stage, path = ""] = /^(\d+) (\w+) (\d)\t(.*)$/s.exec(line) ?? [];
		conflicts.add(path.replace(new RegExp(`~(${OURS_MERGE_LABEL}|${label})(_\\d+)?$`), ""));
		// A binary file or symlink cannot hold conflict markers, so git kept our version and dropped theirs (index stage
		// 3). Save their version beside ours, as `<path>~<label>`.
		if (stage === "3" && !entries.has(path) && ours.has(path) && ours.get(path)?.oid !== oid)
			entries.set(`${path}~${label}`, parseTreeEntry(mode, oid));
	}
	return { entries, conflicts: [...conflicts] };
}
