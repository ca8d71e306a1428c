/** Saves and summarizes the work of a call that ran in a worktree, and removes the worktree if it holds no work. */
import { isAbsolute } from "node:path";
import type { WorkState } from "../../domain/changes.ts";
import { resultNoteOf } from "../../domain/note.ts";
import type { ArchivedWorktree, Worktree } from "../../domain/worktree.ts";
import { joinFirstItems, pluralize } from "../../util/text.ts";
import { ChangeArchive } from "../archive/archive.ts";
import type { TreeEntryChange } from "../archive/change.ts";
import { type ChangeSet, listChangesWithPatch } from "../archive/patch.ts";
import { warnIfArchiveIsLarge } from "../archive/size.ts";
import { rawToText } from "../git/raw-paths.ts";
import { endAndReadSteps } from "../recording/conclude.ts";
import { filterSteps } from "../recording/history.ts";
import { warningsAboutSteps, warnOfUnattributedChanges } from "../recording/warnings.ts";
import { DirectoryTracker } from "../tracker/tracker.ts";
import type { RunRef, WorkspaceFacts, WorkspaceOutcome } from "../workspace.ts";
import { listConflictedFiles } from "./apply.ts";
import { removeWorktree } from "./registration.ts";
import { appliedTreeOf, isWorktreeReady, listUnappliedChanges, saveWorktreeWork } from "./work.ts";

export const workCommitMessageOf = ({ session, description }: WorkspaceFacts): string =>
	`${session.agent}: ${description}`;

export const worktreeChangeSetOf = ({ root, copy }: ArchivedWorktree, changes: TreeEntryChange[]): ChangeSet => ({
	archive: ChangeArchive.forCheckout(copy.home),
	root,
	layers: [changes],
	displayPathOf: rawToText,
});

/**
 * The state of a worktree's work, such as "applied" or "undone", or undefined if the worktree has no changes. Only an
 * attempted merge reveals a conflict, so the caller passes `hasConflict`.
 */
export function workStateOfWorktree(worktree: ArchivedWorktree, hasConflict: boolean): WorkState | undefined {
	const { base, applied, tip, partlyTakenTip, branchedTip } = worktree.copy;
	const given = appliedTreeOf(worktree);
	if (given === tip) return tip === worktree.copy.start && tip === base ? undefined : "applied";
	if (hasConflict) return "in conflict";
	if (partlyTakenTip === tip && given !== base) return "partly applied";
	if (branchedTip === tip) return "committed";
	return applied === tip || partlyTakenTip === tip ? "undone" : "not applied";
}

/**
 * Commits the worktree's changes to its branch, and builds the call's file list, patch and warnings.
 *
 * @param endedAt When the call's last process exited, if this pi process observed that.
 */
export async function saveAndSummarizeWorktree(
	run: RunRef,
	before: ArchivedWorktree,
	endedAt?: number,
): Promise<WorkspaceOutcome> {
	const { sessionId, facts, fileStem } = run;
	const history = await endAndReadSteps(run, endedAt);
	const inOriginal = filterSteps(history.latest, ({ kind }) => kind !== "applied");
	const hasVanished = before.copy.readyAt !== undefined && !isWorktreeReady(before);
	const { worktree, warnings } = await saveWorktreeWork(before, {
		sessionId,
		message: workCommitMessageOf(facts),
		edited: facts.files,
	});
	const set = worktreeChangeSetOf(worktree, await listUnappliedChanges(worktree));
	const [{ files, patch }, sizeWarnings] = await Promise.all([
		listChangesWithPatch([set], fileStem),
		set.layers[0]?.length ? warnIfArchiveIsLarge(set.archive) : [],
	]);
	const unresolved = await listConflictedFiles(worktree);
	const edited = facts.files.filter((file) => !isAbsolute(file));
	const outside = facts.files.filter((file) => isAbsolute(file));
	const { ignored = [], agentCommits = [], copy } = worktree;
	const newCommits = agentCommits.filter((commit) => !before.agentCommits?.includes(commit));
	const isEmpty = !hasChangesOrCommits(worktree) && ignored.length === 0;
	if (isEmpty) await removeWorktreeAndTracker(worktree);

	const when = "changed in the original checkout while its commands ran";
	const notes = [
		...history.problems,
		...sizeWarnings,
		...warnings.map((warning) => `Warning: ${warning}`),
		...(await warnOfUnattributedChanges(inOriginal, when, worktree.root, `${fileStem}-original.patch`)),
		...warningsAboutSteps(inOriginal, sessionId, worktree.root),
		newCommits.length > 0 &&
			`It made ${pluralize(newCommits.length, "commit")}. apply brings only the files, and the user's /agents commit --branch keeps the commits.`,
		unresolved.length > 0 &&
			`Conflicts are still unresolved in ${joinFirstItems(unresolved, 10)}. Resume it to resolve them.`,
		ignored.length > 0 &&
			`These ignored files are not applied, and are only in the worktree: ${joinFirstItems(ignored, 10)}`,
		outside.length > 0 && `Warning: it edited files outside its worktree: ${joinFirstItems(outside, 10)}`,
		hasVanished &&
			`Warning: its worktree was deleted, and with it whatever this call had not committed. ${edited.length > 0 ? `It had edited ${joinFirstItems(edited, 10)}` : ""}`.trim(),
		isEmpty && !hasVanished && copy.readyAt !== undefined && "It changed nothing in its worktree, which was removed.",
	];
	const work = workStateOfWorktree(worktree, unresolved.length > 0 || facts.work === "in conflict");
	return {
		files: [...files.map(({ path }) => path), ...outside],
		notes: notes.flatMap((text) => (text ? [resultNoteOf(text)] : [])),
		changes: { files, patch },
		work,
		worktree: isEmpty ? undefined : worktree,
	};
}

/** Whether the worktree has any file changes or commits, including changes that were already applied. */
export const hasChangesOrCommits = ({ start, tip, copy }: ArchivedWorktree): boolean =>
	tip !== start || copy.appliedBy !== undefined || [copy.tip, copy.applied].some((tree) => tree !== copy.start);

export async function removeWorktreeAndTracker(worktree: Worktree): Promise<void> {
	await removeWorktree(worktree);
	if (worktree.copy)
		new DirectoryTracker(ChangeArchive.forCheckout(worktree.copy.home), worktree.path, "work").forget();
}
