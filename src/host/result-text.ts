/** How a run reads to the host's model, to a script, and to the renderers. */

import type { AgentToolResult } from "@earendil-works/pi-agent-core";
import type { Advice } from "../domain/advice.ts";
import { isWaiting } from "../domain/changes.ts";
import type { JsonObject } from "../domain/job.ts";
import { type Note, noteOf } from "../domain/note.ts";
import type { Status } from "../domain/status.ts";
import { elapsedMs, type RunView } from "../domain/view.ts";
import { changeLines, totals } from "../history/change-text.ts";
import { causeForUser } from "../runs/endings.ts";
import type { RunResult } from "../runs/result.ts";
import { clip, oneLine, someOf } from "../util/text.ts";
import { type UserWording, wordForBoth } from "./user-wording.ts";

/** Stored in the host's session with each result, so it is small whatever the run did. */
export type Details = Pick<
	RunView,
	"sessionId" | "handle" | "agent" | "description" | "status" | "turns" | "costUsd" | "work"
> & {
	durationMs: number;
	fileCount: number;
	/** The first words of the answer, or of the cause. */
	summary: string;
	/** What really ran, to set beside what the agent says: the verdict of its check, or else its last command. */
	evidence?: { text: string; isGood: boolean };
	userWording?: UserWording;
};

const HEADLINES: Record<Exclude<Status, "queued" | "running" | "completed">, string> = {
	needs_input: "needs input",
	failed: "failed",
	stopped: "was stopped",
	timed_out: "timed out",
	limited: "was limited",
	interrupted: "was interrupted",
};

const WORKTREE_ACTIONS = ["diff", "apply", "discard"];

export const footer = (view: RunView): string => `[subagent session: ${view.sessionId}]`;

