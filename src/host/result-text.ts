/** Formats a run's result: as text for the model or the user, as JSON for scripts, and as details for the terminal. */

import type { AgentToolResult } from "@earendil-works/pi-agent-core";
import type { NextStepAdvice } from "../domain/advice.ts";
import { isAnyWorkApplied, isAwaitingApply } from "../domain/changes.ts";
import { isCheckNote, isPassedCheckNote } from "../domain/checks.ts";
import type { JsonObject } from "../domain/job.ts";
import { type ResultNote, resultNoteOf } from "../domain/note.ts";
import { describeCommandOutcome } from "../domain/receipt.ts";
import type { RunStatus } from "../domain/status.ts";
import { elapsedMs, type RunView } from "../domain/view.ts";
import { formatChangedFileLines, formatChangeTotals } from "../history/change-text.ts";
import { rewordStopCauseForUser } from "../runs/endings.ts";
import type { RunResult } from "../runs/result.ts";
import { joinFirstItems, oneLine, truncateText } from "../util/text.ts";
import { formatForModelAndUser, type LineReplacementsForUser } from "./user-wording.ts";

/**
 * The data from which the terminal draws a run's result. It is stored in the host's session with every result, so its
 * size must stay small however much the run did.
 */
export type RunResultDetails = Pick<
	RunView,
	"sessionId" | "handle" | "agent" | "description" | "status" | "turns" | "costUsd" | "work"
> & {
	durationMs: number;
	fileCount: number;
	/** The beginning of the agent's answer, or of the reason that the run did not complete. */
	summary: string;
	/**
	 * The verdict of the run's `check` command, or else the last command that the agent ran. The terminal shows this next
	 * to the agent's answer, so that the user can compare the agent's claims with what happened.
	 */
	evidence?: { text: string; isGood: boolean };
	userWording?: LineReplacementsForUser;
};

const HEADLINES: Record<Exclude<RunStatus, "queued" | "running" | "completed">, string> = {
	needs_input: "needs input",
	failed: "failed",
	stopped: "was stopped",
	timed_out: "timed out",
	limited: "was limited",
	interrupted: "was interrupted",
};

const WORKTREE_ACTIONS = ["diff", "apply", "discard"];
/** The most notes of one kind that a result shows, so that a flood of them cannot crowd out the agent's answer. */
const MAX_SIMILAR_NOTES = 40;

/** The last line of a result, which gives the session ID that resumes the run. */
export const formatSessionIdFooter = (view: RunView): string => `[subagent session: ${view.sessionId}]`;

export function runResultDetailsOf(view: RunView): RunResultDetails {
	const { sessionId, handle, agent, description, status, turns, costUsd, work } = view;
	const durationMs = elapsedMs(view);
	return {
		sessionId,
		handle,
		agent,
		description,
		status,
		turns,
		costUsd,
		work,
		durationMs,
		fileCount: view.files.length,
		summary: view.activity,
	};
}

function evidenceOf({ notes, receipt }: RunResult): RunResultDetails["evidence"] {
	const verdicts = notes.filter(isCheckNote);
	const notPassed = verdicts.find((note) => !isPassedCheckNote(note));
	const verdict = (notPassed ?? verdicts[0])?.text;
	if (verdict)
		return { text: verdict.replace(/`(.*)`/s, (_, command) => `\`${oneLine(command, 40)}\``), isGood: !notPassed };
	if (!receipt?.lastCommand) return undefined;
	const { command, exitCode, exitCodeOf, filesChangedAfter } = receipt.lastCommand;
	const outcome = describeCommandOutcome(receipt.lastCommand);
	const text = `Last command (${outcome}${filesChangedAfter ? ", files changed after it" : ""}): ${command}`;
	return { text, isGood: exitCode === 0 && !exitCodeOf && !filesChangedAfter };
}

/** Formats a result's text for the model with `write`, and adds the details from which the terminal draws it. */
function withDetails(
	result: RunResult,
	advice: NextStepAdvice,
	write: typeof resultText,
): { text: string; details: RunResultDetails } {
	const { text, userWording } = formatForModelAndUser((reader) => write(result, reader), advice);
	return { text, details: { ...runResultDetailsOf(result.view), evidence: evidenceOf(result), userWording } };
}

/** The text and the terminal details of the message that delivers a result which no tool call is waiting for. */
export const resultMessageOf = (
	result: RunResult,
	advice: NextStepAdvice,
): { text: string; details: RunResultDetails } => withDetails(result, advice, formatResultWithHeading);

