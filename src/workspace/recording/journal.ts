/**
 * Reads and writes an archive's `journal.jsonl`, which says which run changed which files, and its `undone.json`, which
 * says which of those steps are undone. `left-out.json` has the paths of each step that its undo did not take back.
 */
import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { ZOD_NO_JIT } from "../../domain/schemas.ts";
import { explainWriteErrors, writeFileAtomically } from "../../util/files.ts";
import { jsonLine, parseJsonObject } from "../../util/text.ts";
import type { ChangeArchive } from "../archive/archive.ts";
import type { PathMove } from "../archive/change.ts";
import type { RawPath } from "../git/raw-paths.ts";

/**
 * The schema of a path in the journal. It rejects absolute paths, `..` and `.git`, so that a damaged journal cannot
 * make undo write outside the recorded directory or into a repository.
 */
const path = z.string().refine((text) => text !== "" && !/(^|\/)(\.\.|\.git|)(\/|$)/i.test(text));

/** The schema of the path of a nested repository's `.git`, which undo moves back with the repository's files. */
const gitPath = z
	.string()
	.refine((text) => /\/\.git$/i.test(text) && path.safeParse(text.slice(0, -5), ZOD_NO_JIT).success);

/**
 * Content that the archive does not hold, and that a run removed. `isGone` is set if the file was deleted or lost
 * most of its bytes. `lines` has the hashes of some of the removed lines. `path` is only displayed, and may start with `..`.
 */
const lostContentSchema = z.object({ path: z.string(), isGone: z.boolean(), lines: z.array(z.number()) });

export const treeEntrySchema = z.object({ mode: z.number(), oid: z.string().regex(/^[0-9a-f]{40}$/) });

/** A claimant is a run to which the changes of a recorded step are attributed. */
export const stepClaimantSchema = z.object({
	/**
	 * The session IDs from the outermost run down to the run that made the change. The change counts for each session.
	 */
	lineage: z.array(z.string()),
	/** The handle or session ID by which warnings in another run's result refer to this run. */
	name: z.string(),
	/** The session ID of the host that started the run. A handle in `name` is valid only in that host. */
	host: z.string().optional(),
});

const stepSchema = z.object({
	id: z.string(),
	/** When the step was written to the journal, in milliseconds since the epoch. */
	at: z.number(),
	root: z.string(),
	/**
	 * How the changes came about. `own`: a run's command or edit made them. `applied`: `apply` merged them from a
	 * worktree. `watched`: they appeared in the checkout while a run's command was running in its worktree, or see
	 * `withHost`. `late`: they appeared after the last heartbeat of a killed run. Only `own` and `applied` steps can be
	 * undone.
	 */
	kind: z.enum(["own", "applied", "watched", "late"]),
	/** The runs that may have made the step's changes. With more than one, it is unknown which run made them. */
	claimants: z.array(stepClaimantSchema),
	changes: z.array(z.object({ path, before: treeEntrySchema.optional(), after: treeEntrySchema.optional() })),
	folders: z.array(z.object({ path, before: z.number().optional(), after: z.number().optional() })),
	/** Git-ignored files and folders that were moved during the step. */
	carried: z.array(z.object({ from: path, to: path })).optional(),
	/** The `.git` of each nested repository that was moved during the step. */
	carriedGit: z.array(z.object({ from: gitPath, to: gitPath })).optional(),
	/** The changed paths whose file is older than the run, and was moved there from a path that is not recorded. */
	arrived: z.array(path).optional(),
	/** Set on a step without changes that ends a run. */
	lost: z.array(lostContentSchema).optional(),
	/** Set if the step is an `edit` or `write`, as opposed to a command. */
	isEdit: z.literal(true).optional(),
	/** Set on a `watched` step whose changes appeared while a command of the host or the user was running too. */
	withHost: z.literal(true).optional(),
	/**
	 * Paths that changed but were not archived: oversized or unreadable files, and a `.git` that appeared or vanished.
	 */
	unrecorded: z.array(z.string()).optional(),
	/** The display names of the git refs (HEAD, branches, the stash) that moved during the step. */
	moved: z.array(z.string()).optional(),
	/** Set if the recorded directory itself was deleted during the step. */
	removedRoot: z.literal(true).optional(),
	/** The IDs of undone steps that this step supersedes, because it applied their changes again. */
	replaces: z.array(z.string()).optional(),
	/** Set once an `undo` or `apply` of only a part of the session's changes has taken the step, or has split it. */
	isPart: z.literal(true).optional(),
});

export type StepClaimant = z.infer<typeof stepClaimantSchema>;
/** One line of the journal: the file changes of a command, an edit or an `apply`, and the runs that made them. */
export type JournalStep = z.infer<typeof stepSchema>;

export type LostContent = z.infer<typeof lostContentSchema>;

/** The moves of unarchived files and folders in a step, which undo reverses by moving them back. */
export const movesOfStep = ({ carried = [], carriedGit = [] }: JournalStep): PathMove[] => [...carried, ...carriedGit];
export const isUndoableStep = ({ kind }: JournalStep): boolean => kind === "own" || kind === "applied";
export const isClaimantInSession = ({ lineage }: StepClaimant, sessionId: string): boolean =>
	lineage.includes(sessionId);

