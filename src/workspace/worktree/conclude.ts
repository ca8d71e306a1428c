/** Sums up a call in a worktree, and removes one that holds nothing. */
import { isAbsolute } from "node:path";
import type { WorkState } from "../../domain/changes.ts";
import { noteOf } from "../../domain/note.ts";
import type { CopiedWorktree, Worktree } from "../../domain/worktree.ts";
import { someOf } from "../../util/text.ts";
import { Archive } from "../archive/archive.ts";
import type { Change } from "../archive/change.ts";
import { type ChangeSet, summarize } from "../archive/patch.ts";
import { textOf } from "../git/raw-paths.ts";
import { closeHistory } from "../recording/conclude.ts";
import { only } from "../recording/history.ts";
import { warningsAbout, warnOfUncertain } from "../recording/warnings.ts";
import { Tracker } from "../tracker/tracker.ts";
import type { Outcome, Subject, WorkFacts } from "../workspace.ts";
import { unresolvedFiles } from "./apply.ts";
import { givenTree, isReady, saveWork, unappliedChanges } from "./work.ts";
import { removeWorktree } from "./worktree.ts";

export const commitMessage = ({ session, description }: WorkFacts): string => `${session.agent}: ${description}`;

export const changeSetOf = ({ root, copy }: CopiedWorktree, changes: Change[]): ChangeSet => ({
	archive: Archive.of(copy.home),
	root,
	layers: [changes],
	nameOf: textOf,
});

/** Undefined while it has no changes. A conflict is known only from trying, so the caller says if there is one. */
export function workStateIn(worktree: CopiedWorktree, hasConflict: boolean): WorkState | undefined {
	const { base, applied, tip } = worktree.copy;
	const given = givenTree(worktree);
	if (given === tip) return tip === worktree.copy.start && tip === base ? undefined : "applied";
	if (hasConflict) return "in conflict";
	return applied === tip ? "undone" : "not applied";
}

/** @param endedAt When the call's last process ended, if this pi saw that. */
export async function concludeWorktree(subject: Subject, before: CopiedWorktree, endedAt?: number): Promise<Outcome> {
	const { sessionId, facts, fileStem } = subject;
	const history = await closeHistory(subject, endedAt);
	const inOriginal = only(history.latest, ({ kind }) => kind !== "applied");
	const hasVanished = before.copy.readyAt !== undefined && !isReady(before);
	const { worktree, warnings } = await saveWork(before, {
		sessionId,
		message: commitMessage(facts),
		edited: facts.files,
	});
	const set = changeSetOf(worktree, await unappliedChanges(worktree));
	const { files, patch } = await summarize([set], fileStem);
	const unresolved = await unresolvedFiles(worktree);
	const edited = facts.files.filter((file) => !isAbsolute(file));
	const outside = facts.files.filter((file) => isAbsolute(file));
	const { ignored = [], copy } = worktree;
	const isEmpty = !hasWork(worktree) && ignored.length === 0;
	if (isEmpty) await deleteWorktree(worktree);

	const when = "changed in the original checkout while its commands ran";
	const notes = [
		...history.problems,
		...warnings.map((warning) => `Warning: ${warning}`),
		...(await warnOfUncertain(inOriginal, when, worktree.root, `${fileStem}-original.patch`)),
		...warningsAbout(inOriginal, sessionId, worktree.root),
		unresolved.length > 0 && `Conflicts are still unresolved in ${someOf(unresolved, 10)}. Resume it to resolve them.`,
		ignored.length > 0 && `These ignored files are not applied, and are only in the worktree: ${someOf(ignored, 10)}`,
		outside.length > 0 && `Warning: it edited files outside its worktree: ${someOf(outside, 10)}`,
		hasVanished &&
			`Warning: its worktree was deleted, and with it whatever this call had not committed. ${edited.length > 0 ? `It had edited ${someOf(edited, 10)}` : ""}`.trim(),
		isEmpty && !hasVanished && copy.readyAt !== undefined && "It changed nothing in its worktree, which was removed.",
	];
	const work = workStateIn(worktree, unresolved.length > 0 || facts.work === "in conflict");
	return {
		files: [...files.map(({ path }) => path), ...outside],
		notes: notes.flatMap((text) => (text ? [noteOf(text)] : [])),
		changes: { files, patch },
		work,
		worktree: isEmpty ? undefined : worktree,
	};
}

/** Whether it has, or has had, changes or commits. */
export const hasWork = ({ start, tip, copy }: CopiedWorktree): boolean =>
	tip !== start || copy.appliedBy !== undefined || [copy.tip, copy.applied].some((tree) => tree !== copy.start);

export async function deleteWorktree(worktree: Worktree): Promise<void> {
	await removeWorktree(worktree);
	if (worktree.copy) new Tracker(Archive.of(worktree.copy.home), worktree.path, "work").forget();
}
