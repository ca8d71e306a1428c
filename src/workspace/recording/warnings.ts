/**
 * Builds the warnings that a call's result gives about its recorded steps, such as unrecorded files and moved branches.
 */
import { joinFirstItems, pluralize } from "../../util/text.ts";
import { writePatch } from "../archive/patch.ts";
import { changeSetsOfSteps, createPathFormatter, filterSteps, type StepHistory } from "./history.ts";
import { isClaimantInSession, isUndoableStep, type JournalStep, movesOfStep } from "./journal.ts";
import { DEFAULT_SCAN_LIMITS } from "./timeline.ts";
import type { UndoScope } from "./undo-scope.ts";

const NAMES_SHOWN = 10;

/**
 * Collects the paths that `pathsOf` picks from each step, without duplicates, formatted for display relative to `base`.
 */
export function displayPathsOfSteps(
	histories: StepHistory[],
	base: string,
	pathsOf: (step: JournalStep) => string[],
): string[] {
	return [
		...new Set(
			histories.flatMap(({ timeline, steps }) => steps.flatMap(pathsOf).map(createPathFormatter(timeline.root, base))),
		),
	];
}

const changedPaths = ({ changes }: JournalStep): string[] => changes.map(({ path }) => path);

/**
 * Finds the files that changed while a command of an unrelated run was also running, so that either run may have
 * changed them. `others` names those other runs.
 */
export function findAmbiguousChanges(
	histories: StepHistory[],
	sessionId: string,
	base: string,
): { files: string[]; others: string[] } {
	const othersOf = ({ claimants }: JournalStep): string[] => {
		const ownHost = claimants.find((claimant) => isClaimantInSession(claimant, sessionId))?.host;
		const others = claimants.filter((claimant) => !isClaimantInSession(claimant, sessionId));
		return others.map(({ name, host, lineage }) => (host === ownHost ? name : `the session ${lineage.at(-1)}`));
	};
	const shared = filterSteps(
		histories,
		(step) => isUndoableStep(step) && step.changes.length > 0 && othersOf(step).length > 0,
	);
	return {
		files: displayPathsOfSteps(shared, base, changedPaths),
		others: [...new Set(shared.flatMap(({ steps }) => steps.flatMap(othersOf)))],
	};
}

function warnOfDestroyedFiles(histories: StepHistory[], base: string): string[] {
	const gone = displayPathsOfSteps(histories, base, ({ lost = [] }) =>
		lost.filter(({ isGone }) => isGone).map(({ path }) => path),
	);
	const text = `These unrecorded files went away during the run, or most of their content did, and undo cannot restore them: ${joinFirstItems(gone, NAMES_SHOWN)}`;
	return gone.length > 0 ? [text] : [];
}

/** Names the files that an undo leaves as they are, and says why. `all` has the session's steps of every kind. */
export function warningsAboutUndoScope(scopes: UndoScope[], all: StepHistory[], base: string): string[] {
	const line = (text: string, paths: string[]): string[] =>
		paths.length > 0 ? [`${text}: ${joinFirstItems(paths, 100)}`] : [];
	const pathsOf = (pick: (scope: UndoScope) => string[]): string[] =>
		scopes.flatMap((scope) => pick(scope).map(createPathFormatter(scope.timeline.root, base)));
	return [
		...line(
			"Left in place, since they may hold the only copy of something that the run did not make",
			pathsOf(({ kept }) => kept),
		),
		...line(
			"Their earlier versions go beside them",
			pathsOf(({ copies }) => copies.map(({ path }) => path)),
		),
		...warnOfDestroyedFiles(scopes, base),
		...line(
			"Left in place, since you or the host may have changed them",
			displayPathsOfSteps(
				filterSteps(all, (step) => !isUndoableStep(step)),
				base,
				changedPaths,
			),
		),
		...line(
			"Already reverted, and apply leaves them out",
			pathsOf(({ reverted }) => reverted),
		),
	];
}

export function warningsAboutSteps(histories: StepHistory[], sessionId: string, base: string): string[] {
	const { files, others } = findAmbiguousChanges(histories, sessionId, base);
	const unrecorded = displayPathsOfSteps(histories, base, (step) => step.unrecorded ?? []);
	const moved = [...new Set(histories.flatMap(({ steps }) => steps.flatMap((step) => step.moved ?? [])))];
	const carried = displayPathsOfSteps(histories, base, (step) => movesOfStep(step).map(({ from }) => from));
	const arrived = displayPathsOfSteps(histories, base, (step) => step.arrived ?? []);
	return [
		arrived.length > 0 &&
			`It moved these in from unrecorded paths, so undo leaves them: ${joinFirstItems(arrived, NAMES_SHOWN)}`,
		...warnOfDestroyedFiles(histories, base),
		carried.length > 0 && `It moved these ignored paths: ${joinFirstItems(carried, NAMES_SHOWN)}`,
		files.length > 0 &&
			`In doubt: ${joinFirstItems(others, 5)} had a command running at the same time, and may be what changed ${joinFirstItems(files, NAMES_SHOWN)}.`,
		unrecorded.length > 0 &&
			`Changed but not recorded, being unreadable, over ${DEFAULT_SCAN_LIMITS.fileBytes / 1e6} MB or git's own: ${joinFirstItems(unrecorded, NAMES_SHOWN)}.`,
		moved.length > 0 &&
			`Warning: ${joinFirstItems(moved, NAMES_SHOWN)} moved in the checkout while its commands ran. undo restores only files; see git reflog.`,
	].filter((text) => text !== false);
}

/**
 * Warns about changes that may be the user's and not the run's, which `undo` therefore leaves alone. Also writes the
 * changes to the file `patch`, so that the user can revert them with `git apply -R`.
 */
export async function warnOfUnattributedChanges(
	histories: StepHistory[],
	when: string,
	base: string,
	patch: string,
): Promise<string[]> {
	const sets = changeSetsOfSteps(histories, base);
	const files = [
		...new Set(sets.flatMap(({ layers, displayPathOf }) => layers.flat().map(({ path }) => displayPathOf(path)))),
	];
	if (files.length === 0) return [];
	await writePatch(sets, patch, "all");
	return [
		`Warning: ${pluralize(files.length, "file")} ${when}, by the run or by someone else. ` +
			`git apply -R ${patch} takes that back: ${joinFirstItems(files, NAMES_SHOWN)}`,
	];
}
