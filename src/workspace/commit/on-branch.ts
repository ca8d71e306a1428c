/**
 * Commits a run's changes to a new branch from HEAD. The commits are made in a scratch worktree, so that the user's hooks
 * see the files that are being committed, and the checkout is left alone.
 */
import { rmSync, writeFileSync } from "node:fs";
import type { ArchivedWorktree } from "../../domain/worktree.ts";
import { errorMessage } from "../../util/text.ts";
import { Git } from "../git/git.ts";
import { lstatAnySpelling } from "../git/raw-paths.ts";
import { runGitAsUser } from "../git/user-git.ts";
import { snapshotCheckout } from "../worktree/create.ts";
import { envChangesForWorktree } from "../worktree/relocation.ts";
import { type ScratchWorktreeLocation, unfinishedBranchMarkOf, withScratchWorktree } from "../worktree/scratch.ts";
import { CommitFailedError } from "./on-head.ts";
import type { CommitPlan } from "./plan.ts";

/** One commit to make: its tree, and the agent's commit whose message it takes. Otherwise it has the user's message. */
export interface BranchCommit {
	tree: string;
	original?: string;
}

export async function requireNewBranchName({ trees: { git }, head }: CommitPlan, branch: string): Promise<void> {
	const ref = `refs/heads/${branch}`;
	const isValid =
		!/^(-|HEAD$)/.test(branch) && (await git.text(["check-ref-format", "--normalize", ref], { accept: [1] })) === ref;
	if (!isValid)
		throw new Error(`Nothing was committed, because git does not allow the branch name ${JSON.stringify(branch)}.`);
	if (await git.resolve(ref))
		throw new Error(`Nothing was committed, because the branch ${branch} exists. Choose a new name.`);
	const [inside] = await git.lines(["for-each-ref", "--count=1", "--format=%(refname:short)", `${ref}/`]);
	if (inside)
		throw new Error(
			`Nothing was committed, because git cannot have a branch ${branch} beside ${inside}. Choose another name.`,
		);
	if (!head)
		throw new Error("Nothing was committed, because the repository has no commit to branch from. Leave out --branch.");
}

/**
 * The agent's own commits, moved onto HEAD without the user's uncommitted files from which the worktree started. Resolves
 * with undefined if one of them conflicts with HEAD, or holds a file of the user's that is no part of the work.
 */
export async function rebaseAgentCommits(
	{ trees, headTree, steps }: CommitPlan,
	{ start, agentCommits = [] }: ArchivedWorktree,
): Promise<BranchCommit[] | undefined> {
	const treeOf = (commit: string): Promise<string> => trees.git.text(["rev-parse", `${commit}^{tree}`]);
	const [base, own] = [await treeOf(start), new Set(steps.flat().map(({ path }) => path))];
	const commits: BranchCommit[] = [];
	for (const original of agentCommits) {
		const { tree, conflicts } = await trees.merge(base, headTree, await treeOf(original));
		const paths = await trees.pathsDiffering(headTree, tree);
		if (conflicts.length > 0 || paths.some((path) => !own.has(path) && lstatAnySpelling(trees.root, path)))
			return undefined;
		if (tree !== (commits.at(-1)?.tree ?? headTree)) commits.push({ tree, original });
	}
	return commits;
}

/** Makes the commits with the user's hooks and signing, and resolves with the last one's ID. A failure leaves no branch. */
export async function commitOnNewBranch(
	{ trees, head = "", isSigned }: CommitPlan,
	{ branch, commits, message }: { branch: string; commits: BranchCommit[]; message: string },
	location: ScratchWorktreeLocation,
	signal: AbortSignal = new AbortController().signal,
): Promise<string> {
	const [ref, messageFile] = [`refs/heads/${branch}`, trees.temporaryFile("message")];
	writeFileSync(messageFile, message);
	// A relative `core.hooksPath`, such as husky's, names an ignored folder that the scratch worktree lacks.
	const hooks = await runGitAsUser(trees.root, ["rev-parse", "--path-format=absolute", "--git-path", "hooks"]);
	return withScratchWorktree(location, await snapshotCheckout(location, signal), signal, async ({ path }) => {
		const options = {
			signal,
			needsTerminal: isSigned,
			variables: envChangesForWorktree({ path, originals: [location.home] }),
		};
		await trees.git.raw(["update-ref", "--create-reflog", ref, head, ""]);
		writeFileSync(unfinishedBranchMarkOf(path), ref);
		try {
			await new Git(path).raw(["symbolic-ref", "HEAD", ref]);
			for (const { tree, original } of commits) {
				const source = original ? ["--reuse-message", original, "--reset-author"] : ["--file", messageFile];
				await runGitAsUser(path, ["read-tree", "--reset", "-u", tree], options);
				await runGitAsUser(path, ["-c", `core.hooksPath=${hooks}`, "commit", "--quiet", ...source], options);
			}
			rmSync(unfinishedBranchMarkOf(path));
			return await trees.git.text(["rev-parse", ref]);
		} catch (error) {
			throw new CommitFailedError(errorMessage(error), { cause: error });
		}
	});
}
