/** Formats the runs of the host's session as a plain-text list, for the model and for a user without a terminal UI. */
import { isRunActive } from "../domain/status.ts";
import { currentActivityOf, elapsedMs, type RunView, sessionCostUsd, workStateLabels } from "../domain/view.ts";
import { formatDollars, formatMinutesSeconds, pluralize } from "../util/text.ts";

const MAX_LISTED = 100;

export function formatRunLine(view: RunView): string {
	const time = formatMinutesSeconds(elapsedMs(view));
	const facts = [
		view.status,
		...(view.kept === "detached" ? [view.kept] : []),
		time,
		formatDollars(sessionCostUsd(view)),
		...workStateLabels(view),
	];
	const now = view.status === "running" || view.elsewhere || view.waitingFor ? `; now: ${currentActivityOf(view)}` : "";
	return `${view.handle} (${facts.join(", ")}): ${view.description}${now} [${view.sessionId}]`;
}

/**
 * Formats one line for each active run and each of the latest runs.
 *
 * @param unreadable Lines to append, one for each run whose record cannot be read.
 */
export function formatRunList(views: RunView[], unreadable: string[] = []): string {
	const shown = views.filter((view, index) => isRunActive(view) || index >= views.length - MAX_LISTED);
	const hidden =
		views.length > shown.length ? [`${pluralize(views.length - shown.length, "earlier run")} not shown.`] : [];
	return [...hidden, ...shown.map(formatRunLine), ...unreadable].join("\n") || "No subagent has run in this session.";
}
