/** Handles `pi --subagent "<name|ID> [options]" <task>`, which runs a subagent from the command line. */
import type { Host } from "../../host/host.ts";
import { openRunViewer } from "../live-view/viewer.ts";
import { reportRefusalToScript, runCallInScriptMode } from "../script-mode.ts";
import {
	isSessionReference,
	parseAgentCommandForHost,
	requireRunView,
	startResumeOrSteerRun,
	toSubagentCall,
} from "./agent.ts";
import { formatCommandOptions } from "./agent-arguments.ts";

/**
 * Runs the subagent that `--subagent` names: in script mode if pi has no UI, and otherwise in the background.
 * @param value The flag's value, which is an agent name or a session ID, and options.
 * @param prompt pi's prompt arguments joined by spaces, or an empty string if there were none.
 * @param attachments Piped stdin and the content of `@file` arguments, which are appended to the task.
 */
export async function handleSubagentFlag(
	host: Host,
	value: string,
	prompt: string,
	attachments: string,
): Promise<void> {
	const { ctx } = host;
	const task = [prompt, attachments].filter(Boolean).join("\n\n");
	try {
		const request = parseAgentCommandForHost(host, value);
		if (request.task !== "" || (request.name === undefined && !request.options.fork))
			throw new Error(
				'--subagent takes a name or a session ID, and options. The task follows it, as in: pi -p --subagent "coder --worktree" "Fix the test"',
			);
		if (!ctx.hasUI) {
			if (task === "") throw new Error("--subagent got no task. Give one as the prompt, or pipe it in.");
			return await runCallInScriptMode(host, toSubagentCall(host, { ...request, task }), request.isJson);
		}
		const isToOpen =
			request.name !== undefined && isSessionReference(host, request.name) && !formatCommandOptions(request.options);
		const reference = task === "" ? isToOpen && request.name : await startResumeOrSteerRun(host, { ...request, task });
		if (!reference) ctx.ui.setEditorText(`/agent ${value} `);
		// Do not await the run viewer: it stays open until the user closes it, and pi's startup waits for this handler.
		else if (ctx.mode === "tui") void openRunViewer(host, requireRunView(host, reference));
	} catch (error) {
		if (!ctx.hasUI) return reportRefusalToScript(host, error);
		ctx.ui.setEditorText(`/agent ${value} ${task}`);
		throw error;
	}
}
