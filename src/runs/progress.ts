/** Tracks what a run is doing at the moment, for the live view and the inactivity timeout. Progress is never saved. */
import { MAX_PARTIAL_OUTPUT_CHARS } from "../domain/status.ts";
import { describeToolCall } from "../domain/tool-kinds.ts";
import { oneLine, truncateText } from "../util/text.ts";
import type { RunEvent } from "./events.ts";

const MAX_DRAFT_CHARS = 4000;
export const MAKING_WORKTREE_LABEL = "making its worktree";

export interface RunProgress {
	background: boolean;
	lastActivityAt: number;
	activity: string;
	waitingFor?: string;
	/** The agent's tool calls that have started and not yet finished. */
	tools: { id: string; label: string }[];
	/** The beginning of the message that the agent is streaming, which becomes the output if the run is cut short. */
	partial: string;
	/** The most recent text of the message that the agent is streaming, which the live view shows. */
	draft: string;
	/** True once the child has sent the agent's final answer over IPC. */
	hasAnswer: boolean;
}

export function initialRunProgress(at: number, background = false): RunProgress {
	return { background, lastActivityAt: at, activity: "queued", tools: [], partial: "", draft: "", hasAnswer: false };
}

export function reduceRunProgress(progress: RunProgress, event: RunEvent, now: number): RunProgress {
	const change = progressChangeOf(progress, event, now);
	return change ? { ...progress, ...change } : progress;
}

function progressChangeOf(progress: RunProgress, event: RunEvent, now: number): Partial<RunProgress> | undefined {
	switch (event.type) {
		case "backgrounded":
			return { background: true };
		case "left_queue":
			return { activity: event.needsWorktree ? MAKING_WORKTREE_LABEL : "starting", lastActivityAt: now };
		case "child_assigned":
			return { activity: "starting" };
		case "activity":
			return { lastActivityAt: now };
		case "waiting":
			return { waitingFor: event.reason };
		case "turn_start":
		case "thinking":
			return { activity: "thinking" };
		case "text_start":
			return { activity: "writing", ...(progress.partial !== "" && appendStreamedText(progress, "\n\n")) };
		case "text":
			return appendStreamedText(progress, event.delta);
		case "message_end":
			return { partial: "", draft: "" };
		case "tool_start": {
			const label = describeToolCall(event.name, event.input);
			return { activity: label, tools: [...progress.tools, { id: event.id, label }] };
		}
		case "tool_end": {
			const tools = progress.tools.filter((tool) => tool.id !== event.id);
			return { tools, activity: tools.at(-1)?.label ?? progress.activity };
		}
		case "retry":
			return { activity: `retrying: ${oneLine(event.cause, 80)}` };
		case "compaction_start":
			return { activity: "compacting" };
		case "settled":
			return { hasAnswer: event.output !== "" };
		default:
			return undefined;
	}
}

function appendStreamedText({ partial, draft }: RunProgress, text: string): Partial<RunProgress> {
	return {
		partial:
			partial.length < MAX_PARTIAL_OUTPUT_CHARS - 1 ? truncateText(partial + text, MAX_PARTIAL_OUTPUT_CHARS) : partial,
		draft: (draft + text).slice(-MAX_DRAFT_CHARS),
	};
}
