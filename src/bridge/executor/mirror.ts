/**
 * Keeps a worktree and its copy on a remote machine in sync. The files are sent as one git pack, and changes come back
 * as packs. Each machine has a private git directory for that, which stores files byte for byte and which the agent's
 * own git commands never touch. After each transfer, the receiving machine hashes the files that it wrote, and the
 * transfer fails unless they are the sender's.
 */
import { appendFileSync, closeSync, createReadStream, mkdirSync, openSync, rmSync, writeFileSync } from "node:fs";
import { devNull } from "node:os";
import { join, posix } from "node:path";
import pLimit from "p-limit";
import type { GitTreeForRemoteMachine } from "../../domain/worktree.ts";
import { inheritedProcessMarks, scratchDirectory } from "../../processes/marks.ts";
import { once } from "../../util/lazy.ts";
import { errorMessage, joinFirstItems } from "../../util/text.ts";
import { ChangeArchive } from "../../workspace/archive/archive.ts";
import { archiveFiles } from "../../workspace/archive/archive-files.ts";
import { isSameTreeEntry, isSymlinkMode, type TreeEntry } from "../../workspace/archive/change.ts";
import { writeFileUpdate } from "../../workspace/archive/write.ts";
import { Git } from "../../workspace/git/git.ts";
import { ancestorFoldersOf, lstatRawPath, type RawPath, rawToBytes, rawToText } from "../../workspace/git/raw-paths.ts";
import type { ExecutorConnection } from "./connection.ts";
import { captureScriptOutput, streamScriptOutput } from "./executor-shell.ts";
import * as scripts from "./mirror-scripts.ts";

const MAX_PACK_BYTES = 500e6;
const MAX_GROWTH_BYTES = 2e9;
/** The environment variables that make git ignore the user's and the system's configuration. */
const NO_GIT_CONFIG = { GIT_CONFIG_GLOBAL: devNull, GIT_CONFIG_NOSYSTEM: "1", XDG_CONFIG_HOME: devNull };
/** The permission bits that travel. The setuid and setgid bits do not, since the remote machine is not trusted. */
const SYNCED_PERMISSIONS = 0o777;

type FileEntries = Map<RawPath, TreeEntry>;

/** The state of the remote copy, as `snapshotScript` prints it. */
interface RemoteSnapshot {
	tree: string;
	/** The permissions of the tree's files, as lines of a count and an octal mode. */
	permissions: string;
}

/** A worktree's copy on a remote machine: sends the files there, and pulls the agent's changes back. */
export class RemoteWorktreeMirror {
	readonly #connection: ExecutorConnection;
	readonly #root: string;
	readonly #worktree: string;
	readonly #shipment: GitTreeForRemoteMachine;
	readonly #directory = join(scratchDirectory(inheritedProcessMarks()), "mirror.git");
	readonly #archive = new ChangeArchive(this.#directory);
	readonly #git: Git;
	readonly #pullQueue = pLimit(1);
	/** What the local worktree and the remote copy both had after the last transfer. */
	#synced: RemoteSnapshot & { files: FileEntries };
	#ignoredBaseline = new Set<string>();

	/** @param root The executor shell's temporary directory. The remote copy is its `work` subdirectory. */
	constructor(connection: ExecutorConnection, root: string, worktree: string, shipment: GitTreeForRemoteMachine) {
		this.#connection = connection;
		this.#root = root;
		this.#worktree = worktree;
		this.#shipment = shipment;
		this.#synced = { tree: shipment.tree, permissions: "", files: new Map() };
		this.#git = new Git(worktree, undefined, { ...NO_GIT_CONFIG, GIT_DIR: this.#directory, GIT_WORK_TREE: worktree });
	}

