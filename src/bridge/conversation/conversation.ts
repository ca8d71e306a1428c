/** Sends the task to the child's pi as a prompt, and reports the run's ending and output to the host. */
import type { AssistantMessage } from "@earendil-works/pi-ai";
import { MAX_PARTIAL_OUTPUT_CHARS, type RunEnding } from "../../domain/status.ts";
import { truncateToToolResult } from "../../store/long-text.ts";
import { continuesAfterAbort, sendPromptAndWait } from "../../util/pi-workarounds.ts";
import { errorMessage, oneLine, truncateText } from "../../util/text.ts";
import type { BridgeContext } from "../bridge-context.ts";
import { closeExecutor } from "../executor/choose-executor.ts";
import { assistantTextOf, whyNotAnAnswer } from "../guards/finish.ts";
import { findEarlierLongAnswer, needsInputQuestionOf, prependEarlierLongAnswer } from "./answer.ts";

const START_TIMEOUT_MS = 30_000;
const LONGEST_QUESTION = 4000;

/**
 * Prompts pi with the task, waits until the agent has finished, closes the executor and sends the host the result.
 * @param answerFile Where the whole answer is written if it is too long for a result.
 */
export async function runTaskAndReportEnding(bridge: BridgeContext, task: string, answerFile: string): Promise<void> {
	const { pi, ctx, link, job } = bridge;
	// The answer is taken from this run's events and not from the session, so that a resumed run can never return the
	// previous run's answer.
	let lastMessage: AssistantMessage | undefined;
	let streamingMessage: AssistantMessage | undefined;
	let lastText = "";
	const earlierTexts: string[] = [];
	link.partialOutput = () =>
		truncateText((streamingMessage && assistantTextOf(streamingMessage)) || lastText, MAX_PARTIAL_OUTPUT_CHARS);
	pi.on("message_update", ({ message }) => {
		if (message.role === "assistant") streamingMessage = message;
	});
	pi.on("message_end", ({ message }) => {
		if (message.role !== "assistant" || (bridge.ending && message.stopReason === "aborted")) return;
		lastMessage = message;
		if (assistantTextOf(message) === "") return;
		if (lastText !== "") earlierTexts.push(lastText);
		lastText = assistantTextOf(message);
	});

	const settle = async (wasAborted: boolean): Promise<void> => {
		const agentEnding = bridge.ending ?? endingOfLastMessage(bridge, lastMessage, wasAborted);
		const closeFailure = await closeExecutor(bridge).then(() => undefined, errorMessage);
		const failsOnClose =
			closeFailure !== undefined && (agentEnding.status === "completed" || agentEnding.status === "needs_input");
		if (closeFailure !== undefined && !failsOnClose) link.note(closeFailure);
		const ending: RunEnding = failsOnClose ? { status: "failed", cause: closeFailure } : agentEnding;
		// A child that a signal interrupted reports no ending. If the host sent the signal, it knows the cause, and
		// otherwise it reads the cause from the child's exit code.
		if (link.hasSettled || (link.hasReceivedExitSignal && ending.status === "interrupted")) return;
		const isCompleted = ending.status === "completed";
		const earlierQuestion = isCompleted ? earlierTexts.map(needsInputQuestionOf).findLast(Boolean) : undefined;
		if (earlierQuestion) link.note(`Before it ended, it had asked: ${oneLine(earlierQuestion, 500)}`);
		const output = isCompleted && !job.schema ? prependEarlierLongAnswer(lastText, earlierTexts) : lastText;
		const mayHideReport = output === lastText && (isCompleted ? !job.schema : ending.status === "needs_input");
		const earlierReport = mayHideReport ? findEarlierLongAnswer(output, earlierTexts) : undefined;
		await link.settle({
			ending,
			earlierReport: earlierReport && truncateToToolResult(earlierReport, answerFile, output),
			output: truncateToToolResult(output, answerFile),
			data: isCompleted ? bridge.parsedAnswer : undefined,
		});
	};
	let mayContinue = false;
	let hasCompacted = false;
	pi.on("session_before_compact", () => {
		hasCompacted = true;
	});
	pi.on("agent_settled", async ({ aborted }) => {
		// An abort need not end the run: an extension that compacts the context aborts the agent and then prompts it again.
		mayContinue = aborted && !bridge.ending && !link.hasSettled && !link.hasReceivedExitSignal && (await link.sync());
		if (mayContinue) hasCompacted = false;
		else await settle(aborted);
	});

	if (!(await sendPromptAndWait(pi, ctx, START_TIMEOUT_MS, () => pi.sendUserMessage(task))))
		throw new Error("pi did not start on the task. An extension may have taken it as input.");
	while (mayContinue) {
		if (!(await continuesAfterAbort(pi, ctx)))
			return settle(!hasCompacted || !lastMessage || whyNotAnAnswer(lastMessage) !== undefined);
	}
}

/** Decides the run's ending from the agent's last message, for a run whose ending no guard has decided. */
function endingOfLastMessage(
	{ finishGuards, passedAnswerTimestamp }: BridgeContext,
	lastMessage: AssistantMessage | undefined,
	wasAborted: boolean,
): RunEnding {
	if (wasAborted || lastMessage?.stopReason === "aborted")
		return { status: "interrupted", cause: "Something other than the host aborted it." };
	const failureCause = lastMessage ? whyNotAnAnswer(lastMessage) : "The model was never called.";
	if (failureCause !== undefined || !lastMessage) return { status: "failed", cause: failureCause };
	const question = needsInputQuestionOf(assistantTextOf(lastMessage));
	if (question !== undefined) return { status: "needs_input", cause: truncateText(question, LONGEST_QUESTION) };
	const hasPassedGuards = finishGuards.length === 0 || passedAnswerTimestamp === lastMessage.timestamp;
	return hasPassedGuards
		? { status: "completed" }
		: { status: "failed", cause: "It ended before its check, schema or hooks had passed its answer." };
}
