/** Formats the runs of the host's session as a plain-text list, for the model and for a user without a terminal UI. */
import { isActive } from "../domain/status.ts";
import { doingNow, elapsedMs, type RunView, sessionCostUsd, workLabels } from "../domain/view.ts";
import { clock, dollars, plural } from "../util/text.ts";

const MAX_LISTED = 100;

export function describeRun(view: RunView): string {
	const time = clock(elapsedMs(view));
	const facts = [view.status, time, dollars(sessionCostUsd(view)), ...workLabels(view)];
	const now = view.status === "running" || view.elsewhere ? `; now: ${doingNow(view)}` : "";
	return `${view.handle} (${facts.join(", ")}): ${view.description}${now} [${view.sessionId}]`;
}

/**
 * Formats one line for each active run and each of the latest runs.
 *
 * @param unreadable Lines to append, one for each run whose record cannot be read.
 */
export function listRuns(views: RunView[], unreadable: string[] = []): string {
	const shown = views.filter((view, index) => isActive(view) || index >= views.length - MAX_LISTED);
	const hidden =
		views.length > shown.length ? [`${plural(views.length - shown.length, "earlier run")} not shown.`] : [];
	return [...hidden, ...shown.map(describeRun), ...unreadable].join("\n") || "No subagent has run in this session.";
}
