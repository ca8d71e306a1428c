/** Asks the user before pi leaves a session in which subagents are running, and lists the interrupted runs at quit. */
import { isRunActive } from "../domain/status.ts";
import type { RunView } from "../domain/view.ts";
import type { Host } from "../host/host.ts";
import { pluralize, sanitizeForTerminal } from "../util/text.ts";
import { askYesOrNo } from "./confirm.ts";
import { printToStdout } from "./stdio.ts";

/** Asks the user whether to interrupt the running subagents, if any. Resolves with whether pi may leave the session. */
export async function confirmLeavingSession({ ctx, runs }: Host): Promise<boolean> {
	const active = runs.viewsInMemory().filter((view) => isRunActive(view) && !view.parent);
	if (active.length === 0) return true;
	const lines = active.map(({ handle, description }) => `${handle}: ${description}`);
	const title = `Interrupt ${pluralize(active.length, "running agent")}?`;
	return askYesOrNo(ctx, title, ["Work so far is kept, and /agents history resumes it.", ...lines], "No");
}

/**
 * Prints the runs that quitting pi interrupted, each with the shell command that resumes it. This function writes
 * straight to stdout, so call it only after pi's terminal UI has stopped.
 */
export function printInterruptedRuns(views: RunView[]): void {
	const lines = views.flatMap(({ handle, description, sessionId }) => [
		`${handle}: ${description}`,
		`  pi --subagent ${sessionId} "Go on"`,
	]);
	printToStdout(
		sanitizeForTerminal(
			[`Interrupted ${pluralize(views.length, "agent")}. Work so far is kept. To resume:`, ...lines, ""].join("\n"),
		),
	);
}
