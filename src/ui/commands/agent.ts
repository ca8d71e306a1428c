/** `/agent <name|handle> [options] [message]`. */

import { validate as isUuid } from "uuid";
import { isActive } from "../../domain/status.ts";
import type { RunView } from "../../domain/view.ts";
import { storedView } from "../../history/stored-runs.ts";
import type { Host } from "../../host/host.ts";
import { describeRun } from "../../host/run-list.ts";
import type { Call } from "../../plan/caller.ts";
import { catalogOf } from "../../plan/target.ts";
import { causeForUser } from "../../runs/endings.ts";
import { findSession, requireSession } from "../../store/sessions.ts";
import { clip } from "../../util/text.ts";
import { openViewer } from "../live-view/viewer.ts";
import { notify } from "../notify.ts";
import { sendToRun, startForPerson } from "../run-actions.ts";
import { refuseScript, runForScript } from "../script.ts";
import { describeOptions, parseRequest, type Request } from "./request.ts";

const USAGE = "Usage: /agent <name|handle> [options] [message]. /agents lists agents and runs.";

export async function agentCommand(host: Host, text: string, material = ""): Promise<void> {
	const { ctx } = host;
	try {
		const request = readRequest(host, text);
		const whole = { ...request, task: [request.task, material].filter(Boolean).join("\n\n") };
		if (whole.task === "") await show(host, request);
		else if (ctx.mode === "print") await runForScript(host, callOf(host, whole), request.isJson);
		else await send(host, whole);
	} catch (error) {
		if (!ctx.hasUI) return refuseScript(host, error);
		// A misspelt name must not cost the person a long task.
		if (ctx.mode === "tui" && ctx.ui.getEditorText() === "") ctx.ui.setEditorText(`/agent ${text}`);
		throw error;
	}
}

export const readRequest = (host: Host, text: string): Request =>
	parseRequest(text, (word) => catalogOf(host).winner(word) !== undefined);

export function callOf(host: Host, { name, options, task }: Request): Call {
	if (name === undefined && !options.fork) throw new Error(USAGE);
	return { ...options, task, ...(name !== undefined && isSession(host, name) ? { sessionId: name } : { agent: name }) };
}

export const isSession = (host: Host, name: string): boolean =>
	host.runs.find(name) !== undefined || findSession(host.runs.resolve(name)) !== undefined || isUuid(name);

/** Starts, resumes or steers a run. Resolves with its session ID. */
export async function send(host: Host, request: Request): Promise<string> {
	if (request.isJson) throw new Error("--json is for pi -p. Leave it out here.");
	const call = callOf(host, request);
	const options = describeOptions(request.options);
	if (call.sessionId && options === "") return sendToRun(host, call.sessionId, call.task);
	const view = call.sessionId ? host.runs.find(call.sessionId) : undefined;
	if (view && isActive(view) && !view.elsewhere)
		throw new Error(`${view.handle} is running, and options hold for a whole call. Leave them out to steer it.`);
	const how = `in the background${options && `, with ${options}`}: ${clip(call.task, 2000)}`;
	return startForPerson(host, call, (handle) => `${call.sessionId ? "resumed" : "started"} subagent ${handle} ${how}`);
}

async function show(host: Host, { name, options }: Request): Promise<void> {
	if (name === undefined) throw new Error(USAGE);
	if (!isSession(host, name) || describeOptions(options) !== "") {
		const start = ["/agent", name, describeOptions(options), "<task>"].filter(Boolean).join(" ");
		const isKnown = isSession(host, name) || catalogOf(host).winner(name) !== undefined;
		throw new Error(isKnown ? `Give it a task: ${start}` : `No run or agent is called "${name}". /agents lists both.`);
	}
	const view = viewOfSession(host, name);
	if (host.ctx.mode === "tui") await openViewer(host, view);
	else notify(host, `${describeRun(view)}\n${causeForUser(view.activity)}`);
}

/** Of a run of this or of any other pi session. */
export function viewOfSession(host: Host, name: string): RunView {
	const { id } = requireSession(host.runs.resolve(name));
	const view = host.runs.find(id) ?? storedView({ sessionId: id, handle: id });
	if (!view)
		throw new Error(`The session ${id} has no record to show. Ask the model to resume it with its agent's name.`);
	return view;
}
