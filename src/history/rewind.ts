/** Undoes the changes of one call when the user leaves its branch of the conversation, and restores exactly those later. */
import { z } from "zod";
import type { NextStepAdvice } from "../domain/advice.ts";
import { ChangeArchive } from "../workspace/archive/archive.ts";
import { selectAllBut, selectWhere, type WorkSelection } from "../workspace/recording/split.ts";
import type { SessionWork } from "../workspace/session-work.ts";
import { appliedTreeOf } from "../workspace/worktree/work.ts";
import { applySelectedWork, undoSelectedWork } from "./work-actions.ts";
import { type WorkRequester, withLockedWork, workRequestFor } from "./work-request.ts";

/** What a rewind took out of the user's files. It is stored in the host's session. */
export const rewoundChangesSchema = z.object({
	stepIds: z.array(z.string()),
	/** For a session with a worktree, the archive's git tree with the work that was applied before the rewind. */
	appliedTree: z
		.string()
		.regex(/^[0-9a-f]{40}$/)
		.optional(),
});
export type RewoundChanges = z.infer<typeof rewoundChangesSchema>;

/** Selects what a session recorded or applied from the start of one call until the start of its next. */
export const selectCallPeriod = (from: number, until: number): WorkSelection =>
	selectWhere((_path, { step }) => step !== undefined && step.at >= from && step.at < until);

/** Resolves with what was undone, or with undefined if nothing of `period` is in the files. */
export async function rewindCall(
	requester: WorkRequester,
	reference: string,
	period: WorkSelection,
	advice: NextStepAdvice,
): Promise<RewoundChanges | undefined> {
	const request = await workRequestFor(requester, "undo", reference);
	return withLockedWork(request, async (locked) => {
		const { work } = locked;
		await work.steps.select("undo", period);
		if (!work.hasAnythingToUndo()) return undefined;
		const changes = {
			stepIds: work.steps.present().flatMap(({ steps }) => steps.map(({ id }) => id)),
			appliedTree: work.worktree && appliedTreeOf(work.worktree),
		};
		await undoSelectedWork(request, locked, { advice });
		return changes;
	});
}

/** @param skipped The files to leave out, because they conflict. */
export async function restoreCall(
	requester: WorkRequester,
	reference: string,
	changes: RewoundChanges,
	advice: NextStepAdvice,
	skipped: string[],
): Promise<string> {
	const request = await workRequestFor(requester, "apply", reference);
	return withLockedWork(request, async (locked) => {
		await locked.work.steps.select("apply", selectAllBut(await selectRewoundChanges(locked.work, changes), skipped));
		return applySelectedWork(request, locked, { advice });
	});
}

async function selectRewoundChanges(
	{ worktree }: SessionWork,
	{ stepIds, appliedTree }: RewoundChanges,
): Promise<WorkSelection> {
	const ofSteps = selectWhere((_path, { step }) => step !== undefined && stepIds.includes(step.id));
	if (!worktree || !appliedTree) return ofSteps;
	const missing = await ChangeArchive.forCheckout(worktree.copy.home).diffTrees(appliedTreeOf(worktree), appliedTree);
	const byPath = new Map(missing.map((change) => [change.path, change]));
	return {
		...ofSteps,
		partOf: (change, origin) => (origin.step ? ofSteps.partOf(change, origin) : byPath.get(change.path)),
	};
}
