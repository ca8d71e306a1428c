/** All that a session has changed, in a worktree or in the user's files, and the ways to move it between them. */
import { existsSync } from "node:fs";
import type { WorkState } from "../domain/changes.ts";
import { noteOf } from "../domain/note.ts";
import type { CopiedWorktree } from "../domain/worktree.ts";
import { someOf } from "../util/text.ts";
import { Archive } from "./archive/archive.ts";
import type { ChangeSet } from "./archive/patch.ts";
import {
	changeSetsOf,
	type History,
	inEffect,
	lastTakenBack,
	only,
	readHistories,
	takenBack,
	workStateOf,
} from "./recording/history.ts";
import { isOfSession, type Step } from "./recording/journal.ts";
import { type Attempt, moveSteps } from "./recording/undo.ts";
import { doubts, namesIn } from "./recording/warnings.ts";
import type { WorkFacts, WorkspaceEvent } from "./workspace.ts";
import { applyWork, unresolvedFiles } from "./worktree/apply.ts";
import { keepDiscarded } from "./worktree/branch.ts";
import { changeSetOf, commitMessage, deleteWorktree, workStateIn } from "./worktree/conclude.ts";
import { withCopy } from "./worktree/upgrade.ts";
import { holdTrees, readWork, saveWork, unappliedChanges } from "./worktree/work.ts";

type Tell = (event: WorkspaceEvent) => void;

export class SessionWork {
	readonly #facts: WorkFacts;
	readonly #sessionId: string;
	readonly #actor: string[];
	readonly #tell: Tell;
	#worktree: CopiedWorktree | undefined;
	#state: WorkState | undefined;

	private constructor(facts: WorkFacts, actor: string[], worktree: CopiedWorktree | undefined, tell: Tell) {
		this.#facts = facts;
		this.#sessionId = facts.session.sessionId;
		this.#actor = actor;
		this.#worktree = worktree;
		this.#state = facts.work;
		this.#tell = tell;
	}

	/**
	 * To read it, even while the run is going.
	 *
	 * @param actor The lineage of the subagent who asks. It is empty for the top host.
	 */
	static async look(facts: WorkFacts, actor: string[]): Promise<SessionWork> {
		const known = facts.worktree && (await withCopy(facts.worktree, facts.session.project.cwd));
		const read = known && (await readWork(known, { isAtRest: facts.changes !== undefined }));
		return new SessionWork(facts, actor, read?.worktree, () => {});
	}

	/** To change it, under the session's lock. A worktree is saved first, since the user may have worked in it. */
	static async take(facts: WorkFacts, actor: string[], tell: Tell): Promise<SessionWork> {
		const { sessionId, project } = facts.session;
		const known = facts.worktree && (await withCopy(facts.worktree, project.cwd));
		const isAtRest = facts.changes !== undefined;
		const saved = known && (await saveWork(known, { sessionId, message: commitMessage(facts), isAtRest }));
		const work = new SessionWork(facts, actor, saved?.worktree, tell);
		if (saved) work.#announce(facts.work === "in conflict");
		return work;
	}

	/** For a session some of whose steps were undone, or brought back, in the name of another. */
	static restate(facts: WorkFacts, tell: Tell): void {
		const { worktree } = facts;
		if (worktree && !worktree.copy) return;
		new SessionWork(facts, [], worktree?.copy && { ...worktree, copy: worktree.copy }, tell).#announce(false);
	}

	get state(): WorkState | undefined {
		return this.#state;
	}

	get hasWorktree(): boolean {
		return this.#worktree !== undefined;
	}

	/** The checkout that a worktree's work is for. */
	get root(): string | undefined {
		return this.#worktree?.root;
	}