function resultText(result: RunResult, advice: NextStepAdvice): string {
	return `${resultBody(result, advice)}\n\n${formatSessionIdFooter(result.view)}`;
}

/**
 * Formats a result under a heading that names its run. The heading is needed when the result does not directly follow
 * the tool call that started the run.
 */
export function formatResultWithHeading(result: RunResult, advice: NextStepAdvice): string {
	const { handle, description, status } = result.view;
	return `Subagent ${handle} (${description}): ${status}.\n\n${resultText(result, advice)}`;
}

/**
 * The notice that precedes a result when another host has resumed the session, so that the stored result belongs to a
 * later call than the one that the model is waiting for.
 */
export function formatSupersededResultNotice({ handle }: RunView): string {
	return (
		`Another host resumed ${handle} before it had reported here. Its result for your task is now only in its history; ` +
		"resume it to ask. What follows is the result of that other call.\n\n"
	);
}

/** A run's result as JSON, for codemode scripts, script mode and the `subagent:end` event. */
export function structuredResultOf(result: RunResult, advice: NextStepAdvice): JsonObject {
	const { data, worktree, changes, view, receipt, status, cause } = result;
	return {
		// Scripts pass a completed run's answer on unchanged, so it gets no extra text. Any other output includes the
		// cause.
		...commonJsonFields(result.view, result.status === "completed" ? result.output : resultBody(result, advice)),
		...(status === "needs_input" && { question: cause ?? "" }),
		...(receipt && receiptFields(receipt)),
		...(data !== undefined && { data }),
		...(view.work && { work: view.work }),
		...(changes?.patch && { patch: changes.patch, changes: changes.files.map((file) => ({ ...file })) }),
		...(worktree && { worktree: { path: worktree.path, branch: worktree.branch } }),
	};
}

function receiptFields(receipt: Required<RunResult>["receipt"]): JsonObject {
	const { models, toolCalls, tokens, refusedCalls, lastCommand, lastSteps } = receipt;
	const model = models.at(-1);
	return { ...(model && { model }), toolCalls, tokens, refusedCalls, ...(lastCommand && { lastCommand }), lastSteps };
}

export function toolResultOfEndedRun(result: RunResult, advice: NextStepAdvice): AgentToolResult<RunResultDetails> {
	const { text, details } = withDetails(result, advice, resultText);
	return {
		content: [{ type: "text", text }],
		details,
		structuredContent: structuredResultOf(result, advice),
		isError: result.status !== "completed",
	};
}

/**
 * The tool result that tells the model that a run continues in the background. `wasMoved` means that the user sent it
 * there.
 */
export function toolResultOfBackgroundRun(view: RunView, wasMoved: boolean): AgentToolResult<RunResultDetails> {
	const how = wasMoved
		? `The user moved ${view.handle} to the background.`
		: `${view.handle} is ${view.status} in the background${view.kept === "detached" ? ", and goes on if pi quits" : ""}.`;
	const text = `${how} Its result will arrive by itself; do not poll.`;
	return {
		content: [{ type: "text", text: `${text}\n\n${formatSessionIdFooter(view)}` }],
		details: { ...runResultDetailsOf(view), userWording: [[text, `${view.handle} goes on in the background.`]] },
		structuredContent: commonJsonFields(view, text),
	};
}

function commonJsonFields({ sessionId, agent, status, costUsd, files }: RunView, output: string): JsonObject {
	return { sessionId, agent, status, output, costUsd, files };
}

/** Formats a run's result without the answer of a completed run, which script mode prints separately on stdout. */
export function formatResultWithoutAnswer(result: RunResult, advice: NextStepAdvice): string {
	const body =
		result.status === "completed"
			? [...runSummaryLines(result, advice), earlierReportSection(result)]
			: [resultBody(result, advice)];
	return [...body, formatSessionIdFooter(result.view)].filter(Boolean).join("\n");
}

const earlierReportSection = ({ earlierReport }: RunResult): string | undefined =>
	earlierReport && `Before its final message, it wrote:\n${earlierReport}`;

