/** The workspace of runs that work directly in the user's checkout, where several runs may edit at the same time. */
import type { WorkState } from "../domain/changes.ts";
import type { Job } from "../domain/job.ts";
import { resultNoteOf } from "../domain/note.ts";
import { READ_TOOLS } from "../domain/tool-kinds.ts";
import { worktreePromptOf } from "../domain/worktree.ts";
import { logDebugError } from "../util/debug.ts";
import { importSerially, once } from "../util/lazy.ts";
import { relativeIfInside } from "../util/paths.ts";
import { errorMessage, joinFirstItems } from "../util/text.ts";
import type { StepClaimant } from "./recording/journal.ts";
import type { LiveRunRef, RunRef, StepRecorder, Workspace, WorkspaceOutcome } from "./workspace.ts";

const CHANGES_UNDONE_NOTICE =
	"The changes that you made to the files earlier have been undone. Read a file again before you rely on it.";
/** What a resumed agent is told about its earlier changes, by their state. */
const NEWS_BY_WORK_STATE: Partial<Record<WorkState, string>> = {
	undone: CHANGES_UNDONE_NOTICE,
	"in conflict": CHANGES_UNDONE_NOTICE,
	"partly applied": CHANGES_UNDONE_NOTICE.replace("The changes", "Some of the changes"),
};

/** The files that one run has edited, kept to warn when two concurrent runs edit the same file. */
interface RunEdits {
	edited: Set<string>;
	/** The edited files of every other run that overlapped in time with this run, keyed by the other run's handle. */
	concurrent: Map<string, Set<string>>;
}

/** What the host passes in to get a workspace for one run. */
export interface WorkspaceRequest {
	run: LiveRunRef;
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

	workspaceFor(request: WorkspaceRequest): Workspace {
		const { run, handle, job } = request;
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
				surroundings: job.isolation && worktreePromptOf(job.isolation),
				news: run.facts.work && NEWS_BY_WORK_STATE[run.facts.work],
			}),
			recorder: once(() => {
				started = startRecorder(request);
				return started;
			}),
			noteEdit: (path) => {
				edits.edited.add(path);
				this.#onEdit(path);
			},
			finishHousekeeping: async () =>
				started && (await importSerially(() => import("./archive/packing.ts"))).finishPacking(),
			conclude: async () => {
				this.#editsByHandle.delete(handle);
				const missed = (await (await started?.catch(() => undefined))?.close()) ?? [];
				const outcome = job.isRecorded ? await concludeCheckoutRun(run, Date.now()) : withoutRecording(run);
				const unlisted = missed
					.filter((path) => edits.edited.has(path))
					.map((path) => relativeIfInside(path, this.#cwd));
				return {
					...outcome,
					files: [...new Set([...outcome.files, ...unlisted])],
					notes: [...outcome.notes, ...this.#overlapWarnings(edits).map((text) => resultNoteOf(text))],
				};
			},
		};
	}

	#overlapWarnings({ edited, concurrent }: RunEdits): string[] {
		return [...concurrent].flatMap(([handle, theirs]) => {
			const both = [...edited].filter((path) => theirs.has(path)).map((path) => relativeIfInside(path, this.#cwd));
			return both.length === 0
				? []
				: `Warning: ${handle} ran at the same time and also edited ${joinFirstItems(both, 10)}. Check for overwritten changes.`;
		});
	}
}

const loadRecorder = (): Promise<typeof import("./recording/recorder.ts")> =>
	importSerially(() => import("./recording/recorder.ts"));

/**
 * Starts loading the change recorder's modules, if the job may write files. Call this while the child process is
 * starting, so that the child's first command does not wait for the import.
 */
export function preloadChangeRecorder({ isRecorded, grant: { tools } }: Job): void {
	const mayWrite = tools?.some((tool) => !READ_TOOLS.includes(tool)) ?? true;
	if (isRecorded && mayWrite) loadRecorder().catch((error: unknown) => logDebugError("loading the recorder", error));
}

async function startRecorder({ run, claimant, job, cwd }: WorkspaceRequest): Promise<StepRecorder> {
	const { ChangeRecorder } = await loadRecorder();
	return ChangeRecorder.inCheckout({ claimant, run }, cwd, job);
}

function withoutRecording({ facts: { files, places, work } }: RunRef): WorkspaceOutcome {
	return { files, notes: [], changes: places && { files: files.map((path) => ({ path })) }, work };
}

/**
 * Summarizes the file changes of a call that ran in the user's checkout. The changes are already in the user's files,
 * so a failure to list them becomes a note and does not fail the run.
 */
export async function concludeCheckoutRun(run: RunRef, endedAt?: number): Promise<WorkspaceOutcome> {
	const { files, places, work } = run.facts;
	if (!places) return { files, notes: [] };
	try {
		return await (await importSerially(() => import("./recording/conclude.ts"))).summarizeRecordedChanges(run, endedAt);
	} catch (error) {
		logDebugError("summing up the changes", error);
		const note = resultNoteOf(`Its changes could not be listed, so there may be more: ${errorMessage(error)}.`);
		return { files, notes: [note], changes: { files: [] }, work };
	}
}
