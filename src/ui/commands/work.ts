/** `/agents diff`, `apply`, `undo` and `discard`. */
import type { Host } from "../../host/host.ts";
import { findSession } from "../../store/sessions.ts";
import { notify } from "../notify.ts";
import { applyAll, type Move, moveWork, showDiff } from "../work-dialogs.ts";

const USAGE: Record<Move | "diff", string> = {
	diff: "<handle>",
	apply: "<handle> [markers], or /agents apply all",
	undo: "<handle> [markers]",
	discard: "<handle>",
};

export async function workCommand(host: Host, action: Move | "diff", text: string): Promise<void> {
	const [name = "", ...rest] = text.split(/\s+/);
	const withMarkers = (action === "apply" || action === "undo") && name !== "all" && rest.join(" ") === "markers";
	if (name === "" || (rest.length > 0 && !withMarkers) || (name === "all" && action !== "apply"))
		throw new Error(`Usage: /agents ${action} ${USAGE[action]}`);
	if (name !== "all" && !host.runs.find(name) && !findSession(host.runs.resolve(name))) await host.history.catchUp();
	if (action === "diff") return showDiff(host, name);
	const outcome = await (name === "all" ? applyAll(host) : moveWork(host, action, name, withMarkers));
	if (outcome) notify(host, outcome);
}
