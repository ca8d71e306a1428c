/**
 * Keeps a worktree and its copy on a remote machine in sync. The files are sent as one git pack, and changes come back
 * as packs. Each machine has a private git directory for that, which stores files byte for byte and which the agent's
 * own git commands never touch.
 */
import { appendFileSync, closeSync, createReadStream, mkdirSync, openSync, rmSync, writeFileSync } from "node:fs";
import { devNull } from "node:os";
import { join } from "node:path";
import pLimit from "p-limit";
import type { TreeForRemote } from "../../domain/worktree.ts";
import { inheritedProcessMarks, scratchDirectory } from "../../processes/marks.ts";
import { once } from "../../util/lazy.ts";
import { quoteForShell } from "../../util/posix.ts";
import { errorMessage } from "../../util/text.ts";
import { Git } from "../../workspace/git/git.ts";
import type { ExecutorConnection } from "./connection.ts";
import { captureScriptOutput, streamScriptOutput } from "./executor-shell.ts";

/** The gitattributes line that turns off every conversion of file content. */
const NO_CONVERSION_ATTRIBUTES = "* -text -filter -ident !eol !working-tree-encoding";
const MAX_PACK_BYTES = 500e6;
const MAX_GROWTH_BYTES = 2e9;
/** The environment variables that make git ignore the user's and the system's configuration. */
const NO_GIT_CONFIG = { GIT_CONFIG_GLOBAL: devNull, GIT_CONFIG_NOSYSTEM: "1", XDG_CONFIG_HOME: devNull };

/** A worktree's copy on a remote machine: sends the files there, and pulls the agent's changes back. */
export class RemoteWorktreeMirror {
	readonly #connection: ExecutorConnection;
	readonly #shipment: TreeForRemote;
	readonly #directory = join(scratchDirectory(inheritedProcessMarks()), "mirror.git");
	readonly #git: Git;
	/** The shell code that starts each remote script. It defines `sync`, which runs git on the private git directory. */
	readonly #prologue: string;
	readonly #pullQueue = pLimit(1);
	/** The ID of the git tree that the local worktree and the remote copy had at the last sync. */
	#syncedTree: string;
	#ignoredBaseline = new Set<string>();

	/** @param root The executor shell's temporary directory. The remote copy is its `work` subdirectory. */
	constructor(connection: ExecutorConnection, root: string, worktree: string, shipment: TreeForRemote) {
		this.#connection = connection;
		this.#shipment = shipment;
		this.#syncedTree = shipment.tree;
		this.#git = new Git(worktree, undefined, { ...NO_GIT_CONFIG, GIT_DIR: this.#directory, GIT_WORK_TREE: worktree });
		this.#prologue = `set -e; top=${quoteForShell(root)}; export GIT_CONFIG_NOSYSTEM=1 HOME=$top XDG_CONFIG_HOME=$top
			sync() { git --git-dir="$top/git" --work-tree="$top/work" "$@"; }`;
	}

	/**
	 * Creates the remote copy, as a git repository with one commit.
	 * @param cwd The run's working directory on the remote machine. It is created too, since git may ignore it.
	 */
	async send(cwd: string): Promise<void> {
		const [directory, git] = [this.#directory, this.#git];
		for (const folder of ["objects/info", "refs", "info"]) mkdirSync(join(directory, folder), { recursive: true });
		writeFileSync(join(directory, "HEAD"), "ref: refs/heads/main\n");
		writeFileSync(join(directory, "info", "attributes"), `${NO_CONVERSION_ATTRIBUTES}\n`);
		writeFileSync(join(directory, "objects", "info", "alternates"), `${this.#shipment.objects}\n`);
		const commit = await git.commit(this.#syncedTree, [], "The files as they were sent");
		const pack = join(directory, "out.pack");
		const output = openSync(pack, "w");
		await git
			.raw(["pack-objects", "--quiet", "--revs", "--stdout"], { input: `${commit}\n`, output })
			.finally(() => closeSync(output));
		const script = `${this.#prologue}
			cd "$top"; git init -q --bare --template= git; git init -q --template= work
			mkdir git/info work/.git/info; echo '${NO_CONVERSION_ATTRIBUTES}' | tee git/info/attributes >work/.git/info/attributes
			cd work; sync index-pack --stdin; sync read-tree --reset -u ${commit}
			echo "$top/git/objects" >.git/objects/info/alternates; cp -p "$top/git/index" .git/index; git update-ref HEAD ${commit}
			mkdir -p -- ${quoteForShell(cwd)}`;
		await captureScriptOutput(this.#connection, script, {
			input: createReadStream(pack, { highWaterMark: 512 * 1024 }),
		}).catch(rethrowWithPrefix("Its files could not be sent"));
		rmSync(pack);
	}

	/** Updates the local worktree's files to match the remote copy. */
	pullChanges(): Promise<void> {
		return this.#pullQueue(async () => {
			const tree = await this.#snapshotRemote();
			if (tree === this.#syncedTree) return;
			await this.#fetch(tree);
			await this.#initializeIndex();
			// `git read-tree` is safe for an untrusted tree: it refuses `..` and `.git` in a path, and replaces a symlink
			// where it needs a directory instead of following it.
			await this.#git.raw(["-c", "core.protectHFS=true", "read-tree", "--reset", "-u", tree]);
			this.#syncedTree = tree;
		}).catch(rethrowWithPrefix("Its changes could not be brought back"));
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
		const script = `${this.#prologue}; cd "$top/work"; sync ls-files -z --others --ignored --directory --no-empty-directory --exclude-standard`;
		const paths = (await captureScriptOutput(this.#connection, script)).toString().split("\0");
		return paths.filter((path) => path !== "" && !this.#ignoredBaseline.has(path));
	}

	/**
	 * Writes the remote copy's files as a git tree, and returns the tree's ID. git would record a nested repository as a
	 * submodule unless the index has an entry inside it, so a dummy entry is added to each first.
	 */
	async #snapshotRemote(): Promise<string> {
		const script = `${this.#prologue}; cd "$top/work"
			list() { sync ls-files -z --others --modified --exclude-standard >"$top/changed"; }
			list; [ -s "$top/changed" ] || exit 0
			while
				nested=
				while IFS= read -r -d '' path; do
					[[ $path == */ ]] || continue
					sync update-index --add --replace --cacheinfo 100644 $(sync hash-object -w --stdin </dev/null) "$path.pi-subagent"; nested=yes
				done <"$top/changed"
				[ -n "$nested" ]
			do list; done
			sync add --all; sync write-tree`;
		const tree = (await captureScriptOutput(this.#connection, script)).toString().trim() || this.#syncedTree;
		if (!/^[0-9a-f]{40}$/.test(tree)) throw new Error("the other side named no tree");
		return tree;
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
		const script = `${this.#prologue}; printf '%s\\n' ${tree} ^${this.#syncedTree} | sync pack-objects --quiet --revs --stdout`;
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

	/**
	 * Fills the private git index with the local worktree's file timestamps, once, so that `git read-tree` rewrites only
	 * the files that changed.
	 */
	readonly #initializeIndex = once(async () => {
		await this.#git.raw(["read-tree", this.#shipment.tree]);
		await this.#git.raw(["update-index", "-q", "--refresh"], { accept: [1] });
	});
}

/** Returns a `catch` handler that rethrows an error with `prefix` before its message. */
const rethrowWithPrefix =
	(prefix: string) =>
	(error: unknown): never => {
		throw new Error(`${prefix}: ${errorMessage(error)}`, { cause: error });
	};
