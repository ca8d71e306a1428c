/** Derives a run's view, which lists and the live view display, from the run's state. */
import { formatReceipt } from "../domain/receipt.ts";
import type { RunView, SessionIdentity } from "../domain/view.ts";
import { oneLine } from "../util/text.ts";
import { type RunState, runStatusOf } from "./state.ts";

/**
 * Builds the read-only view of a run from its state.
 *
 * @param holder For a state that was read from disk, describes the process that is running the session, if any is.
 */
export function runViewOf(identity: SessionIdentity, { facts, progress }: RunState, holder?: string): RunView {
	const { endedAt } = facts;
	const common = {
		...identity,
		agent: facts.session.agent,
		description: facts.description,
		status: runStatusOf(facts),
		calledAt: facts.calledAt,
		startedAt: facts.leftQueueAt ?? facts.calledAt,
		turns: facts.tally.turns,
		costUsd: facts.tally.usage.cost.total,
		earlierCostUsd: facts.earlier.usage.cost.total,
		receipt: facts.receipt && formatReceipt(facts.receipt, facts.tally.usage.totalTokens),
		files: facts.files,
		hasWorktree: facts.worktree !== undefined,
	};
	if (endedAt !== undefined) {
		const activity = oneLine(facts.ending?.cause ?? facts.output, 120);
		const { work, isDismissed } = facts;
		return { ...common, endedAt, activity, lastActivityAt: endedAt, background: false, work, isDismissed };
	}
	const { background, lastActivityAt, waitingFor, draft } = progress;
	const activity = holder ? `running ${holder}` : progress.activity;
	const kept = facts.kept && !holder ? (facts.kept.deadline === undefined ? "attached" : "detached") : undefined;
	return {
		...common,
		kept,
		elsewhere: holder,
		activity,
		lastActivityAt,
		background,
		waitingFor,
		draft: draft || undefined,
	};
}
