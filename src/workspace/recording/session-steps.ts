/** The recorded steps of one session, as `diff`, `apply` and `undo` see them: all of them, or a selected part. */
import { join } from "node:path";
import type { RecordedDirectory, WorkState } from "../../domain/changes.ts";
import type { ArchivedWorktree } from "../../domain/worktree.ts";
import { joinFirstItems } from "../../util/text.ts";
import { type RawPath, rawToText } from "../git/raw-paths.ts";
import {
	changeLayersOf,
	filterSteps,
	lastUndoneStepsOf,
	readStepHistories,
	type StepHistory,
	undoableStepsOf,
	workStateOfSteps,
} from "./history.ts";
import { isClaimantInSession, isUndoableStep, type JournalStep, movesOfStep } from "./journal.ts";
import { splitStepHistory, type WorkSelection } from "./split.ts";
import { selectedPartOfScope, type UndoScope, undoScopeOf } from "./undo-scope.ts";
import { displayPathsOfSteps, findAmbiguousChanges, warningsAboutUndoScope } from "./warnings.ts";

export class SessionSteps {
	/** What `undo` would take back in each directory, judged from the files as they were at the last `select`. */
	undoScopes: UndoScope[] = [];
	readonly #sessionId: string;
	/** The session ID of the subagent that requests the action. Undefined for the top host. */
	readonly #requester: string | undefined;
	/** When the session's worktree was made. Undefined if the session has none. */
	readonly #worktreeMadeAt: number | undefined;
	#places: RecordedDirectory[];
	/** Set while the operations cover only a part of the changes. `histories` has the steps, split for that part. */
	#part: { selection: WorkSelection; histories: StepHistory[] } | undefined;

	constructor(sessionId: string, places: RecordedDirectory[], requester?: string, worktree?: ArchivedWorktree) {
		this.#sessionId = sessionId;
		this.#places = places;
		this.#requester = requester;
		this.#worktreeMadeAt = worktree && (worktree.copy.madeAt ?? 0);
	}

	/** The part of the changes that the next action covers. Undefined if it covers all of them. */
	get selection(): WorkSelection | undefined {
		return this.#part?.selection;
	}

