/** The workspace of runs that work directly in the user's checkout, where several runs may edit at the same time. */
import type { Job } from "../domain/job.ts";
import { noteOf } from "../domain/note.ts";
import { READ_TOOLS } from "../domain/tool-kinds.ts";
import { whereToWork } from "../domain/worktree.ts";
import { debug } from "../util/debug.ts";
import { load, once } from "../util/lazy.ts";
import { shortPath } from "../util/paths.ts";
import { errorMessage, someOf } from "../util/text.ts";
import type { StepClaimant } from "./recording/journal.ts";
import type { Outcome, RunLink, RunRef, StepRecorder, Workspace } from "./workspace.ts";

const CHANGES_UNDONE_NOTICE =
	"The changes that you made to the files earlier have been undone. Read a file again before you rely on it.";

/** The files that one run has edited, kept to warn when two concurrent runs edit the same file. */
interface RunEdits {
	edited: Set<string>;
	/** The edited files of every other run that overlapped in time with this run, keyed by the other run's handle. */
	concurrent: Map<string, Set<string>>;
}

/** What the host passes in to get a workspace for one run. */
export interface Visit {
	link: RunLink;
	handle: string;
	/** How the run is identified in the journal of recorded file changes. */
	claimant: StepClaimant;
	job: Job;
	cwd: string;
}

/** Creates the workspaces of runs in the user's checkout, and warns when concurrent runs have edited the same file. */
export class SharedCheckout {
	readonly #cwd: string;
	readonly #onEdit: (path: string) => void;
	readonly #editsByHandle = new Map<string, RunEdits>();

	constructor(cwd: string, onEdit: (path: string) => void) {
		this.#cwd = cwd;
		this.#onEdit = onEdit;
	}

	workspaceFor(request: Visit): Workspace {
		const { link: run, handle, job } = request;
		const edits: RunEdits = { edited: new Set(), concurrent: new Map() };
		for (const [name, other] of this.#editsByHandle) {
			edits.concurrent.set(name, other.edited);
			other.concurrent.set(handle, edits.edited);
		}
		this.#editsByHandle.set(handle, edits);
		let started: Promise<StepRecorder> | undefined;
		return {
			concludesAfterExit: false,
			prepare: async () => ({
				surroundings: job.isolation && whereToWork(job.isolation),
				news: run.facts.work === "undone" || run.facts.work === "in conflict" ? CHANGES_UNDONE_NOTICE : undefined,
			}),
			recorder: once(() => {
				started = startRecorder(request);
				return started;
			}),
			noteEdit: (path) => {
				edits.edited.add(path);
				this.#onEdit(path);
			},
			conclude: async () => {
				this.#editsByHandle.delete(handle);
				const missed = (await (await started?.catch(() => undefined))?.close()) ?? [];
				const outcome = job.isRecorded ? await concludeShared(run, Date.now()) : withoutRecording(run);
				const unlisted = missed.filter((path) => edits.edited.has(path)).map((path) => shortPath(path, this.#cwd));
				return {
					...outcome,
					files: [...new Set([...outcome.files, ...unlisted])],
					notes: [...outcome.notes, ...this.#overlapWarnings(edits).map((text) => noteOf(text))],
				};
			},
		};
	}

	#overlapWarnings({ edited, concurrent }: RunEdits): string[] {
		return [...concurrent].flatMap(([handle, theirs]) => {
			const both = [...edited].filter((path) => theirs.has(path)).map((path) => shortPath(path, this.#cwd));
			return both.length === 0
				? []
				: `Warning: ${handle} ran at the same time and also edited ${someOf(both, 10)}. Check for overwritten changes.`;
		});
	}
}

const loadRecorder = (): Promise<typeof import("./recording/recorder.ts")> =>
	load(() => import("./recording/recorder.ts"));

/**
 * Starts loading the change recorder's modules, if the job may write files. Call this while the child process is
 * starting, so that the child's first command does not wait for the import.
 */
export function getReadyToRecord({ isRecorded, grant: { tools } }: Job): void {
	const mayWrite = tools?.some((tool) => !READ_TOOLS.includes(tool)) ?? true;
	if (isRecorded && mayWrite) loadRecorder().catch((error: unknown) => debug("loading the recorder", error));
}

async function startRecorder({ link: run, claimant, job, cwd }: Visit): Promise<StepRecorder> {
	const { ChangeRecorder } = await loadRecorder();
	return ChangeRecorder.inCheckout({ claimant, run }, cwd, job);
}

function withoutRecording({ facts: { files, places, work } }: RunRef): Outcome {
	return { files, notes: [], changes: places && { files: files.map((path) => ({ path })) }, work };
}

/**
 * Summarizes the file changes of a call that ran in the user's checkout. The changes are already in the user's files,
 * so a failure to list them becomes a note and does not fail the run.
 */
export async function concludeShared(run: RunRef, endedAt?: number): Promise<Outcome> {
	const { files, places, work } = run.facts;
	if (!places) return { files, notes: [] };
	try {
		return await (await load(() => import("./recording/conclude.ts"))).summarizeRecordedChanges(run, endedAt);
	} catch (error) {
		debug("summing up the changes", error);
		const note = noteOf(`Its changes could not be listed, so there may be more: ${errorMessage(error)}.`);
		return { files, notes: [note], changes: { files: [] }, work };
	}
}
