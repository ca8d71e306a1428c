/**
 * Reminds the user, when pi starts, of earlier runs that left unapplied changes or an unanswered question. No npm
 * package is loaded unless there is such a run.
 */
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { GetOrCreateHost } from "../host/host.ts";
import { sessionsWithWorktree } from "../store/locations.ts";
import { summarizeProjectSessions } from "../store/summaries.ts";
import { pluralize } from "../util/text.ts";

/**
 * Tells the user how many of this project's runs left changes that are not applied. Only sessions with a worktree are
 * read, so the cost does not grow with the number of stored sessions.
 */
export function notifyOfUnappliedWork(ctx: ExtensionContext): void {
	const { length } = summarizeProjectSessions(ctx.cwd, [], sessionsWithWorktree()).summaries.filter(
		(one) => one.mayHaveWaitingWork,
	);
	if (length > 0)
		ctx.ui.notify(`${pluralize(length, "agent run")} left work that is not applied. /agents history shows it.`);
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
