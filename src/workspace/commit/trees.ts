/**
 * Builds git trees in the user's repository that have a run's changes and none of the user's own edits. The archive holds
 * files as they were on disk, so each version first goes through the conversions of `git add`. No ref or index is changed.
 */
import { mkdir, mkdtemp } from "node:fs/promises";
import { join } from "node:path";
import { type ChangeArchive, diffGitTrees } from "../archive/archive.ts";
import { gitModeOf, isSymlinkMode, squashChanges, type TreeEntryChange } from "../archive/change.ts";
import { Git } from "../git/git.ts";
import { type RawPath, rawToText } from "../git/raw-paths.ts";
import { gitForRepository } from "../git/repository.ts";
import { runGitAsUser } from "../git/user-git.ts";
import { changeLayersOf } from "../recording/history.ts";

/** How many of a run's steps are tried as the point up to which a conflicting file has been committed before. */
const MAX_STEPS_TRIED = 30;

/** The changes of a run's steps, oldest first. */
export type ChangeSequence = TreeEntryChange[][];

/** A tree that is of use only if there are no `conflicts`. */
export interface MergedTree {
	tree: string;
	conflicts: RawPath[];
}

export class RepositoryTrees {
	readonly root: string;
	/** Runs git in the user's checkout, without hooks. */
	readonly git: Git;
	readonly #archive: ChangeArchive;
	readonly #folder: string;

	/** @param folder An empty folder for temporary files. */
	constructor(root: string, archive: ChangeArchive, folder: string) {
		this.root = root;
		this.git = gitForRepository({ root });
		this.#archive = archive;
		this.#folder = folder;
	}

