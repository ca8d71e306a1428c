/** Implements `/agents commit`, which makes the user's commit of a run's kept changes, on HEAD or on a new branch. */
import type { NextStepAdvice } from "../domain/advice.ts";
import { isAwaitingApply } from "../domain/changes.ts";
import { joinFirstItems, pluralize } from "../util/text.ts";
import { ChangeArchive } from "../workspace/archive/archive.ts";
import {
	type BranchCommit,
	commitOnNewBranch,
	rebaseAgentCommits,
	requireNewBranchName,
} from "../workspace/commit/on-branch.ts";
import { CommitFailedError, commitOnHead, planIndexUpdate } from "../workspace/commit/on-head.ts";
import { type CommitPlan, planCommit } from "../workspace/commit/plan.ts";
import { type ChangeSequence, RepositoryTrees } from "../workspace/commit/trees.ts";
import { requireGitMergeTree } from "../workspace/git/git.ts";
import { rawToText } from "../workspace/git/raw-paths.ts";
import { findRepositoryAt } from "../workspace/git/repository.ts";
import { selectWhere } from "../workspace/recording/split.ts";
import type { SessionWork } from "../workspace/session-work.ts";
import { removeLeftoverScratchWorktree, scratchLocationOf } from "./scratch.ts";
import { applySelectedWork, warnOfUnfinishedWork } from "./work-actions.ts";
import {
	type LockedWork,
	type WorkRequest,
	type WorkRequester,
	withLockedWork,
	workRequestFor,
} from "./work-request.ts";

const FILES_LISTED = 100;

export interface CommitOptions {
	advice: NextStepAdvice;
	/** The name of a new branch to commit to. Without one, the commit goes on HEAD. */
	branch?: string;
	/** The message of the commit. The default is the run's label. */
	message?: string;
	signal?: AbortSignal;
}

/** What a commit would hold, for the user to see while writing its message. */
export interface CommitPreview {
	label: string;
	files: string[];
	warnings: string[];
	/** False if the agent's own commits hold all the work, and bring their own messages. */
	needsMessage: boolean;
	/** Whether git is set to sign commits, for which it may ask for a passphrase on the terminal. */
	isSigned: boolean;
}

/** A commit that has passed every test but the user's hooks. */
interface PreparedCommit {
	preview: CommitPreview;
	make(): Promise<string>;
}

/** Throws if the commit would be refused, so that the user does not write a message in vain. */
export function previewCommit(
	requester: WorkRequester,
	reference: string,
	options: CommitOptions,
): Promise<CommitPreview> {
	return withPreparedCommit(requester, reference, options, async ({ preview }) => preview);
}

/** Commits a session's kept changes, and resolves with the reply for the user. */
export function commitWork(requester: WorkRequester, reference: string, options: CommitOptions): Promise<string> {
	return withPreparedCommit(requester, reference, options, ({ make }) => make());
}

async function withPreparedCommit<T>(
	requester: WorkRequester,
	reference: string,
	options: CommitOptions,
	use: (prepared: PreparedCommit) => Promise<T>,
): Promise<T> {
	const request = await workRequestFor(requester, "commit", reference);
	return withLockedWork(request, async (locked) => {
		const { root, steps, takesWorktree } = await keptChangesOf(request, locked.work, options);
		const archive = ChangeArchive.forCheckout(root);
		return archive.withScratchFolder(async (folder) => {
			const trees = new RepositoryTrees(root, archive, folder);
			await requireGitMergeTree(trees.git, "Committing a run's changes");
			const plan = await planCommit(trees, archive, steps);
			const leftOut =
				plan.leftOut.length > 0
					? [`Left out, being ignored or in another repository: ${joinFirstItems(plan.leftOut, 20)}`]
					: [];
			if (plan.tree === plan.headTree)
				throw new Error(
					[
						`Nothing was committed, because HEAD has all the changes of ${reference} that can be committed.`,
						...leftOut,
					].join("\n"),
				);
			const preview = {
				label: locked.facts.description,
				files: (await trees.pathsDiffering(plan.headTree, plan.tree)).map(rawToText),
				warnings: [...leftOut, ...warnOfUnfinishedWork(locked.facts)],
				needsMessage: true,
				isSigned: plan.isSigned,
			};
			const inputs = { request, locked, plan, preview, takesWorktree, ...options };
			return use(
				await (options.branch === undefined ? prepareOnHead(inputs) : prepareOnBranch(inputs, options.branch)),
			);
		});
	});
}

/**
 * The changes that count as kept: those in the user's files, and those that wait in a worktree. What the user has dropped
 * or undone is not among them. `takesWorktree` says whether any wait in the worktree.
 */
