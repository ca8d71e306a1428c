/**
 * Script mode: runs one subagent for a shell script, without calling the host's model. The answer goes to stdout,
 * everything else goes to stderr, and the exit code gives the outcome.
 */
import { existsSync, readFileSync } from "node:fs";
import { ADVICE_FOR_SCRIPT_USER, adviceForModel } from "../domain/advice.ts";
import { isRunActive } from "../domain/status.ts";
import { currentActivityOf, type RunView } from "../domain/view.ts";
import type { Host } from "../host/host.ts";
import {
	formatResultWithHeading,
	formatResultWithoutAnswer,
	formatSessionIdFooter,
	structuredResultOf,
} from "../host/result-text.ts";
import type { SubagentCall } from "../plan/caller.ts";
import { endingForHostSignal } from "../runs/endings.ts";
import type { RunResult } from "../runs/result.ts";
import { longAnswerPath } from "../store/locations.ts";
import { tryOrLog } from "../util/debug.ts";
import { errorMessage, jsonLine, sanitizeForTerminal, truncateText } from "../util/text.ts";
import { onAbort } from "../util/waiting.ts";
import { addNoteForHostModel, notifyUser, notifyUserOfError } from "./notify.ts";
import { printToStderr, printToStdout, SCRIPT_EXIT_CODES, setExitCode } from "./stdio.ts";

const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;
/** Run activities that are too routine to print in the progress log on stderr. */
const ROUTINE_ACTIVITY = /^(starting|thinking|writing)$/;

/** The waits that the progress log shows, because they can be long and the run does nothing meanwhile. */
const NOTABLE_WAIT = /^(approval|free memory)$| until /;

/**
 * Runs a subagent call to its end, printing progress and the result, and stops the run on SIGINT, SIGTERM or SIGHUP.
 * Throws if the call is refused before a run starts.
 */
export async function runCallInScriptMode(host: Host, call: SubagentCall, isJson: boolean): Promise<void> {
	if (call.detach) return startDetachedRun(host, call, isJson);
	const signalled = new AbortController();
	const onSignal = (signal: string): void => {
		// On a second signal, exit at once. Each child ends its own subprocesses when it sees that its host is gone.
		if (signalled.signal.aborted) process.exit();
		signalled.abort(signal);
		// pi sets its own exit code after a signal, so override that code at the last moment, in the `exit` event.
		process.once("exit", () => setExitCode(SCRIPT_EXIT_CODES.notCompleted));
	};
	for (const signal of SIGNALS) process.on(signal, onSignal);
	const showProgress = createProgressLogger();
	host.runs.on("change", showProgress);
	try {
		const run = await host.dispatcher.start(
			{ ...call, background: false, isByPerson: true },
			{ signal: signalled.signal },
		);
		onAbort(
			signalled.signal,
			() =>
				void host.stopOrSteer(run.identity.sessionId, {
					action: "stop",
					ending: endingForHostSignal(signalled.signal.reason),
				}),
		);
		const result = await run.ended;
		printResult(host, result, isJson);
		host.delivery.sendWithoutNewTurn(result);
	} finally {
		host.runs.off("change", showProgress);
		for (const signal of SIGNALS) process.off(signal, onSignal);
	}
}

async function startDetachedRun(host: Host, call: SubagentCall, isJson: boolean): Promise<void> {
	const { sessionId, agent, status } = (await host.dispatcher.start({ ...call, isByPerson: true })).view;
	printToStderr(`${agent}: detached. To get its answer: pi -p "/agents wait ${sessionId}"`);
	printToStdout(isJson ? jsonLine({ sessionId, agent, status }) : `${sessionId}\n`);
	addNoteForHostModel(host, `The user started a detached run of ${agent}: ${truncateText(call.task, 2000)}`);
}

/** Waits for a run that was started earlier, and prints what `runCallInScriptMode` would have. A signal ends only the wait. */
export async function waitInScriptMode(host: Host, sessionId: string, isJson: boolean): Promise<void> {
	const showProgress = createProgressLogger();
	const onChange = (view: RunView): void =>
		void ([view.sessionId, view.parent].includes(sessionId) && showProgress(view));
	host.runs.on("change", onChange);
	const result = await host.collectResult(sessionId).finally(() => host.runs.off("change", onChange));
	if (!result) return;
	printResult(host, result, isJson);
	addNoteForHostModel(host, `The user waited for a run. ${formatResultWithHeading(result, adviceForModel(host.pi))}`);
}

/** Prints why a call was refused, and sets the exit code that tells a shell script that no run started. */
export function reportRefusalToScript(host: Host, error: unknown): void {
	notifyUserOfError(host, error);
	setExitCode(SCRIPT_EXIT_CODES.refused);
	// In a continued session, print mode would output the model's last reply as if it were the subagent's answer. Adding
	// a note prevents that, because the reply is then not the session's last message.
	tryOrLog("noting a refusal", () =>
		addNoteForHostModel(host, `A command of the user's was refused: ${errorMessage(error)}`),
	);
}

/** Returns a listener for run changes that prints each run's start, and each new activity, to stderr. */
function createProgressLogger(): (view: RunView) => void {
	const shown = new Map<string, string>();
	return (view) => {
		const isNotable = NOTABLE_WAIT.test(view.waitingFor ?? "");
		const advice =
			view.kept && view.waitingFor === "approval" ? `. To answer, open it in pi: /agent ${view.sessionId}` : "";
		const activity = isNotable ? currentActivityOf(view) + advice : view.activity;
		const name = view.parent ? `  ${view.agent}` : view.agent;
		// Print the session ID as soon as the run starts, so that a script that is killed can still resume the run.
		if (!shown.has(view.sessionId))
			printToStderr(`${name}: started ${view.parent ? "" : formatSessionIdFooter(view)}`.trimEnd());
		const isNews = shown.has(view.sessionId) ? shown.get(view.sessionId) !== activity : isNotable;
		if (isRunActive(view) && isNews && !ROUTINE_ACTIVITY.test(activity)) printToStderr(`${name}: ${activity}`);
		shown.set(view.sessionId, activity);
	};
}

function printResult(host: Host, ended: RunResult, isJson: boolean): void {
	const { view, status } = ended;
	const advice = ADVICE_FOR_SCRIPT_USER;
	const result = {
		...ended,
		view: { ...view, handle: view.agent },
		output: status === "completed" ? untruncatedAnswerOf(ended) : ended.output,
	};
	const text = isJson
		? jsonLine(structuredResultOf(result, advice))
		: status === "completed"
			? `${result.output}\n`
			: "";
	printToStderr(formatResultWithoutAnswer(result, advice));
	// In `--mode json`, stdout holds pi's JSONL event stream, so the answer is emitted as an event.
	if (host.ctx.mode === "json") notifyUser(host, text.trimEnd());
	else printToStdout(process.stdout.isTTY ? sanitizeForTerminal(text) : text);
	if (status !== "completed") setExitCode(SCRIPT_EXIT_CODES.notCompleted);
}

/**
 * Returns a run's whole answer. A long answer is truncated to fit a model's context and saved in full to a file; a
 * script has no such limit, so it gets the file's content.
 */
function untruncatedAnswerOf({ view, output }: RunResult): string {
	const path = longAnswerPath(view.sessionId, view.calledAt);
	return existsSync(path) && output.endsWith(`${path}]`) ? readFileSync(path, "utf8") : output;
}
