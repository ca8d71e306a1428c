/**
 * Keeps an archive small. git stores each version of a file whole, so a database or a log that every command touches
 * would fill the disk. Large objects are therefore moved into packs, where a version is stored as its difference from
 * another. That happens beside the run, and nothing is deleted before its copy in a new pack is complete.
 */
import { existsSync, rmSync } from "node:fs";
import { readdir, readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import { logDebugError } from "../../util/debug.ts";
import { awaitWithTimeout } from "../../util/waiting.ts";
import { Git } from "../git/git.ts";
import { ChangeArchive } from "./archive.ts";

const LARGE_BYTES = 128_000;
/** Packing starts when the large loose objects take this much, and one pass takes on at most `BATCH_BYTES` of them. */
const [START_AT_BYTES, BATCH_BYTES] = [12e6, 256e6];
/** A new version needs an older one in its own pack, so a pass rewrites earlier packs: up to this many times its batch. */
const REWRITE_FACTOR = 4;
const PACK_NAME = "large";
const ABANDONED_AFTER_MS = 15 * 60_000;
const EXIT_PATIENCE_MS = 20_000;

/** The options with which git looks for differences: a few neighbours by size, on one core and in bounded memory. */
export const DELTA_OPTIONS: string[] = ["--window=4", "--window-memory=256m", "--threads=1"];

interface StoredFile {
	name: string;
	path: string;
	bytes: number;
	modifiedAt: number;
}

/** The packing that this process is doing, by the archive's directory. `isDue` asks for another pass after this one. */
const packings = new Map<string, { isDue: boolean; done: Promise<void> }>();

/** Starts packing in the background, if one of the files that were just stored is large. */
export function packIfLarge(archive: ChangeArchive, sizes: number[]): void {
	if (!sizes.some((size) => size >= LARGE_BYTES)) return;
	const running = packings.get(archive.directory);
	if (running) running.isDue = true;
	else {
		const packing = { isDue: true, done: Promise.resolve() };
		const packWhileDue = async (): Promise<void> => {
			while (packing.isDue) {
				packing.isDue = false;
				// The archive is opened anew without the run's signal, since the packing goes on after the run has ended.
				if (await packLargeObjects(new ChangeArchive(archive.directory))) packing.isDue = true;
			}
		};
		packings.set(archive.directory, packing);
		packing.done = packWhileDue()
			.catch((error: unknown) => logDebugError(`packing ${archive.directory}`, error))
			.finally(() => packings.delete(archive.directory));
	}
}

/** Gives the packing some time to end before the process exits. What is cut off is taken up by a later run. */
export async function finishPacking(): Promise<void> {
	await awaitWithTimeout(EXIT_PATIENCE_MS, Promise.all([...packings.values()].map(({ done }) => done)));
}

/** Makes one pass, and resolves with false if there was too little to pack. */
async function packLargeObjects(archive: ChangeArchive): Promise<boolean> {
	const { directory } = archive;
	const [objects, packFolder] = [join(directory, "objects"), join(directory, "objects", "pack")];
	const loose: StoredFile[] = [];
	for (const folder of (await readdir(objects)).filter((name) => name.length === 2)) {
		const files = (await filesIn(join(objects, folder))).filter(({ name }) => /^[\da-f]{38}$/.test(name));
		loose.push(
			...files.filter(({ bytes }) => bytes >= LARGE_BYTES).map((file) => ({ ...file, name: folder + file.name })),
		);
	}
	if (totalBytesOf(loose) < START_AT_BYTES) return false;

	const batch = smallestWithin(loose, BATCH_BYTES);
	const inPackFolder = await filesIn(packFolder);
	const indexOf = ({ path }: StoredFile): string => path.replace(/\.pack$/, ".idx");
	const ours = inPackFolder.filter(({ name }) => name.startsWith(PACK_NAME) && name.endsWith(".pack"));
	const merged = smallestWithin(
		ours.filter((pack) => existsSync(indexOf(pack))),
		REWRITE_FACTOR * totalBytesOf(batch),
	);
	const git = new Git(directory, undefined, { GIT_DIR: directory }, [
		"core.bigFileThreshold=512m",
		"pack.compression=1",
		"pack.packSizeLimit=0",
	]);
	const ids = batch.map(({ name }) => name);
	for (const pack of merged) {
		const rows = await git.lines(["show-index"], { input: await readFile(indexOf(pack), "latin1") });
		ids.push(...rows.map((row) => row.split(" ")[1] ?? ""));
	}
	const hash = await git.text(
		["pack-objects", "-q", "--delta-base-offset", ...DELTA_OPTIONS, join(packFolder, PACK_NAME)],
		{
			input: ids.map((id) => `${id}\n`).join(""),
			diesWithHost: true,
		},
	);

	const stem = join(packFolder, `${PACK_NAME}-${hash}`);
	const abandoned = inPackFolder.filter(
		(file) =>
			(file.name.startsWith("tmp_") || (ours.includes(file) && !existsSync(indexOf(file)))) &&
			Date.now() - file.modifiedAt > ABANDONED_AFTER_MS,
	);
	// git finds a pack by its index, so that goes first.
	const replaced = merged.flatMap((pack) =>
		[".idx", ".rev", ".pack"].map((ending) => pack.path.replace(/\.pack$/, ending)),
	);
	return archive.withLock(() => {
		// Another process may have pruned the archive meanwhile, or packed the same objects.
		if (!existsSync(`${stem}.idx`)) return false;
		for (const path of [...[...batch, ...abandoned].map((file) => file.path), ...replaced])
			if (!path.startsWith(stem)) rmSync(path, { force: true });
		return true;
	});
}

const totalBytesOf = (files: StoredFile[]): number => files.reduce((sum, { bytes }) => sum + bytes, 0);

function smallestWithin(files: StoredFile[], limitBytes: number): StoredFile[] {
	let total = 0;
	return files
		.toSorted((a, b) => a.bytes - b.bytes)
		.filter(({ bytes }) => {
			total += bytes;
			return total <= limitBytes;
		});
}

async function filesIn(folder: string): Promise<StoredFile[]> {
	const describe = async (name: string): Promise<StoredFile[]> => {
		const path = join(folder, name);
		// git may have renamed a temporary file since the listing.
		const stats = await stat(path).catch(() => undefined);
		return stats ? [{ name, path, bytes: stats.size, modifiedAt: stats.mtimeMs }] : [];
	};
	return (await Promise.all((await readdir(folder)).map(describe))).flat();
}