async function keptChangesOf(
	request: WorkRequest,
	work: SessionWork,
	{ advice }: CommitOptions,
): Promise<{ root: string; steps: ChangeSequence; takesWorktree: boolean }> {
	const unresolved = await work.checkUnresolvedFiles();
	if (unresolved.length > 0)
		throw new Error(
			`Nothing was committed, because conflicts are unresolved in ${joinFirstItems(unresolved, 20)}. To have them resolved, ${advice.resume(request)} say so.`,
		);
	const waiting =
		isAwaitingApply(work.state) || work.state === "committed" ? await work.unappliedWorktreeChanges() : [];
	const present = work.steps
		.present()
		.filter(({ timeline, steps }) => !timeline.isWorktree && steps.some(({ changes }) => changes.length > 0));
	const [root, ...others] = new Set([
		...present.map(({ timeline }) => timeline.root),
		...(waiting.length > 0 && work.worktree ? [work.worktree.copy.home] : []),
	]);
	if (root === undefined) {
		const next = work.state === "undone" ? ` ${advice.action("apply", request)} brings them back.` : "";
		throw new Error(`Nothing was committed, because ${request.handle} has no changes in your files.${next}`);
	}
	if (others.length > 0)
		throw new Error(
			`Nothing was committed, because its changes are in several checkouts: ${[root, ...others].join(", ")}`,
		);
	if (!(await findRepositoryAt(root)))
		throw new Error(`Nothing was committed, because ${root} is not a git repository.`);
	const steps = [...present.flatMap((history) => history.steps.map(({ changes }) => changes)), waiting];
	return { root, steps, takesWorktree: waiting.length > 0 };
}

interface CommitInputs extends CommitOptions {
	request: WorkRequest;
	locked: LockedWork;
	plan: CommitPlan;
	preview: CommitPreview;
	takesWorktree: boolean;
}

async function prepareOnHead(inputs: CommitInputs): Promise<PreparedCommit> {
	const { request, locked, plan, preview, takesWorktree, advice, message = preview.label, signal } = inputs;
	const index = await planIndexUpdate(plan);
	const make = async (): Promise<string> => {
		const { work } = locked;
		// Work that waits in a worktree is applied first, because the hooks run on the user's files.
		const before = takesWorktree ? work.worktree : undefined;
		if (before) {
			await work.steps.select(
				"apply",
				selectWhere((_path, { step }) => !step),
			);
			await applySelectedWork(request, locked, { advice });
		}
		const commit = await commitOnHead(plan, index, message, signal).catch(async (error: unknown) => {
			if (!(error instanceof CommitFailedError)) throw error;
			const staysApplied = before && !(await work.retractApply(before));
			throw failureOf(
				error,
				signal,
				staysApplied ? "Its work stays applied, because a hook has changed those files." : "",
			);
		});
		return describeCommit(
			inputs,
			commit,
			`${before ? "Applied and committed" : "Committed"} the changes of ${request.handle} as`,
			[],
		);
	};
	return { preview, make };
}

async function prepareOnBranch(inputs: CommitInputs, branch: string): Promise<PreparedCommit> {
	const { request, locked, plan, preview, takesWorktree, message = preview.label, signal } = inputs;
	const { worktree, state } = locked.work;
	await removeLeftoverScratchWorktree(locked.facts.session.sessionId, plan.trees.root);
	await requireNewBranchName(plan, branch);
	// The agent's commits would put what the user has dropped into the branch's history.
	const own = worktree && state !== "partly applied" ? await rebaseAgentCommits(plan, worktree) : undefined;
	const needsMessage = own?.at(-1)?.tree !== plan.tree;
	const commits: BranchCommit[] = [...(own ?? []), ...(needsMessage ? [{ tree: plan.tree }] : [])];
	const notes = [
		...(own?.length
			? [`The branch has ${pluralize(commits.length, "commit")}, ${own.length} of them with the agent's own message.`]
			: []),
		...(own?.length && !needsMessage && inputs.message
			? ["Those hold all the work, so your message was not used."]
			: []),
		...(!own && worktree?.agentCommits?.length
			? ["The agent's commits were squashed, because they do not fit HEAD or hold more than the kept changes."]
			: []),
		"Your checkout is unchanged.",
	];
	const make = async (): Promise<string> => {
		const location = scratchLocationOf(locked.facts.session.sessionId, plan.trees.root, plan.trees.root);
		const commit = await commitOnNewBranch(plan, { branch, commits, message }, location, signal).catch(
			(error: unknown) => {
				throw error instanceof CommitFailedError ? failureOf(error, signal, "") : error;
			},
		);
		if (takesWorktree && plan.leftOut.length === 0) locked.work.updateWorktree({ branchedTip: worktree?.copy.tip });
		return describeCommit(
			inputs,
			commit,
			`Committed the changes of ${request.handle} to the new branch ${branch}, at`,
			notes,
		);
	};
	return { preview: { ...preview, needsMessage }, make };
}

function failureOf(error: CommitFailedError, signal: AbortSignal | undefined, state: string): Error {
	const [why, output] = signal?.aborted ? ["it was stopped", []] : ["git commit failed", [error.message]];
	return new Error([`Nothing was committed, because ${why}. ${state}`.trim(), ...output].join("\n"), { cause: error });
}

async function describeCommit(
	{ plan, preview }: CommitInputs,
	commit: string,
	headline: string,
	notes: string[],
): Promise<string> {
	const { trees, tree } = plan;
	const byHooks = (await trees.pathsDiffering(tree, commit)).map(rawToText);
	return [
		`${headline} ${await trees.git.text(["log", "-1", "--no-show-signature", "--format=%h: %s", commit])}`,
		`${pluralize(preview.files.length, "file")}: ${joinFirstItems(preview.files, FILES_LISTED)}`,
		...(byHooks.length > 0
			? [
					`Warning: a hook changed what was committed, and its git add takes any edits of yours along. Look at these: ${joinFirstItems(byHooks, 20)}`,
				]
			: []),
		...notes,
		...preview.warnings,
	].join("\n");
}
