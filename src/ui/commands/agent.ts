/** The `/agent <name|handle> [options] [message]` command, which starts an agent, or opens, steers or resumes a run. */

import { readFileSync } from "node:fs";
import { validate as isUuid } from "uuid";
import { decodeConfigFile } from "../../agents/formats/decode.ts";
import type { JsonObject } from "../../domain/job.ts";
import { isRunActive } from "../../domain/status.ts";
import type { RunView } from "../../domain/view.ts";
import { readStoredRunView, rejectDeletedRun } from "../../history/stored-runs.ts";
import type { Host } from "../../host/host.ts";
import { formatRunLine } from "../../host/run-list.ts";
import type { SubagentCall } from "../../plan/caller.ts";
import { agentCatalogOf } from "../../plan/target.ts";
import { rewordStopCauseForUser } from "../../runs/endings.ts";
import { findStoredSession, requireStoredSession } from "../../store/sessions.ts";
import { resolveUserPath } from "../../util/paths.ts";
import { errorMessage, isRecord, truncateText } from "../../util/text.ts";
import { openRunViewer } from "../live-view/viewer.ts";
import { startBackgroundRunForUser, steerOrResumeRun } from "../messages.ts";
import { notifyUser } from "../notify.ts";
import { reportRefusalToScript, runCallInScriptMode } from "../script-mode.ts";
import { formatCommandOptions, type ParsedAgentCommand, parseAgentCommand } from "./agent-arguments.ts";

const USAGE = "Usage: /agent <name|handle> [options] [message]. /agents lists agents and runs.";

/**
 * Runs the `/agent` command.
 * @param attachments Piped stdin and the content of `@file` arguments, which are appended to the task.
 */
export async function handleAgentCommand(host: Host, text: string, attachments = ""): Promise<void> {
	const { ctx } = host;
	try {
		const request = parseAgentCommandForHost(host, text);
		const fullRequest = { ...request, task: [request.task, attachments].filter(Boolean).join("\n\n") };
		if (fullRequest.task === "") await showRun(host, request);
		else if (ctx.mode === "print") await runCallInScriptMode(host, toSubagentCall(host, fullRequest), request.isJson);
		else await startResumeOrSteerRun(host, fullRequest);
	} catch (error) {
		if (!ctx.hasUI) return reportRefusalToScript(host, error);
		// Put the failed command back in the editor, so that a misspelt agent name does not make the user retype the task.
		if (ctx.mode === "tui" && ctx.ui.getEditorText() === "") ctx.ui.setEditorText(`/agent ${text}`);
		throw error;
	}
}

/** Parses the arguments of `/agent` or `--subagent`, recognizing the names of the agents that this host can use. */
export const parseAgentCommandForHost = (host: Host, text: string): ParsedAgentCommand =>
	parseAgentCommand(text, (word) => agentCatalogOf(host).entryNamed(word) !== undefined);

/** Converts parsed `/agent` arguments to a call, which resumes a session if the name refers to one. */
export function toSubagentCall(host: Host, { name, options, task }: ParsedAgentCommand): SubagentCall {
	if (name === undefined && !options.fork) throw new Error(USAGE);
	return {
		...options,
		schema: options.schema === undefined ? undefined : readSchemaFile(resolveUserPath(options.schema, host.ctx.cwd)),
		task,
		...(name !== undefined && isSessionReference(host, name) ? { sessionId: name } : { agent: name }),
	};
}

function readSchemaFile(path: string): JsonObject {
	let schema: unknown;
	try {
		schema = JSON.parse(decodeConfigFile(readFileSync(path)));
	} catch (error) {
		throw new Error(
			`--schema needs a file with a JSON Schema, and ${path} cannot be read as one: ${errorMessage(error)}`,
			{ cause: error },
		);
	}
	if (!isRecord(schema)) throw new Error(`--schema needs a JSON Schema, and ${path} holds no JSON object.`);
	return schema as JsonObject;
}

/** Whether a name that the user typed refers to a subagent session, by handle or ID, rather than to an agent. */
export const isSessionReference = (host: Host, name: string): boolean =>
	host.runs.has(host.runs.resolve(name)) ||
	host.runs.find(name) !== undefined ||
	findStoredSession(host.runs.resolve(name)) !== undefined ||
	isUuid(name);

/** Starts, resumes or steers a background run, as an `/agent` command asks. Resolves with the run's session ID. */
export async function startResumeOrSteerRun(host: Host, request: ParsedAgentCommand): Promise<string> {
	if (request.isJson) throw new Error("--json is for pi -p. Leave it out here.");
	const call = toSubagentCall(host, request);
	const options = formatCommandOptions(request.options);
	if (call.sessionId && options === "") return steerOrResumeRun(host, call.sessionId, call.task);
	const view = call.sessionId ? host.runs.find(call.sessionId) : undefined;
	if (view && isRunActive(view) && !view.elsewhere)
		throw new Error(`${view.handle} is running, and options hold for a whole call. Leave them out to steer it.`);
	const how = `in the background${options && `, with ${options}`}: ${truncateText(call.task, 2000)}`;
	return startBackgroundRunForUser(
		host,
		call,
		(handle) => `${call.sessionId ? "resumed" : "started"} subagent ${handle} ${how}`,
	);
}

/** Handles `/agent <name>` with no message: shows the run of that name, or throws if the name needs a task. */
async function showRun(host: Host, { name, options }: ParsedAgentCommand): Promise<void> {
	if (name === undefined) throw new Error(USAGE);
	if (!isSessionReference(host, name) || formatCommandOptions(options) !== "") {
		const start = ["/agent", name, formatCommandOptions(options), "<task>"].filter(Boolean).join(" ");
		const isKnown = isSessionReference(host, name) || agentCatalogOf(host).entryNamed(name) !== undefined;
		throw new Error(isKnown ? `Give it a task: ${start}` : `No run or agent is called "${name}". /agents lists both.`);
	}
	const view = requireRunView(host, name);
	if (host.ctx.mode === "tui") await openRunViewer(host, view);
	else notifyUser(host, `${formatRunLine(view)}\n${rewordStopCauseForUser(view.activity)}`);
}

/** Returns the view of the run with a given handle or session ID, from any pi session. Throws if there is none. */
export function requireRunView(host: Host, name: string): RunView {
	rejectDeletedRun(host.runs, name);
	const { id } = requireStoredSession(host.runs.resolve(name));
	const view = host.runs.find(id) ?? readStoredRunView({ sessionId: id, handle: id });
	if (!view)
		throw new Error(`The session ${id} has no record to show. Ask the model to resume it with its agent's name.`);
	return view;
}