/** A step that a partial `undo` or `apply` replaces, and the one or two steps that take its place, in order. */
export interface StepSplit {
	id: string;
	parts: JournalStep[];
}

/** An archive's log of recorded steps. Hold the archive's lock when calling a method that writes. */
export class ChangeJournal {
	readonly #steps: string;
	readonly #undone: string;
	readonly #leftOut: string;

	constructor({ directory }: ChangeArchive) {
		this.#steps = join(directory, "journal.jsonl");
		this.#undone = join(directory, "undone.json");
		this.#leftOut = join(directory, "left-out.json");
	}

	append(step: JournalStep): void {
		// The leading newline separates the new step from a previous line that a crash may have left unfinished.
		explainWriteErrors("the record of changes", () =>
			appendFileSync(this.#steps, `\n${jsonLine(step)}`, { mode: 0o600 }),
		);
	}

	/**
	 * Reads the steps of one session, or of all sessions, oldest first. If a step ID was written more than once, the last
	 * version is returned, at the position of the first.
	 */
	read(sessionId?: string): JournalStep[] {
		const steps = this.#lines()
			.filter((line) => line.includes(sessionId ?? ""))
			.flatMap((line) => stepSchema.safeParse(parseJsonObject(line), ZOD_NO_JIT).data ?? [])
			.filter(({ claimants }) => !sessionId || claimants.some((claimant) => isClaimantInSession(claimant, sessionId)));
		const latest = [...new Map(steps.map((step) => [step.id, step])).values()];
		const replaced = new Set(sessionId ? latest.flatMap(({ replaces }) => replaces ?? []) : []);
		return latest.filter(({ id }) => !replaced.has(id));
	}

	/**
	 * Replaces steps by their parts, each of which is undone if the whole step was. The parts stay at the position of the
	 * whole step, because the order of the steps decides how they are merged.
	 */
	saveSplits(splits: StepSplit[]): void {
		if (splits.length === 0) return;
		const wholeIds = new Map(splits.flatMap(({ id, parts }) => parts.map((part) => [part.id, id])));
		const allParts = splits.flatMap(({ parts }) => parts);
		const [undone, leftOut] = [this.undoneTimes(), this.leftOutPaths()];
		updateByStepId(this.#undone, undone, allParts, (id) => undone.get(wholeIds.get(id) ?? id));
		updateByStepId(this.#leftOut, leftOut, allParts, (id) => leftOut.get(wholeIds.get(id) ?? id));
		const partsById = new Map(splits.map(({ id, parts }) => [id, parts]));
		const lines = this.#lines().map(
			(line) =>
				partsById
					.get(String(parseJsonObject(line)?.id))
					?.map(jsonLine)
					.join("") ?? `${line}\n`,
		);
		explainWriteErrors("the record of changes", () => writeFileAtomically(this.#steps, lines.join("")));
	}

	/** Deletes the journal's steps that mention none of `sessionIds`. Returns whether any step remains. */
	keepOnlySessions(sessionIds: string[]): boolean {
		const kept = this.#lines().filter((line) => sessionIds.some((id) => line.includes(id)));
		writeFileAtomically(this.#steps, kept.map((line) => `${line}\n`).join(""));
		return kept.length > 0;
	}

	/** The time at which each currently undone step was undone, keyed by step ID. */
	undoneTimes(): Map<string, number> {
		return readByStepId(this.#undone, z.number());
	}

	/** Marks `steps` as undone at the time `at`. If `at` is undefined, marks the steps as applied again. */
	setUndone(steps: JournalStep[], at: number | undefined): void {
		updateByStepId(this.#undone, this.undoneTimes(), steps, () => at);
	}

	/** For each step whose undo has begun or finished, the paths that the undo leaves out, keyed by step ID. */
	leftOutPaths(): Map<string, RawPath[]> {
		return readByStepId(this.#leftOut, z.array(z.string()));
	}

	/** Stores the paths that an undo of `steps` leaves out. If `paths` is undefined, forgets that an undo has begun. */
	setLeftOut(steps: JournalStep[], paths: Map<string, RawPath[]> | undefined): void {
		updateByStepId(this.#leftOut, this.leftOutPaths(), steps, (id) => paths && (paths.get(id) ?? []));
	}

	#lines(): string[] {
		return existsSync(this.#steps) ? readFileSync(this.#steps, "utf8").split("\n").filter(Boolean) : [];
	}
}

function readByStepId<T>(file: string, value: z.ZodType<T>): Map<string, T> {
	const stored = existsSync(file) ? JSON.parse(readFileSync(file, "utf8")) : {};
	return new Map(Object.entries(z.record(z.string(), value).parse(stored)));
}

/** Rewrites a JSON file of values by step ID, with a new value for each of `steps`. An undefined value is removed. */
function updateByStepId<T>(
	file: string,
	stored: Map<string, T>,
	steps: JournalStep[],
	valueFor: (id: string) => T | undefined,
): void {
	const updated = Object.fromEntries([...stored, ...steps.map(({ id }) => [id, valueFor(id)])]);
	explainWriteErrors("the record of changes", () => writeFileAtomically(file, JSON.stringify(updated)));
}