	/** What `undo` would take out. */
	inEffect(): ChangeSet[] {
		return changeSetsOf(inEffect(this.#histories()), this.#base());
	}

	/** Folders and moves of ignored files are no change to show, but they are one to undo and to bring back. */
	hasEffect(): boolean {
		return this.inEffect().length > 0 || changesFolders(inEffect(this.#histories()));
	}

	hasUndoneFolders(): boolean {
		return changesFolders(this.#toBringBack());
	}

	/** What `apply` would bring. */
	async waiting(): Promise<ChangeSet[]> {
		const changes = this.#worktree ? await unappliedChanges(this.#worktree) : [];
		const inWorktree = this.#worktree && changes.length > 0 ? [changeSetOf(this.#worktree, changes)] : [];
		return [...changeSetsOf(this.#toBringBack(), this.#base()), ...inWorktree];
	}

	/** For a worktree, what is waiting comes first. For any other run, what is in the user's files does. */
	async toShow(): Promise<{ sets: ChangeSet[]; state: WorkState }> {
		const [waiting, given] = [await this.waiting(), this.inEffect()];
		if (this.#worktree && waiting.length > 0) return { sets: waiting, state: "not applied" };
		if (given.length > 0) return { sets: given, state: "applied" };
		if (!this.#worktree) return { sets: waiting, state: "undone" };
		// Version 0.1 kept no steps of what it applied.
		const { home, base, tip } = this.#worktree.copy;
		const all = await Archive.of(home).compare(base, tip);
		return { sets: all.length > 0 ? [changeSetOf(this.#worktree, all)] : [], state: "applied" };
	}

	/** The files of its worktree that still have a merge's markers. While there are any, the work is in conflict. */
	async unresolved(): Promise<string[]> {
		const files = this.#worktree ? await unresolvedFiles(this.#worktree) : [];
		if (files.length > 0) this.#announce(true);
		return files;
	}

	async apply({ name, withMarkers }: { name: string; withMarkers: boolean }): Promise<Attempt> {
		const steps = this.#toBringBack();
		let attempt = await moveSteps(steps, "in", withMarkers);
		if (this.#worktree && (!attempt.conflict || withMarkers)) {
			attempt = await this.#applyWorktree(this.#worktree, name, withMarkers);
			if (attempt.conflict && !withMarkers) await moveSteps(steps, "out", false);
		}
		this.#announce(attempt.conflict !== undefined && !withMarkers);
		return attempt;
	}

	async undo(withMarkers: boolean): Promise<Attempt> {
		const attempt = await moveSteps(inEffect(this.#histories()), "out", withMarkers);
		if (!attempt.conflict || withMarkers) this.#announce(this.hasWorktree && this.#facts.work === "in conflict");
		return attempt;
	}

	/** What an undo would take out that may be another run's, and what it would miss. */
	undoWarnings(): string[] {
		const histories = inEffect(this.#histories());
		const { files, others } = doubts(histories, this.#sessionId, this.#base());
		const missed = namesIn(histories, this.#base(), (step) => step.unrecorded ?? []);
		const worktree = histories.find(({ timeline }) => timeline.isWorktree && this.#actor.length === 0)?.timeline;
		const hasMovedRefs = histories.some(({ steps }) => steps.some(({ moved }) => moved?.length));
		return [
			files.length > 0 &&
				`In doubt: ${someOf(others, 5)} may be what changed ${someOf(files, 10)}. apply on that run brings those back.`,
			missed.length > 0 && `Not recorded, and so not undone: ${someOf(missed, 10)}`,
			worktree !== undefined &&
				`They are in the worktree ${worktree.root}, whose own run has to be applied for your files to follow.`,
			hasMovedRefs && "HEAD, the branches and the stash stay where it left them.",
		].filter((text) => text !== false);
	}

	/** Resolves with the worktree as it last was, and with whether its commit has all of the work. */
	async discard(): Promise<CopiedWorktree & { isWhole: boolean }> {
		const worktree = this.#worktree;
		if (!worktree) throw new Error("It has no worktree.");
		const isApplied = workStateIn(worktree, false) === "applied";
		await keepDiscarded(worktree, this.#sessionId);
		await deleteWorktree(worktree);
		this.#tell({ type: "work_changed", work: isApplied ? "applied" : "discarded" });
		this.#tell({ type: "note", note: noteOf("Its worktree was discarded, with whatever was not applied.") });
		return { ...worktree, isWhole: worktree.copy.committed === worktree.copy.tip && !worktree.copy.hasOmissions };
	}

	/** The sessions above it, under it and beside it that have a share in its steps. */
	relatedSessions(): string[] {
		const claimants = this.#histories().flatMap(({ steps }) => steps.flatMap((step) => step.claimants));
		return [...new Set(claimants.flatMap(({ lineage }) => lineage))].filter((id) => id !== this.#sessionId);
	}

	async #applyWorktree(before: CopiedWorktree, name: string, withMarkers: boolean): Promise<Attempt> {
		const { home } = before.copy;
		// The work of a nested run is for the worktree above it only while the agent there is the one who asks.
		const root = this.#actor.length > 0 && existsSync(before.root) ? before.root : home;
		this.#tell({ type: "recording", place: { root, home } });
		const claimant = {
			lineage: [...this.#actor, this.#sessionId],
			name: this.#actor.length > 0 ? this.#sessionId : name,
		};
		const own = only(takenBack(this.#histories()), ({ at }) => at >= (before.copy.madeAt ?? 0));
		const replaces = own.flatMap(({ steps }) => steps.map(({ id }) => id));
		const { worktree, ...attempt } = await applyWork(
			{ ...before, root },
			{ claimants: [claimant], replaces },
			withMarkers,
		);
		this.#worktree = worktree;
		await holdTrees(worktree, this.#sessionId);
		return attempt;
	}

	/** The undone steps that `apply` replays. Those of the present worktree come from that instead. */
	#toBringBack(): History[] {
		const madeAt = this.#worktree ? (this.#worktree.copy.madeAt ?? 0) : Number.POSITIVE_INFINITY;
		return only(lastTakenBack(this.#histories()), ({ at }) => at < madeAt);
	}

	#announce(hasConflict: boolean): void {
		const worktree = this.#worktree;
		const { places = [], work: before } = this.#facts;
		const recorded = (): WorkState | undefined => workStateOf(readHistories(places, this.#sessionId)) ?? before;
		const work = worktree ? workStateIn(worktree, hasConflict) : hasConflict ? "in conflict" : recorded();
		this.#state = work;
		this.#tell({ type: "work_changed", work, worktree });
	}

	/** A subagent gets only the steps that were taken under it, even of a session that it has resumed. */
	#histories(): History[] {
		const actor = this.#actor.at(-1);
		const isWithinReach = ({ claimants, kind }: Step): boolean =>
			(!this.#worktree || kind === "applied") && (!actor || claimants.some((claimant) => isOfSession(claimant, actor)));
		return only(readHistories(this.#facts.places ?? [], this.#sessionId), isWithinReach);
	}

	#base(): string {
		const { filesBase, places, worktree } = this.#facts;
		return worktree?.root ?? (existsSync(filesBase) ? filesBase : (places?.[0]?.root ?? filesBase));
	}
}

const changesFolders = (histories: History[]): boolean =>
	histories.some(({ steps }) => steps.some(({ folders, carried = [] }) => folders.length + carried.length > 0));
