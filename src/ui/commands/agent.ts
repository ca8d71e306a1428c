/** `/agent <name|handle> [message]`. */
import type { Host } from "../../host/host.ts";
import { describeRun } from "../../host/run-list.ts";
import { findSession } from "../../store/sessions.ts";
import { clip } from "../../util/text.ts";
import { openViewer } from "../live-view/viewer.ts";
import { notify } from "../notify.ts";
import { sendToRun, startForPerson } from "../run-actions.ts";

export async function agentCommand(host: Host, text: string): Promise<void> {
	const [, name, message] = /^\s*(\S+)\s*(.*)$/s.exec(text) ?? [];
	if (!name) throw new Error("Usage: /agent <name|handle> [message]. /agents lists both.");
	const view = host.runs.find(name);
	if (!message) {
		if (!view) throw new Error(`No run is called "${name}". To start an agent, give it a task: /agent ${name} <task>`);
		return host.ctx.mode === "tui"
			? openViewer(host, view.sessionId)
			: notify(host, `${describeRun(view)}\n${view.activity}`);
	}
	try {
		if (view || findSession(name)) return await sendToRun(host, name, message);
		await startForPerson(
			host,
			{ agent: name, task: message },
			(handle) => `The user started subagent ${handle} in the background: ${clip(message, 2000)}`,
		);
	} catch (error) {
		// A misspelt name must not cost the person a long task.
		if (host.ctx.mode === "tui" && host.ctx.ui.getEditorText() === "") host.ctx.ui.setEditorText(`/agent ${text}`);
		throw error;
	}
}
