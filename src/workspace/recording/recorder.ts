/**
 * Records the file changes of one call, step by step. A failure to record becomes a note in the call's result, and
 * never stops the run.
 */

import { randomUUID } from "node:crypto";
import { homedir } from "node:os";
import pLimit from "p-limit";
import {
	type ExpectedStepWrites,
	type RecordedDirectory,
	UNRECORDED_CHANGES_NOTE_TOPIC,
} from "../../domain/changes.ts";
import type { Job } from "../../domain/job.ts";
import { resultNoteOf } from "../../domain/note.ts";
import type { EnclosingWorktree } from "../../domain/worktree.ts";
import { ownProcessIdentity } from "../../processes/liveness.ts";
import { logDebugError } from "../../util/debug.ts";
import { findGitRoot, isInside, realPath } from "../../util/paths.ts";
import { errorMessage, joinFirstItems } from "../../util/text.ts";
import { removeArchiveLeftovers } from "../archive/leftovers.ts";
import { Git } from "../git/git.ts";
import { type RawPath, rawToText, relativeRawPath } from "../git/raw-paths.ts";
import { ScanLimitError } from "../tracker/walk.ts";
import type { LiveRunRef, StepRecorder } from "../workspace.ts";
import { findPathsCommandMayDestroy } from "./command-text.ts";
import type { StepClaimant } from "./journal.ts";
import { OPEN_STEP_HEARTBEAT_MS, removeOpenStep, touchOpenStep } from "./open-steps.ts";
import { ChangeTimeline } from "./timeline.ts";

interface RecorderOptions {
	place: RecordedDirectory;
	claimant: StepClaimant;
	/**
	 * True if the run works in a worktree. `place` is then the original checkout, which is only watched for stray writes
	 * by the run's commands.
	 */
	watches: boolean;
	run: LiveRunRef;
}

export class ChangeRecorder implements StepRecorder {
	readonly #options: RecorderOptions;
	readonly #timeline: ChangeTimeline;
	readonly #queue = pLimit(1);
	/** The steps that have begun and not ended, keyed by the name that the child process gave each step. */
	readonly #open = new Map<string, { id: string; isConfined: boolean; heartbeat: NodeJS.Timeout }>();
	readonly #edited = new Set<RawPath>();
	readonly #unrecordedEdits: string[] = [];
	#isOverLimit = false;
	#hasBegun = false;

	constructor(options: RecorderOptions) {
		this.#options = options;
		this.#timeline = new ChangeTimeline(options.place, options.run.signal);
	}

	/** Creates the recorder for a run that has no worktree of its own, and so edits its project's files directly. */
	static async inCheckout(
		options: Pick<RecorderOptions, "claimant" | "run">,
		cwd: string,
		job: Job,
	): Promise<ChangeRecorder> {
		return new ChangeRecorder({
			...options,
			place: await chooseRecordedDirectory(cwd, job.project.cwd, job.isolation),
			watches: false,
		});
	}

