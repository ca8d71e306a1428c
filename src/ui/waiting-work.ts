/**
 * Reminds the user, when pi starts, of earlier runs that left unapplied changes or an unanswered question. No npm
 * package is loaded unless there is such a run.
 */
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { isRunActive } from "../domain/status.ts";
import type { GetOrCreateHost } from "../host/host.ts";
import { sessionsWithWorktree } from "../store/locations.ts";
import { type SessionSummary, summarizeProjectSessions } from "../store/summaries.ts";
import { listUnseenSessions } from "../store/unseen.ts";
import { importSerially } from "../util/lazy.ts";
import { pluralize } from "../util/text.ts";

/**
 * Tells the user, in one line, what this project's runs were left doing, and how many left changes that are not applied.
 * Only unseen sessions and those with a worktree are read, so the cost does not grow with the number of stored sessions.
 */
export async function notifyOfWaitingRuns(ctx: ExtensionContext): Promise<void> {
	const unseenIds = listUnseenSessions();
	const { summaries } = summarizeProjectSessions(ctx.cwd, [], [...new Set([...unseenIds, ...sessionsWithWorktree()])]);
	const unseen = summaries.filter(({ sessionId }) => unseenIds.includes(sessionId));
	const unapplied = summaries.filter((one) => one.mayHaveWaitingWork).length;
	if (unseen.length === 0) {
		if (unapplied > 0)
			ctx.ui.notify(`${pluralize(unapplied, "agent run")} left work that is not applied. /agents history shows it.`);
		return;
	}
	const kept = unseen.some(isRunActive) ? await importSerially(() => import("../store/kept.ts")) : undefined;
	const stateOf = (run: SessionSummary): string => {
		if (run.hasQuestion || (isRunActive(run) && kept?.readLiveState(run)?.questions.length))
			return "waiting for an answer";
		return isRunActive(run) ? "running" : run.status === "interrupted" ? run.status : "ended unseen";
	};
	const byState = Map.groupBy(unseen, stateOf);
	const counts = ["running", "ended unseen", "waiting for an answer", "interrupted"].flatMap((state) =>
		byState.has(state) ? `${byState.get(state)?.length} ${state}` : [],
	);
	if (unapplied > 0) counts.push(`${unapplied} not applied`);
	const resume = byState.has("interrupted") ? ", and g there resumes one" : "";
	ctx.ui.notify(`Agents: ${counts.join(", ")}. /agents lists them${resume}.`);
}

/**
 * When a pi session is reopened, puts its runs that have unapplied changes or an open question back in the live view.
 */
export async function restoreLiveViewRows(
	ctx: ExtensionContext,
	sessionIds: string[],
	openHost: GetOrCreateHost,
): Promise<void> {
	for (const { sessionId, mayHaveWaitingWork, hasQuestion } of summarizeProjectSessions(ctx.cwd, [], sessionIds)
		.summaries) {
		if (mayHaveWaitingWork || hasQuestion) (await openHost(ctx)).runs.showStored(sessionId);
	}
}