	/** The path for a temporary file of the caller's. */
	temporaryFile(name: string): string {
		return join(this.#folder, name);
	}

	async pathsDiffering(one: string, other: string): Promise<RawPath[]> {
		return (await diffGitTrees(this.git, one, other)).map(({ path }) => path);
	}

	/** Merges a run's changes into `tree`. Where `tree` has a file's earlier changes already, only the later ones are merged. */
	async withChanges(tree: string, steps: ChangeSequence): Promise<MergedTree> {
		let [remaining, result] = [steps, await this.#withLayers(tree, steps)];
		for (let end = steps.length, tries = 0; end > 0 && result.conflicts.length > 0 && tries < MAX_STEPS_TRIED; end--) {
			const conflicting = new Set(result.conflicts);
			const earlier = remaining.slice(0, end).map((changes) => changes.filter(({ path }) => conflicting.has(path)));
			if (earlier.at(-1)?.length === 0) continue;
			tries++;
			const present = await this.#pathsAlreadyChanged(tree, earlier);
			if (present.size === 0) continue;
			remaining = remaining.map((changes, index) => changes.filter(({ path }) => index >= end || !present.has(path)));
			result = await this.#withLayers(tree, remaining);
		}
		return result;
	}

	/** Merges the difference from `base` to `theirs` into `ours`. */
	async merge(base: string, ours: string, theirs: string): Promise<MergedTree> {
		if (base === ours || base === theirs) return { tree: base === ours ? theirs : ours, conflicts: [] };
		// With no working tree and no index, git finds no `.gitattributes`, whose merge drivers could hide a conflict.
		const { git, index } = await this.#emptyWorkTree();
		const root = await git.commit(base, [], "base");
		const sides = await Promise.all([ours, theirs].map((tree) => git.commit(tree, [root], "side")));
		const options = [
			"-c",
			"merge.directoryRenames=false",
			"merge-tree",
			"--write-tree",
			"--no-messages",
			"--name-only",
			"-z",
		];
		const [tree = "", ...conflicts] = await git.list([...options, ...sides], { accept: [1], index });
		return { tree, conflicts: conflicts.map((path) => path.replace(/~[0-9a-f]{40,}$/, "")) };
	}

	async #withLayers(start: string, steps: ChangeSequence): Promise<MergedTree> {
		let tree = start;
		const conflicts: RawPath[] = [];
		for (const layer of changeLayersOf(steps.map((changes) => ({ changes })))) {
			const base = await this.#withVersions(tree, layer, "before");
			const merged = await this.merge(base, tree, await this.#withVersions(base, layer, "after"));
			tree = merged.tree;
			conflicts.push(...merged.conflicts);
		}
		// A new file pushes out a folder of the same name, and the user may have removed that only from the disk.
		const own = new Set(steps.flat().map(({ path }) => path));
		const others =
			conflicts.length > 0 ? [] : (await this.pathsDiffering(start, tree)).filter((path) => !own.has(path));
		return { tree, conflicts: [...new Set([...conflicts, ...others])] };
	}

	/** The files whose changes in `steps` are all in `tree`. */
	async #pathsAlreadyChanged(tree: string, steps: ChangeSequence): Promise<Set<RawPath>> {
		const net = squashChanges(steps.flat());
		const notEqual = new Set(await this.pathsDiffering(tree, await this.#withVersions(tree, net, "after")));
		const merged = await this.#withLayers(tree, steps);
		const notContained = new Set([...merged.conflicts, ...(await this.pathsDiffering(tree, merged.tree))]);
		return new Set(net.map(({ path }) => path).filter((path) => !notEqual.has(path) || !notContained.has(path)));
	}

	/** Writes a tree that is `tree` with the `before` or `after` version of each changed file, as `git add` would store it. */
	async #withVersions(tree: string, changes: TreeEntryChange[], side: "before" | "after"): Promise<string> {
		const { git, index, files } = await this.#emptyWorkTree();
		const fromArchive = { index: `${index}-archive` };
		const archiveGit = this.#archive.gitWithWorkTree(files);
		await archiveGit.raw(["read-tree", await this.#archive.writeTreeOfSide(changes, side)], fromArchive);
		await archiveGit.raw(["checkout-index", "--all"], fromArchive);

		const present = changes.flatMap(({ path, [side]: entry }) => (entry ? { path, mode: entry.mode } : []));
		const filtered = await this.#pathsWithFilter(
			present.filter(({ mode }) => !isSymlinkMode(mode)).map(({ path }) => path),
		);
		// A clean filter may be a script of the project, so it has to run in the checkout.
		const lines: string[] = [];
		for (const { path, mode } of present.filter((file) => filtered.has(file.path))) {
			const name = rawToText(path);
			const oid = await runGitAsUser(this.root, ["hash-object", "-w", `--path=${name}`, "--", join(files, name)]);
			lines.push(`${gitModeOf(mode)} ${oid}\t${path}`);
		}
		const updates: [string[], string[]][] = [
			[["--force-remove", "--stdin"], changes.filter((change) => !change[side]).map(({ path }) => path)],
			[["--add", "--replace", "--stdin"], present.map(({ path }) => path).filter((path) => !filtered.has(path))],
			[["--index-info"], lines],
		];
		await git.raw(["read-tree", tree], { index });
		for (const [flags, input] of updates)
			if (input.length > 0) await git.raw(["update-index", "-z", ...flags], { index, input });
		return git.text(["write-tree", "--missing-ok"], { index });
	}

	async #pathsWithFilter(paths: RawPath[]): Promise<Set<RawPath>> {
		const rows = (await this.git.raw(["check-attr", "-z", "--stdin", "filter"], { input: paths })).matchAll(
			/([^\0]+)\0filter\0([^\0]*)\0/g,
		);
		return new Set([...rows].flatMap(([, path = "", value = ""]) => (/^(unspecified|unset)$/.test(value) ? [] : path)));
	}

	async #emptyWorkTree(): Promise<{ git: Git; index: string; files: string }> {
		const folder = await mkdtemp(join(this.#folder, "tree-"));
		const files = join(folder, "files");
		await mkdir(files);
		const git = new Git(files, undefined, { GIT_DIR: join(this.root, ".git"), GIT_WORK_TREE: files });
		return { git, index: join(folder, "index"), files };
	}
}
