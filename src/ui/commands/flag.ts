/** `pi --subagent "<name|ID> [options]" <task>`. */
import type { Host } from "../../host/host.ts";
import { openViewer } from "../live-view/viewer.ts";
import { refuseScript, runForScript } from "../script.ts";
import { callOf, isSession, readRequest, send, viewOfSession } from "./agent.ts";
import { describeOptions } from "./request.ts";

/** @param prompt Empty if pi was given none. */
export async function flagCommand(host: Host, value: string, prompt: string, material: string): Promise<void> {
	const { ctx } = host;
	const task = [prompt, material].filter(Boolean).join("\n\n");
	try {
		const request = readRequest(host, value);
		if (request.task !== "" || (request.name === undefined && !request.options.fork))
			throw new Error(
				'--subagent takes a name or a session ID, and options. The task follows it, as in: pi -p --subagent "coder --worktree" "Fix the test"',
			);
		if (!ctx.hasUI) {
			if (task === "") throw new Error("--subagent got no task. Give one as the prompt, or pipe it in.");
			return await runForScript(host, callOf(host, { ...request, task }), request.isJson);
		}
		const isToOpen = request.name !== undefined && isSession(host, request.name) && !describeOptions(request.options);
		const reference = task === "" ? isToOpen && request.name : await send(host, { ...request, task });
		if (!reference) ctx.ui.setEditorText(`/agent ${value} `);
		// pi's start waits for this, and the viewer stays until the person closes it.
		else if (ctx.mode === "tui") void openViewer(host, viewOfSession(host, reference));
	} catch (error) {
		if (!ctx.hasUI) return refuseScript(host, error);
		ctx.ui.setEditorText(`/agent ${value} ${task}`);
		throw error;
	}
}
