/** Decides what a commit of a run's changes holds, and refuses changes that cannot stand without the user's own edits. */
import { joinFirstItems } from "../../util/text.ts";
import type { ChangeArchive } from "../archive/archive.ts";
import {
	ancestorFoldersOf,
	isAtOrUnderAnyPath,
	lstatAnySpelling,
	normalizePathToNfc,
	type RawPath,
	rawToText,
} from "../git/raw-paths.ts";
import { findRepositoryAt } from "../git/repository.ts";
import { GitIgnoreRules } from "../tracker/ignore-rules.ts";
import type { ChangeSequence, RepositoryTrees } from "./trees.ts";

export interface CommitPlan {
	trees: RepositoryTrees;
	/** The commit that HEAD names. Undefined if the branch has no commit yet. */
	head: string | undefined;
	headTree: string;
	/** HEAD's tree with the run's changes. */
	tree: string;
	/** The changes that go into the commit. */
	steps: ChangeSequence;
	/** The changed files that stay out of the commit, because git ignores them or they belong to another repository. */
	leftOut: string[];
	/** Whether git is set to sign commits, for which it may ask for a passphrase on the terminal. */
	isSigned: boolean;
}

export async function planCommit(
	trees: RepositoryTrees,
	archive: ChangeArchive,
	recorded: ChangeSequence,
): Promise<CommitPlan> {
	const { git } = trees;
	const head = await git.resolve("HEAD");
	const headTree = await git.text(head ? ["rev-parse", `${head}^{tree}`] : ["mktree"]);
	const isOn = async (setting: string): Promise<boolean> =>
		(await git.text(["config", "--type=bool", setting], { accept: [1] })) === "true";
	// On macOS, git spells accents composed, whatever their form on the disk.
	const composes = await isOn("core.precomposeUnicode");
	const all = recorded.map((changes) =>
		changes.map((change) => (composes ? { ...change, path: normalizePathToNfc(change.path) } : change)),
	);
	const foreign = await findForeignPaths(trees, archive, headTree, [...new Set(all.flat().map(({ path }) => path))]);
	const steps = all.map((changes) => changes.filter(({ path }) => !foreign.has(path)));
	const { tree, conflicts } = await trees.withChanges(headTree, steps);
	if (conflicts.length > 0)
		throw new Error(
			`Nothing was committed, because its changes to these files build on your uncommitted edits, or conflict with HEAD: ${joinFirstItems(conflicts.map(rawToText), 50)}. ` +
				"Commit those files yourself, or undo its changes to them, and commit again.",
		);
	return {
		trees,
		head,
		headTree,
		tree,
		steps,
		leftOut: [...foreign].map(rawToText),
		isSigned: await isOn("commit.gpgSign"),
	};
}

/** The paths that `git add` would not take: ignored files that HEAD lacks, and files of submodules and nested repositories. */
async function findForeignPaths(
	{ git, root }: RepositoryTrees,
	archive: ChangeArchive,
	headTree: string,
	paths: RawPath[],
): Promise<Set<RawPath>> {
	const rows = await git.list(["ls-tree", "-r", "-z", headTree]);
	const pathOf = (row: string): RawPath => row.slice(row.indexOf("\t") + 1);
	const tracked = new Set(rows.map(pathOf));
	const untracked = paths.filter((path) => !tracked.has(path));
	const repositories = new Set([
		...rows.filter((row) => row.startsWith("160000")).map(pathOf),
		...[...new Set(untracked.flatMap(ancestorFoldersOf))].filter((folder) => lstatAnySpelling(root, `${folder}/.git`)),
	]);
	const ignored = await new GitIgnoreRules(archive, root, await findRepositoryAt(root)).ignoredAmong(untracked);
	return new Set(untracked.filter((path) => ignored.has(path) || isAtOrUnderAnyPath(path, repositories)));
}
