/** Changes as people and models read them: a list with counts of lines, and a patch. */
import { closeSync, openSync, renameSync, writeSync } from "node:fs";
import type { ChangeList, FileChange } from "../../domain/changes.ts";
import { bytesOf, type RawPath } from "../git/raw-paths.ts";
import type { Archive } from "./archive.ts";
import { type Change, endToEnd, gitMode, isLink, PERMISSIONS } from "./change.ts";

/** Binary files are in a patch only up to this size in all, since nobody reads them. */
const MAX_BINARY_BYTES = 1024 * 1024;
const DIFF = ["diff-tree", "-r", "--no-color", "--no-ext-diff", "--no-textconv"];

/** The changes to one directory, in layers that follow one another. */
export interface ChangeSet {
	archive: Archive;
	root: string;
	layers: Change[][];
	/** The path to show for one of its files. */
	nameOf(path: RawPath): string;
}

export async function listChanges(sets: ChangeSet[]): Promise<FileChange[]> {
	const files: FileChange[][] = [];
	for (const { archive, layers, nameOf } of sets) {
		const counts: Counted[][] = [];
		for (const layer of layers) counts.push(await countLines(archive, await treesOf(archive, layer)));
		const byPath = Map.groupBy(counts.flat(), ({ path }) => path);
		files.push(
			endToEnd(layers.flat())
				.filter(({ before, after }) => before || after)
				.map(({ path, before, after }) => {
					const parts = byPath.get(path) ?? [];
					const sum = (side: "added" | "removed"): number => parts.reduce((total, part) => total + part[side], 0);
					return {
						path: nameOf(path),
						kind: !after ? "deleted" : before ? "modified" : "added",
						...(!Number.isNaN(sum("added")) && { added: sum("added"), removed: sum("removed") }),
					};
				}),
		);
	}
	return files.flat();
}

/** The list for a call's result, with its patch if there is anything in it. */
export async function summarize(sets: ChangeSet[], fileStem: string): Promise<ChangeList> {
	const files = await listChanges(sets);
	const patch = files.length > 0 ? `${fileStem}.patch` : undefined;
	if (patch) await writePatch(sets, patch, "small");
	return { files, patch };
}

/** @param binary Whether binary files are left out, are in it if they are small, or are in it at any size. */
export async function writePatch(sets: ChangeSet[], file: string, binary: "none" | "small" | "all"): Promise<void> {
	const draft = `${file}.${process.pid}.tmp`;
	const output = openSync(draft, "w", 0o600);
	try {
		for (const { archive, root, layers } of sets) {
			// `git apply` passes over lines that are no part of a diff.
			if (sets.length > 1) writeSync(output, `In ${root}:\n`);
			for (const layer of layers) {
				const trees = await treesOf(archive, layer);
				const withBinary = binary === "small" ? await hasOnlySmallBinaries(archive, layer, trees) : binary === "all";
				writeSync(output, bytesOf(layer.map(permissionsLine).join("")));
				await archive.git.raw([...DIFF, "-p", "-M", ...(withBinary ? ["--binary"] : []), ...trees], { output });
			}
		}
	} finally {
		closeSync(output);
	}
	renameSync(draft, file);
}

/** For a change of permissions that a diff cannot show. */
function permissionsLine({ path, before, after }: Change): string {
	if (!before || !after || before.mode === after.mode || isLink(after.mode)) return "";
	const [from, to] = [before, after].map(({ mode }) => (mode & PERMISSIONS).toString(8));
	return gitMode(before.mode) === gitMode(after.mode)
		? `Permissions of ${JSON.stringify(path)}: ${from} to ${to}\n`
		: "";
}

const madeTrees = new WeakMap<Change[], Promise<string[]>>();

function treesOf(archive: Archive, layer: Change[]): Promise<string[]> {
	const trees = madeTrees.get(layer) ?? Promise.all([archive.sideOf(layer, "before"), archive.sideOf(layer, "after")]);
	madeTrees.set(layer, trees);
	return trees;
}

/** The counts of a binary file are NaN. */
interface Counted {
	path: RawPath;
	added: number;
	removed: number;
}

async function countLines({ git }: Archive, trees: string[]): Promise<Counted[]> {
	return (await git.list([...DIFF, "--numstat", "--no-renames", "-z", ...trees])).map((row) => {
		const [added, removed, ...path] = row.split("\t");
		return { path: path.join("\t"), added: Number(added), removed: Number(removed) };
	});
}

async function hasOnlySmallBinaries(archive: Archive, layer: Change[], trees: string[]): Promise<boolean> {
	const counted = await countLines(archive, trees);
	const binary = new Set(counted.filter(({ added }) => Number.isNaN(added)).map(({ path }) => path));
	if (binary.size === 0) return true;
	const sides = layer.filter(({ path }) => binary.has(path)).flatMap(({ before, after }) => [before, after]);
	const input = sides.map((side) => (side ? `${side.oid}\n` : "")).join("");
	const sizes = await archive.git.lines(["cat-file", "--batch-check=%(objectsize)"], { input });
	return sizes.reduce((sum, size) => sum + Number(size), 0) <= MAX_BINARY_BYTES;
}
