/** Merges changes, three-way, with files that may have changed since. Nothing on disk is touched. */
import { join } from "node:path";
import { withFileLock } from "../../util/file-lock.ts";
import { requireMergingGit } from "../git/git.ts";
import { foldersAbove, isAtOrUnder, type RawPath } from "../git/raw-paths.ts";
import type { Archive } from "./archive.ts";
import { type Change, type Entry, entryOf, gitMode, isLink, isSameEntry } from "./change.ts";

/** The names of the two sides, in conflict markers and after the `~` of a file that had to be set aside. */
export const OURS = "checkout";
export const THEIRS = "subagent";
/** Takes the place of `THEIRS` in an undo. */
export const BEFORE_RUN = "before-subagent";

export interface Merged {
	/** What is to become of `ours`. A file in conflict has markers, or the other version beside it. */
	changes: Change[];
	conflicts: RawPath[];
}

/** @param ours The present files at the paths of the changes, and any that those may have been renamed to. */
export async function mergeChanges(
	archive: Archive,
	changes: Change[],
	ours: Map<RawPath, Entry>,
	label: string = THEIRS,
): Promise<Merged> {
	const isUncontested = ({ path, before, after }: Change): boolean =>
		[before, after].some((side) => isSameInGit(side, ours.get(path)));
	const byPath = new Map(changes.map((change) => [change.path, change]));
	const { entries, conflicts } = changes.every(isUncontested)
		? { entries: new Map(changes.map(({ path, after }) => [path, after])), conflicts: [] }
		: await mergeInGit(archive, changes, ours, label);

	const result = [...new Set([...byPath.keys(), ...entries.keys()])].flatMap((path) => {
		const before = ours.get(path);
		const merged = entries.has(path) ? entries.get(path) : before;
		const after = merged && { oid: merged.oid, mode: mergedMode(merged.mode, before, byPath.get(path)) };
		return isSameEntry(before, after) ? [] : { path, before, after };
	});
	return { changes: result, conflicts };
}

/** Merges those of the changes that can be. Where there is a conflict, the tree stays as it is. */
export async function mergeOntoTree(
	archive: Archive,
	tree: string,
	changes: Change[],
): Promise<{ tree: string; conflicts: Set<RawPath> }> {
	if (changes.length === 0) return { tree, conflicts: new Set() };
	const paths = new Set(changes.map(({ path }) => path));
	const all = await archive.entriesOf(tree);
	const merged = await mergeChanges(archive, changes, new Map([...all].filter(([path]) => paths.has(path))));
	const others = new Set([...all.keys()].filter((path) => !paths.has(path)));
	const folders = new Set([...others].flatMap(foldersAbove));
	const isBlocked = ({ path, after }: Change): boolean =>
		after !== undefined && (folders.has(path) || isAtOrUnder(path, others));
	const conflicts = new Set([...merged.conflicts, ...changes.filter(isBlocked).map(({ path }) => path)]);
	const clean = merged.changes.filter(({ path }) => paths.has(path) && !isAtOrUnder(path, conflicts));
	return { tree: await archive.sideOf(clean, "after", tree), conflicts };
}

function isSameInGit(one: Entry | undefined, other: Entry | undefined): boolean {
	return one?.oid === other?.oid && (one && gitMode(one.mode)) === (other && gitMode(other.mode));
}

/** git has merged whether the file is executable. Its other permissions follow the side that changed them. */
function mergedMode(fromGit: number, ours: Entry | undefined, change: Change | undefined): number {
	if (isLink(fromGit)) return fromGit;
	const sides = ours?.mode === change?.before?.mode ? [change?.after, ours] : [ours, change?.after];
	const mode = sides.find((side) => side && !isLink(side.mode))?.mode ?? fromGit;
	if (gitMode(mode) === gitMode(fromGit)) return mode;
	return fromGit & 0o100 ? mode | 0o100 | ((mode & 0o044) >> 2) : mode & ~0o111;
}

/** Resolves with the entries that differ from `ours`. */
async function mergeInGit(
	archive: Archive,
	changes: Change[],
	ours: Map<RawPath, Entry>,
	label: string,
): Promise<{ entries: Map<RawPath, Entry | undefined>; conflicts: RawPath[] }> {
	const { git } = archive;
	const [base, theirs, current] = await Promise.all([
		archive.sideOf(changes, "before"),
		archive.sideOf(changes, "after"),
		archive.treeOf(ours),
		requireMergingGit(git, "Merging with later edits"),
	]);
	// Before git 2.40 the base cannot be named, so each side becomes a commit on it.
	const root = await git.commit(base, [], "base");
	const [left, right] = await Promise.all([current, theirs].map((tree) => git.commit(tree, [root], "side")));
	// The markers take their labels from these two refs, which only one merge can have at a time.
	const [tree = "", ...stages] = await withFileLock(join(archive.directory, "merge"), async () => {
		const input = `update refs/${OURS} ${left}\nupdate refs/${label} ${right}\n`;
		await git.raw(["update-ref", "--stdin"], { input });
		return git.list(["merge-tree", "--write-tree", "--no-messages", "-z", OURS, label], { accept: [1] });
	});

	const entries = new Map((await archive.compare(current, tree)).map(({ path, after }) => [path, after]));
	const conflicts = new Set<RawPath>();
	for (const line of stages) {
		const [, mode = "", oid = "", stage, path = ""] = /^(\d+) (\w+) (\d)\t(.*)$/s.exec(line) ?? [];
		conflicts.add(path.replace(new RegExp(`~(${OURS}|${label})(_\\d+)?$`), ""));
		// A binary file or a link can hold no markers, so git has kept ours and dropped theirs.
		if (stage === "3" && !entries.has(path) && ours.has(path) && ours.get(path)?.oid !== oid)
			entries.set(`${path}~${label}`, entryOf(mode, oid));
	}
	return { entries, conflicts: [...conflicts] };
}
