/** Summarizes what one call changed in the user's checkout: the list of files, the patch, and the warnings. */
import { resolve } from "node:path";
import { UNRECORDED_CHANGES_NOTE_TOPIC } from "../../domain/changes.ts";
import { resultNoteOf } from "../../domain/note.ts";
import { logDebugError } from "../../util/debug.ts";
import { isInside, realPath } from "../../util/paths.ts";
import { errorMessage, joinFirstItems, pluralize } from "../../util/text.ts";
import { listChangesWithPatch } from "../archive/patch.ts";
import { warnIfArchiveIsLarge } from "../archive/size.ts";
import type { RunRef, WorkspaceOutcome } from "../workspace.ts";
import {
	changeSetsOfSteps,
	filterSteps,
	readStepHistories,
	type StepHistory,
	undoableStepsOf,
	workStateOfSteps,
} from "./history.ts";
import { HEAD_REF, listCommitsSince } from "./refs.ts";
import { endOpenSteps } from "./timeline.ts";
import { displayPathsOfSteps, warningsAboutSteps, warnOfUnattributedChanges } from "./warnings.ts";

export interface StepsAtCallEnd {
	/** The recorded steps of all the session's calls. */
	all: StepHistory[];
	/** The recorded steps of the session's latest call only. */
	latest: StepHistory[];
	/** Messages for the result about steps that could not be recorded. */
	problems: string[];
}

/**
 * Ends the steps that a call left open, and reads the session's recorded steps from the journal.
 *
 * @param endedAt When the call's last process exited, if this pi process observed that.
 */
export async function endAndReadSteps(
	{ sessionId, facts }: RunRef,
	endedAt: number | undefined,
): Promise<StepsAtCallEnd> {
	const problems = await endOpenSteps(sessionId, endedAt).then(
		() => [],
		(error: unknown) => {
			logDebugError("ending open steps", error);
			return [`What its last command changed was not recorded, and cannot be undone: ${errorMessage(error)}.`];
		},
	);
	const all = readStepHistories(facts.places ?? [], sessionId);
	return { all, latest: filterSteps(all, ({ at }) => at >= facts.calledAt), problems };
}

/** Names the commits that were made in the checkout during a call, if HEAD moved while one of its commands ran. */
async function describeCommitsMade(latest: StepHistory[], calledAt: number): Promise<string[]> {
	const moved = filterSteps(latest, (step) => step.kind === "own" && step.moved?.includes(HEAD_REF) === true);
	const commits = (await Promise.all(moved.map(({ timeline }) => listCommitsSince(timeline.root, calledAt)))).flat();
	return commits.length > 0
		? [
				`It made ${pluralize(commits.length, "commit")} in the checkout, unless you did meanwhile: ${joinFirstItems(commits, 5)}`,
			]
		: [];
}

export async function summarizeRecordedChanges(run: RunRef, endedAt?: number): Promise<WorkspaceOutcome> {
	const { sessionId, facts, fileStem } = run;
	const base = facts.filesBase;
	const { all, latest, problems } = await endAndReadSteps(run, endedAt);
	const own = undoableStepsOf(latest);
	const sets = changeSetsOfSteps(own, base);
	const [{ files, patch }, sizeWarnings] = await Promise.all([
		listChangesWithPatch(sets, fileStem),
		sets[0] ? warnIfArchiveIsLarge(sets[0].archive) : [],
	]);

	const isInProject = (file: string): boolean => {
		const path = realPath(resolve(base, file));
		return (facts.places ?? []).some(({ root }) => isInside(path, root)) && !/[/\\]\.git[/\\]/.test(path);
	};
	const outside = facts.files.filter((file) => !isInProject(file));
	const hasEarlier =
		changeSetsOfSteps(undoableStepsOf(filterSteps(all, ({ at }) => at < facts.calledAt)), base).length > 0;
	const ofKind = (kind: string): StepHistory[] => filterSteps(latest, (step) => step.kind === kind);
	const gaps = [
		...problems,
		...(outside.length > 0
			? [`Edited but not recorded, being outside the project: ${joinFirstItems(outside, 10)}.`]
			: []),
		...(await warnOfUnattributedChanges(ofKind("late"), "changed after it was killed", base, `${fileStem}-late.patch`)),
	];
	const whileWatched = "changed while its subagent ran commands in a worktree";
	const watched = (isWithHost: boolean): StepHistory[] =>
		filterSteps(ofKind("watched"), ({ withHost = false }) => withHost === isWithHost);
	const whileHostRan = "changed while a command of the host or the user was running too";
	const notes = [
		...(await describeCommitsMade(latest, facts.calledAt)),
		...warningsAboutSteps(latest, sessionId, base),
		...(await warnOfUnattributedChanges(watched(false), whileWatched, base, `${fileStem}-original.patch`)),
		...(await warnOfUnattributedChanges(watched(true), whileHostRan, base, `${fileStem}-host.patch`)),
		...(patch && hasEarlier ? ["Its earlier calls changed files too. diff and undo cover all of them."] : []),
		...sizeWarnings,
	];
	return {
		files: [
			...new Set([
				...files.map(({ path }) => path),
				...displayPathsOfSteps(own, base, (step) => step.unrecorded ?? []),
				...outside,
			]),
		],
		notes: [
			...notes.map((text) => resultNoteOf(text)),
			...gaps.map((text) => resultNoteOf(text, `${UNRECORDED_CHANGES_NOTE_TOPIC} ${text}`)),
		],
		changes: { files, patch },
		work: workStateOfSteps(all),
	};
}
