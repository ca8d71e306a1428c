/** The workspace of a run that works in its session's own git worktree, apart from the user's checkout. */
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { resultNoteOf } from "../domain/note.ts";
import { effectiveSandboxOf } from "../domain/sandbox.ts";
import {
	type ArchivedWorktree,
	type EnclosingWorktree,
	type EnvVariableChanges,
	type GitTreeForRemoteMachine,
	type WorkspaceBriefing,
	type Worktree,
	worktreePromptOf,
} from "../domain/worktree.ts";
import { once } from "../util/lazy.ts";
import { isInside } from "../util/paths.ts";
import { onSignalProgress } from "../util/progress.ts";
import { joinFirstItems } from "../util/text.ts";
import { awaitBoth } from "../util/waiting.ts";
import { ChangeArchive } from "./archive/archive.ts";
import { OURS_MERGE_LABEL, THEIRS_MERGE_LABEL } from "./archive/merge.ts";
import { finishPacking } from "./archive/packing.ts";
import { rawToText, textToRaw } from "./git/raw-paths.ts";
import { ChangeRecorder } from "./recording/recorder.ts";
import type { WorkspaceRequest } from "./shared-checkout.ts";
import type { LiveRunRef, RunRef, Workspace, WorkspaceOutcome } from "./workspace.ts";
import { listConflictedFiles } from "./worktree/apply.ts";
import { hasChangesOrCommits, removeWorktreeAndTracker, saveAndSummarizeWorktree } from "./worktree/conclude.ts";
import { createWorktree, planWorktree, snapshotCheckout, type WorktreeLocation } from "./worktree/create.ts";
import { findEditableInstalls } from "./worktree/leaks.ts";
import { mergeCheckoutFiles } from "./worktree/merge-checkout.ts";
import { ensureArchivedTrees } from "./worktree/rebuild-trees.ts";
import { envChangesForWorktree, processEnvWithChanges, withoutGitVariables } from "./worktree/relocation.ts";
import { isWorktreeReady, pinWorktreeTrees, readWorktreeWork, saveWorktreeWork } from "./worktree/work.ts";

export function createWorktreeWorkspace(request: WorkspaceRequest, location: WorktreeLocation): Workspace {
	const { run, claimant, job, cwd } = request;
	const directory = { root: location.root, home: location.home };
	const recorder = once(() => new ChangeRecorder({ place: directory, claimant, watches: true, run }));
	return {
		concludesAfterExit: true,
		async prepare() {
			onSignalProgress(run.signal, () => run.report({ type: "activity" }));
			const earlier = run.facts.worktree && (await reopenWorktree(run.facts.worktree, job.project.cwd));
			// A nested run's worktree first targets its parent's worktree. When the top host resumes that session, the target
			// of the work becomes the user's own checkout.
			const existing = earlier && location.root === earlier.copy.home ? { ...earlier, root: location.root } : earlier;
			const worktree =
				existing && isWorktreeReady(existing) ? existing : await createOrRebuildWorktree(request, location, existing);
			run.report({ type: "work_changed", work: run.facts.work, worktree });
			const needsMerge = run.facts.work === "in conflict" || worktree.copy.verifyFailure !== undefined;
			const news = needsMerge ? await mergeCheckoutIntoWorktree(run, worktree) : undefined;
			// The run's working directory may be git-ignored, and so missing from the new worktree.
			mkdirSync(cwd, { recursive: true });
			// The child of a confined or remote run keeps the host's paths. It runs unconfined, and would otherwise find
			// its programs in folders that the agent can write. A sandbox gets the worktree's paths when it starts.
			const isLocal = !job.runOn && !effectiveSandboxOf(job.grant.limits);
			const variables = isLocal && job.isolation ? localVariablesOf(job.isolation) : withoutGitVariables();
			if (job.runOn) return { news, variables, needsSetup: true, shipment: await remoteFilesOf(run) };
			return {
				surroundings:
					`${worktreePromptOf({ path: location.path, originals: [location.root] })}\n${describeAbsentPaths(worktree)}`.trim(),
				news,
				variables,
				needsSetup: !worktree.copy.isSetUp,
			};
		},
		recorder: async () => recorder(),
		noteEdit: () => {},
		finishHousekeeping: finishPacking,
		async noteSetup() {
			const { worktree, work } = run.facts;
			if (!worktree?.copy) return;
			const { ignored = [] } = (await readWorktreeWork({ ...worktree, copy: worktree.copy })).worktree;
			// Ignored files that existed before this `setup` command are the agent's work, unless nothing but a failed
			// `setup` has run in this worktree.
			const madeByAgent = worktree.copy.isSetUp === false ? [] : (worktree.ignored ?? []);
			const madeBySetup = ignored.filter((path) => !madeByAgent.includes(path)).map(textToRaw);
			const carried = [...new Set([...worktree.copy.carried, ...madeBySetup])];
			const copy = { ...worktree.copy, carried, isSetUp: true, readyAt: Date.now() + 1 };
			run.report({ type: "work_changed", work, worktree: { ...worktree, ignored: madeByAgent, copy } });
		},
		async conclude() {
			await recorder().close();
			return concludeWorktreeRun(run, Date.now());
		},
	};
}

/**
 * The variables of an unconfined agent. A conda environment or a system's Python is not copied, so pip is told to refuse
 * to change one that is in use for the project: `pip install -e .` would point the user's imports at the worktree.
 */
function localVariablesOf(worktree: EnclosingWorktree): EnvVariableChanges {
	const changes = envChangesForWorktree(worktree);
	const environment = processEnvWithChanges(changes);
	const conda = environment.CONDA_PREFIX;
	const isShared = (conda && !isInside(conda, worktree.path)) || findEditableInstalls(worktree, environment).length > 0;
	return isShared ? { ...changes, PIP_REQUIRE_VIRTUALENV: "true" } : changes;
}

