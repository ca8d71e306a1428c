/** The `/agents diff`, `apply`, `undo` and `discard` commands, which act on the file changes that a run made. */
import type { Host } from "../../host/host.ts";
import { findStoredSession } from "../../store/sessions.ts";
import { notifyUser } from "../notify.ts";
import { type ApplyUndoOrDiscard, applyAllWaitingWork, applyUndoOrDiscardWork, showRunDiff } from "../work-dialogs.ts";

const USAGE: Record<ApplyUndoOrDiscard | "diff", string> = {
	diff: "<handle>",
	apply: "<handle> [markers], or /agents apply all",
	undo: "<handle> [markers]",
	discard: "<handle>",
};

export async function handleRunChangesCommand(
	host: Host,
	action: ApplyUndoOrDiscard | "diff",
	text: string,
): Promise<void> {
	const [name = "", ...rest] = text.split(/\s+/);
	const withMarkers = (action === "apply" || action === "undo") && name !== "all" && rest.join(" ") === "markers";
	if (name === "" || (rest.length > 0 && !withMarkers) || (name === "all" && action !== "apply"))
		throw new Error(`Usage: /agents ${action} ${USAGE[action]}`);
	if (name !== "all" && !host.runs.find(name) && !findStoredSession(host.runs.resolve(name)))
		await host.history.adoptOrphansAndListWaiting();
	if (action === "diff") return showRunDiff(host, name);
	const outcome = await (name === "all"
		? applyAllWaitingWork(host)
		: applyUndoOrDiscardWork(host, action, name, withMarkers));
	if (outcome) notifyUser(host, outcome);
}
