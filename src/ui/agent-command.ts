/** `/agent <name|handle> [message]`. */
import type { Runs } from "../runs/runs.ts";
import { findSession } from "../store/sessions.ts";
import { describeRun } from "../tools/actions.ts";
import { clip } from "../util/text.ts";
import { sendToRun, startForPerson } from "./run-actions.ts";
import { say } from "./say.ts";
import { openViewer } from "./viewer.ts";

export async function agentCommand(runs: Runs, text: string): Promise<void> {
	const [, name, message] = /^\s*(\S+)\s*(.*)$/s.exec(text) ?? [];
	if (!name) throw new Error("Usage: /agent <name|handle> [message]. /agents lists both.");
	const view = runs.roll.find(name);
	if (!message) {
		if (!view) throw new Error(`No run is called "${name}". To start an agent, give it a task: /agent ${name} <task>`);
		return runs.ctx.mode === "tui"
			? openViewer(runs, view.sessionId)
			: say(runs, `${describeRun(view)}\n${view.activity}`);
	}
	try {
		if (view || findSession(name)) return await sendToRun(runs, name, message);
		await startForPerson(
			runs,
			{ agent: name, task: message },
			(handle) => `The user started subagent ${handle} in the background: ${clip(message, 2000)}`,
		);
	} catch (error) {
		// A misspelt name must not cost the person a long task.
		if (runs.ctx.mode === "tui" && runs.ctx.ui.getEditorText() === "") runs.ctx.ui.setEditorText(`/agent ${text}`);
		throw error;
	}
}