/**
 * Saves and summarizes the work of a call that ran in a worktree.
 *
 * @param endedAt When the call's last process exited, if this pi process observed that.
 */
export async function concludeWorktreeRun(run: RunRef, endedAt?: number): Promise<WorkspaceOutcome> {
	const { worktree, session, work } = run.facts;
	if (!worktree) return { files: [], notes: [], changes: { files: [] }, work };
	return saveAndSummarizeWorktree(run, await ensureArchivedTrees(worktree, session.project.cwd), endedAt);
}

/** The git tree of the worktree's files and the folder that holds its objects, for sending to a remote machine. */
async function remoteFilesOf({
	facts: { worktree, session },
}: LiveRunRef): Promise<GitTreeForRemoteMachine | undefined> {
	if (!worktree) return undefined;
	const { worktree: now, treeOnDisk = now.copy.tip } = await readWorktreeWork(
		await ensureArchivedTrees(worktree, session.project.cwd),
	);
	return { tree: treeOnDisk, objects: join(ChangeArchive.forCheckout(now.copy.home).directory, "objects") };
}

/**
 * Reopens the worktree of a resumed session. If most of its files were deleted since the last call, the worktree is
 * returned as not ready, so that the caller creates it again.
 */
async function reopenWorktree(stored: Worktree, projectCwd: string): Promise<ArchivedWorktree> {
	const worktree = await ensureArchivedTrees(stored, projectCwd);
	const now = (await readWorktreeWork(worktree, { isIdle: true })).worktree;
	return isWorktreeReady(now) ? worktree : now;
}

/**
 * Creates the worktree on disk. `lost` is the session's earlier worktree, whose folder is missing or incomplete: if
 * that worktree held any work, it is rebuilt with the work.
 */
async function createOrRebuildWorktree(
	{ run, handle, job }: WorkspaceRequest,
	location: WorktreeLocation,
	lost?: ArchivedWorktree,
): Promise<ArchivedWorktree> {
	const { sessionId, signal } = run;
	const kept = lost && hasChangesOrCommits(lost) ? lost : undefined;
	if (lost && !kept) await removeWorktreeAndTracker(lost);
	const source = await snapshotCheckout(location, signal);
	const planned = kept
		? { ...kept, copy: { ...kept.copy, readyAt: undefined } }
		: await planWorktree(location, source, { handle, sessionId });
	run.report({ type: "work_changed", work: kept && run.facts.work, worktree: planned });
	const [{ worktree, problems }] = await awaitBoth(
		createWorktree(planned, source, !kept, signal, !job.runOn),
		pinWorktreeTrees(planned, sessionId),
	);
	for (const text of [...problems, describeAbsentPaths(worktree)])
		run.report({ type: "note", note: resultNoteOf(text) });
	return { ...worktree, copy: { ...worktree.copy, isSetUp: job.setup && !job.runOn ? false : undefined } };
}

/**
 * For a session that is resumed after `apply` hit a conflict or a failing check: merges the user's current files into the worktree, and
 * resolves with the message that tells the agent what to resolve.
 */
async function mergeCheckoutIntoWorktree(
	run: LiveRunRef,
	before: ArchivedWorktree,
): Promise<WorkspaceBriefing["news"]> {
	const { sessionId, signal } = run;
	const saved = await saveWorktreeWork(before, { sessionId, message: "Work before the merge" });
	// Save `hadMarkers` before merging. Otherwise a host killed during the merge would leave conflict markers in the
	// worktree that no later `apply` checks for.
	const marked = { ...saved.worktree, copy: { ...saved.worktree.copy, hadMarkers: true } };
	run.report({ type: "work_changed", work: "in conflict", worktree: marked });
	const { worktree, conflicts } = await mergeCheckoutFiles(marked, signal);
	await pinWorktreeTrees(worktree, sessionId);
	run.report({ type: "work_changed", work: "not applied", worktree });
	const failure = before.copy.verifyFailure && `\n\nTogether with the user's files: ${before.copy.verifyFailure}`;
	return describeMerge(conflicts, await listConflictedFiles(worktree)) + (failure ?? "");
}

/**
 * The message that names the checkout's git-ignored paths that the worktree lacks. Empty if the worktree lacks none.
 */
function describeAbsentPaths({ copy }: ArchivedWorktree): string {
	if (copy.absent.length === 0) return "";
	const names = joinFirstItems(copy.absent.map(rawToText), 10);
	return `The worktree lacks these ignored paths: ${names}. Those that a .worktreeinclude file in the checkout lists are copied.`;
}

/** The message that tells a resumed agent that the user's files were merged into its worktree, and what conflicts. */
function describeMerge(conflicts: string[], unresolved: string[]): string {
	const files = [...new Set([...conflicts, ...unresolved])];
	const merged = "Your changes could not be applied, so the user's present files have been merged into your worktree.";
	if (files.length === 0) return `${merged} No conflict is left.`;
	return (
		`${merged} These conflict: ${joinFirstItems(files, 50)}. The user's lines follow "<<<<<<< ${OURS_MERGE_LABEL}", and yours end at ` +
		`">>>>>>> ${THEIRS_MERGE_LABEL}". Where one side deleted a file, the other's is there. A version that could not be merged is ` +
		`beside its file, named with ~${THEIRS_MERGE_LABEL} or ~${OURS_MERGE_LABEL}. Where the user has an ignored file of the same name, yours needs another. Resolve each, keeping what both sides meant, and remove the ` +
		"markers and those extra files."
	);
}
