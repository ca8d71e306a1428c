/**
 * Commits a run's changes on the user's current branch. As `git commit --only` does, it commits from a temporary index,
 * so that what the user has staged stays staged and out of the commit.
 */
import { copyFileSync, existsSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { errorMessage, joinFirstItems } from "../../util/text.ts";
import { diffGitTrees } from "../archive/archive.ts";
import type { TreeEntryChange } from "../archive/change.ts";
import { rawToText } from "../git/raw-paths.ts";
import { runGitAsUser } from "../git/user-git.ts";
import type { CommitPlan } from "./plan.ts";

/** The files in a git directory that show an operation which the next `git commit` would conclude or disturb. */
const OPERATIONS_IN_PROGRESS = {
	MERGE_HEAD: "A merge",
	CHERRY_PICK_HEAD: "A cherry-pick",
	REVERT_HEAD: "A revert",
	"rebase-merge": "A rebase",
	"rebase-apply": "A rebase",
	"index.lock": "Another git command",
};

/** The user's index before the commit, and how it must change so that the committed changes do not look unstaged. */
export interface IndexUpdate {
	/** The path of a copy of the user's index. */
	copy: string;
	tree: string;
	/** `tree` with the run's changes. */
	updated: string;
}

/** Throws if the repository is in no state for the commit, or if the user's staged edits conflict with it. */
export async function planIndexUpdate({ trees, steps }: CommitPlan): Promise<IndexUpdate> {
	const { git, root } = trees;
	const gitDirectory = resolve(root, await git.text(["rev-parse", "--git-dir"]));
	const [, operation] =
		Object.entries(OPERATIONS_IN_PROGRESS).find(([name]) => existsSync(resolve(gitDirectory, name))) ?? [];
	if (operation)
		throw new Error(`Nothing was committed. ${operation} is in progress: finish it first, or use --branch.`);
	const [index, copy] = [resolve(gitDirectory, "index"), trees.temporaryFile("index")];
	if (existsSync(index)) copyFileSync(index, copy);
	const unmerged = await git.list(["ls-files", "--unmerged", "-z"], { index: copy });
	if (unmerged.length > 0)
		throw new Error("Nothing was committed, because you have unmerged files. git status lists them.");
	const tree = await git.text(["write-tree"], { index: copy });
	const { tree: updated, conflicts } = await trees.withChanges(tree, steps);
	if (conflicts.length > 0)
		throw new Error(
			`Nothing was committed, because what you have staged conflicts with its changes: ${joinFirstItems(conflicts.map(rawToText), 50)}. Unstage that, and commit again.`,
		);
	return { copy, tree, updated };
}

/** The error of a `git commit` that made no commit, as when a hook fails. */
export class CommitFailedError extends Error {}

/** Makes the commit with the user's hooks and signing, and resolves with its ID. */
export async function commitOnHead(
	plan: CommitPlan,
	index: IndexUpdate,
	message: string,
	signal?: AbortSignal,
): Promise<string> {
	const { trees, head, tree } = plan;
	const { git, root } = trees;
	const messageFile = trees.temporaryFile("message");
	const moveUserIndex = async (from: string, to: string): Promise<unknown> =>
		runGitAsUser(root, ["update-index", "-z", "--index-info"], {
			input: (await diffGitTrees(git, from, to)).map(indexInfoLineOf),
		});
	let isStaged = false;
	const failure = await (async () => {
		writeFileSync(messageFile, message);
		const input = (await diffGitTrees(git, index.tree, tree)).map(indexInfoLineOf);
		await git.raw(["update-index", "-z", "--index-info"], { index: index.copy, input });
		if ((await git.resolve("HEAD")) !== head) throw new Error("HEAD moved just now. Try again.");
		// The user's index gets the changes first. After a kill it would otherwise stage the reverse of the new commit.
		await moveUserIndex(index.tree, index.updated);
		isStaged = true;
		const options = { signal, needsTerminal: plan.isSigned, variables: { GIT_INDEX_FILE: index.copy } };
		await runGitAsUser(root, ["commit", "--quiet", "--file", messageFile], options);
	})().catch((error: unknown) => error);
	// A stop during the post-commit hook fails the command, although the commit has been made.
	const commit = await git.resolve("HEAD");
	if (commit === undefined || commit === head || (failure && !signal?.aborted)) {
		if (isStaged) await moveUserIndex(index.updated, index.tree);
		throw new CommitFailedError(errorMessage(failure ?? "git made no commit."), { cause: failure });
	}

	// What a hook has changed in the commit goes into the index too. Where that conflicts, what the user staged stays.
	const withHooks = await trees.merge(tree, index.updated, await git.text(["rev-parse", `${commit}^{tree}`]));
	const byHooks = (await diffGitTrees(git, index.updated, withHooks.tree)).filter(
		({ path }) => !withHooks.conflicts.includes(path),
	);
	if (byHooks.length > 0)
		await runGitAsUser(root, ["update-index", "-z", "--index-info"], { input: byHooks.map(indexInfoLineOf) });
	return commit;
}

/** One line for `git update-index --index-info`. The mode is kept as it is, since an entry may be a submodule. */
const indexInfoLineOf = ({ path, before, after }: TreeEntryChange): string =>
	`${(after?.mode ?? 0).toString(8)} ${(after ?? before)?.oid}\t${path}`;
