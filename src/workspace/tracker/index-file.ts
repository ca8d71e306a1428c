/** A tracker's private git index, whose cached stat data lets git find the changed files without reading the others. */
import { existsSync, linkSync, readdirSync, renameSync, rmSync, type Stats } from "node:fs";
import { join } from "node:path";
import { type ChangeArchive, formatIndexInfoLine, parseRawDiff } from "../archive/archive.ts";
import { parseTreeEntry, type TreeEntry, type TreeEntryChange } from "../archive/change.ts";
import type { Git } from "../git/git.ts";
import type { RawPath } from "../git/raw-paths.ts";

/**
 * The amount of data above which `git update-index` runs long enough to justify the extra shell process that kills git
 * when pi exits.
 */
const SLOW_UPDATE_ABOVE = { files: 500, bytes: 10_000_000 };
/**
 * The most to give one `git update-index` process. git compares each file that it packs with all earlier files in the
 * pack, so the time grows quadratically. And while git packs it prints nothing, so only its end counts as activity.
 */
const BATCH_LIMIT = { files: 10_000, bytes: 500_000_000 };
const MAX_NAMED_PATHS = 30;
/**
 * git options that write new objects into a packfile. As loose objects, small files would each take a whole disk block.
 */
const PACK_OPTIONS = ["-c", "core.bigFileThreshold=0", "-c", "pack.compression=1"];

/** An updated copy of a tracker's git index, which replaces the real index only when `commit` is called. */
export interface GitIndexDraft {
	/** Sets the index entries of the given paths without stat data, so that the next scan examines those files again. */
	resetEntries(entries: [RawPath, TreeEntry | undefined][]): Promise<void>;
	commit(): void;
}

export class TrackerGitIndex {
	readonly #archive: ChangeArchive;
	readonly #root: string;
	readonly #git: Git;
	readonly #path: string;

	constructor(archive: ChangeArchive, root: string, path: string) {
		this.#archive = archive;
		this.#root = root;
		this.#git = archive.gitWithWorkTree(root);
		this.#path = path;
	}

