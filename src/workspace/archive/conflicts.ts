/** Shows conflicts, and finds those that are not resolved yet. */
import { clip } from "../../util/text.ts";
import { type RawPath, textOf } from "../git/raw-paths.ts";
import type { Archive } from "./archive.ts";
import type { Change } from "./change.ts";
import { OURS, THEIRS } from "./merge.ts";
import type { PlannedUpdate } from "./plan-update.ts";

const FILES_SHOWN = 20;
const LINES_SHOWN = 40;
const HUNK = new RegExp(`^<{7} ${OURS}[^]*?^>{7} .*$`, "gm");
const SET_ASIDE = new RegExp(`~(${OURS}|${THEIRS})(_\\d+)?(/|$)`);

/** The files in conflict, and for each its hunks or the reason why it has none. */
export interface Conflict {
	files: string[];
	hunks: string;
}

export async function describeConflict(archive: Archive, { conflicts, changes }: PlannedUpdate): Promise<Conflict> {
	const parts: string[] = [];
	for (const path of conflicts.slice(0, FILES_SHOWN)) {
		const merged = changes.find((change) => change.path === path)?.after;
		const hunks = merged && hunksOf(textOf(path), await archive.git.text(["cat-file", "blob", merged.oid]));
		const hasTwoVersions = changes.some((change) => change.path.startsWith(`${path}~`));
		const reason = hasTwoVersions
			? "each side has its own, and they are not text that can be merged"
			: "one side deleted or moved it, and the other changed it";
		parts.push(hunks || `${textOf(path)}: ${reason}.`);
	}
	return { files: conflicts.map(textOf), hunks: parts.join("\n\n") };
}

function hunksOf(name: string, text: string): string {
	const lines = [...text.matchAll(HUNK)]
		.slice(0, LINES_SHOWN)
		.flatMap(({ 0: hunk, index }) => [`${name}:${text.slice(0, index).split("\n").length}`, ...hunk.split("\n")]);
	const rest = lines.length > LINES_SHOWN ? ["(and more)"] : [];
	return [...lines.slice(0, LINES_SHOWN).map((line) => clip(line, 200)), ...rest].join("\n");
}

/** Those of the changed files that have got markers, or that a merge set aside. */
export async function findUnresolved(archive: Archive, changes: Change[]): Promise<RawPath[]> {
	const withMarkers = async (side: "before" | "after"): Promise<RawPath[]> => {
		const tree = await archive.sideOf(changes, side);
		const names = await archive.git.list(["grep", "--no-color", "-I", "-l", "-z", "-E", "^(<{7}|>{7}) ", tree], {
			accept: [1],
		});
		return names.map((name) => name.slice(tree.length + 1));
	};
	const hadThem = new Set(await withMarkers("before"));
	return [
		...(await withMarkers("after")).filter((path) => !hadThem.has(path)),
		...changes.filter(({ path, before }) => !before && SET_ASIDE.test(path)).map(({ path }) => path),
	];
}
