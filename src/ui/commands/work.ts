/** The `/agents` commands that act on the file changes of a run: `diff`, `review`, `apply`, `undo`, `discard` and `commit`. */
import type { Host } from "../../host/host.ts";
import { findStoredSession } from "../../store/sessions.ts";
import { importSerially } from "../../util/lazy.ts";
import { notifyUser } from "../notify.ts";
import { applyAllWaitingWork, applyUndoOrDiscardWork, showRunDiff } from "../work-dialogs.ts";
import { parseWorkArguments, type WorkCommand } from "./work-arguments.ts";

export async function handleRunChangesCommand(host: Host, command: WorkCommand, text: string): Promise<void> {
	const { name, ...options } = parseWorkArguments(command, text);
	if (name !== "all" && !host.runs.find(name) && !findStoredSession(host.runs.resolve(name)))
		await host.history.adoptOrphansAndListWaiting();
	if (command === "diff") return showRunDiff(host, name, options.paths);
	if (command === "review") return (await importSerially(() => import("../review/review.ts"))).reviewRun(host, name);
	const outcome =
		command === "commit"
			? await (await importSerially(() => import("./commit.ts"))).commitRun(host, name, options)
			: await (name === "all"
					? applyAllWaitingWork(host, options)
					: applyUndoOrDiscardWork(host, command, name, options));
	if (outcome) notifyUser(host, outcome);
}
