/** A checkout's private git directory, in the agent dir. It holds files byte for byte, and leaves the user's `.git` alone. */
import { createHash } from "node:crypto";
import { appendFileSync, existsSync, mkdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { join } from "node:path";
import { withFileLock } from "../../util/file-lock.ts";
import { Git } from "../git/git.ts";
import type { RawPath } from "../git/raw-paths.ts";
import { type Change, type Entry, entryOf, gitMode } from "./change.ts";
import { archivesDirectory } from "./locations.ts";

/** These outrank the project's `.gitattributes`, so no filter, conversion or driver ever runs. */
const ATTRIBUTES = "* -text -filter -ident !eol !working-tree-encoding !diff !merge conflict-marker-size=7\n";

/** These outrank the user's own configuration. */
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

const NO_OBJECT = "0".repeat(40);

export const keyOf = (directory: string): string => createHash("sha256").update(directory).digest("hex").slice(0, 16);

export class Archive {
	readonly directory: string;
	readonly git: Git;
	readonly signal: AbortSignal | undefined;

	/** @param signal Ends the git commands that are run through this object. */
	constructor(directory: string, signal?: AbortSignal) {
		this.directory = directory;
		this.signal = signal;
		this.git = new Git(directory, signal, { GIT_DIR: directory });
	}

	static of(home: string, signal?: AbortSignal): Archive {
		return new Archive(join(archivesDirectory(), `${keyOf(home)}.git`), signal);
	}

	/** git with this archive as its repository, and `root` as its files. */
	gitIn(root: string): Git {
		return new Git(root, this.signal, { GIT_DIR: this.directory, GIT_WORK_TREE: root });
	}

	/** Runs work that no other run, in any process, may come between. Makes the archive if it is missing. */
	locked<T>(work: () => Promise<T> | T): Promise<T> {
		mkdirSync(archivesDirectory(), { recursive: true, mode: 0o700 });
		return withFileLock(this.directory, async () => {
			if (!existsSync(this.directory)) await this.#create();
			return work();
		});
	}

	/** Calls `use` with an empty folder, which lasts as long as the call. */
	async withScratch<T>(use: (folder: string) => Promise<T>): Promise<T> {
		const folder = await mkdtemp(join(this.directory, "scratch-"));
		try {
			return await use(folder);
		} finally {
			await rm(folder, { recursive: true, force: true });
		}
	}

	/** `base`, with each of these paths set or, given no entry, removed. */
	treeOf(entries: Iterable<readonly [RawPath, Entry | undefined]>, base?: string): Promise<string> {
		const input = [...entries].map(indexLine);
		return this.withScratch(async (folder) => {
			const index = join(folder, "index");
			if (base) await this.git.raw(["read-tree", base], { index });
			await this.git.raw(["update-index", "-z", "--index-info"], { index, input });
			return this.git.text(["write-tree"], { index });
		});
	}

	/** One side of these changes, on top of `base`. */
	sideOf(changes: Change[], side: "before" | "after", base?: string): Promise<string> {
		return this.treeOf(
			changes.map((change) => [change.path, change[side]]),
			base,
		);
	}

	async entriesOf(tree: string): Promise<Map<RawPath, Entry>> {
		const rows = (await this.git.raw(["ls-tree", "-r", "-z", tree])).matchAll(/(\d+) blob (\w+)\t([^\0]+)\0/g);
		return new Map([...rows].map(([, mode = "", oid = "", path = ""]) => [path, entryOf(mode, oid)]));
	}

	async hasAll(oids: string[]): Promise<boolean> {
		const input = oids.map((oid) => `${oid}\n`).join("");
		return !(await this.git.text(["cat-file", "--batch-check"], { input })).includes("missing");
	}

	compare(from: string, to: string): Promise<Change[]> {
		return compareTrees(this.git, from, to);
	}

	async #create(): Promise<void> {
		const draft = `${this.directory}.new`;
		rmSync(draft, { recursive: true, force: true });
		const git = new Git(archivesDirectory(), this.signal, { GIT_DEFAULT_HASH: "sha1" });
		await git.raw(["init", "--quiet", "--bare", "--template=", draft]);
		mkdirSync(join(draft, "info"));
		writeFileSync(join(draft, "info", "attributes"), ATTRIBUTES);
		appendFileSync(join(draft, "config"), CONFIGURATION);
		renameSync(draft, this.directory);
	}
}

/** The paths that differ between two trees of any repository, with git's modes. */
export async function compareTrees(git: Git, from: string, to: string): Promise<Change[]> {
	if (from === to) return [];
	return parseChanges(await git.raw(["diff-tree", "-r", "-z", "--no-renames", "--no-abbrev", from, to]));
}

/** For `update-index --index-info`. */
export function indexLine([path, entry]: readonly [RawPath, Entry | undefined]): string {
	return entry ? `${gitMode(entry.mode)} ${entry.oid}\t${path}` : `0 ${NO_OBJECT}\t${path}`;
}

/** Reads git's raw diff format. */
export function parseChanges(output: string): Change[] {
	const entry = (mode = "0", oid = ""): Entry | undefined => (Number(mode) === 0 ? undefined : entryOf(mode, oid));
	return [...output.matchAll(/:(\d+) (\d+) (\w+) (\w+) \w\0([^\0]+)\0/g)].map(
		([, oldMode, newMode, oldOid, newOid, path = ""]) => ({
			path,
			before: entry(oldMode, oldOid),
			after: entry(newMode, newOid),
		}),
	);
}
