/** The user's own files, in which several runs may work at once. */
import type { Job } from "../domain/job.ts";
import { noteOf } from "../domain/note.ts";
import { READ_TOOLS } from "../domain/tool-kinds.ts";
import { whereToWork } from "../domain/worktree.ts";
import { debug } from "../util/debug.ts";
import { load, once } from "../util/lazy.ts";
import { shortPath } from "../util/paths.ts";
import { errorMessage, someOf } from "../util/text.ts";
import type { Claimant } from "./recording/journal.ts";
import type { Outcome, RunLink, StepRecorder, Subject, Workspace } from "./workspace.ts";

const UNDONE =
	"The changes that you made to the files earlier have been undone. Read a file again before you rely on it.";

interface Editor {
	edited: Set<string>;
	/** Those that were going at some time while this one was, by handle. */
	neighbours: Map<string, Set<string>>;
}

export interface Visit {
	link: RunLink;
	handle: string;
	claimant: Claimant;
	job: Job;
	cwd: string;
}

export class SharedCheckout {
	readonly #cwd: string;
	readonly #onEdit: (path: string) => void;
	readonly #editors = new Map<string, Editor>();

	constructor(cwd: string, onEdit: (path: string) => void) {
		this.#cwd = cwd;
		this.#onEdit = onEdit;
	}

	workspaceFor(visit: Visit): Workspace {
		const { link, handle, job } = visit;
		const editor: Editor = { edited: new Set(), neighbours: new Map() };
		for (const [name, other] of this.#editors) {
			editor.neighbours.set(name, other.edited);
			other.neighbours.set(handle, editor.edited);
		}
		this.#editors.set(handle, editor);
		let started: Promise<StepRecorder> | undefined;
		return {
			concludesAfterExit: false,
			prepare: async () => ({
				surroundings: job.isolation && whereToWork(job.isolation),
				news: link.facts.work === "undone" || link.facts.work === "in conflict" ? UNDONE : undefined,
			}),
			recorder: once(() => {
				started = startRecorder(visit);
				return started;
			}),
			noteEdit: (path) => {
				editor.edited.add(path);
				this.#onEdit(path);
			},
			conclude: async () => {
				this.#editors.delete(handle);
				const missed = (await (await started?.catch(() => undefined))?.close()) ?? [];
				const outcome = job.isRecorded ? await concludeShared(link, Date.now()) : withoutRecording(link);
				const unlisted = missed.filter((path) => editor.edited.has(path)).map((path) => shortPath(path, this.#cwd));
				return {
					...outcome,
					files: [...new Set([...outcome.files, ...unlisted])],
					notes: [...outcome.notes, ...this.#overlaps(editor).map((text) => noteOf(text))],
				};
			},
		};
	}

	#overlaps({ edited, neighbours }: Editor): string[] {
		return [...neighbours].flatMap(([handle, theirs]) => {
			const both = [...edited].filter((path) => theirs.has(path)).map((path) => shortPath(path, this.#cwd));
			return both.length === 0
				? []
				: `Warning: ${handle} ran at the same time and also edited ${someOf(both, 10)}. Check for overwritten changes.`;
		});
	}
}

const loadRecorder = (): Promise<typeof import("./recording/recorder.ts")> =>
	load(() => import("./recording/recorder.ts"));

/** Call while a child is starting, so that its first command does not wait for the recorder's code to load. */
export function getReadyToRecord({ isRecorded, grant: { tools } }: Job): void {
	const mayWrite = tools?.some((tool) => !READ_TOOLS.includes(tool)) ?? true;
	if (isRecorded && mayWrite) loadRecorder().catch((error: unknown) => debug("loading the recorder", error));
}

async function startRecorder({ link, claimant, job, cwd }: Visit): Promise<StepRecorder> {
	const { Recorder } = await loadRecorder();
	return Recorder.inCheckout({ claimant, link }, cwd, job);
}

function withoutRecording({ facts: { files, places, work } }: Subject): Outcome {
	return { files, notes: [], changes: places && { files: files.map((path) => ({ path })) }, work };
}

/** The files hold the work already, so a failure to sum it up is no failure of the run. */
export async function concludeShared(subject: Subject, endedAt?: number): Promise<Outcome> {
	const { files, places, work } = subject.facts;
	if (!places) return { files, notes: [] };
	try {
		return await (await load(() => import("./recording/conclude.ts"))).concludeRecording(subject, endedAt);
	} catch (error) {
		debug("summing up the changes", error);
		const note = noteOf(`Its changes could not be listed, so there may be more: ${errorMessage(error)}.`);
		return { files, notes: [note], changes: { files: [] }, work };
	}
}
