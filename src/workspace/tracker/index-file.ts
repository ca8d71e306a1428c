/** A tracker's git index, which lets git find the changed files without reading the others. */
import { existsSync, linkSync, readdirSync, renameSync, rmSync, type Stats } from "node:fs";
import { join } from "node:path";
import { type Archive, indexLine, parseChanges } from "../archive/archive.ts";
import { type Change, type Entry, entryOf } from "../archive/change.ts";
import type { Git } from "../git/git.ts";
import { isAtOrUnder, type RawPath } from "../git/raw-paths.ts";

/** Reading more than this takes long enough to be worth the extra process that ends git with pi. */
const TETHERED_ABOVE = { files: 500, bytes: 10_000_000 };
/** git compares each file that it packs with all before it. */
const FILES_A_PACK = 10_000;
/** Loose, every small file would take a whole block of the disk. */
const PACKED = ["-c", "core.bigFileThreshold=0", "-c", "pack.compression=1"];

/** An updated copy of the index. */
export interface Draft {
	/** Gives these paths these entries, which git will find out of date. */
	setBack(entries: [RawPath, Entry | undefined][]): Promise<void>;
	commit(): void;
}

export class IndexFile {
	readonly #archive: Archive;
	readonly #root: string;
	readonly #git: Git;
	readonly #path: string;

	constructor(archive: Archive, root: string, path: string) {
		this.#archive = archive;
		this.#root = root;
		this.#git = archive.gitIn(root);
		this.#path = path;
	}

	/** The entries whose files may differ, each as `before`. `after` is absent if git has found no file. */
	async stale(): Promise<Change[]> {
		return parseChanges(await this.#ask(["diff-files", "-z", "--no-abbrev"]));
	}

	/** The entries under these folders, each as a deletion. */
	async under(folders: Set<RawPath>): Promise<Change[]> {
		const rows = folders.size > 0 ? await this.#ask(["ls-files", "--stage", "-z"]) : "";
		return [...rows.matchAll(/(\d+) (\w+) 0\t([^\0]+)\0/g)]
			.map(([, mode = "", oid = "", path = ""]) => ({ path, before: entryOf(mode, oid) }))
			.filter(({ path }) => isAtOrUnder(path, folders));
	}

	async paths(): Promise<RawPath[]> {
		return (await this.#ask(["ls-files", "-z"])).split("\0").filter(Boolean);
	}

	/** The outermost paths that it has nothing at or under, ignored or not. */
	async others(): Promise<RawPath[]> {
		if (!existsSync(this.#path)) return readdirSync(this.#root, "latin1");
		return (await this.#ask(["ls-files", "--others", "--directory", "-z"])).split(/\/?\0/).filter(Boolean);
	}

	tree(): Promise<string> {
		clearLock(this.#path);
		return this.#git.text(["write-tree"], { index: this.#path });
	}

	async reset(tree: string, withFiles: boolean): Promise<void> {
		clearLock(this.#path);
		const options = { index: this.#path, isTethered: withFiles };
		await this.#git.raw(["read-tree", "--reset", ...(withFiles ? ["-u"] : []), tree], options);
	}

	/** Puts the files into the archive. */
	async draft(files: Map<RawPath, Stats>, gone: RawPath[]): Promise<Draft> {
		const index = `${this.#path}.next`;
		const isNeeded = files.size + gone.length > 0;
		clearLock(index);
		rmSync(index, { force: true });
		// git replaces an index and never writes in one, so a link is as good as a copy.
		if (isNeeded && existsSync(this.#path)) linkSync(this.#path, index);
		if (gone.length > 0)
			await this.#git.raw(["update-index", "--force-remove", "-z", "--stdin"], { index, input: gone });

		const bytes = [...files.values()].reduce((sum, { size }) => sum + size, 0);
		const isTethered = files.size > TETHERED_ABOVE.files || bytes > TETHERED_ABOVE.bytes;
		// Packing compresses a file even if the archive has it, so it is for a project's first snapshot.
		const isFirst =
			files.size > TETHERED_ABOVE.files && readdirSync(join(this.#archive.directory, "objects", "pack")).length === 0;
		const add = [...(isFirst ? PACKED : []), "update-index", "--add", "--remove", "--replace", "-z", "--stdin"];
		// In git's own order, each entry is added at the end of the index and moves no other.
		for (const paths = [...files.keys()].sort(); paths.length > 0; )
			await this.#git.raw(add, { index, isTethered, input: paths.splice(0, FILES_A_PACK) });

		return {
			setBack: async (entries) => {
				if (isNeeded && entries.length > 0)
					await this.#git.raw(["update-index", "-z", "--index-info"], { index, input: entries.map(indexLine) });
			},
			commit: () => void (existsSync(index) && renameSync(index, this.#path)),
		};
	}

	async #ask(args: string[]): Promise<string> {
		return existsSync(this.#path) ? this.#git.raw(args, { index: this.#path }) : "";
	}
}

/** Only a git that was killed can have left one, since the archive's lock is held. */
const clearLock = (index: string): void => rmSync(`${index}.lock`, { force: true });