	/**
	 * Creates the remote copy, as a git repository with one commit. Rejects unless the copy equals the worktree.
	 * @param cwd The run's working directory on the remote machine. It is created too, since git may ignore it.
	 */
	async send(cwd: string): Promise<void> {
		try {
			await captureScriptOutput(this.#connection, scripts.REQUIRE_PROGRAMS_SCRIPT);
			await this.#sendTree(cwd);
			const files = await this.#sendPermissions();
			const snapshot = await this.#snapshotRemote();
			if (snapshot.tree !== this.#shipment.tree)
				throw new Error(
					"the copy there differs from them. Its disk may be full, or may not tell upper case from lower case.",
				);
			requireSameFiles(files, await this.#filesOf(snapshot), "the file system there changed the permissions of");
			this.#synced = { ...snapshot, files };
		} catch (error) {
			throw new Error(`Its files could not be sent: ${errorMessage(error)}`, { cause: error });
		}
	}

	/** Updates the local worktree to match the remote copy. If that fails, the worktree stays as it was. */
	pullChanges(): Promise<void> {
		return this.#pullQueue(async () => {
			const snapshot = await withRetries(() => this.#snapshotRemote());
			if (snapshot.tree === this.#synced.tree && snapshot.permissions === this.#synced.permissions) return;
			if (snapshot.tree !== this.#synced.tree) await this.#fetch(snapshot.tree);
			// `git read-tree` refuses an untrusted tree that has `..` or `.git` in a path.
			await this.#git.raw(["-c", "core.protectHFS=true", "read-tree", snapshot.tree]);
			const files = await this.#filesOf(snapshot);
			await withRetries(() => this.#writeToWorktree(files));
			this.#synced = { ...snapshot, files };
		}).catch((error: unknown) => {
			throw new Error(`Its changes could not be brought back: ${errorMessage(error)}`, { cause: error });
		});
	}

	/** Keeps the remote copy from being removed with the executor shell, and resolves with the copy's new path. */
	async keepRemoteCopy(): Promise<string> {
		// A quick script is used because a full one needs disk space for its exit code.
		if (!(await this.#connection.runQuickScript(scripts.keepCopyScript(this.#root))))
			throw new Error("The remote copy is gone.");
		return posix.join(this.#root, "kept");
	}

	/** Lists the worktree's files that differ from the remote copy, because a hook or the user changed them locally. */
	async listLocalEdits(): Promise<string[]> {
		await this.#git.raw(["read-tree", this.#synced.tree]);
		return (await this.#git.list(["ls-files", "-z", "--modified"])).map(rawToText);
	}

	/** Remembers the git-ignored paths that the remote copy has, so that `listNewlyIgnored` leaves them out. */
	async setIgnoredBaseline(): Promise<void> {
		this.#ignoredBaseline = new Set(await this.listNewlyIgnored());
	}

	/**
	 * Lists the git-ignored paths in the remote copy that appeared after `setIgnoredBaseline`. They are never pulled
	 * back.
	 */
	async listNewlyIgnored(): Promise<string[]> {
		const output = await captureScriptOutput(this.#connection, scripts.listIgnoredScript(this.#root));
		return String(output)
			.split("\0")
			.filter((path) => path !== "" && !this.#ignoredBaseline.has(path));
	}

	async #sendTree(cwd: string): Promise<void> {
		const [directory, git] = [this.#directory, this.#git];
		for (const folder of ["objects/info", "refs", "info"]) mkdirSync(join(directory, folder), { recursive: true });
		writeFileSync(join(directory, "HEAD"), "ref: refs/heads/main\n");
		writeFileSync(join(directory, "info", "attributes"), `${scripts.NO_CONVERSION_ATTRIBUTES}\n`);
		writeFileSync(join(directory, "objects", "info", "alternates"), `${this.#shipment.objects}\n`);
		const commit = await git.commit(this.#shipment.tree, [], "The files as they were sent");
		const pack = join(directory, "out.pack");
		const output = openSync(pack, "w");
		await git
			.raw(["pack-objects", "--quiet", "--revs", "--stdout"], { input: `${commit}\n`, output })
			.finally(() => closeSync(output));
		await captureScriptOutput(this.#connection, scripts.checkOutScript(this.#root, commit, cwd), {
			input: createReadStream(pack, { highWaterMark: 512 * 1024 }),
		});
		rmSync(pack);
	}

	/** Gives the remote files the permissions of the local ones, and resolves with the files that were sent. */
	async #sendPermissions(): Promise<FileEntries> {
		const files = await this.#archive.listTree(this.#shipment.tree);
		const unusual: { path: RawPath; permissions: number }[] = [];
		for (const [path, entry] of files) {
			const local = withPermissions(entry, lstatRawPath(this.#worktree, path)?.mode ?? entry.mode);
			if (local.mode !== entry.mode) unusual.push({ path, permissions: local.mode & SYNCED_PERMISSIONS });
			files.set(path, local);
		}
		for (const [permissions, group] of Map.groupBy(unusual, (file) => file.permissions)) {
			const input = [rawToBytes(group.map(({ path }) => `${path}\0`).join(""))];
			await captureScriptOutput(this.#connection, scripts.chmodScript(this.#root, permissions), { input });
		}
		return files;
	}

	async #snapshotRemote(): Promise<RemoteSnapshot> {
		const output = await captureScriptOutput(this.#connection, scripts.snapshotScript(this.#root));
		const [, tree, permissions = ""] = /^([0-9a-f]{40})\n(.*)$/s.exec(String(output)) ?? [];
		if (!tree) throw new Error("the other side named no tree");
		return { tree, permissions };
	}

	/** Lists a snapshot's files with their full permissions. The snapshot's tree must have been fetched. */
	async #filesOf({ tree, permissions }: RemoteSnapshot): Promise<FileEntries> {
		const files = [...(await this.#archive.listTree(tree))];
		const runs = [...permissions.matchAll(/(\d+) +([0-7]+)\n/g)].map(([, count, mode = ""]) => ({
			count: Number(count),
			mode: Number.parseInt(mode, 8),
		}));
		if (runs.reduce((sum, { count }) => sum + count, 0) !== files.length)
			throw new Error("the other side's list of permissions does not match its files");
		const modes = runs.flatMap(({ count, mode }) => Array<number>(count).fill(mode));
		return new Map(files.map(([path, entry], index) => [path, withPermissions(entry, modes[index] ?? entry.mode)]));
	}

	/** Writes the files that changed since the last transfer, all or none, and reads them back to compare. */
	async #writeToWorktree(files: FileEntries): Promise<void> {
		const [archive, root] = [this.#archive, this.#worktree];
		const paths = differingPaths(this.#synced.files, files);
		const archived = await archiveFiles(archive, root, paths);
		// No write may follow a symlink out of the worktree. Symlinks are written last and deepest first, because on a file
		// system that ignores case, a new symlink `A` would be the folder of `a/file`.
		const orderOf = (path: RawPath): number =>
			isSymlinkMode(files.get(path)?.mode ?? 0) ? 1 / path.split("/").length : 0;
		const changes = paths
			.map((path) => ({ path, before: archived.files.get(path), after: files.get(path) }))
			.filter(({ before, after }) => before ?? after)
			.sort((one, other) => orderOf(one.path) - orderOf(other.path));
		const removed = new Set(changes.filter(({ after }) => !after).map(({ path }) => path));
		for (const { path } of changes) {
			const link = ancestorFoldersOf(path).find((folder) => lstatRawPath(root, folder)?.isSymbolicLink());
			if (link !== undefined && !removed.has(link)) throw new Error(`${rawToText(link)} is a symbolic link here`);
		}
		const folders = [...new Set([...removed].flatMap(ancestorFoldersOf))].map((path) => ({ path }));
		await writeFileUpdate(archive, { root, changes, folders, archived });
		const expected = new Map(changes.flatMap(({ path, after }) => (after ? [[path, after] as const] : [])));
		requireSameFiles(expected, (await archiveFiles(archive, root, expected.keys())).files, "the worktree did not keep");
	}

	/**
	 * Downloads the git objects of a remote tree. The remote machine is not trusted, so git validates each object, and
	 * both the pack's size and the unpacked size are limited.
	 */
	async #fetch(tree: string): Promise<void> {
		const pack = join(this.#directory, "in.pack");
		const overflow = new AbortController();
		let bytes = 0;
		const onData = (data: Buffer): void => {
			bytes += data.length;
			try {
				if (bytes > MAX_PACK_BYTES)
					throw new Error(`they are over ${MAX_PACK_BYTES / 1e6} MB. Have git ignore what it builds`);
				appendFileSync(pack, data);
			} catch (error) {
				overflow.abort(error);
			}
		};
		writeFileSync(pack, "");
		const script = scripts.packScript(this.#root, tree, this.#synced.tree);
		await streamScriptOutput(this.#connection, script, { onData, signal: overflow.signal });
		const input = openSync(pack, "r");
		await this.#git.raw(["index-pack", "--stdin", "--strict"], { input }).finally(() => closeSync(input));
		const [before, after] = await Promise.all([this.#sizeAtStart(), this.#sizeOf(tree)]);
		if (after > before + MAX_GROWTH_BYTES) throw new Error(`they add over ${MAX_GROWTH_BYTES / 1e9} GB`);
	}

	readonly #sizeAtStart = once(() => this.#sizeOf(this.#shipment.tree));

	/** Estimates a git tree's size on disk in bytes, counting each file as at least one 4 kB block. */
	async #sizeOf(tree: string): Promise<number> {
		const sizes = await this.#git.lines(["ls-tree", "-r", "--format=%(objectsize)", tree]);
		return sizes.reduce((sum, size) => sum + Math.max(4096, Number(size) || 0), 0);
	}
}

/** A copy of `entry` with the permission bits of `mode`. A symlink has none, so its entry is returned unchanged. */
const withPermissions = (entry: TreeEntry, mode: number): TreeEntry =>
	isSymlinkMode(entry.mode)
		? entry
		: { ...entry, mode: (entry.mode & ~SYNCED_PERMISSIONS) | (mode & SYNCED_PERMISSIONS) };

const differingPaths = (one: FileEntries, other: FileEntries): RawPath[] =>
	[...new Set([...one.keys(), ...other.keys()])].filter((path) => !isSameTreeEntry(one.get(path), other.get(path)));

/** Throws an error that has `complaint` and the differing paths, unless the two sets of files are the same. */
function requireSameFiles(expected: FileEntries, actual: FileEntries, complaint: string): void {
	const paths = differingPaths(expected, actual);
	if (paths.length > 0) throw new Error(`${complaint} ${joinFirstItems(paths.map(rawToText), 5)}`);
}

/** Tries a step up to three times, since a background process or a hook may change a file while the step reads it. */
const withRetries = <T>(step: () => Promise<T>): Promise<T> => step().catch(step).catch(step);
