/**
 * Notices when a run destroys content that the archive does not hold: ignored or oversized files, a `.git`, or a file
 * outside the project. The run may first have copied that content into a recorded file, which undo must then leave.
 *
 * An inventory of such files is stored before the run's commands, and compared with the disk when the run ends. The
 * inventory has each file's stat data and the hashes of a few lines, and never the file's content.
 */
import { appendFileSync, closeSync, existsSync, openSync, readdirSync, readFileSync, readSync, rmSync } from "node:fs";
import { join } from "node:path";
import { crc32 } from "node:zlib";
import { tryOrLog } from "../../util/debug.ts";
import { jsonLine } from "../../util/text.ts";
import { pathAfterMove, squashChanges } from "../archive/change.ts";
import { openStepsDirectory } from "../archive/locations.ts";
import { absolutePathBytes, lstatAnySpelling, lstatRawPath, type RawPath, statSignatureOf } from "../git/raw-paths.ts";
import { inodeIdentityOf } from "../tracker/candidates.ts";
import { type JournalStep, type LostContent, movesOfStep } from "./journal.ts";
import type { OpenStep } from "./open-steps.ts";

/** The most paths in one listing, and the most files whose lines are sampled. The shallowest paths come first. */
const MAX = { paths: 20_000, sampledFiles: 1000, sampledBytes: 16_384, sampledLines: 8 };
const SUFFIX = ".inventory";
/** Matches installed packages and caches, which are large and can be made again, and so are not listed. */
const DEPENDENCIES =
	/(^|\/)(node_modules|\.?venv|__pycache__|\.\w*_?cache|\.(tox|nox|gradle|next|nuxt|turbo|terraform)|target)$/;
/** Matches what builds, tests and editors write, and routinely delete. */
const BUILD_OUTPUT =
	/(^|\/)(dist|build|coverage|htmlcov|[^/]*\.egg-info)(\/|$)|\.(log|lock|pid|tmp|sw.|py[co]|o|a|so|class|tsbuildinfo|coverage|DS_Store)$|-(wal|shm|journal)$/;

export const isBuildOutput = (path: RawPath): boolean => BUILD_OUTPUT.test(path);

/** A file in an inventory. A `.git`, and a folder that was too large to list, is one entry with `isFolder` set. */
interface InventoryEntry {
	path: RawPath;
	signature: string;
	identity?: string;
	isFolder: boolean;
	lines: number[];
}

/** The files that one run found, as one or more listings. The step says which run and directory they belong to. */
export interface Inventory {
	step: OpenStep;
	entries: InventoryEntry[];
}

const fileOf = ({ claimant }: OpenStep): string => join(openStepsDirectory(), claimant.lineage.join("_") + SUFFIX);
export const hasUnarchivedFileInventory = (step: OpenStep): boolean => existsSync(fileOf(step));

/** The hashes of the non-blank lines of a latin1 string, longest line first. */
export function hashLines(text: string): number[] {
	const lines = new Set(text.split("\n").map((line) => line.trim()));
	lines.delete("");
	return [...lines].sort((one, other) => other.length - one.length).map((line) => crc32(line));
}

/** The line hashes of the start of a regular file. Empty if the file cannot be read. */
function hashFirstLines(root: string, path: RawPath): number[] {
	const read = (): string => {
		const [file, buffer] = [openSync(absolutePathBytes(root, path), "r"), Buffer.allocUnsafe(MAX.sampledBytes)];
		try {
			const length = readSync(file, buffer);
			const text = buffer.toString("latin1", 0, length);
			return length < buffer.length ? text : text.slice(0, text.lastIndexOf("\n") + 1);
		} finally {
			closeSync(file);
		}
	};
	return hashLines(tryOrLog("sampling a file", read) ?? "");
}

