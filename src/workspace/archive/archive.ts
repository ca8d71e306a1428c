/**
 * The change archive: a private git directory for each checkout, inside pi's agent directory. The archive stores file
 * contents byte for byte, for diffs and undo, without touching the user's own `.git`.
 */
import { createHash } from "node:crypto";
import { appendFileSync, existsSync, mkdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { join } from "node:path";
import { withFileLock } from "../../util/file-lock.ts";
import { GIT_EXACT_FILE_NAME_CONFIG, Git } from "../git/git.ts";
import type { RawPath } from "../git/raw-paths.ts";
import { gitModeOf, parseTreeEntry, type TreeEntry, type TreeEntryChange } from "./change.ts";
import { ownerProcessFileNameTag, withExclusiveArchiveAccess } from "./holders.ts";
import { archivesDirectory } from "./locations.ts";

/**
 * The archive's `info/attributes`, which overrides the project's `.gitattributes`, so that git never runs a filter, a
 * line-ending conversion or a custom diff or merge driver on archived files.
 */
const ATTRIBUTES = "* -text -filter -ident !eol !working-tree-encoding !diff !merge conflict-marker-size=7\n";

/** The archive's git configuration, which overrides the user's global git settings. */
const CONFIGURATION = `[core]
	autocrlf = false
	ignoreStat = false
	trustctime = true
	checkStat = default
	untrackedCache = false
	looseCompression = 1
	protectNTFS = ${process.platform === "win32"}
[merge]
	default = text
	conflictStyle = merge
	directoryRenames = false
	renames = true
	renormalize = false
[gc]
	auto = 0
`;

/** The start of the name of each temporary folder in an archive. */
export const ARCHIVE_TEMP_FOLDER_PREFIX = "scratch-";

const NO_OBJECT = "0".repeat(40);

/** For a list of changes, two git trees that differ by exactly those changes, so that they need not be written again. */
export const TREES_OF_CHANGES: WeakMap<TreeEntryChange[], Promise<string[]>> = new WeakMap();

let lastDiff: { key: string; changes: TreeEntryChange[] } | undefined;

/** A short hash of a directory's path, used to name the directory's archive and trackers on disk. */
export const hashDirectoryPath = (directory: string): string =>
	createHash("sha256").update(directory).digest("hex").slice(0, 16);

export class ChangeArchive {
	readonly directory: string;
	readonly git: Git;
	readonly signal: AbortSignal | undefined;

	/** @param signal Aborting this signal kills the git commands that were started through this archive object. */
	constructor(directory: string, signal?: AbortSignal) {
		this.directory = directory;
		this.signal = signal;
		this.git = new Git(directory, signal, { GIT_DIR: directory }, GIT_EXACT_FILE_NAME_CONFIG);
	}

	/** The archive of the user's checkout at `home`. The archive's directory is created by the first `withLock` call. */
	static forCheckout(home: string, signal?: AbortSignal): ChangeArchive {
		return new ChangeArchive(join(archivesDirectory(), `${hashDirectoryPath(home)}.git`), signal);
	}

	/** A git runner that uses the archive as its repository and `root` as its working tree. */
	gitWithWorkTree(root: string): Git {
		return new Git(root, this.signal, { GIT_DIR: this.directory, GIT_WORK_TREE: root }, GIT_EXACT_FILE_NAME_CONFIG);
	}

	/**
	 * Runs `work` while holding the archive's lock, which excludes other runs in any process. Creates the archive first
	 * if it does not exist.
	 */
	withLock<T>(work: () => Promise<T> | T): Promise<T> {
		mkdirSync(archivesDirectory(), { recursive: true, mode: 0o700 });
		return withFileLock(this.directory, () =>
			withExclusiveArchiveAccess(this.directory, this.signal, async () => {
				if (!existsSync(this.directory)) await this.#create();
				return work();
			}),
		);
	}

	/** Calls `use` with an empty temporary folder inside the archive, and deletes the folder afterwards. */
	async withScratchFolder<T>(use: (folder: string) => Promise<T>): Promise<T> {
		const folder = await mkdtemp(join(this.directory, ARCHIVE_TEMP_FOLDER_PREFIX + ownerProcessFileNameTag()));
		try {
			return await use(folder);
		} finally {
			await rm(folder, { recursive: true, force: true });
		}
	}

	/**
	 * Writes a git tree made of the tree `base` (empty by default) with `entries` applied, and resolves with its ID. A
	 * path whose entry is undefined is removed.
	 */
	writeTree(entries: Iterable<readonly [RawPath, TreeEntry | undefined]>, base?: string): Promise<string> {
		const input = [...entries].map(formatIndexInfoLine);
		if (base && input.length === 0) return Promise.resolve(base);
		return this.withScratchFolder(async (folder) => {
			const index = join(folder, "index");
			if (base) await this.git.raw(["read-tree", base], { index });
			await this.git.raw(["update-index", "-z", "--index-info"], { index, input });
			return this.git.text(["write-tree"], { index });
		});
	}

	/**
	 * Writes a git tree made of the tree `base` (empty by default) with the `before` or `after` version of each changed
	 * file, and resolves with its ID.
	 */
	writeTreeOfSide(changes: TreeEntryChange[], side: "before" | "after", base?: string): Promise<string> {
		return this.writeTree(
			changes.map((change) => [change.path, change[side]]),
			base,
		);
	}

	async listTree(tree: string): Promise<Map<RawPath, TreeEntry>> {
		const rows = (await this.git.raw(["ls-tree", "-r", "-z", tree])).matchAll(/(\d+) blob (\w+)\t([^\0]+)\0/g);
		return new Map([...rows].map(([, mode = "", oid = "", path = ""]) => [path, parseTreeEntry(mode, oid)]));
	}

	async hasObjects(oids: string[]): Promise<boolean> {
		const input = oids.map((oid) => `${oid}\n`).join("");
		return !(await this.git.text(["cat-file", "--batch-check"], { input })).includes("missing");
	}

	/** Lists the files that differ between two trees. One action asks for the same pair often, so the last is kept. */
	async diffTrees(from: string, to: string): Promise<TreeEntryChange[]> {
		const key = `${this.directory} ${from} ${to}`;
		const changes = lastDiff?.key === key ? lastDiff.changes : await diffGitTrees(this.git, from, to);
		if (from !== to) lastDiff = { key, changes };
		const copy = [...changes];
		TREES_OF_CHANGES.set(copy, Promise.resolve([from, to]));
		return copy;
	}

	async #create(): Promise<void> {
		const temporary = `${this.directory}.new`;
		rmSync(temporary, { recursive: true, force: true });
		const git = new Git(archivesDirectory(), this.signal, { GIT_DEFAULT_HASH: "sha1" });
		await git.raw(["init", "--quiet", "--bare", "--template=", temporary]);
		mkdirSync(join(temporary, "info"));
		writeFileSync(join(temporary, "info", "attributes"), ATTRIBUTES);
		appendFileSync(join(temporary, "config"), CONFIGURATION);
		renameSync(temporary, this.directory);
	}
}

