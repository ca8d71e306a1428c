/**
 * A worktree's copy on another machine. The tree goes out as one pack, and changes come back as packs. Each side keeps
 * a git directory of its own for that, which takes files byte for byte and which no agent's git command touches.
 */
import { appendFileSync, closeSync, createReadStream, mkdirSync, openSync, rmSync, writeFileSync } from "node:fs";
import { devNull } from "node:os";
import { join } from "node:path";
import pLimit from "p-limit";
import type { Shipment } from "../../domain/worktree.ts";
import { inheritedMarks, scratchDirectory } from "../../processes/marks.ts";
import { once } from "../../util/lazy.ts";
import { quoteForShell } from "../../util/posix.ts";
import { errorMessage } from "../../util/text.ts";
import { Git } from "../../workspace/git/git.ts";
import type { Connection } from "./connection.ts";
import { capture, stream } from "./far-side.ts";

const RAW_BYTES = "* -text -filter -ident !eol !working-tree-encoding";
const MAX_PACK_BYTES = 500e6;
const MAX_GROWTH_BYTES = 2e9;
const NO_SETTINGS = { GIT_CONFIG_GLOBAL: devNull, GIT_CONFIG_NOSYSTEM: "1", XDG_CONFIG_HOME: devNull };

export class Mirror {
	readonly #connection: Connection;
	readonly #shipment: Shipment;
	readonly #directory = join(scratchDirectory(inheritedMarks()), "mirror.git");
	readonly #git: Git;
	/** Starts each script there. */
	readonly #prologue: string;
	readonly #inTurn = pLimit(1);
	/** The tree that both sides have. */
	#tree: string;
	#ignoredBefore = new Set<string>();

	/** @param root The far end's folder. The copy is `work` in it. */
	constructor(connection: Connection, root: string, worktree: string, shipment: Shipment) {
		this.#connection = connection;
		this.#shipment = shipment;
		this.#tree = shipment.tree;
		this.#git = new Git(worktree, undefined, { ...NO_SETTINGS, GIT_DIR: this.#directory, GIT_WORK_TREE: worktree });
		this.#prologue = `set -e; top=${quoteForShell(root)}; export GIT_CONFIG_NOSYSTEM=1 HOME=$top XDG_CONFIG_HOME=$top
			sync() { git --git-dir="$top/git" --work-tree="$top/work" "$@"; }`;
	}

	/** @param cwd The run's directory there, which may be one that git ignores. */
	async send(cwd: string): Promise<void> {
		const [directory, git] = [this.#directory, this.#git];
		for (const folder of ["objects/info", "refs", "info"]) mkdirSync(join(directory, folder), { recursive: true });
		writeFileSync(join(directory, "HEAD"), "ref: refs/heads/main\n");
		writeFileSync(join(directory, "info", "attributes"), `${RAW_BYTES}\n`);
		writeFileSync(join(directory, "objects", "info", "alternates"), `${this.#shipment.objects}\n`);
		const commit = await git.commit(this.#tree, [], "The files as they were sent");
		const pack = join(directory, "out.pack");
		const output = openSync(pack, "w");
		await git
			.raw(["pack-objects", "--quiet", "--revs", "--stdout"], { input: `${commit}\n`, output })
			.finally(() => closeSync(output));
		const script = `${this.#prologue}
			cd "$top"; git init -q --bare --template= git; git init -q --template= work
			mkdir git/info work/.git/info; echo '${RAW_BYTES}' | tee git/info/attributes >work/.git/info/attributes
			cd work; sync index-pack --stdin; sync read-tree --reset -u ${commit}
			echo "$top/git/objects" >.git/objects/info/alternates; cp -p "$top/git/index" .git/index; git update-ref HEAD ${commit}
			mkdir -p -- ${quoteForShell(cwd)}`;
		await capture(this.#connection, script, { input: createReadStream(pack, { highWaterMark: 512 * 1024 }) }).catch(
			failure("Its files could not be sent"),
		);
		rmSync(pack);
	}

	/** Makes the worktree's files those of the copy. */
	bringBack(): Promise<void> {
		return this.#inTurn(async () => {
			const tree = await this.#snapshotThere();
			if (tree === this.#tree) return;
			await this.#fetch(tree);
			await this.#knowWorktree();
			// git refuses `..` and `.git` in a path, and replaces a link that stands where it needs a folder.
			await this.#git.raw(["-c", "core.protectHFS=true", "read-tree", "--reset", "-u", tree]);
			this.#tree = tree;
		}).catch(failure("Its changes could not be brought back"));
	}

	async forgetIgnored(): Promise<void> {
		this.#ignoredBefore = new Set(await this.newlyIgnored());
	}

	async newlyIgnored(): Promise<string[]> {
		const script = `${this.#prologue}; cd "$top/work"; sync ls-files -z --others --ignored --directory --no-empty-directory --exclude-standard`;
		const paths = (await capture(this.#connection, script)).toString().split("\0");
		return paths.filter((path) => path !== "" && !this.#ignoredBefore.has(path));
	}

	/** git takes a repository inside the copy for a submodule, unless its index has something in that folder. */
	async #snapshotThere(): Promise<string> {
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
		const tree = (await capture(this.#connection, script)).toString().trim() || this.#tree;
		if (!/^[0-9a-f]{40}$/.test(tree)) throw new Error("the other side named no tree");
		return tree;
	}

	/** Nothing that comes is trusted: git checks each object, and the size is limited both packed and unpacked. */
	async #fetch(tree: string): Promise<void> {
		const pack = join(this.#directory, "in.pack");
		const tooMuch = new AbortController();
		let bytes = 0;
		const onData = (data: Buffer): void => {
			bytes += data.length;
			try {
				if (bytes > MAX_PACK_BYTES)
					throw new Error(`they are over ${MAX_PACK_BYTES / 1e6} MB. Have git ignore what it builds`);
				appendFileSync(pack, data);
			} catch (error) {
				tooMuch.abort(error);
			}
		};
		writeFileSync(pack, "");
		const script = `${this.#prologue}; printf '%s\\n' ${tree} ^${this.#tree} | sync pack-objects --quiet --revs --stdout`;
		await stream(this.#connection, script, { onData, signal: tooMuch.signal });
		const input = openSync(pack, "r");
		await this.#git.raw(["index-pack", "--stdin", "--strict"], { input }).finally(() => closeSync(input));
		const [before, after] = await Promise.all([this.#sizeAtStart(), this.#sizeOf(tree)]);
		if (after > before + MAX_GROWTH_BYTES) throw new Error(`they add over ${MAX_GROWTH_BYTES / 1e9} GB`);
	}

	readonly #sizeAtStart = once(() => this.#sizeOf(this.#shipment.tree));

	/** Each file counts as a block at least. */
	async #sizeOf(tree: string): Promise<number> {
		const sizes = await this.#git.lines(["ls-tree", "-r", "--format=%(objectsize)", tree]);
		return sizes.reduce((sum, size) => sum + Math.max(4096, Number(size) || 0), 0);
	}

	/** With the files' times in its index, git rewrites only those that have changed. */
	readonly #knowWorktree = once(async () => {
		await this.#git.raw(["read-tree", this.#shipment.tree]);
		await this.#git.raw(["update-index", "-q", "--refresh"], { accept: [1] });
	});
}

const failure =
	(what: string) =>
	(error: unknown): never => {
		throw new Error(`${what}: ${errorMessage(error)}`, { cause: error });
	};
