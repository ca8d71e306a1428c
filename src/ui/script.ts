/** One run for a shell: the answer on stdout, all else on stderr, and the outcome as the exit code. No host model is called. */
import { existsSync, readFileSync } from "node:fs";
import { SCRIPT_ADVICE } from "../domain/advice.ts";
import { isActive } from "../domain/status.ts";
import type { RunView } from "../domain/view.ts";
import type { Host } from "../host/host.ts";
import { footer, remarksOf, structuredContent } from "../host/result-text.ts";
import type { Call } from "../plan/caller.ts";
import { stoppedBy } from "../runs/endings.ts";
import type { RunResult } from "../runs/result.ts";
import { answerPath } from "../store/locations.ts";
import { attempt } from "../util/debug.ts";
import { errorMessage, inert, jsonLine } from "../util/text.ts";
import { onAbort } from "../util/waiting.ts";
import { notify, notifyOfError, tellModel } from "./notify.ts";
import { EXIT_CODES, exitWith, printError, printOutput } from "./shell.ts";

const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;
/** These say nothing that a log needs. */
const ROUTINE = /^(starting|thinking|writing)$/;

/** Throws if the call is refused. */
export async function runForScript(host: Host, call: Call, isJson: boolean): Promise<void> {
	const signalled = new AbortController();
	const onSignal = (signal: string): void => {
		// At a second signal the children are left to end their own processes.
		if (signalled.signal.aborted) process.exit();
		signalled.abort(signal);
		// pi would exit with a code of its own.
		process.once("exit", () => exitWith(EXIT_CODES.notCompleted));
	};
	for (const signal of SIGNALS) process.on(signal, onSignal);
	const showProgress = progressLog();
	host.runs.on("change", showProgress);
	try {
		const run = await host.dispatcher.start(
			{ ...call, background: false, isByPerson: true },
			{ signal: signalled.signal },
		);
		onAbort(signalled.signal, () => run.stop(stoppedBy(signalled.signal.reason)));
		const result = await run.ended;
		report(host, result, isJson);
		host.delivery.sendQuietly(result);
	} finally {
		host.runs.off("change", showProgress);
		for (const signal of SIGNALS) process.off(signal, onSignal);
	}
}

export function refuseScript(host: Host, error: unknown): void {
	notifyOfError(host, error);
	exitWith(EXIT_CODES.refused);
	// In a continued session, pi would print the model's last reply as if it were the answer.
	attempt("noting a refusal", () => tellModel(host, `A command of the user's was refused: ${errorMessage(error)}`));
}

function progressLog(): (view: RunView) => void {
	const shown = new Map<string, string>();
	return (view) => {
		const name = view.parent ? `  ${view.agent}` : view.agent;
		// The ID comes first, so that even a script that is killed has it.
		if (!shown.has(view.sessionId)) printError(`${name}: started ${view.parent ? "" : footer(view)}`.trimEnd());
		else if (isActive(view) && shown.get(view.sessionId) !== view.activity && !ROUTINE.test(view.activity))
			printError(`${name}: ${view.activity}`);
		shown.set(view.sessionId, view.activity);
	};
}

function report(host: Host, ended: RunResult, isJson: boolean): void {
	const { view, status } = ended;
	const advice = SCRIPT_ADVICE;
	const result = {
		...ended,
		view: { ...view, handle: view.agent },
		output: status === "completed" ? wholeAnswer(ended) : ended.output,
	};
	const text = isJson
		? jsonLine(structuredContent(result, advice))
		: status === "completed"
			? `${result.output}\n`
			: "";
	printError(remarksOf(result, advice));
	// A JSON host's stdout is its stream of events.
	if (host.ctx.mode === "json") notify(host, text.trimEnd());
	else printOutput(process.stdout.isTTY ? inert(text) : text);
	if (status !== "completed") exitWith(EXIT_CODES.notCompleted);
}

/** An answer is cut to fit a model's context, which a script has no need of. */
function wholeAnswer({ view, output }: RunResult): string {
	const path = answerPath(view.sessionId, view.calledAt);
	return existsSync(path) && output.endsWith(`${path}]`) ? readFileSync(path, "utf8") : output;
}
