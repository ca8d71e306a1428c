/** Divides file changes into hunks for a review, and builds the version of a file that has only some of its hunks. */
import { rawToText } from "../git/raw-paths.ts";
import type { ChangeArchive } from "./archive.ts";
import { isSymlinkMode, type TreeEntry, type TreeEntryChange } from "./change.ts";

const PLAIN_FILE_MODE = 0o100644;

/** One line of a diff. A `gap` stands for unchanged lines that are not shown, and a `remark` is no line of the file. */
export interface DiffLine {
	kind: "context" | "added" | "removed" | "gap" | "remark";
	text: string;
	/** The line's number in the new version of the file or, for a removed line, in the old one. */
	number?: number;
	/** The index of the hunk that the line is part of. Absent for an unchanged line. */
	hunk?: number;
}

/**
 * A block of changed lines with no unchanged line among them, as `git add -p` makes when it splits. Each side is a range
 * of line indexes, from 0 and without its end.
 */
export interface Hunk {
	before: [start: number, end: number];
	after: [start: number, end: number];
	/** The index of the hunk's first line in the diff's `lines`. */
	firstLine: number;
}

/** The diff of one file. A change that has no lines to show, as of a binary file, is one hunk with a remark. */
export interface FileDiff {
	lines: DiffLine[];
	hunks: Hunk[];
}

/** Diffs all the changes with one git command, and returns the diffs in the same order. */
export async function diffIntoHunks(archive: ChangeArchive, changes: TreeEntryChange[]): Promise<FileDiff[]> {
	// Each change gets its index as its name, since one path may be listed twice and a name may need quoting.
	const treeOf = (side: "before" | "after"): Promise<string> =>
		archive.writeTree(
			changes.flatMap(({ [side]: entry }, index) =>
				entry ? [[String(index), { ...entry, mode: PLAIN_FILE_MODE }] as const] : [],
			),
		);
	const options = [
		"-c",
		"diff.suppressBlankEmpty=false",
		"diff-tree",
		"-p",
		"-U3",
		"--no-renames",
		"--no-color",
		"--no-ext-diff",
		"--no-textconv",
	];
	const output = await archive.git.raw([...options, await treeOf("before"), await treeOf("after")]);
	const patches = new Map(`\n${output}`.split("\ndiff --git a/").map((patch) => [Number.parseInt(patch, 10), patch]));
	return changes.map((change, index) => withRemarks(change, patches.get(index) ?? ""));
}

function withRemarks({ before, after }: TreeEntryChange, patch: string): FileDiff {
	const diff = parsePatch(patch);
	const isLink = [before, after].some((side) => side && isSymlinkMode(side.mode));
	const modeOf = ({ mode }: TreeEntry): string => (isSymlinkMode(mode) ? "a symlink" : (mode & 0o7777).toString(8));
	const remarks = [
		before && after && before.mode !== after.mode && `Changed from ${modeOf(before)} to ${modeOf(after)}`,
		isLink && "A symlink, shown as its target",
		diff.hunks.length === 0 &&
			before?.oid !== after?.oid &&
			(patch.includes("\nBinary files ") ? "A binary file" : "An empty file"),
	].flatMap((text): DiffLine[] => (text ? [{ kind: "remark", text }] : []));
	if (diff.hunks.length > 0 && !isLink) return { ...diff, lines: [...diff.lines, ...remarks] };
	const lines = [...remarks, ...diff.lines].map((line) => ({ ...line, hunk: 0 }));
	return { lines, hunks: [{ before: [0, 0], after: [0, 0], firstLine: 0 }] };
}

function parsePatch(patch: string): FileDiff {
	const [lines, hunks]: [DiffLine[], Hunk[]] = [[], []];
	let [before, after] = [0, 0];
	let open: Hunk | undefined;
	const start = patch.indexOf("\n@@ ");
	for (const row of start < 0 ? [] : patch.slice(start + 1).split("\n")) {
		const text = rawToText(row.slice(1));
		if (row.startsWith("@@")) {
			// A side with no lines gives the number of the line before it, and any other gives that of its first line.
			const [from = 0, to = 0] = [...row.matchAll(/ [-+](\d+)(,0\b)?/g)].map(
				([, line, isEmpty]) => Number(line) - (isEmpty ? 0 : 1),
			);
			[before, after, open] = [from, to, undefined];
			if (lines.length > 0) lines.push({ kind: "gap", text: "" });
		} else if (row.startsWith(" ")) {
			[before, after, open] = [before + 1, after + 1, undefined];
			lines.push({ kind: "context", text, number: after });
		} else if (row.startsWith("\\")) {
			lines.push({ kind: "remark", text: "No newline at the end", hunk: open && hunks.length - 1 });
		} else if (row !== "") {
			if (!open) {
				open = { before: [before, before], after: [after, after], firstLine: lines.length };
				hunks.push(open);
			}
			const isAdded = row.startsWith("+");
			lines.push({
				kind: isAdded ? "added" : "removed",
				text,
				number: isAdded ? ++after : ++before,
				hunk: hunks.length - 1,
			});
			[open.before[1], open.after[1]] = [before, after];
		}
	}
	return { lines, hunks };
}

/** Archives the version of a changed file that has only the hunks for which `isKept` is true. */
export async function archiveVersionWithHunks(
	archive: ChangeArchive,
	{ before, after }: Required<TreeEntryChange>,
	hunks: Hunk[],
	isKept: boolean[],
): Promise<TreeEntry> {
	const linesOf = async ({ oid }: TreeEntry): Promise<string[]> =>
		(await archive.git.raw(["cat-file", "blob", oid])).split(/(?<=\n)/);
	const [oldLines, newLines] = [await linesOf(before), await linesOf(after)];
	let next = 0;
	const parts = hunks.flatMap((hunk, index) => {
		const unchanged = oldLines.slice(next, hunk.before[0]);
		next = hunk.before[1];
		return unchanged.concat(isKept[index] ? newLines.slice(...hunk.after) : oldLines.slice(...hunk.before));
	});
	const input = parts.concat(oldLines.slice(next)).join("");
	return { mode: after.mode, oid: await archive.git.text(["hash-object", "-w", "--stdin"], { input }) };
}