/** One line for each note. Only notes that repeat the same opening words very often are counted instead of shown. */
function noteLines(notes: ResultNote[], advice: NextStepAdvice): string[] {
	const byOpening = Map.groupBy(notes, ({ text }) => text.split(" ", 3).join(" "));
	const excess = [...byOpening].filter(([, similar]) => similar.length > MAX_SIMILAR_NOTES);
	const counted = new Set(excess.flatMap(([, similar]) => similar.slice(MAX_SIMILAR_NOTES)));
	return [
		...notes.filter((note) => !counted.has(note)).map((note) => noteLine(note, advice)),
		...excess.map(
			([opening, { length }]) =>
				`Notes that begin "${oneLine(opening, 60)}": ${length - MAX_SIMILAR_NOTES} more are in the session's run.json.`,
		),
	];
}

function runSummaryLines(result: RunResult, advice: NextStepAdvice): string[] {
	const { notes, view } = result;
	return [...noteLines(notes, advice), ...(view.receipt ? [view.receipt] : []), ...changeSummaryLines(result, advice)];
}

function noteLine({ text, nestedRun }: ResultNote, advice: NextStepAdvice): string {
	return nestedRun ? `${text} Next: ${advice.actions(WORKTREE_ACTIONS, nestedRun)}.` : truncateText(text, 600);
}

function resultBody(result: RunResult, advice: NextStepAdvice): string {
	const { status, cause, view, receipt } = result;
	const report = earlierReportSection(result);
	const output = report ? `${report}\n\nIts final message:\n${result.output}` : result.output;
	const about = runSummaryLines(result, advice);
	if (status === "completed") return [about.join("\n"), output].filter(Boolean).join("\n\n");
	const headline = `The subagent ${view.handle} ${HEADLINES[status]}.`;
	if (status === "needs_input") {
		const caution = advice.isForUser ? "" : " If the decision is the user's, ask them first.";
		const next = `To answer, ${advice.resume(view)} give the answer as the task.${caution}`;
		return `${[headline, ...about, next].join("\n")}\n\n${output}`;
	}
	const steps = receipt?.lastSteps.length ? [`Its last steps: ${receipt.lastSteps.join("; ")}`] : [];
	const why = advice.isForUser ? rewordStopCauseForUser(cause ?? "") : (cause ?? "");
	const lines = [`${headline} ${why}`.trim(), ...about, ...steps, nextStep(result, advice)];
	return [lines.join("\n"), output && `Partial output:\n${output}`].filter(Boolean).join("\n\n");
}

function changeSummaryLines({ view, worktree, changes }: RunResult, advice: NextStepAdvice): string[] {
	const inWorktree = worktree && `the worktree ${worktree.path} (branch ${worktree.branch})`;
	if (!changes?.files.length || !(inWorktree || changes.patch)) {
		if (inWorktree)
			return [
				changes
					? `There are no new changes to apply in ${inWorktree}.`
					: `Whatever it changed is not applied yet, and is in ${inWorktree}.`,
			];
		return view.files.length > 0 && changes?.files.length !== 0
			? [truncateText(`Files edited: ${joinFirstItems(view.files, 30)}`, 1500)]
			: [];
	}
	const { work = "applied" } = view;
	const state = work === "not applied" ? "not applied yet" : work;
	const isApplied = worktree ? work === "applied" : isAnyWorkApplied(work);
	const next = isApplied ? ["undo"] : worktree ? WORKTREE_ACTIONS : ["apply"];
	return [
		`Its changes are ${state}${inWorktree ? `, in ${inWorktree}` : ""}. ${formatChangeTotals(changes.files)}:`,
		...formatChangedFileLines(changes.files),
		...(changes.patch ? [`Patch: ${changes.patch}`] : []),
		`${isApplied ? "To take them back" : "Next"}: ${advice.actions(next, view)}.`,
	];
}

/**
 * A note for a parent run's result, saying that the changes of one of its nested runs are not applied. Once the changes
 * no longer wait to be applied, the note's text is empty, which withdraws the earlier note.
 */
export function noteOnUnappliedNestedWork(handle: string, { sessionId, work }: RunView): ResultNote {
	const text = isAwaitingApply(work) ? `The work of its subagent ${handle} is ${work}.` : "";
	return { ...resultNoteOf(text, `work of ${sessionId}`), nestedRun: { handle, sessionId } };
}

function nextStep({ status, task, view }: RunResult, advice: NextStepAdvice): string {
	if (task === "lost") return "It never got the task. To try again, send the whole task again.";
	if (task === "stored")
		return `It never got the task, which is stored. To give it that task first, ${advice.resume(view)} say to go on.`;
	const resume = `${advice.resume(view)} say what is left to do.`;
	return status === "stopped"
		? `Its work so far is kept. If it is still wanted, ${resume}`
		: `Its work so far is kept. To go on, ${resume}`;
}
