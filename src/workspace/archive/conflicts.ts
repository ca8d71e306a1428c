/** Describes merge conflicts for display, and finds files whose conflicts are still unresolved. */
import { truncateText } from "../../util/text.ts";
import { type RawPath, rawToText } from "../git/raw-paths.ts";
import type { ChangeArchive } from "./archive.ts";
import type { TreeEntryChange } from "./change.ts";
import { OURS_MERGE_LABEL, THEIRS_MERGE_LABEL } from "./merge.ts";
import type { PlannedFileUpdate } from "./plan-update.ts";

const FILES_SHOWN = 20;
const LINES_SHOWN = 40;
const HUNK = new RegExp(`^<{7} ${OURS_MERGE_LABEL}[^]*?^>{7} .*$`, "gm");
const SIDE_FILE_SUFFIX = new RegExp(`~(${OURS_MERGE_LABEL}|${THEIRS_MERGE_LABEL})(_\\d+)?(/|$)`);

/**
 * A merge conflict as shown to the reader: the conflicting files, and a text with each file's conflict hunks or the
 * reason why the file has none.
 */
export interface MergeConflict {
	files: string[];
	hunks: string;
	/** The files that could not be merged, such as binary ones. Each has another version beside it, `<path>~<label>`. */
	unmerged: { path: string; otherVersion: string }[];
}

export async function describeMergeConflict(
	archive: ChangeArchive,
	{ conflicts, changes }: PlannedFileUpdate,
): Promise<MergeConflict> {
	const parts: string[] = [];
	for (const path of conflicts.slice(0, FILES_SHOWN)) {
		const merged = changes.find((change) => change.path === path)?.after;
		const hunks = merged && hunksOf(rawToText(path), await archive.git.text(["cat-file", "blob", merged.oid]));
		const hasTwoVersions = changes.some((change) => change.path.startsWith(`${path}~`));
		const reason = hasTwoVersions
			? "each side has its own, and they are not text that can be merged"
			: "one side deleted or moved it, and the other changed it";
		parts.push(hunks || `${rawToText(path)}: ${reason}.`);
	}
	const conflicting = new Set(conflicts);
	const unmerged = changes.flatMap(({ path }) => {
		const original = path.slice(0, Math.max(0, path.lastIndexOf("~")));
		return conflicting.has(original) ? { path: rawToText(original), otherVersion: rawToText(path) } : [];
	});
	return { files: conflicts.map(rawToText), hunks: parts.join("\n\n"), unmerged };
}

function hunksOf(name: string, text: string): string {
	const lines = [...text.matchAll(HUNK)]
		.slice(0, LINES_SHOWN)
		.flatMap(({ 0: hunk, index }) => [`${name}:${text.slice(0, index).split("\n").length}`, ...hunk.split("\n")]);
	const rest = lines.length > LINES_SHOWN ? ["(and more)"] : [];
	return [...lines.slice(0, LINES_SHOWN).map((line) => truncateText(line, 200)), ...rest].join("\n");
}

/**
 * Finds the changed files that are unresolved conflicts: files that have gained conflict markers, and the `~checkout`
 * or `~subagent` copies that a merge saved beside a file.
 */
export async function findUnresolvedConflicts(archive: ChangeArchive, changes: TreeEntryChange[]): Promise<RawPath[]> {
	const withMarkers = async (side: "before" | "after"): Promise<RawPath[]> => {
		const tree = await archive.writeTreeOfSide(changes, side);
		const names = await archive.git.list(["grep", "--no-color", "-I", "-l", "-z", "-E", "^(<{7}|>{7}) ", tree], {
			accept: [1],
		});
		return names.map((name) => name.slice(tree.length + 1));
	};
	const hadMarkers = new Set(await withMarkers("before"));
	return [
		...(await withMarkers("after")).filter((path) => !hadMarkers.has(path)),
		...changes.filter(({ path, before }) => !before && SIDE_FILE_SUFFIX.test(path)).map(({ path }) => path),
	];
}
