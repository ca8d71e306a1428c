/** Formats recorded changes for users and models: as a list of files with line counts, and as a patch file. */
import { closeSync, openSync, renameSync, writeSync } from "node:fs";
import type { ChangedFileList, FileChange } from "../../domain/changes.ts";
import { type RawPath, rawToBytes } from "../git/raw-paths.ts";
import { type ChangeArchive, TREES_OF_CHANGES } from "./archive.ts";
import { gitModeOf, isSymlinkMode, PERMISSION_BITS, squashChanges, type TreeEntryChange } from "./change.ts";

/**
 * The largest total size of binary files whose contents a result's patch includes. Nobody reads a binary diff, so
 * larger ones are not worth the disk space.
 */
const MAX_BINARY_BYTES = 1024 * 1024;
const DIFF = ["diff-tree", "-r", "--no-color", "--no-ext-diff", "--no-textconv"];

/** The file changes to one directory, as `layers`: lists of changes that apply one after another. */
export interface ChangeSet {
	archive: ChangeArchive;
	root: string;
	layers: TreeEntryChange[][];
	/** Formats the raw path of a changed file for display. */
	displayPathOf(path: RawPath): string;
}

/** Keeps only the changes at the paths for which `isKept` is true, and drops each set that has none left. */
export function filterChangeSets(sets: ChangeSet[], isKept: (root: string, path: RawPath) => boolean): ChangeSet[] {
	return sets
		.map((set) => ({
			...set,
			layers: set.layers
				.map((layer) => layer.filter(({ path }) => isKept(set.root, path)))
				.filter((layer) => layer.length > 0),
		}))
		.filter(({ layers }) => layers.length > 0);
}

export async function listFileChanges(sets: ChangeSet[]): Promise<FileChange[]> {
	const files: FileChange[][] = [];
	for (const { archive, layers, displayPathOf } of sets) {
		const counts: LineCounts[][] = [];
		for (const layer of layers) counts.push(await countLines(archive, layer));
		const byPath = Map.groupBy(counts.flat(), ({ path }) => path);
		files.push(
			squashChanges(layers.flat())
				.filter(({ before, after }) => before || after)
				.map(({ path, before, after }) => {
					const parts = byPath.get(path) ?? [];
					const sum = (side: "added" | "removed"): number => parts.reduce((total, part) => total + part[side], 0);
					return {
						path: displayPathOf(path),
						kind: !after ? "deleted" : before ? "modified" : "added",
						...(!Number.isNaN(sum("added")) && { added: sum("added"), removed: sum("removed") }),
					};
				}),
		);
	}
	return files.flat();
}

/** Lists the changed files for a call's result. If there are any, also writes their patch to `<fileStem>.patch`. */
export async function listChangesWithPatch(sets: ChangeSet[], fileStem: string): Promise<ChangedFileList> {
	const files = await listFileChanges(sets);
	const patch = files.length > 0 ? `${fileStem}.patch` : undefined;
	if (patch) await writePatch(sets, patch, "small");
	return { files, patch };
}

/**
 * Writes the changes to `file` as a patch that `git apply` can read.
 *
 * @param binary Which binary files have their contents in the patch: none, only small ones, or all.
 */
export async function writePatch(sets: ChangeSet[], file: string, binary: "none" | "small" | "all"): Promise<void> {
	const temporary = `${file}.${process.pid}.tmp`;
	const output = openSync(temporary, "w", 0o600);
	try {
		for (const { archive, root, layers } of sets) {
			// This heading does not break the patch, because `git apply` skips lines that are not part of a diff.
			if (sets.length > 1) writeSync(output, `In ${root}:\n`);
			for (const layer of layers) {
				const trees = await treesOf(archive, layer);
				const withBinary = binary === "small" ? await hasOnlySmallBinaries(archive, layer) : binary === "all";
				writeSync(output, rawToBytes(layer.map(permissionsLine).join("")));
				await archive.git.raw([...DIFF, "-p", "-M", ...(withBinary ? ["--binary"] : []), ...trees], { output });
			}
		}
	} finally {
		closeSync(output);
	}
	renameSync(temporary, file);
}

/**
 * A line of text for the patch that describes a change of permissions that git's diff format cannot show. Empty for any
 * other change.
 */
function permissionsLine({ path, before, after }: TreeEntryChange): string {
	if (!before || !after || before.mode === after.mode || isSymlinkMode(after.mode)) return "";
	const [from, to] = [before, after].map(({ mode }) => (mode & PERMISSION_BITS).toString(8));
	return gitModeOf(before.mode) === gitModeOf(after.mode)
		? `Permissions of ${JSON.stringify(path)}: ${from} to ${to}\n`
		: "";
}

function treesOf(archive: ChangeArchive, layer: TreeEntryChange[]): Promise<string[]> {
	const trees =
		TREES_OF_CHANGES.get(layer) ??
		Promise.all([archive.writeTreeOfSide(layer, "before"), archive.writeTreeOfSide(layer, "after")]);
	TREES_OF_CHANGES.set(layer, trees);
	return trees;
}

/** The numbers of lines added to and removed from one file. Both are NaN for a binary file. */
interface LineCounts {
	path: RawPath;
	added: number;
	removed: number;
}

const countsByLayer = new WeakMap<TreeEntryChange[], LineCounts[]>();

async function countLines(archive: ChangeArchive, layer: TreeEntryChange[]): Promise<LineCounts[]> {
	const known = layer.length === 0 ? [] : countsByLayer.get(layer);
	if (known) return known;
	const rows = await archive.git.list([...DIFF, "--numstat", "--no-renames", "-z", ...(await treesOf(archive, layer))]);
	const counts = rows.map((row) => {
		const [added, removed, ...path] = row.split("\t");
		return { path: path.join("\t"), added: Number(added), removed: Number(removed) };
	});
	countsByLayer.set(layer, counts);
	return counts;
}

async function hasOnlySmallBinaries(archive: ChangeArchive, layer: TreeEntryChange[]): Promise<boolean> {
	const counted = await countLines(archive, layer);
	const binary = new Set(counted.filter(({ added }) => Number.isNaN(added)).map(({ path }) => path));
	if (binary.size === 0) return true;
	const sides = layer.filter(({ path }) => binary.has(path)).flatMap(({ before, after }) => [before, after]);
	const input = sides.map((side) => (side ? `${side.oid}\n` : "")).join("");
	const sizes = await archive.git.lines(["cat-file", "--batch-check=%(objectsize)"], { input });
	return sizes.reduce((sum, size) => sum + Number(size), 0) <= MAX_BINARY_BYTES;
}
