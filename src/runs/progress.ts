/** Tracks what a run is doing at the moment, for the live view and the inactivity timeout. Progress is never saved. */
import { PARTIAL_KEPT } from "../domain/status.ts";
import { describeTool } from "../domain/tool-kinds.ts";
import { clip, oneLine } from "../util/text.ts";
import type { RunEvent } from "./events.ts";

const MAX_DRAFT_CHARS = 4000;
export const MAKING_WORKTREE = "making its worktree";

export interface Progress {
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

export function noProgress(at: number, background = false): Progress {
	return { background, lastActivityAt: at, activity: "queued", tools: [], partial: "", draft: "", hasAnswer: false };
}

export function advanceProgress(progress: Progress, event: RunEvent, now: number): Progress {
	const change = progressChangeOf(progress, event, now);
	return change ? { ...progress, ...change } : progress;
}

function progressChangeOf(progress: Progress, event: RunEvent, now: number): Partial<Progress> | undefined {
	switch (event.type) {
		case "backgrounded":
			return { background: true };
		case "left_queue":
			return { activity: event.needsWorktree ? MAKING_WORKTREE : "starting", lastActivityAt: now };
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
			const label = describeTool(event.name, event.input);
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

function appendStreamedText({ partial, draft }: Progress, text: string): Partial<Progress> {
	return {
		partial: partial.length < PARTIAL_KEPT - 1 ? clip(partial + text, PARTIAL_KEPT) : partial,
		draft: (draft + text).slice(-MAX_DRAFT_CHARS),
	};
}