/** Adds the files at or under `starts` to the inventory of the step's run, except those that the run itself created. */
export function addToUnarchivedFileInventory(step: OpenStep, starts: RawPath[]): void {
	const {
		place: { root },
		since = Date.now(),
	} = step;
	const entries: InventoryEntry[] = [];
	const queue = [...starts];
	for (const path of queue) {
		const stats = DEPENDENCIES.test(path) ? undefined : tryOrLog("looking at a file", () => lstatRawPath(root, path));
		const isFolder = stats?.isDirectory() === true;
		if (!stats || !(isFolder || (stats.isFile() && stats.size > 0)) || stats.birthtimeMs >= since) continue;
		const names =
			isFolder &&
			!isGitDirectory(path) &&
			tryOrLog("listing a folder", () => readdirSync(absolutePathBytes(root, path), "latin1"));
		if (names && queue.length + names.length <= MAX.paths) {
			queue.push(...names.map((name) => `${path}/${name}`));
			continue;
		}
		const lines = isFolder || entries.length >= MAX.sampledFiles ? [] : hashFirstLines(root, path);
		const [signature, identity] = [statSignatureOf(stats), inodeIdentityOf(root, path)];
		entries.push({ path, signature, identity, isFolder, lines: lines.slice(0, MAX.sampledLines) });
	}
	appendFileSync(fileOf(step), jsonLine({ step, entries }), { mode: 0o600 });
}

const isGitDirectory = (path: RawPath): boolean => /(^|\/)\.git$/i.test(path);

/** The files of the stored inventories whose run, or a run above it, is in a session that `isSelected` accepts. */
export function findUnarchivedFileInventories(isSelected: (lineage: string[]) => boolean): string[] {
	const directory = openStepsDirectory();
	return (existsSync(directory) ? readdirSync(directory) : [])
		.filter((name) => name.endsWith(SUFFIX) && isSelected(name.slice(0, -SUFFIX.length).split("_")))
		.map((name) => join(directory, name));
}

/** Reads and deletes an inventory. A path that was listed more than once keeps its earliest entry. */
export function readAndDeleteFileInventory(file: string): Inventory | undefined {
	const lines = readFileSync(file, "utf8").split("\n").filter(Boolean);
	const listings = lines.flatMap((line) => tryOrLog(`reading ${file}`, (): Inventory => JSON.parse(line)) ?? []);
	const entries = new Map(
		listings
			.flatMap(({ entries }) => entries)
			.reverse()
			.map((entry) => [entry.path, entry]),
	);
	rmSync(file, { force: true });
	return listings[0] && { step: listings[0].step, entries: [...entries.values()].reverse() };
}

/** Compares an inventory with the disk, given the undoable `steps` that were recorded since it was taken. */
export function findLostContent({ step, entries }: Inventory, steps: JournalStep[]): LostContent[] {
	const { root } = step.place;
	const moves = steps.flatMap(movesOfStep);
	const changes = squashChanges(steps.flatMap((one) => one.changes));
	const restorable = new Set(changes.filter(({ before }) => before).map(({ path }) => path));
	// A file that was moved to one of these paths outlasts an undo: see `findPreexistingUnrecordedFiles`.
	const destinations = [...changes.map(({ path }) => path), ...steps.flatMap(({ unrecorded = [] }) => unrecorded)];
	const survivors = new Set(destinations.flatMap((path) => inodeIdentityOf(root, path) ?? []));
	return entries.flatMap((entry) => {
		const path = moves.reduce(pathAfterMove, entry.path);
		const stats = tryOrLog("looking at a file", () => lstatAnySpelling(root, path));
		if (statSignatureOf(stats) === entry.signature) return [];
		const remaining = new Set(stats?.isFile() ? hashFirstLines(root, path) : []);
		const lines = entry.lines.filter((line) => !remaining.has(line));
		// A file that has lost over half of its bytes counts as gone. A server's rewrite of its own state rarely does that.
		const [, sizeBefore = 0] = entry.signature.split(" ").map(Number);
		const isThere = entry.isFolder
			? stats && inodeIdentityOf(root, path) === entry.identity
			: stats?.isFile() && stats.size * 2 >= sizeBefore;
		const isGone = !isThere && !restorable.has(path) && !survivors.has(entry.identity ?? "") && !isBuildOutput(path);
		return isGone || lines.length > 0 ? { path: entry.path, isGone, lines } : [];
	});
}