/**
 * Lists the files that differ between two git trees or commits of any repository. The modes in the result are git's,
 * which keep only the executable bit of the permissions.
 */
export async function diffGitTrees(git: Git, from: string, to: string): Promise<TreeEntryChange[]> {
	if (from === to) return [];
	return parseRawDiff(await git.raw(["diff-tree", "-r", "-z", "--no-renames", "--no-abbrev", from, to]));
}

/** Formats one input line for `git update-index --index-info`. An undefined entry removes the path from the index. */
export function formatIndexInfoLine([path, entry]: readonly [RawPath, TreeEntry | undefined]): string {
	return entry ? `${gitModeOf(entry.mode)} ${entry.oid}\t${path}` : `0 ${NO_OBJECT}\t${path}`;
}

/** Parses the raw, NUL-separated output of `git diff-tree -z` or `git diff-files -z`. */
export function parseRawDiff(output: string): TreeEntryChange[] {
	const entry = (mode = "0", oid = ""): TreeEntry | undefined =>
		Number(mode) === 0 ? undefined : parseTreeEntry(mode, oid);
	return [...output.matchAll(/:(\d+) (\d+) (\w+) (\w+) \w\0([^\0]+)\0/g)].map(
		([, oldMode, newMode, oldOid, newOid, path = ""]) => ({
			path,
			before: entry(oldMode, oldOid),
			after: entry(newMode, newOid),
		}),
	);
}