	/**
	 * Narrows the next `action`, and all that describes it, to a part of the changes. Without a selection, the next action
	 * covers all changes.
	 */
	async select(action: "apply" | "undo", selection: WorkSelection | undefined): Promise<void> {
		this.#part = selection && {
			selection,
			histories: this.stored().map((history) => splitStepHistory(history, this.#sessionId, action, selection)),
		};
		this.undoScopes = await this.#findUndoScopes();
	}

	addPlace(place: RecordedDirectory): void {
		if (!this.#places.some(({ root }) => root === place.root)) this.#places = [...this.#places, place];
	}

	/**
	 * The session's recorded steps that the requester may act on. A subagent gets only the steps recorded in runs below
	 * itself, even if it has resumed a session that has other steps.
	 */
	stored(): StepHistory[] {
		const requester = this.#requester;
		const isWithinReach = ({ claimants, kind }: JournalStep): boolean =>
			(this.#worktreeMadeAt === undefined || kind === "applied") &&
			(!requester || claimants.some((claimant) => isClaimantInSession(claimant, requester)));
		return filterSteps(readStepHistories(this.#places, this.#sessionId), isWithinReach);
	}

	/** The steps whose changes are in the user's files, without the files that the user has reverted by hand. */
	present(): StepHistory[] {
		return this.undoScopes.map(({ present }) => present);
	}

	/**
	 * The undone steps that `apply` redoes. Steps that came from the current worktree are left out, because `apply` takes
	 * those changes from the worktree again.
	 */
	toRedo(): StepHistory[] {
		const histories = this.#histories();
		const madeAt = this.#worktreeMadeAt ?? Number.POSITIVE_INFINITY;
		return filterSteps(lastUndoneStepsOf(histories, this.#selectedAmong(histories)), ({ at }) => at < madeAt);
	}

	/** Whether the user has reverted any of the applied files by hand. */
	get hasRevertedFiles(): boolean {
		return this.undoScopes.some(({ reverted, present }) => reverted.length > 0 || present.steps.length === 0);
	}

	/** Whether `undo` would revert changes that appear in no diff: to folders, or to git-ignored files. */
	hasChangesOutsideDiffToUndo(): boolean {
		return changesFolders(this.undoScopes) || this.undoScopes.some(({ copies }) => copies.length > 0);
	}

	/** Whether `apply` would redo undone changes to folders or moves of git-ignored files, which appear in no diff. */
	hasUndoneFolders(): boolean {
		return changesFolders(this.toRedo());
	}

	/** The absolute paths of all files and folders that the steps have changed, whether they are undone or not. */
	changedPaths(): string[] {
		return absolutePathsOfSteps(filterSteps(this.stored(), isUndoableStep), (step) => [
			...[...step.changes, ...step.folders].map(({ path }) => path),
			...movedPathsOf(step),
		]);
	}

	/** The absolute paths from which and to which `apply` or `undo` would move git-ignored files. */
	pathsMovedBy(action: "apply" | "undo"): string[] {
		return absolutePathsOfSteps(action === "undo" ? this.undoScopes : this.toRedo(), movedPathsOf);
	}

	workState(): WorkState | undefined {
		return workStateOfSteps(readStepHistories(this.#places, this.#sessionId));
	}

	/**
	 * Warnings to show with an `undo`: changes that it would revert but that another run may have made, and changes that
	 * it cannot revert.
	 */
	undoWarnings(displayBase: string): string[] {
		const histories = this.#selectedAmong(undoableStepsOf(this.#histories()));
		const { files, others } = findAmbiguousChanges(histories, this.#sessionId, displayBase);
		const missed = displayPathsOfSteps(histories, displayBase, (step) => step.unrecorded ?? []);
		const worktree = histories.find(({ timeline }) => timeline.isWorktree && !this.#requester)?.timeline;
		const hasMovedRefs = histories.some(({ steps }) => steps.some(({ moved }) => moved?.length));
		return [
			...warningsAboutUndoScope(this.undoScopes, this.#histories(), displayBase),
			files.length > 0 &&
				`In doubt: ${joinFirstItems(others, 5)} may be what changed ${joinFirstItems(files, 10)}. apply on that run brings those back.`,
			missed.length > 0 && `Not recorded, and so not undone: ${joinFirstItems(missed, 10)}`,
			worktree !== undefined &&
				`They are in the worktree ${worktree.root}, whose own run has to be applied for your files to follow.`,
			hasMovedRefs && "HEAD, the branches and the stash stay where it left them.",
		].filter((text) => text !== false);
	}

	/**
	 * The IDs of the other sessions that share recorded steps with this session: its ancestors, its descendants, and runs
	 * whose commands overlapped with its own.
	 */
	relatedSessions(): string[] {
		const claimants = this.#histories().flatMap(({ steps }) => steps.flatMap((step) => step.claimants));
		return [...new Set(claimants.flatMap(({ lineage }) => lineage))].filter((id) => id !== this.#sessionId);
	}

	async #findUndoScopes(): Promise<UndoScope[]> {
		const histories = undoableStepsOf(this.#histories());
		const scopeOf = async (history: StepHistory): Promise<UndoScope> =>
			this.#part ? selectedPartOfScope(await undoScopeOf(history), history) : undoScopeOf(history);
		const scopes = (await Promise.all(histories.map(scopeOf))).filter(({ steps }) => steps.length > 0);
		// If the user has reverted all of it by hand, an undo only records that, so that `apply` can bring it back.
		const isAllReverted =
			scopes.some(({ reverted }) => reverted.length > 0) &&
			scopes.every(({ present }) => changeLayersOf(present.steps).length === 0);
		if (!isAllReverted) return scopes;
		return this.#selectedAmong(histories).map((history) => ({
			...history,
			present: { ...history, steps: [] },
			reverted: [],
			kept: [],
			copies: [],
		}));
	}

	#histories(): StepHistory[] {
		return this.#part?.histories ?? this.stored();
	}

	#selectedAmong(histories: StepHistory[]): StepHistory[] {
		const selected = new Set(histories.flatMap(({ splits }) => [...(splits?.keys() ?? [])]));
		return this.#part ? filterSteps(histories, ({ id }) => selected.has(id)) : histories;
	}
}

const changesFolders = (histories: StepHistory[]): boolean =>
	histories.some(({ steps }) => steps.some((step) => step.folders.length + movesOfStep(step).length > 0));

const movedPathsOf = (step: JournalStep): RawPath[] => movesOfStep(step).flatMap(({ from, to }) => [from, to]);

const absolutePathsOfSteps = (histories: StepHistory[], pathsOf: (step: JournalStep) => RawPath[]): string[] =>
	histories.flatMap(({ timeline: { root }, steps }) =>
		steps.flatMap(pathsOf).map((path) => join(root, rawToText(path))),
	);
