/**
 * Shows, applies, undoes and discards all the file changes of one session, whether they are in a worktree or in the
 * user's checkout.
 */
import { existsSync } from "node:fs";
import { join } from "node:path";
import type { RecordedDirectory, WorkState } from "../domain/changes.ts";
import { resultNoteOf } from "../domain/note.ts";
import type { ArchivedTrees, ArchivedWorktree } from "../domain/worktree.ts";
import { joinFirstItems } from "../util/text.ts";
import { ChangeArchive } from "./archive/archive.ts";
import { changesContentOrMode, squashChanges, type TreeEntryChange } from "./archive/change.ts";
import { type ChangeSet, filterChangeSets } from "./archive/patch.ts";
import { type RawPath, rawToText } from "./git/raw-paths.ts";
import {
	changeLayersOf,
	changeSetsOfSteps,
	filterSteps,
	lastUndoneStepsOf,
	readStepHistories,
	type StepHistory,
	undoableStepsOf,
	undoneStepsOf,
	workStateOfSteps,
} from "./recording/history.ts";
import { isClaimantInSession, isUndoableStep, type JournalStep, movesOfStep } from "./recording/journal.ts";
import { splitStepHistory, type WorkSelection } from "./recording/split.ts";
import { type ApplyOrUndoResult, undoOrRedoSteps } from "./recording/undo.ts";
import { selectedPartOfScope, type UndoScope, undoScopeOf } from "./recording/undo-scope.ts";
import { displayPathsOfSteps, findAmbiguousChanges, warningsAboutUndoScope } from "./recording/warnings.ts";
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
	readonly #facts: WorkspaceFacts;
	readonly #sessionId: string;
	/** The session IDs from the outermost run down to the subagent that requests the action. Empty for the top host. */
	readonly #requesterLineage: string[];
	readonly #report: ReportEvent;
	#worktree: ArchivedWorktree | undefined;
	#state: WorkState | undefined;
	#places: RecordedDirectory[];
	/** What `undo` would take back in each directory, judged from the files as they were when the work was opened. */
	#undoScopes: UndoScope[] = [];
	/** Set while the operations cover only a part of the changes. `histories` has the steps, split for that part. */
	#part: { selection: WorkSelection; histories: StepHistory[] } | undefined;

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
		this.#places = facts.places ?? [];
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
		return new SessionWork(facts, requesterLineage, read?.worktree, () => {}).#withUndoScopes();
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
		return work.#withUndoScopes();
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

	/**
	 * Narrows the next `action`, and all that describes it, to a part of the changes. Without a selection, the next action
	 * covers all changes again.
	 */
	async select(action: "apply" | "undo", selection: WorkSelection | undefined): Promise<void> {
		this.#part = undefined;
		const split = (history: StepHistory, part: WorkSelection): StepHistory =>
			splitStepHistory(history, this.#sessionId, action, part);
		if (selection) this.#part = { selection, histories: this.#histories().map((history) => split(history, selection)) };
		await this.#withUndoScopes();
	}

	/** Saves a change to the worktree's record. */
	updateWorktree(change: Partial<ArchivedTrees>): void {
		if (!this.#worktree) return;
		this.#worktree = { ...this.#worktree, copy: { ...this.#worktree.copy, ...change } };
		this.#reportWorkState(this.#state === "in conflict" && !change.branchedTip);
	}

	/** The absolute paths of all files and folders that the session has changed, whether they are applied or not. */
	async listChangedPaths(): Promise<string[]> {
		const recorded = filterSteps(this.#storedHistories(), isUndoableStep).flatMap(({ timeline: { root }, steps }) =>
			steps
				.flatMap((step) => [...step.changes, ...step.folders].map(({ path }) => path).concat(movedPathsOf(step)))
				.map((path) => join(root, rawToText(path))),
		);
		const worktree = this.#worktree;
		const waiting = worktree
			? (await listUnappliedChanges(worktree)).map(({ path }) => join(worktree.root, rawToText(path)))
			: [];
		return [...new Set([...recorded, ...waiting])];
	}

	/** The recorded steps, without the files that the user has reverted by hand, whose changes are in the user's files. */
	presentSteps(): StepHistory[] {
		return this.#undoScopes.map(({ present }) => present);
	}

	/** Whether the user has reverted any of the applied files by hand. */
	get hasRevertedFiles(): boolean {
		return this.#undoScopes.some(({ reverted, present }) => reverted.length > 0 || present.steps.length === 0);
	}

	/** The worktree's changes that are not in the user's files. Empty if the session has no worktree. */
	async unappliedWorktreeChanges(): Promise<TreeEntryChange[]> {
		const [worktree, selection] = [this.#worktree, this.#part?.selection];
		const all = worktree ? await listUnappliedChanges(worktree) : [];
		return worktree && selection
			? all.flatMap((change) => selection.partOf(change, { root: worktree.root }) ?? [])
			: all;
	}

	/** The session's changes that `undo` would revert. */
	changesToUndo(): ChangeSet[] {
		return changeSetsOfSteps(this.#undoScopes, this.displayBase);
	}

	/**
	 * Whether `undo` would change anything. Besides file changes, this counts changed folders and moved git-ignored
	 * files, which appear in no diff but are still reverted.
	 */
	hasAnythingToUndo(): boolean {
		return (
			this.changesToUndo().length > 0 ||
			changesFolders(this.#undoScopes) ||
			this.#undoScopes.some(({ copies }) => copies.length > 0)
		);
	}

	/** Whether `apply` would redo undone changes to folders or moves of git-ignored files, which appear in no diff. */
	hasUndoneFolders(): boolean {
		return changesFolders(this.stepsToRedo());
	}

	/** The changes that `apply` would make: the most recently undone steps, and the worktree's unapplied changes. */
	async changesToApply(): Promise<ChangeSet[]> {
		const changes = await this.unappliedWorktreeChanges();
		const inWorktree = this.#worktree && changes.length > 0 ? [worktreeChangeSetOf(this.#worktree, changes)] : [];
		return [...changeSetsOfSteps(this.stepsToRedo(), this.displayBase), ...inWorktree];
	}

	/** The absolute paths that `apply` or `undo` would write, remove or move, including moved git-ignored files. */
	async pathsChangedBy(action: "apply" | "undo"): Promise<string[]> {
		const [sets, histories] =
			action === "undo" ? [this.changesToUndo(), this.#undoScopes] : [await this.changesToApply(), this.stepsToRedo()];
		const changed = sets.flatMap(({ root, layers }) =>
			squashChanges(layers.flat())
				.filter(changesContentOrMode)
				.map(({ path }) => join(root, rawToText(path))),
		);
		const moved = histories.flatMap(({ timeline: { root }, steps }) =>
			steps.flatMap(movedPathsOf).map((path) => join(root, rawToText(path))),
		);
		return [...new Set([...changed, ...moved])];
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
		const present = this.presentSteps();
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
		const selected = all.length > 0 && this.#part ? await this.unappliedWorktreeChanges() : undefined;
		const files = all.filter((file) => selected?.some(({ path }) => rawToText(path) === file) ?? true);
		if (files.length > 0) this.#reportWorkState(true);
		return files;
	}

	async apply({ name, withMarkers }: { name: string; withMarkers: boolean }): Promise<ApplyOrUndoResult> {
		const steps = this.stepsToRedo();
		let attempt = await undoOrRedoSteps(steps, "redo", withMarkers);
		const takesWorktree = !this.#part || (await this.unappliedWorktreeChanges()).length > 0;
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
		const histories = filterSteps(this.#storedHistories(), ({ id }) => id === appliedBy);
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
		const attempt = await undoOrRedoSteps(this.#undoScopes, "undo", withMarkers);
		if (attempt.conflict && !withMarkers) return attempt;
		if (this.#worktree && applied) await this.#updateTreesAfterUndo(this.#worktree, applied);
		this.#reportWorkState(this.#worktree !== undefined && this.#facts.work === "in conflict");
		return attempt;
	}

	/**
	 * Warnings to show with an `undo`: changes that it would revert but that another run may have made, and changes that
	 * it cannot revert.
	 */
	undoWarnings(): string[] {
		const histories = this.#selectedAmong(undoableStepsOf(this.#histories()));
		const { files, others } = findAmbiguousChanges(histories, this.#sessionId, this.displayBase);
		const missed = displayPathsOfSteps(histories, this.displayBase, (step) => step.unrecorded ?? []);
		const worktree = histories.find(
			({ timeline }) => timeline.isWorktree && this.#requesterLineage.length === 0,
		)?.timeline;
		const hasMovedRefs = histories.some(({ steps }) => steps.some(({ moved }) => moved?.length));
		return [
			...warningsAboutUndoScope(this.#undoScopes, this.#histories(), this.displayBase),
			files.length > 0 &&
				`In doubt: ${joinFirstItems(others, 5)} may be what changed ${joinFirstItems(files, 10)}. apply on that run brings those back.`,
			missed.length > 0 && `Not recorded, and so not undone: ${joinFirstItems(missed, 10)}`,
			worktree !== undefined &&
				`They are in the worktree ${worktree.root}, whose own run has to be applied for your files to follow.`,
			hasMovedRefs && "HEAD, the branches and the stash stay where it left them.",
		].filter((text) => text !== false);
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

	/**
	 * The IDs of the other sessions that share recorded steps with this session: its ancestors, its descendants, and runs
	 * whose commands overlapped with its own.
	 */
	relatedSessions(): string[] {
		const claimants = this.#histories().flatMap(({ steps }) => steps.flatMap((step) => step.claimants));
		return [...new Set(claimants.flatMap(({ lineage }) => lineage))].filter((id) => id !== this.#sessionId);
	}

	async #withUndoScopes(): Promise<this> {
		const histories = undoableStepsOf(this.#histories());
		const scopeOf = async (history: StepHistory): Promise<UndoScope> =>
			this.#part ? selectedPartOfScope(await undoScopeOf(history), history) : undoScopeOf(history);
		const scopes = (await Promise.all(histories.map(scopeOf))).filter(({ steps }) => steps.length > 0);
		// If the user has reverted all of it by hand, an undo only records that, so that `apply` can bring it back.
		const isAllReverted =
			scopes.some(({ reverted }) => reverted.length > 0) &&
			scopes.every(({ present }) => changeLayersOf(present.steps).length === 0);
		this.#undoScopes = isAllReverted
			? this.#selectedAmong(histories).map((history) => ({
					...history,
					present: { ...history, steps: [] },
					reverted: [],
					kept: [],
					copies: [],
				}))
			: scopes;
		return this;
	}

	async #updateTreesAfterUndo(before: ArchivedWorktree, applied: string): Promise<void> {
		const ownStepsOf = (histories: StepHistory[]): JournalStep[] =>
			histories.flatMap(({ steps }) => steps).filter(({ at }) => at >= (before.copy.madeAt ?? 0));
		const steps = {
			undone: ownStepsOf(this.#undoScopes),
			present: ownStepsOf(undoableStepsOf(this.#storedHistories())),
		};
		this.#worktree = this.#part
			? await worktreeAfterPartialUndo(before, applied, steps)
			: await worktreeAfterWholeUndo(
					before,
					this.#undoScopes.flatMap(({ reverted }) => reverted),
				);
		if (this.#worktree !== before) await pinWorktreeTrees(this.#worktree, this.#sessionId);
	}

	async #applyWorktree(before: ArchivedWorktree, name: string, withMarkers: boolean): Promise<ApplyOrUndoResult> {
		const [{ home }, root] = [before.copy, this.targetOf(before)];
		this.#report({ type: "recording", place: { root, home } });
		if (!this.#places.some((place) => place.root === root)) this.#places = [...this.#places, { root, home }];
		const claimant = {
			lineage: [...this.#requesterLineage, this.#sessionId],
			name: this.#requesterLineage.length > 0 ? this.#sessionId : name,
		};
		const own = filterSteps(undoneStepsOf(this.#storedHistories()), ({ at }) => at >= (before.copy.madeAt ?? 0));
		const replaces = own.flatMap(({ steps }) => steps.map(({ id }) => id));
		const { worktree, ...attempt } = await applyWorktreeChanges(
			{ ...before, root },
			{ changes: await this.unappliedWorktreeChanges(), isPart: this.#part !== undefined },
			{ claimants: [claimant], replaces },
			withMarkers,
		);
		this.#worktree = worktree;
		await pinWorktreeTrees(worktree, this.#sessionId);
		return attempt;
	}

	/**
	 * The undone journal steps that `apply` redoes. Steps that came from the current worktree are left out, because
	 * `apply` takes those changes from the worktree again.
	 */
	stepsToRedo(): StepHistory[] {
		const madeAt = this.#worktree ? (this.#worktree.copy.madeAt ?? 0) : Number.POSITIVE_INFINITY;
		const histories = this.#histories();
		return filterSteps(lastUndoneStepsOf(histories, this.#selectedAmong(histories)), ({ at }) => at < madeAt);
	}

	/** Recomputes the session's work state, and reports it in a `work_changed` event. */
	#reportWorkState(hasConflict: boolean): void {
		const worktree = this.#worktree;
		const recorded = (): WorkState | undefined =>
			workStateOfSteps(readStepHistories(this.#places, this.#sessionId)) ?? this.#facts.work;
		const work = worktree ? workStateOfWorktree(worktree, hasConflict) : hasConflict ? "in conflict" : recorded();
		this.#state = work;
		this.#report({ type: "work_changed", work, worktree });
	}

	#histories(): StepHistory[] {
		return this.#part?.histories ?? this.#storedHistories();
	}

	#selectedAmong(histories: StepHistory[]): StepHistory[] {
		const selected = new Set(histories.flatMap(({ splits }) => [...(splits?.keys() ?? [])]));
		return this.#part ? filterSteps(histories, ({ id }) => selected.has(id)) : histories;
	}

	/**
	 * The session's recorded steps that the requester may act on. A subagent gets only the steps recorded in runs below
	 * itself, even if it has resumed a session that has other steps.
	 */
	#storedHistories(): StepHistory[] {
		const requester = this.#requesterLineage.at(-1);
		const isWithinReach = ({ claimants, kind }: JournalStep): boolean =>
			(!this.#worktree || kind === "applied") &&
			(!requester || claimants.some((claimant) => isClaimantInSession(claimant, requester)));
		return filterSteps(readStepHistories(this.#places, this.#sessionId), isWithinReach);
	}
}

const changesFolders = (histories: StepHistory[]): boolean =>
	histories.some(({ steps }) => steps.some((step) => step.folders.length + movesOfStep(step).length > 0));

const movedPathsOf = (step: JournalStep): RawPath[] => movesOfStep(step).flatMap(({ from, to }) => [from, to]);
