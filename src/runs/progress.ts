/** What a run is doing at this moment. */
import { PARTIAL_KEPT } from "../domain/status.ts";
import { describeTool } from "../domain/tool-kinds.ts";
import { clip, oneLine } from "../util/text.ts";
import type { RunEvent } from "./events.ts";

const DRAFT_KEPT = 4000;
export const MAKING_WORKTREE = "making its worktree";

export interface Progress {
	background: boolean;
	lastActivityAt: number;
	activity: string;
	waitingFor?: string;
	/** The tool calls that are under way. */
	tools: { id: string; label: string }[];
	/** The start and the end of the message that the agent is writing. */
	partial: string;
	draft: string;
	/** The bridge has sent the final text. */
	hasAnswer: boolean;
}

export function noProgress(at: number, background = false): Progress {
	return { background, lastActivityAt: at, activity: "queued", tools: [], partial: "", draft: "", hasAnswer: false };
}

export function advanceProgress(progress: Progress, event: RunEvent, now: number): Progress {
	const change = changeOf(progress, event, now);
	return change ? { ...progress, ...change } : progress;
}

function changeOf(progress: Progress, event: RunEvent, now: number): Partial<Progress> | undefined {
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
			return { activity: "writing", ...(progress.partial !== "" && withText(progress, "\n\n")) };
		case "text":
			return withText(progress, event.delta);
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

function withText({ partial, draft }: Progress, text: string): Partial<Progress> {
	return {
		partial: partial.length < PARTIAL_KEPT - 1 ? clip(partial + text, PARTIAL_KEPT) : partial,
		draft: (draft + text).slice(-DRAFT_KEPT),
	};
}