export function detailsOf(view: RunView): Details {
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

function evidenceOf({ notes, receipt }: RunResult): Details["evidence"] {
	const verdicts = notes.filter(({ topic }) => topic.startsWith("check ")).map(({ text }) => text);
	const notPassed = verdicts.find((text) => !text.endsWith("` passed."));
	const verdict = notPassed ?? verdicts[0];
	if (verdict)
		return { text: verdict.replace(/`(.*)`/s, (_, command) => `\`${oneLine(command, 40)}\``), isGood: !notPassed };
	if (!receipt?.lastCommand) return undefined;
	const { command, exitCode, filesChangedAfter } = receipt.lastCommand;
	const outcome = exitCode === undefined ? "did not finish" : `exit code ${exitCode}`;
	const text = `Last command (${outcome}${filesChangedAfter ? ", files changed after it" : ""}): ${command}`;
	return { text, isGood: exitCode === 0 && !filesChangedAfter };
}

/** A result's text for the model, with the details that the terminal draws it from. */
function withDetails(result: RunResult, advice: Advice, write: typeof resultText): { text: string; details: Details } {
	const { text, userWording } = wordForBoth((reader) => write(result, reader), advice);
	return { text, details: { ...detailsOf(result.view), evidence: evidenceOf(result), userWording } };
}

export const reportOf = (result: RunResult, advice: Advice): { text: string; details: Details } =>
	withDetails(result, advice, reportText);

function resultText(result: RunResult, advice: Advice): string {
	return `${bodyOf(result, advice)}\n\n${footer(result.view)}`;
}

/** For a result that does not follow its own call, and so has to say whose it is. */
export function reportText(result: RunResult, advice: Advice): string {
	const { handle, description, status } = result.view;
	return `Subagent ${handle} (${description}): ${status}.\n\n${resultText(result, advice)}`;
}

/** Goes before the report of a session that has had a later call than the one whose result is owed. */
export function supersededText({ handle }: RunView): string {
	return (
		`Another host resumed ${handle} before it had reported here. Its result for your task is now only in its history; ` +
		"resume it to ask. What follows is the result of that other call.\n\n"
	);
}

export function structuredContent(result: RunResult, advice: Advice): JsonObject {
	const { data, worktree, changes, view, receipt, status, cause } = result;
	return {
		// A script passes a good answer on as it is, and needs the cause of a bad one.
		...fieldsOf(result.view, result.status === "completed" ? result.output : bodyOf(result, advice)),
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

export function endedResult(result: RunResult, advice: Advice): AgentToolResult<Details> {
	const { text, details } = withDetails(result, advice, resultText);
	return {
		content: [{ type: "text", text }],
		details,
		structuredContent: structuredContent(result, advice),
		isError: result.status !== "completed",
	};
}

export function backgroundResult(view: RunView, wasMoved: boolean): AgentToolResult<Details> {
	const how = wasMoved
		? `The user moved ${view.handle} to the background.`
		: `${view.handle} is ${view.status} in the background.`;
	const text = `${how} Its result will arrive by itself; do not poll.`;
	return {
		content: [{ type: "text", text: `${text}\n\n${footer(view)}` }],
		details: { ...detailsOf(view), userWording: [[text, `${view.handle} goes on in the background.`]] },
		structuredContent: fieldsOf(view, text),
	};
}

function fieldsOf({ sessionId, agent, status, costUsd, files }: RunView, output: string): JsonObject {
	return { sessionId, agent, status, output, costUsd, files };
}

/** All that a result says, but for the answer of a completed run. */
export function remarksOf(result: RunResult, advice: Advice): string {
	const body = result.status === "completed" ? linesAbout(result, advice).join("\n") : bodyOf(result, advice);
	return [body, footer(result.view)].filter(Boolean).join("\n");
}

function linesAbout(result: RunResult, advice: Advice): string[] {
	const { notes, view } = result;
	return [
		...notes.slice(0, 20).map((note) => noteLine(note, advice)),
		...(view.receipt ? [view.receipt] : []),
		...changesOf(result, advice),
	];
}

function noteLine({ text, nestedRun }: Note, advice: Advice): string {
	return nestedRun ? `${text} Next: ${advice.actions(WORKTREE_ACTIONS, nestedRun)}.` : clip(text, 600);
}

function bodyOf(result: RunResult, advice: Advice): string {
	const { status, cause, output, view, receipt } = result;
	const about = linesAbout(result, advice);
	if (status === "completed") return [about.join("\n"), output].filter(Boolean).join("\n\n");
	const headline = `The subagent ${view.handle} ${HEADLINES[status]}.`;
	if (status === "needs_input") {
		const caution = advice.isForUser ? "" : " If the decision is the user's, ask them first.";
		const next = `To answer, ${advice.resume(view)} give the answer as the task.${caution}`;
		return `${[headline, ...about, next].join("\n")}\n\n${output}`;
	}
	const steps = receipt?.lastSteps.length ? [`Its last steps: ${receipt.lastSteps.join("; ")}`] : [];
	const why = advice.isForUser ? causeForUser(cause ?? "") : (cause ?? "");
	const lines = [`${headline} ${why}`.trim(), ...about, ...steps, nextStep(result, advice)];
	return [lines.join("\n"), output && `Partial output:\n${output}`].filter(Boolean).join("\n\n");
}

function changesOf({ view, worktree, changes }: RunResult, advice: Advice): string[] {
	const place = worktree && `the worktree ${worktree.path} (branch ${worktree.branch})`;
	if (!changes?.files.length || !(place || changes.patch)) {
		if (place)
			return [
				changes
					? `There are no new changes to apply in ${place}.`
					: `Whatever it changed is not applied yet, and is in ${place}.`,
			];
		return view.files.length > 0 && changes?.files.length !== 0
			? [clip(`Files edited: ${someOf(view.files, 30)}`, 1500)]
			: [];
	}
	const { work = "applied" } = view;
	const state = work === "not applied" ? "not applied yet" : work;
	const next = work === "applied" ? ["undo"] : worktree ? WORKTREE_ACTIONS : ["apply"];
	return [
		`Its changes are ${state}${place ? `, in ${place}` : ""}. ${totals(changes.files)}:`,
		...changeLines(changes.files),
		...(changes.patch ? [`Patch: ${changes.patch}`] : []),
		`${work === "applied" ? "To take them back" : "Next"}: ${advice.actions(next, view)}.`,
	];
}

/** For the result of the run above. It has no text once the work is dealt with. */
export function nestedWorkNote(handle: string, { sessionId, work }: RunView): Note {
	const text = isWaiting(work) ? `The work of its subagent ${handle} is ${work}.` : "";
	return { ...noteOf(text, `work of ${sessionId}`), nestedRun: { handle, sessionId } };
}

function nextStep({ status, task, view }: RunResult, advice: Advice): string {
	if (task === "lost") return "It never got the task. To try again, send the whole task again.";
	if (task === "stored")
		return `It never got the task, which is stored. To give it that task first, ${advice.resume(view)} say to go on.`;
	const resume = `${advice.resume(view)} say what is left to do.`;
	return status === "stopped"
		? `Its work so far is kept. If it is still wanted, ${resume}`
		: `Its work so far is kept. To go on, ${resume}`;
}
