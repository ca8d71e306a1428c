/** The session's runs as text, for the model and for a person without a terminal. */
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

/** @param unreadable A line for each run that has no view. */
export function listRuns(views: RunView[], unreadable: string[] = []): string {
	const shown = views.filter((view, index) => isActive(view) || index >= views.length - MAX_LISTED);
	const hidden =
		views.length > shown.length ? [`${plural(views.length - shown.length, "earlier run")} not shown.`] : [];
	return [...hidden, ...shown.map(describeRun), ...unreadable].join("\n") || "No subagent has run in this session.";
}
