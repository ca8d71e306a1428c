/**
 * Shows, applies, undoes and discards all the file changes of one session, whether they are in a worktree or in the
 * user's checkout.
 */
import { existsSync } from "node:fs";
import { join } from "node:path";
import type { WorkState } from "../domain/changes.ts";
import { resultNoteOf } from "../domain/note.ts";
import type { ArchivedWorktree } from "../domain/worktree.ts";
import { joinFirstItems } from "../util/text.ts";
import { ChangeArchive } from "./archive/archive.ts";
import { changesContentOrMode, squashChanges } from "./archive/change.ts";
import type { ChangeSet } from "./archive/patch.ts";
import { rawToText } from "./git/raw-paths.ts";
import {
	changeSetsOfSteps,
	filterSteps,
	lastUndoneStepsOf,
	readStepHistories,
	type StepHistory,
	undoableStepsOf,
	undoneStepsOf,
	workStateOfSteps,
} from "./recording/history.ts";
import { isClaimantInSession, type JournalStep, movesOfStep } from "./recording/journal.ts";
import { type ApplyOrUndoResult, undoOrRedoSteps } from "./recording/undo.ts";
import { type UndoScope, undoScopeOf } from "./recording/undo-scope.ts";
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
import { listUnappliedChanges, pinWorktreeTrees, readWorktreeWork, saveWorktreeWork } from "./worktree/work.ts";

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
	/** What `undo` would take back in each directory, judged from the files as they were when the work was opened. */
	#undoScopes: UndoScope[] = [];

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

	get hasWorktree(): boolean {
		return this.#worktree !== undefined;
	}

	/** The directory that `apply` merges the worktree's changes into. Undefined if the session has no worktree. */
	get targetCheckout(): string | undefined {
		return this.#worktree?.root;
	}

	/** The session's changes that `undo` would revert. */
	changesToUndo(): ChangeSet[] {
		return changeSetsOfSteps(this.#undoScopes, this.#displayBase());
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
		return changesFolders(this.#stepsToRedo());
	}

	/** The changes that `apply` would make: the most recently undone steps, and the worktree's unapplied changes. */
	async changesToApply(): Promise<ChangeSet[]> {
		const changes = this.#worktree ? await listUnappliedChanges(this.#worktree) : [];
		const inWorktree = this.#worktree && changes.length > 0 ? [worktreeChangeSetOf(this.#worktree, changes)] : [];
		return [...changeSetsOfSteps(this.#stepsToRedo(), this.#displayBase()), ...inWorktree];
	}

	/** The absolute paths that `apply` or `undo` would write, remove or move, including moved git-ignored files. */
	async pathsChangedBy(action: "apply" | "undo"): Promise<string[]> {
		const [sets, histories] =
			action === "undo" ? [this.changesToUndo(), this.#undoScopes] : [await this.changesToApply(), this.#stepsToRedo()];
		const changed = sets.flatMap(({ root, layers }) =>
			squashChanges(layers.flat())
				.filter(changesContentOrMode)
				.map(({ path }) => join(root, rawToText(path))),
		);
		const moved = histories.flatMap(({ timeline: { root }, steps }) =>
			steps.flatMap(movesOfStep).flatMap(({ from, to }) => [from, to].map((path) => join(root, rawToText(path)))),
		);
		return [...new Set([...changed, ...moved])];
	}

	/**
	 * The changes that `diff` shows, with their state. A session with a worktree shows its unapplied changes, or else its
	 * applied ones. Any other session shows its applied changes, or else its undone ones.
	 */
	async changesToShow(): Promise<{ sets: ChangeSet[]; state: WorkState }> {
		const present = this.#undoScopes.map((scope) => scope.present);
		const [waiting, applied] = [await this.changesToApply(), changeSetsOfSteps(present, this.#displayBase())];
		if (this.#worktree && waiting.length > 0) return { sets: waiting, state: "not applied" };
		if (applied.length > 0) return { sets: applied, state: "applied" };
		if (!this.#worktree || present.length > 0) return { sets: waiting, state: "undone" };
		// Version 0.1 of this extension wrote no journal steps for `apply`, so compare the worktree's trees instead.
		const { home, base, tip } = this.#worktree.copy;
		const all = await ChangeArchive.forCheckout(home).diffTrees(base, tip);
		return { sets: all.length > 0 ? [worktreeChangeSetOf(this.#worktree, all)] : [], state: "applied" };
	}

	/**
	 * Lists the worktree's files that still have conflict markers. If there are any, also reports the session's work as
	 * "in conflict".
	 */
	async checkUnresolvedFiles(): Promise<string[]> {
		const files = this.#worktree ? await listConflictedFiles(this.#worktree) : [];
		if (files.length > 0) this.#reportWorkState(true);
		return files;
	}

	async apply({ name, withMarkers }: { name: string; withMarkers: boolean }): Promise<ApplyOrUndoResult> {
		const steps = this.#stepsToRedo();
		let attempt = await undoOrRedoSteps(steps, "redo", withMarkers);
		if (this.#worktree && (!attempt.conflict || withMarkers)) {
			attempt = await this.#applyWorktree(this.#worktree, name, withMarkers);
			if (attempt.conflict && !withMarkers) await undoOrRedoSteps(steps, "undo", false);
		}
		this.#reportWorkState(attempt.conflict !== undefined && !withMarkers);
		return attempt;
	}

	async undo(withMarkers: boolean): Promise<ApplyOrUndoResult> {
		const attempt = await undoOrRedoSteps(this.#undoScopes, "undo", withMarkers);
		if (attempt.conflict && !withMarkers) return attempt;
		await this.#keepRevertedFilesOut();
		this.#reportWorkState(this.hasWorktree && this.#facts.work === "in conflict");
		return attempt;
	}

	/**
	 * Warnings to show with an `undo`: changes that it would revert but that another run may have made, and changes that
	 * it cannot revert.
	 */
	undoWarnings(): string[] {
		const histories = undoableStepsOf(this.#histories());
		const { files, others } = findAmbiguousChanges(histories, this.#sessionId, this.#displayBase());
		const missed = displayPathsOfSteps(histories, this.#displayBase(), (step) => step.unrecorded ?? []);
		const worktree = histories.find(
			({ timeline }) => timeline.isWorktree && this.#requesterLineage.length === 0,
		)?.timeline;
		const hasMovedRefs = histories.some(({ steps }) => steps.some(({ moved }) => moved?.length));
		return [
			...warningsAboutUndoScope(this.#undoScopes, this.#histories(), this.#displayBase()),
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
		this.#report({ type: "note", note: resultNoteOf("Its worktree was discarded, with whatever was not applied.") });
		return { ...worktree, isWhole: worktree.copy.committed === worktree.copy.tip && !worktree.copy.hasOmissions };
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
		this.#undoScopes = await Promise.all(undoableStepsOf(this.#histories()).map(undoScopeOf));
		return this;
	}

	/**
	 * After an undo, `apply` takes from the worktree all that differs from its base tree. Moves the applied changes that
	 * the user had reverted by hand into that tree, so that they stay out.
	 */
	async #keepRevertedFilesOut(): Promise<void> {
		const reverted = new Set(this.#undoScopes.flatMap((scope) => scope.reverted));
		if (!this.#worktree || reverted.size === 0) return;
		const { copy } = this.#worktree;
		const archive = ChangeArchive.forCheckout(copy.home);
		const changes = (await archive.diffTrees(copy.base, copy.applied)).filter(({ path }) => reverted.has(path));
		this.#worktree = {
			...this.#worktree,
			copy: { ...copy, base: await archive.writeTreeOfSide(changes, "after", copy.base) },
		};
		await pinWorktreeTrees(this.#worktree, this.#sessionId);
	}

	async #applyWorktree(before: ArchivedWorktree, name: string, withMarkers: boolean): Promise<ApplyOrUndoResult> {
		const { home } = before.copy;
		// A nested run's changes go into its parent's worktree only when a subagent requests the `apply` and that worktree
		// still exists. Otherwise the changes go into the user's own checkout.
		const root = this.#requesterLineage.length > 0 && existsSync(before.root) ? before.root : home;
		this.#report({ type: "recording", place: { root, home } });
		const claimant = {
			lineage: [...this.#requesterLineage, this.#sessionId],
			name: this.#requesterLineage.length > 0 ? this.#sessionId : name,
		};
		const own = filterSteps(undoneStepsOf(this.#histories()), ({ at }) => at >= (before.copy.madeAt ?? 0));
		const replaces = own.flatMap(({ steps }) => steps.map(({ id }) => id));
		const { worktree, ...attempt } = await applyWorktreeChanges(
			{ ...before, root },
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
	#stepsToRedo(): StepHistory[] {
		const madeAt = this.#worktree ? (this.#worktree.copy.madeAt ?? 0) : Number.POSITIVE_INFINITY;
		return filterSteps(lastUndoneStepsOf(this.#histories()), ({ at }) => at < madeAt);
	}

	/** Recomputes the session's work state, and reports it in a `work_changed` event. */
	#reportWorkState(hasConflict: boolean): void {
		const worktree = this.#worktree;
		const { places = [], work: before } = this.#facts;
		const recorded = (): WorkState | undefined =>
			workStateOfSteps(readStepHistories(places, this.#sessionId)) ?? before;
		const work = worktree ? workStateOfWorktree(worktree, hasConflict) : hasConflict ? "in conflict" : recorded();
		this.#state = work;
		this.#report({ type: "work_changed", work, worktree });
	}

	/**
	 * The session's recorded steps that the requester may act on. A subagent gets only the steps recorded in runs below
	 * itself, even if it has resumed a session that has other steps.
	 */
	#histories(): StepHistory[] {
		const requester = this.#requesterLineage.at(-1);
		const isWithinReach = ({ claimants, kind }: JournalStep): boolean =>
			(!this.#worktree || kind === "applied") &&
			(!requester || claimants.some((claimant) => isClaimantInSession(claimant, requester)));
		return filterSteps(readStepHistories(this.#facts.places ?? [], this.#sessionId), isWithinReach);
	}

	/** The directory that displayed file paths are relative to. */
	#displayBase(): string {
		const { filesBase, places, worktree } = this.#facts;
		return worktree?.root ?? (existsSync(filesBase) ? filesBase : (places?.[0]?.root ?? filesBase));
	}
}

const changesFolders = (histories: StepHistory[]): boolean =>
	histories.some(({ steps }) => steps.some((step) => step.folders.length + movesOfStep(step).length > 0));
