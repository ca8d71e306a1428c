/** Hands the task to pi, and reports how it ended. */
import type { AssistantMessage } from "@earendil-works/pi-ai";
import { type Ending, PARTIAL_KEPT } from "../../domain/status.ts";
import { fitResult } from "../../store/long-text.ts";
import { promptAndSettle, settlesAgain } from "../../util/pi-workarounds.ts";
import { clip, errorMessage, oneLine } from "../../util/text.ts";
import { closeExecutor } from "../executor/choose-executor.ts";
import { flawOf, textOf } from "../guards/finish.ts";
import type { Scope } from "../scope.ts";
import { questionIn, withReport } from "./answer.ts";

const START_TIMEOUT_MS = 30_000;
const LONGEST_QUESTION = 4000;

export async function carryOut(scope: Scope, task: string, answerFile: string): Promise<void> {
	const { pi, ctx, link, job } = scope;
	// Only messages of this run count, so a resume can never return the answer before it.
	let last: AssistantMessage | undefined;
	let writing: AssistantMessage | undefined;
	let lastText = "";
	const earlier: string[] = [];
	link.partialOutput = () => clip((writing && textOf(writing)) || lastText, PARTIAL_KEPT);
	pi.on("message_update", ({ message }) => {
		if (message.role === "assistant") writing = message;
	});
	pi.on("message_end", ({ message }) => {
		if (message.role !== "assistant" || (scope.ending && message.stopReason === "aborted")) return;
		last = message;
		if (textOf(message) === "") return;
		if (lastText !== "") earlier.push(lastText);
		lastText = textOf(message);
	});

	const settle = async (wasCutOff: boolean): Promise<void> => {
		const judged = scope.ending ?? judge(scope, last, wasCutOff);
		const failure = await closeExecutor(scope).then(() => undefined, errorMessage);
		const isOverruled = failure !== undefined && (judged.status === "completed" || judged.status === "needs_input");
		if (failure !== undefined && !isOverruled) link.note(failure);
		const ending: Ending = isOverruled ? { status: "failed", cause: failure } : judged;
		// Whoever sent the signal knows the cause, and a host that did not reads it from the exit code.
		if (link.hasSettled || (link.isToldToEnd && ending.status === "interrupted")) return;
		const isAnswer = ending.status === "completed";
		const passedOver = isAnswer ? earlier.map(questionIn).findLast(Boolean) : undefined;
		if (passedOver) link.note(`Before it ended, it had asked: ${oneLine(passedOver, 500)}`);
		const output = isAnswer && !job.schema ? withReport(lastText, earlier) : lastText;
		await link.settle({ ending, output: fitResult(output, answerFile), data: isAnswer ? scope.data : undefined });
	};
	let mayGoOn = false;
	let hasCompacted = false;
	pi.on("session_before_compact", () => {
		hasCompacted = true;
	});
	pi.on("agent_settled", async ({ aborted }) => {
		// An extension that compacts aborts the run for that, and then prompts again.
		mayGoOn = aborted && !scope.ending && !link.hasSettled && !link.isToldToEnd && (await link.sync());
		if (mayGoOn) hasCompacted = false;
		else await settle(aborted);
	});

	if (!(await promptAndSettle(pi, ctx, START_TIMEOUT_MS, () => pi.sendUserMessage(task))))
		throw new Error("pi did not start on the task. An extension may have taken it as input.");
	while (mayGoOn) {
		if (!(await settlesAgain(pi, ctx))) return settle(!hasCompacted || !last || flawOf(last) !== undefined);
	}
}

function judge({ finishGuards, vetted }: Scope, last: AssistantMessage | undefined, wasCutOff: boolean): Ending {
	if (wasCutOff || last?.stopReason === "aborted")
		return { status: "interrupted", cause: "Something other than the host aborted it." };
	const flaw = last ? flawOf(last) : "The model was never called.";
	if (flaw !== undefined || !last) return { status: "failed", cause: flaw };
	const question = questionIn(textOf(last));
	if (question !== undefined) return { status: "needs_input", cause: clip(question, LONGEST_QUESTION) };
	const isVetted = finishGuards.length === 0 || vetted === last.timestamp;
	return isVetted
		? { status: "completed" }
		: { status: "failed", cause: "It ended before its check, schema or hooks had passed its answer." };
}
