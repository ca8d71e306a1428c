/** A review of a run's changes: what it shows, how the user's decisions are carried out, and what the agent is told. */
import type { NextStepAdvice } from "../domain/advice.ts";
import { isAwaitingApply } from "../domain/changes.ts";
import { truncateText } from "../util/text.ts";
import { archiveVersionWithHunks, diffIntoHunks, type FileDiff } from "../workspace/archive/hunks.ts";
import { type ChosenEdit, type FileEdit, listFileEdits, selectFileEdits } from "../workspace/file-edits.ts";
import { rawToText } from "../workspace/git/raw-paths.ts";
import { applySelectedWork, undoSelectedWork } from "./work-actions.ts";
import { readWork, type WorkRequester, withLockedWork, workRequestFor } from "./work-request.ts";

const QUOTED_LINES = 20;
const DROPS_LISTED = 100;

/** One file of a review, with the user's decisions. `isKept` and `notes` have an entry for each hunk. */
export interface ReviewedFile extends FileDiff {
	edit: FileEdit;
	added: number;
	removed: number;
	/** Whether the file's hunks count as kept when the review opens. */
	startsKept: boolean;
	isKept: boolean[];
	notes: string[];
	/** Set once the user's files follow the decisions on this file. */
	isCarriedOut?: boolean;
}

export interface Review {
	/** The run's handle or session ID. */
	name: string;
	files: ReviewedFile[];
	hasWorktree: boolean;
	/** True while the run is going, when its changes can only be read. */
	isReadOnly: boolean;
}

/** Reads a run's changes. Those in the user's files start as kept, and so does work that waits in a worktree. */
export async function openReview(requester: WorkRequester, reference: string): Promise<Review> {
	const { work, facts } = await readWork(await workRequestFor(requester, "review", reference));
	const files: ReviewedFile[] = [];
	const isWaiting = work.worktree !== undefined && (facts.endedAt === undefined || isAwaitingApply(facts.work));
	for (const edits of Map.groupBy(await listFileEdits(work), ({ archive }) => archive.directory).values()) {
		const diffs = edits[0]
			? await diffIntoHunks(
					edits[0].archive,
					edits.map(({ change }) => change),
				)
			: [];
		for (const [index, edit] of edits.entries()) {
			const { lines = [], hunks = [] } = diffs[index] ?? {};
			const count = (kind: string): number => lines.filter((line) => line.kind === kind).length;
			const startsKept = edit.isApplied || (isWaiting && edit.stepIds.length === 0);
			const decisions = { startsKept, isKept: hunks.map(() => startsKept), notes: hunks.map(() => "") };
			files.push({ edit, lines, hunks, added: count("added"), removed: count("removed"), ...decisions });
		}
	}
	return { name: reference, files, hasWorktree: work.worktree !== undefined, isReadOnly: facts.endedAt === undefined };
}

/**
 * Applies the kept hunks that are not in the user's files, and then undoes the dropped hunks that are. `report` gets the
 * reply of each as it is done, since the second can still be refused.
 *
 * @param skipped The files to leave as they are, because they conflict.
 */
export async function carryOutReview(
	requester: WorkRequester,
	{ name, files }: Review,
	advice: NextStepAdvice,
	report: (reply: string) => void,
	skipped: string[] = [],
): Promise<void> {
	const request = await workRequestFor(requester, "review", name);
	await withLockedWork(request, async (locked) => {
		const keyOf = ({ root, change, isApplied, stepIds }: FileEdit): string =>
			JSON.stringify([root, change, isApplied, stepIds]);
		const present = new Set((await listFileEdits(locked.work)).map(keyOf));
		const open = files.filter(
			({ edit, isKept, isCarriedOut }) =>
				!isCarriedOut && isKept.includes(!edit.isApplied) && !skipped.includes(rawToText(edit.change.path)),
		);
		const stale = open.find(({ edit }) => !present.has(keyOf(edit)));
		if (stale)
			throw new Error(`Its changes to ${stale.edit.name} are no longer those that you reviewed. Review it again.`);
		for (const action of ["apply", "undo"] as const) {
			const taken = open.filter(({ edit }) => edit.isApplied === (action === "undo"));
			if (taken.length === 0) continue;
			const chosen: ChosenEdit[] = [];
			for (const file of taken) chosen.push(await chosenPartOf(file));
			// Taking every file is the whole action, which also covers empty folders and moved ignored files.
			const isWhole =
				chosen.length === files.length &&
				chosen.length === present.size &&
				chosen.every(({ keptVersion }) => !keptVersion);
			await locked.work.steps.select(action, isWhole ? undefined : selectFileEdits(chosen));
			report(await (action === "undo" ? undoSelectedWork : applySelectedWork)(request, locked, { advice }));
			for (const file of taken) file.isCarriedOut = true;
		}
	});
}

async function chosenPartOf({ edit, hunks, isKept }: ReviewedFile): Promise<ChosenEdit> {
	const { path, before, after } = edit.change;
	if (!before || !after || new Set(isKept).size === 1) return { edit };
	return { edit, keptVersion: await archiveVersionWithHunks(edit.archive, { path, before, after }, hunks, isKept) };
}

/** The task that resumes the agent with the review's notes and with what was dropped. Undefined if there is no note. */
export function feedbackOfReview({ files, hasWorktree }: Review): string | undefined {
	const notes = files.flatMap((file) =>
		file.notes.flatMap((note, index) =>
			note ? `${describeHunk(file, index)}\nNote${file.isKept[index] ? "" : " (this was dropped)"}: ${note}` : [],
		),
	);
	if (notes.length === 0) return undefined;
	const drops = files.flatMap((file) =>
		!file.isKept.includes(true) && files.every((other) => other === file || other.edit.name !== file.edit.name)
			? `${file.edit.name}: all your changes`
			: file.isKept.flatMap((isKept, index) => (isKept ? [] : describeHunk(file, index))),
	);
	const isCarriedOut = files.every(
		({ edit, isKept, isCarriedOut }) => isCarriedOut || !edit.isApplied || !isKept.includes(false),
	);
	const where =
		hasWorktree || !isCarriedOut
			? "Take out those that are still in your files, unless a note asks for them to be reworked."
			: "They have been taken out of the files. Do not make them again unless a note asks for it.";
	const more = drops.length > DROPS_LISTED ? [`And ${drops.length - DROPS_LISTED} more.`] : [];
	const dropped =
		drops.length > 0 ? [`The user dropped these changes. ${where}`, ...drops.slice(0, DROPS_LISTED), ...more] : [];
	return ["The user has reviewed your changes. Address each note.", ...notes, ...dropped].join("\n\n");
}

/** Quotes a hunk under its file's name and line number. */
function describeHunk({ edit, lines, hunks }: ReviewedFile, index: number): string {
	const first = hunks[index]?.firstLine ?? 0;
	const own = lines.slice(first, first + QUOTED_LINES + 1).filter(({ hunk }) => hunk === index);
	const quoted = own
		.slice(0, QUOTED_LINES)
		.map(({ kind, text }) => `${kind === "added" ? "+" : kind === "removed" ? "-" : " "}${truncateText(text, 200)}`);
	return [
		`${edit.name}:${(hunks[index]?.after[0] ?? 0) + 1}`,
		...quoted,
		...(own.length > QUOTED_LINES ? ["…"] : []),
	].join("\n");
}
