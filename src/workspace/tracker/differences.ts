/** The second half of a scan: what has changed, with the permissions and the folders that git does not keep. */
import { accessSync, constants, existsSync, type Stats } from "node:fs";
import { attempt } from "../../util/debug.ts";
import { type Change, type Entry, type FolderChange, holdsBytes, isLink, isRealChange } from "../archive/change.ts";
import { onDisk, type RawPath, signatureOf, statAt } from "../git/raw-paths.ts";
import type { Memory } from "./memory.ts";
import type { Survey } from "./survey.ts";
import type { Limits } from "./walk.ts";

/** git compares times by the second. */
const RECENT_MS = 1100;

const lookAt = (root: string, path: RawPath): [RawPath, Stats | undefined] => [
	path,
	attempt("looking at a file", () => statAt(root, path)),
];

/** Parts the files that can be kept from the others. `unrecorded` are those others that have changed. */
export function sortOut(
	last: Memory,
	files: Map<RawPath, Stats>,
	limits: Limits | undefined,
): { kept: Map<RawPath, Stats>; skipped: Memory["skipped"]; unrecorded: RawPath[] } {
	const [kept, before, after] = [new Map<RawPath, Stats>(), new Map(last.skipped), new Map<RawPath, string>()];
	for (const [path, stats] of [...last.skipped.map(([path]) => lookAt(last.root, path)), ...files]) {
		if (!holdsBytes(stats)) continue;
		const isTooLarge = limits !== undefined && stats.size > limits.fileBytes;
		if (isTooLarge || (stats.isFile() && !isReadable(onDisk(last.root, path)))) after.set(path, signatureOf(stats));
		else kept.set(path, stats);
	}
	const unrecorded = [...new Set([...before.keys(), ...after.keys()])].filter(
		(path) => before.get(path) !== after.get(path),
	);
	return { kept, skipped: [...after], unrecorded };
}

function isReadable(file: Buffer): boolean {
	try {
		accessSync(file, constants.R_OK);
		return true;
	} catch {
		return !existsSync(file);
	}
}

/** `chmodded` are the files whose new permissions git has not noticed. */
export function modesNow(
	last: Memory,
	kept: Map<RawPath, Stats>,
	gone: RawPath[],
	lookedAt: number,
): Pick<Memory, "usual" | "modes" | "recent"> & { chmodded: RawPath[] } {
	const usual = last.usual || (kept.size > 0 ? commonestPermissions(kept.values()) : 0);
	const [before, modes] = [new Map(last.modes), new Map(last.modes)];
	const settled = new Set([...kept.keys(), ...gone]);
	const unnoticed = last.recent.filter((path) => !settled.has(path)).map((path) => lookAt(last.root, path));
	const recent: RawPath[] = [];
	for (const path of gone) modes.delete(path);
	for (const [path, stats] of [...unnoticed, ...kept]) {
		if (!stats) continue;
		if (stats.isFile() && stats.mode !== usualMode(usual, stats.mode)) modes.set(path, stats.mode);
		else modes.delete(path);
		if (lookedAt - stats.ctimeMs < RECENT_MS) recent.push(path);
	}
	const isChmodded = (path: RawPath): boolean =>
		before.get(path) !== modes.get(path) && isReadable(onDisk(last.root, path));
	return { usual, modes: [...modes], recent, chmodded: unnoticed.map(([path]) => path).filter(isChmodded) };
}

/** @param now The present entries of the files that were kept or chmodded. One that it lacks has just been deleted. */
export function fileChanges(
	last: Memory,
	{ indexed, gone }: Survey,
	{ kept, chmodded, now }: { kept: RawPath[]; chmodded: RawPath[]; now: Map<RawPath, Entry> },
): Change[] {
	const [modes, wasSkipped, hasSameBytes] = [new Map(last.modes), new Map(last.skipped), new Set(chmodded)];
	const change = (path: RawPath): Change => {
		const entry = (hasSameBytes.has(path) ? now : indexed).get(path);
		const before = entry && { oid: entry.oid, mode: modes.get(path) ?? usualMode(last.usual, entry.mode) };
		return { path, before, after: now.get(path) };
	};
	// What a skipped file held before is not known, so it must not read as new.
	const paths = [...new Set([...gone, ...kept, ...chmodded])].filter((path) => !wasSkipped.has(path));
	return paths.sort().map(change).filter(isRealChange);
}

export function folderChanges(last: Memory, now: Memory): FolderChange[] {
	const [before, after] = [last, now].map(({ folders }) => new Map(folders.map(([path, mode]) => [path, mode])));
	return [...new Set([...last.folders, ...now.folders].map(([path]) => path))]
		.map((path) => ({ path, before: before?.get(path), after: after?.get(path) }))
		.filter((change) => change.path !== "" && change.before !== change.after);
}

/** The mode of a file that has the usual permissions. */
function usualMode(usual: number, mode: number): number {
	return isLink(mode) ? mode : constants.S_IFREG | (mode & 0o100 ? usual : usual & 0o666);
}

function commonestPermissions(files: Iterable<Stats>): number {
	const groups = [...Map.groupBy(files, ({ mode }) => mode & 0o666)];
	const [plain = 0o644] = groups.sort(([, one], [, other]) => other.length - one.length)[0] ?? [];
	return plain | 0o100 | ((plain & 0o044) >> 2);
}