	/**
	 * Lists the index entries whose files may have changed. In each result, `before` is the index entry, and `after` is
	 * absent if git found no file at the path.
	 */
	async staleEntries(): Promise<TreeEntryChange[]> {
		return parseRawDiff(await this.#query(["diff-files", "-z", "--no-abbrev"]));
	}

	/** Lists the index entries whose paths `isWanted` selects, each expressed as a deletion. */
	async entriesWhere(isWanted: (path: RawPath) => boolean): Promise<TreeEntryChange[]> {
		return [...(await this.#query(["ls-files", "--stage", "-z"])).matchAll(/(\d+) (\w+) 0\t([^\0]+)\0/g)]
			.filter(([, , , path = ""]) => isWanted(path))
			.map(([, mode = "", oid = "", path = ""]) => ({ path, before: parseTreeEntry(mode, oid) }));
	}

	/** The inode numbers that the index has cached for `paths`. */
	async inodesOf(paths: RawPath[]): Promise<Map<RawPath, number>> {
		const wanted = new Set(paths);
		// Listing a large index takes longer than the rest of a scan, so a few paths are named. A command line is short,
		// and carries only ASCII byte for byte on every system.
		const mayName = paths.length <= MAX_NAMED_PATHS && paths.every((path) => /^[ -~]{1,500}$/.test(path));
		const pathspecs = mayName ? paths.map((path) => `:(literal)${path}`) : [];
		const rows = wanted.size > 0 ? await this.#query(["ls-files", "--debug", "-z", "--", ...pathspecs]) : "";
		const entries = [...rows.matchAll(/([^\0]+)\0(?: {2}.*\n)*? {2}dev.*ino: (\d+)\n.*\n.*\n/g)];
		return new Map(entries.flatMap(([, path = "", inode]) => (wanted.has(path) ? [[path, Number(inode)]] : [])));
	}

	async paths(): Promise<RawPath[]> {
		return (await this.#query(["ls-files", "-z"])).split("\0").filter(Boolean);
	}

	/** Lists the outermost paths on disk that have no index entry at or under them, including git-ignored paths. */
	async untrackedPaths(): Promise<RawPath[]> {
		if (!existsSync(this.#path)) return readdirSync(this.#root, "latin1");
		return (await this.#query(["ls-files", "--others", "--directory", "-z"])).split(/\/?\0/).filter(Boolean);
	}

	writeTree(): Promise<string> {
		clearLock(this.#path);
		return this.#git.text(["write-tree"], { index: this.#path });
	}

	/**
	 * Makes the index match the git tree `tree`. If `withFiles` is set, also writes the tree's files into the directory.
	 */
	async reset(tree: string, withFiles: boolean): Promise<void> {
		clearLock(this.#path);
		const options = { index: this.#path, diesWithHost: withFiles };
		// `-v` makes git report its progress, which keeps a long checkout from counting as inactivity.
		await this.#git.raw(["read-tree", "--reset", ...(withFiles ? ["-u", "-v"] : []), tree], options);
	}

	/**
	 * Stores `files` in the archive, and resolves with a draft of the git index that has them and lacks the paths in
	 * `gone`.
	 */
	async createDraft(files: Map<RawPath, Stats>, gone: RawPath[]): Promise<GitIndexDraft> {
		const index = `${this.#path}.next`;
		const isNeeded = files.size + gone.length > 0;
		clearLock(index);
		rmSync(index, { force: true });
		// git replaces an index file by rename and never writes into it, so a hard link serves as a copy.
		if (isNeeded && existsSync(this.#path)) linkSync(this.#path, index);
		if (gone.length > 0)
			await this.#git.raw(["update-index", "--force-remove", "-z", "--stdin"], { index, input: gone });

		const bytes = [...files.values()].reduce((sum, { size }) => sum + size, 0);
		const diesWithHost = files.size > SLOW_UPDATE_ABOVE.files || bytes > SLOW_UPDATE_ABOVE.bytes;
		// Pack only for a project's first snapshot, because packing compresses a file even if the archive already has it.
		const isFirst =
			files.size > SLOW_UPDATE_ABOVE.files &&
			readdirSync(join(this.#archive.directory, "objects", "pack")).length === 0;
		// `--verbose` makes git name each file, which keeps a long snapshot from counting as inactivity. But it also makes
		// git close its pack after each file, so it cannot be used for packing.
		const command = isFirst ? [...PACK_OPTIONS, "update-index"] : ["update-index", "--verbose"];
		const add = [...command, "--add", "--remove", "--replace", "-z", "--stdin"];
		for (const input of sortedBatchesOf(files)) await this.#git.raw(add, { index, diesWithHost, input });

		return {
			resetEntries: async (entries) => {
				if (isNeeded && entries.length > 0)
					await this.#git.raw(["update-index", "-z", "--index-info"], {
						index,
						input: entries.map(formatIndexInfoLine),
					});
			},
			commit: () => void (existsSync(index) && renameSync(index, this.#path)),
		};
	}

	async #query(args: string[]): Promise<string> {
		return existsSync(this.#path) ? this.#git.raw(args, { index: this.#path }) : "";
	}
}

/** Splits `files` by `BATCH_LIMIT`, sorted as git does, so that each entry is appended to the index and shifts no other. */
function* sortedBatchesOf(files: Map<RawPath, Stats>): Generator<RawPath[]> {
	let [batch, bytes]: [RawPath[], number] = [[], 0];
	for (const path of [...files.keys()].sort()) {
		batch.push(path);
		bytes += files.get(path)?.size ?? 0;
		if (batch.length < BATCH_LIMIT.files && bytes < BATCH_LIMIT.bytes) continue;
		yield batch;
		[batch, bytes] = [[], 0];
	}
	if (batch.length > 0) yield batch;
}

/**
 * Deletes a leftover `index.lock`. The caller holds the archive's lock, so only a killed git process can have left the
 * file.
 */
const clearLock = (index: string): void => rmSync(`${index}.lock`, { force: true });
