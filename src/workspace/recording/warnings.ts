/** What a result has to say about a call's steps, besides the list of its changes. */
import { plural, someOf } from "../../util/text.ts";
import { writePatch } from "../archive/patch.ts";
import { changeSetsOf, type History, namer, only } from "./history.ts";
import { isOfSession, isUndoable, type Step } from "./journal.ts";
import { LIMITS } from "./timeline.ts";

const NAMES_SHOWN = 10;

export function namesIn(histories: History[], base: string, pathsOf: (step: Step) => string[]): string[] {
	return [
		...new Set(histories.flatMap(({ timeline, steps }) => steps.flatMap(pathsOf).map(namer(timeline.root, base)))),
	];
}

const changedPaths = ({ changes }: Step): string[] => changes.map(({ path }) => path);

/** The files that another run, and not one under this session, may have changed in its place. */
export function doubts(histories: History[], sessionId: string, base: string): { files: string[]; others: string[] } {
	const othersOf = ({ claimants }: Step): string[] => {
		const ownHost = claimants.find((claimant) => isOfSession(claimant, sessionId))?.host;
		const others = claimants.filter((claimant) => !isOfSession(claimant, sessionId));
		return others.map(({ name, host, lineage }) => (host === ownHost ? name : `the session ${lineage.at(-1)}`));
	};
	const shared = only(histories, (step) => isUndoable(step) && step.changes.length > 0 && othersOf(step).length > 0);
	return {
		files: namesIn(shared, base, changedPaths),
		others: [...new Set(shared.flatMap(({ steps }) => steps.flatMap(othersOf)))],
	};
}

export function warningsAbout(histories: History[], sessionId: string, base: string): string[] {
	const { files, others } = doubts(histories, sessionId, base);
	const unrecorded = namesIn(histories, base, (step) => step.unrecorded ?? []);
	const moved = [...new Set(histories.flatMap(({ steps }) => steps.flatMap((step) => step.moved ?? [])))];
	const carried = namesIn(histories, base, (step) => (step.carried ?? []).map(({ from }) => from));
	return [
		carried.length > 0 && `It moved these ignored paths: ${someOf(carried, NAMES_SHOWN)}`,
		files.length > 0 &&
			`In doubt: ${someOf(others, 5)} had a command running at the same time, and may be what changed ${someOf(files, NAMES_SHOWN)}.`,
		unrecorded.length > 0 &&
			`Changed but not recorded, being unreadable, over ${LIMITS.fileBytes / 1e6} MB or git's own: ${someOf(unrecorded, NAMES_SHOWN)}.`,
		moved.length > 0 &&
			`Warning: ${someOf(moved, NAMES_SHOWN)} moved in the checkout while its commands ran. undo restores only files; see git reflog.`,
	].filter((text) => text !== false);
}

/** For changes that may well be the user's, and that undo leaves alone. Their patch has the bytes to go back to. */
export async function warnOfUncertain(
	histories: History[],
	when: string,
	base: string,
	patch: string,
): Promise<string[]> {
	const sets = changeSetsOf(histories, base);
	const files = [...new Set(sets.flatMap(({ layers, nameOf }) => layers.flat().map(({ path }) => nameOf(path))))];
	if (files.length === 0) return [];
	await writePatch(sets, patch, "all");
	return [
		`Warning: ${plural(files.length, "file")} ${when}, by the run or by someone else. ` +
			`git apply -R ${patch} takes that back: ${someOf(files, NAMES_SHOWN)}`,
	];
}
