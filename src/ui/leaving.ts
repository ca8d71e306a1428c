/** What the person is asked and told when pi leaves a session in which agents are running. */
import { isActive } from "../domain/status.ts";
import type { RunView } from "../domain/view.ts";
import type { Host } from "../host/host.ts";
import { inert, plural } from "../util/text.ts";
import { confirm } from "./confirm.ts";
import { printOutput } from "./shell.ts";

export async function mayLeave({ ctx, runs }: Host): Promise<boolean> {
	const going = runs.seen().filter((view) => isActive(view) && !view.parent);
	if (going.length === 0) return true;
	const lines = going.map(({ handle, description }) => `${handle}: ${description}`);
	const title = `Interrupt ${plural(going.length, "running agent")}?`;
	return confirm(ctx, title, ["Work so far is kept, and /agents history resumes it.", ...lines], "No");
}

/** Call once pi has given the terminal back. */
export function sayWhatWasInterrupted(views: RunView[]): void {
	const lines = views.flatMap(({ handle, description, sessionId }) => [
		`${handle}: ${description}`,
		`  pi --subagent ${sessionId} "Go on"`,
	]);
	printOutput(
		inert([`Interrupted ${plural(views.length, "agent")}. Work so far is kept. To resume:`, ...lines, ""].join("\n")),
	);
}
