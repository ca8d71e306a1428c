/**
 * Shows, applies, undoes and discards all the file changes of one session, whether they are in a worktree or in the
 * user's checkout.
 */
import { existsSync } from "node:fs";
import { join } from "node:path";
import type { WorkState } from "../domain/changes.ts";
import { resultNoteOf } from "../domain/note.ts";
import type { ArchivedTrees, ArchivedWorktree } from "../domain/worktree.ts";
import { ChangeArchive } from "./archive/archive.ts";
import { changesContentOrMode, squashChanges, type TreeEntryChange } from "./archive/change.ts";
import { type ChangeSet, filterChangeSets } from "./archive/patch.ts";
import { rawToText } from "./git/raw-paths.ts";
import {
	changeSetsOfSteps,
	filterSteps,
	type StepHistory,
	undoableStepsOf,
	undoneStepsOf,
} from "./recording/history.ts";
import type { JournalStep } from "./recording/journal.ts";
import { SessionSteps } from "./recording/session-steps.ts";
import type { WorkSelection } from "./recording/split.ts";
import { type ApplyOrUndoResult, undoOrRedoSteps } from "./recording/undo.ts";
import type { WorkspaceEvent, WorkspaceFacts } from "./workspace.ts";
import { applyWorktreeChanges, listConflictedFiles } from "./worktree/apply.ts";
import { keepDiscardedCommit } from "./worktree/branch.ts";
import {
	removeWorktreeAndTracker,
	workCommitMessageOf,
	workStateOfWorktree,
	worktreeChangeSetOf,
} from "./worktree/conclude.ts";
import { ensureArchivedTrees } from "./worktree/rebuild-trees.ts";
import { worktreeAfterPartialUndo, worktreeAfterWholeUndo } from "./worktree/undo.ts";
import {
	appliedTreeOf,
	listUnappliedChanges,
	pinWorktreeTrees,
	readWorktreeWork,
	saveWorktreeWork,
} from "./worktree/work.ts";

type ReportEvent = (event: WorkspaceEvent) => void;

/** The file changes of all calls of one session, with the operations behind `diff`, `apply`, `undo` and `discard`. */
export class SessionWork {
	readonly steps: SessionSteps;
	readonly #facts: WorkspaceFacts;
	readonly #sessionId: string;
	/** The session IDs from the outermost run down to the subagent that requests the action. Empty for the top host. */
	readonly #requesterLineage: string[];
	readonly #report: ReportEvent;
	#worktree: ArchivedWorktree | undefined;
	#state: WorkState | undefined;