	begin(name: string, { file, command, within }: ExpectedStepWrites = {}): Promise<void> {
		const { place, claimant, watches, run } = this.#options;
		return this.#enqueue(file, async () => {
			// A command that starts while another is running joins the other's step.
			const joined = this.#open.get(name);
			const id = joined?.id ?? randomUUID();
			const isConfined = within !== undefined && joined?.isConfined !== false;
			const reach = { since: run.facts.calledAt, within: isConfined ? within : undefined };
			const step = { id, place, claimant, watches, ...reach, host: ownProcessIdentity() };
			const atRisk = command && !watches ? await findPathsCommandMayDestroy(command, place.root) : [];
			if (joined?.isConfined === isConfined && atRisk.length === 0) return;
			if (run.signal.aborted || (file === undefined ? this.#isOverLimit : watches)) return;
			run.report({ type: "recording", place });
			// After the run's first step, keep tracking files that become git-ignored. If the run adds a file to `.gitignore`
			// and then deletes the file, the deletion must still be recorded.
			const keepsTracked = this.#hasBegun;
			if (!this.#hasBegun)
				await removeArchiveLeftovers(this.#timeline.archive).catch((error: unknown) =>
					logDebugError("removing leftovers", error),
				);
			this.#hasBegun = true;
			const path = file === undefined ? undefined : recordedPathOf(file, place.root);
			if (file !== undefined && path === undefined) return;
			if (path === undefined)
				this.#reportSkippedFolders(
					await this.#timeline.beginCommand(step, { forcedPaths: [...this.#edited], keepsTracked }, atRisk),
				);
			else if (await this.#timeline.beginEdit(step, path)) this.#edited.add(path);
			else throw new Error("it is too large");
			this.#open.set(name, {
				id: step.id,
				isConfined,
				heartbeat: joined?.heartbeat ?? setInterval(() => touchOpenStep(step.id), OPEN_STEP_HEARTBEAT_MS).unref(),
			});
		});
	}

	end(name: string): Promise<void> {
		const { signal } = this.#options.run;
		return this.#enqueue(undefined, async () => {
			const step = this.#open.get(name);
			// A stopped run's steps stay open here. `endOpenSteps` ends them after the run's processes have exited.
			if (!step || signal.aborted) return;
			try {
				this.#reportSkippedFolders(await this.#timeline.end(({ id }) => id === step.id));
			} catch (error) {
				if (!signal.aborted) removeOpenStep(step.id);
				throw error;
			} finally {
				clearInterval(step.heartbeat);
				this.#open.delete(name);
			}
		});
	}

	close(): Promise<string[]> {
		return this.#queue(() => {
			for (const { heartbeat } of this.#open.values()) clearInterval(heartbeat);
			return this.#unrecordedEdits;
		});
	}

	/** Runs `work` after all earlier recording work has finished, and turns a failure into a note in the run's result. */
	#enqueue(file: string | undefined, work: () => Promise<void>): Promise<void> {
		const { run, place, watches } = this.#options;
		return this.#queue(work).catch((error: unknown) => {
			logDebugError("recording changes", error);
			if (run.signal.aborted) return;
			this.#isOverLimit ||= error instanceof ScanLimitError;
			if (file !== undefined) this.#unrecordedEdits.push(file);
			const cause = error instanceof ScanLimitError ? `${place.root} has ${error.message}` : errorMessage(error);
			const whatWasMissed = file === undefined ? "What its commands changed" : `Its edit of ${file}`;
			const text = watches
				? `It was not checked whether its commands changed the original checkout: ${cause}.`
				: `${whatWasMissed} was not recorded, and cannot be undone: ${cause}.`;
			run.report({ type: "note", note: resultNoteOf(text, `${UNRECORDED_CHANGES_NOTE_TOPIC} ${file ?? ""}`) });
		});
	}

	#reportSkippedFolders(folders: RawPath[]): void {
		if (folders.length === 0) return;
		const text = `These new folders were not recorded, because together they are too large: ${joinFirstItems(folders.map(rawToText), 10)}`;
		this.#options.run.report({ type: "note", note: resultNoteOf(text, `${UNRECORDED_CHANGES_NOTE_TOPIC} excess`) });
	}
}

/** The raw path of `file` within `root`. Undefined if the file is outside that directory or inside a `.git`. */
export function recordedPathOf(file: string, root: string): RawPath | undefined {
	const real = realPath(file);
	const path = isInside(real, root) ? relativeRawPath(real, root) : "";
	return path === "" || /(^|\/)\.git(\/|$)/i.test(path) ? undefined : path;
}

/**
 * Chooses the directory whose changes are recorded for a run. The host's project is preferred if the run works inside
 * it, so that runs in the project's subfolders and submodules share one history.
 */
async function chooseRecordedDirectory(
	runCwd: string,
	projectCwd: string,
	isolation: EnclosingWorktree | undefined,
): Promise<RecordedDirectory> {
	const [cwd, project] = [realPath(runCwd), realPath(projectCwd)];
	if (isolation) return { root: isolation.path, home: isolation.originals[0] ?? isolation.path };
	const isPlainProject = !isInside(realPath(homedir()), project);
	const candidates = [findGitRoot(project), findGitRoot(cwd), isPlainProject ? project : undefined];
	for (const root of new Set(candidates)) {
		if (root && isInside(cwd, root) && !(await isIgnoredByRepository(root, cwd))) return { root, home: root };
	}
	return { root: cwd, home: cwd };
}

/**
 * Whether the repository at `root` git-ignores `directory`. For example, a dotfiles repository in the home directory
 * ignores every project under it, and must not be taken as their root.
 */
async function isIgnoredByRepository(root: string, directory: string): Promise<boolean> {
	if (directory === root) return false;
	const input = [`./${relativeRawPath(directory, root)}`];
	return (await new Git(root).raw(["check-ignore", "-z", "--stdin"], { input, accept: [1, 128] })) !== "";
}
