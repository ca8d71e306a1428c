/** Reminds the user, when pi starts, of work that earlier runs left unapplied. It loads no package unless there is some. */
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { OpenHost } from "../host/host.ts";
import { sessionsWithWorktree } from "../store/locations.ts";
import { surveyProject } from "../store/summaries.ts";
import { plural } from "../util/text.ts";

/** Only sessions with a worktree are looked at, so the size of the store does not matter. */
export function mentionWaitingWork(ctx: ExtensionContext): void {
	const { length } = surveyProject(ctx.cwd, [], sessionsWithWorktree()).summaries.filter(
		(one) => one.mayHaveWaitingWork,
	);
	if (length > 0)
		ctx.ui.notify(`${plural(length, "agent run")} left work that is not applied. /agents history shows it.`);
}

/** Gives their rows in the live view back to the runs of a reopened pi session whose work or question still waits. */
export async function restoreWaitingRows(
	ctx: ExtensionContext,
	sessionIds: string[],
	openHost: OpenHost,
): Promise<void> {
	for (const { sessionId, mayHaveWaitingWork, hasQuestion } of surveyProject(ctx.cwd, [], sessionIds).summaries) {
		if (mayHaveWaitingWork || hasQuestion) (await openHost(ctx)).runs.showStored(sessionId);
	}
}