	private constructor(
		facts: WorkspaceFacts,
		requesterLineage: string[],
		worktree: ArchivedWorktree | undefined,
		report: ReportEvent,
	) {
		this.#facts = facts;
		this.#sessionId = facts.session.sessionId;
		this.#requesterLineage = requesterLineage;
		this.#worktree = worktree;
		this.#state = facts.work;
		this.steps = new SessionSteps(this.#sessionId, facts.places ?? [], requesterLineage.at(-1), worktree);
		this.#report = report;
	}

	/**
	 * Opens a session's changes for reading only, which is safe even while the session's run is in progress.
	 *
	 * @param requesterLineage The session IDs from the outermost run down to the subagent that asks. Empty when the top
	 * host asks.
	 */
	static async openReadOnly(facts: WorkspaceFacts, requesterLineage: string[]): Promise<SessionWork> {
		const known = facts.worktree && (await ensureArchivedTrees(facts.worktree, facts.session.project.cwd));
		const read = known && (await readWorktreeWork(known, { isIdle: facts.changes !== undefined }));
		const work = new SessionWork(facts, requesterLineage, read?.worktree, () => {});
		await work.steps.select("undo", undefined);
		return work;
	}

	/**
	 * Opens a session's changes in order to apply, undo or discard them. The caller must hold the session's lock. The
	 * worktree is saved first, because the user may have edited files in it since the run ended.
	 */
	static async openForUpdate(
		facts: WorkspaceFacts,
		requesterLineage: string[],
		report: ReportEvent,
	): Promise<SessionWork> {
		const { sessionId, project } = facts.session;
		const known = facts.worktree && (await ensureArchivedTrees(facts.worktree, project.cwd));
		const isIdle = facts.changes !== undefined;
		const saved = known && (await saveWorktreeWork(known, { sessionId, message: workCommitMessageOf(facts), isIdle }));
		const work = new SessionWork(facts, requesterLineage, saved?.worktree, report);
		if (saved) work.#reportWorkState(facts.work === "in conflict");
		await work.steps.select("undo", undefined);
		return work;
	}

	/**
	 * Recomputes and reports a session's work state (applied, undone and so on). Needed after an `undo` or `apply` on
	 * another session has affected recorded steps that the two sessions share.
	 */
	static refreshWorkState(facts: WorkspaceFacts, report: ReportEvent): void {
		const { worktree } = facts;
		if (worktree && !worktree.copy) return;
		new SessionWork(facts, [], worktree?.copy && { ...worktree, copy: worktree.copy }, report).#reportWorkState(false);
	}

	get state(): WorkState | undefined {
		return this.#state;
	}

	get worktree(): ArchivedWorktree | undefined {
		return this.#worktree;
	}

	/** The directory that displayed file paths are relative to. */
	get displayBase(): string {
		const { filesBase, places, worktree } = this.#facts;
		return worktree?.root ?? (existsSync(filesBase) ? filesBase : (places?.[0]?.root ?? filesBase));
	}

	/**
	 * The directory that `apply` merges a worktree's changes into. A nested run's changes go into its parent's worktree
	 * only when a subagent asks and that worktree still exists, and otherwise into the user's own checkout.
	 */
	targetOf({ root, copy }: ArchivedWorktree): string {
		return this.#requesterLineage.length > 0 && existsSync(root) ? root : copy.home;
	}

	/** Saves a change to the worktree's record. */
	updateWorktree(change: Partial<ArchivedTrees>): void {
		if (!this.#worktree) return;
		this.#worktree = { ...this.#worktree, copy: { ...this.#worktree.copy, ...change } };
		this.#reportWorkState(this.#state === "in conflict" && !change.branchedTip);
	}

	/** The absolute paths of all files and folders that the session has changed, whether they are applied or not. */
	async listChangedPaths(): Promise<string[]> {
		const worktree = this.#worktree;
		const waiting = worktree
			? (await listUnappliedChanges(worktree)).map(({ path }) => join(worktree.root, rawToText(path)))
			: [];
		return [...new Set([...this.steps.changedPaths(), ...waiting])];
	}

	/** The worktree's changes that are not in the user's files. Empty if the session has no worktree. */
	async unappliedWorktreeChanges(): Promise<TreeEntryChange[]> {
		const [worktree, selection] = [this.#worktree, this.steps.selection];
		const all = worktree ? await listUnappliedChanges(worktree) : [];
		return worktree && selection
			? all.flatMap((change) => selection.partOf(change, { root: worktree.root }) ?? [])
			: all;
	}

	/** The session's changes that `undo` would revert. */
	changesToUndo(): ChangeSet[] {
		return changeSetsOfSteps(this.steps.undoScopes, this.displayBase);
	}

	/**
	 * Whether `undo` would change anything. Besides file changes, this counts changed folders and moved git-ignored
	 * files, which appear in no diff but are still reverted.
	 */
	hasAnythingToUndo(): boolean {
		return this.changesToUndo().length > 0 || this.steps.hasChangesOutsideDiffToUndo();
	}

	/** The changes that `apply` would make: the most recently undone steps, and the worktree's unapplied changes. */
	async changesToApply(): Promise<ChangeSet[]> {
		const changes = await this.unappliedWorktreeChanges();
		const inWorktree = this.#worktree && changes.length > 0 ? [worktreeChangeSetOf(this.#worktree, changes)] : [];
		return [...changeSetsOfSteps(this.steps.toRedo(), this.displayBase), ...inWorktree];
	}

	/** The absolute paths that `apply` or `undo` would write, remove or move, including moved git-ignored files. */
	async pathsChangedBy(action: "apply" | "undo"): Promise<string[]> {
		const sets = action === "undo" ? this.changesToUndo() : await this.changesToApply();
		const changed = sets.flatMap(({ root, layers }) =>
			squashChanges(layers.flat())
				.filter(changesContentOrMode)
				.map(({ path }) => join(root, rawToText(path))),
		);
		return [...new Set([...changed, ...this.steps.pathsMovedBy(action)])];
	}

	/**
	 * The changes that `diff` shows, with their state. A session with a worktree shows its unapplied changes, or else its
	 * applied ones. Any other session shows its applied changes, or else its undone ones. Partly applied work shows both.
	 */
	async changesToShow(selection?: WorkSelection): Promise<{ sets: ChangeSet[]; state: WorkState }[]> {
		const shown = (state: WorkState, all: ChangeSet[]): { sets: ChangeSet[]; state: WorkState }[] => {
			const sets = filterChangeSets(all, (root, path) => selection?.covers(path, { root }) ?? true);
			return sets.length > 0 ? [{ sets, state }] : [];
		};
		const present = this.steps.present();
		const applied = shown("applied", changeSetsOfSteps(present, this.displayBase));
		const waiting = shown(this.#worktree ? "not applied" : "undone", await this.changesToApply());
		if (this.#state === "partly applied") return [...applied, ...waiting];
		if (this.#worktree && waiting.length > 0) return waiting;
		if (applied.length > 0) return applied;
		if (!this.#worktree || present.length > 0) return waiting;
		// Version 0.1 of this extension wrote no journal steps for `apply`, so compare the worktree's trees instead.
		const { home, base, tip } = this.#worktree.copy;
		const all = await ChangeArchive.forCheckout(home).diffTrees(base, tip);
		return shown("applied", [worktreeChangeSetOf(this.#worktree, all)]);
	}

	/**
	 * Lists the worktree's files that still have conflict markers. If there are any, also reports the session's work as
	 * "in conflict".
	 */
	async checkUnresolvedFiles(): Promise<string[]> {
		const all = this.#worktree ? await listConflictedFiles(this.#worktree) : [];
		const selected = all.length > 0 && this.steps.selection ? await this.unappliedWorktreeChanges() : undefined;
		const files = all.filter((file) => selected?.some(({ path }) => rawToText(path) === file) ?? true);
		if (files.length > 0) this.#reportWorkState(true);
		return files;
	}

	async apply({ name, withMarkers }: { name: string; withMarkers: boolean }): Promise<ApplyOrUndoResult> {
		const steps = this.steps.toRedo();
		let attempt = await undoOrRedoSteps(steps, "redo", withMarkers);
		const takesWorktree = !this.steps.selection || (await this.unappliedWorktreeChanges()).length > 0;
		if (this.#worktree && takesWorktree && (!attempt.conflict || withMarkers)) {
			attempt = await this.#applyWorktree(this.#worktree, name, withMarkers);
			if (attempt.conflict && !withMarkers) await undoOrRedoSteps(steps, "undo", false);
		}
		this.#reportWorkState(attempt.conflict !== undefined && !withMarkers);
		return attempt;
	}

	/**
	 * Takes back an `apply` of the worktree's changes as if it had never happened, so that the work is waiting again and
	 * does not count as undone. Resolves with false, and changes nothing, if the files have been edited in its way.
	 *
	 * @param before The worktree's record from before that `apply`.
	 */
	async retractApply(before: ArchivedWorktree): Promise<boolean> {
		const appliedBy = this.#worktree?.copy.appliedBy;
		const histories = filterSteps(this.steps.stored(), ({ id }) => id === appliedBy);
		if ((await undoOrRedoSteps(histories, "undo", false)).conflict) return false;
		for (const { timeline, steps } of histories)
			await timeline.archive.withLock(() => {
				for (const step of steps)
					timeline.journal.append({ ...step, kind: "watched", changes: [], folders: [], replaces: [] });
				timeline.journal.setUndone(steps, undefined);
			});
		this.#worktree = before;
		await pinWorktreeTrees(before, this.#sessionId);
		this.#reportWorkState(false);
		return true;
	}

	async undo(withMarkers: boolean): Promise<ApplyOrUndoResult> {
		const applied = this.#worktree && appliedTreeOf(this.#worktree);
		const attempt = await undoOrRedoSteps(this.steps.undoScopes, "undo", withMarkers);
		if (attempt.conflict && !withMarkers) return attempt;
		if (this.#worktree && applied) await this.#updateTreesAfterUndo(this.#worktree, applied);
		this.#reportWorkState(this.#worktree !== undefined && this.#facts.work === "in conflict");
		return attempt;
	}

	/**
	 * Removes the worktree and its branch. Resolves with the worktree's last record, plus `isWhole`, which says whether
	 * the branch's last commit contains all of the work.
	 */
	async discard(): Promise<ArchivedWorktree & { isWhole: boolean }> {
		const worktree = this.#worktree;
		if (!worktree) throw new Error("It has no worktree.");
		const isApplied = workStateOfWorktree(worktree, false) === "applied";
		await keepDiscardedCommit(worktree, this.#sessionId);
		await removeWorktreeAndTracker(worktree);
		this.#report({ type: "work_changed", work: isApplied ? "applied" : "discarded" });
		if (!isApplied)
			this.#report({ type: "note", note: resultNoteOf("Its worktree was discarded, with whatever was not applied.") });
		return { ...worktree, isWhole: worktree.copy.committed === worktree.copy.tip && !worktree.copy.hasOmissions };
	}

	/**
	 * Removes the worktree's folder and branch, and keeps its record. The archive still has the work, so `diff` and `apply`
	 * go on working, and a resume builds the folder again.
	 */
	async removeWorktreeFolder(): Promise<void> {
		const worktree = this.#worktree;
		if (!worktree) return;
		await keepDiscardedCommit(worktree, this.#sessionId);
		await removeWorktreeAndTracker(worktree);
		this.updateWorktree({ readyAt: undefined });
	}

	async #updateTreesAfterUndo(before: ArchivedWorktree, applied: string): Promise<void> {
		const ownStepsOf = (histories: StepHistory[]): JournalStep[] =>
			histories.flatMap(({ steps }) => steps).filter(({ at }) => at >= (before.copy.madeAt ?? 0));
		const steps = {
			undone: ownStepsOf(this.steps.undoScopes),
			present: ownStepsOf(undoableStepsOf(this.steps.stored())),
		};
		this.#worktree = this.steps.selection
			? await worktreeAfterPartialUndo(before, applied, steps)
			: await worktreeAfterWholeUndo(
					before,
					this.steps.undoScopes.flatMap(({ reverted }) => reverted),
				);
		if (this.#worktree !== before) await pinWorktreeTrees(this.#worktree, this.#sessionId);
	}

	async #applyWorktree(before: ArchivedWorktree, name: string, withMarkers: boolean): Promise<ApplyOrUndoResult> {
		const [{ home }, root] = [before.copy, this.targetOf(before)];
		this.#report({ type: "recording", place: { root, home } });
		this.steps.addPlace({ root, home });
		const claimant = {
			lineage: [...this.#requesterLineage, this.#sessionId],
			name: this.#requesterLineage.length > 0 ? this.#sessionId : name,
		};
		const own = filterSteps(undoneStepsOf(this.steps.stored()), ({ at }) => at >= (before.copy.madeAt ?? 0));
		const replaces = own.flatMap(({ steps }) => steps.map(({ id }) => id));
		const { worktree, ...attempt } = await applyWorktreeChanges(
			{ ...before, root },
			{ changes: await this.unappliedWorktreeChanges(), isPart: this.steps.selection !== undefined },
			{ claimants: [claimant], replaces },
			withMarkers,
		);
		this.#worktree = worktree;
		await pinWorktreeTrees(worktree, this.#sessionId);
		return attempt;
	}

	/** Recomputes the session's work state, and reports it in a `work_changed` event. */
	#reportWorkState(hasConflict: boolean): void {
		const worktree = this.#worktree;
		const recorded = (): WorkState | undefined => this.steps.workState() ?? this.#facts.work;
		const work = worktree ? workStateOfWorktree(worktree, hasConflict) : hasConflict ? "in conflict" : recorded();
		this.#state = work;
		this.#report({ type: "work_changed", work, worktree });
	}
}
