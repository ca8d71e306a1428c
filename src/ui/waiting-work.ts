/** The line at pi's start about work that an earlier session left unapplied. It loads no package. */
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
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
