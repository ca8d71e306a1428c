/** The child's stdout: JSONL events, of which the host needs only a few fields, for progress. */
import { isRecord, parseRecord } from "../util/text.ts";

export type ChildEvent =
	| { type: "turn_start" | "message_end" | "thinking" | "text_start" | "compaction_start" }
	| { type: "text"; delta: string }
	| { type: "retry"; cause: string }
	| { type: "tool_start"; id: string; name: string; input: Record<string, unknown> }
	| { type: "tool_end"; id: string };

const LINE_FEED = 0x0a;
/** `agent_end` repeats a whole run in one line. Keeping only the start of a line bounds the host's memory. */
export const MAX_LINE_BYTES = 256 * 1024;
const WANTED =
	/^\{"type":"(turn_start|message_update|message_end|tool_execution_(?:start|end)|auto_retry_start|compaction_start)"/;

/** Returns a function to feed with chunks. It splits bytes at LF alone, so no character is ever cut in two. */
export function eventReader(onEvent: (event: ChildEvent) => void): (chunk: Buffer) => void {
	let pieces: Buffer[] = [];
	let length = 0;
	return (chunk) => {
		for (let start = 0; start < chunk.length; ) {
			const end = chunk.indexOf(LINE_FEED, start);
			const piece = chunk.subarray(start, end === -1 ? undefined : end);
			if (length < MAX_LINE_BYTES) pieces.push(piece);
			length += piece.length;
			if (end === -1) return;
			const event = parseEvent(Buffer.concat(pieces, Math.min(length, MAX_LINE_BYTES)));
			pieces = [];
			length = 0;
			start = end + 1;
			if (event) onEvent(event);
		}
	};
}

function parseEvent(line: Buffer): ChildEvent | undefined {
	const head = line.toString("utf8", 0, 512);
	const type = WANTED.exec(head)?.[1];
	const field = (name: string): string => new RegExp(`"${name}":"([^"]*)"`).exec(head)?.[1] ?? "";
	// A line may have been cut, or something else in the child may have written into it.
	const whole = (): Record<string, unknown> => parseRecord(line.toString("utf8")) ?? {};
	switch (type) {
		case "turn_start":
		case "compaction_start":
			return { type };
		case "message_end":
			return field("role") === "assistant" ? { type } : undefined;
		case "tool_execution_start": {
			const { args } = whole();
			return {
				type: "tool_start",
				id: field("toolCallId"),
				name: field("toolName"),
				input: isRecord(args) ? args : {},
			};
		}
		case "tool_execution_end":
			return { type: "tool_end", id: field("toolCallId") };
		case "auto_retry_start":
			return { type: "retry", cause: String(whole().errorMessage ?? "") };
		case "message_update":
			return parseUpdate(whole().assistantMessageEvent);
		default:
			return undefined;
	}
}

function parseUpdate(update: unknown): ChildEvent | undefined {
	if (!isRecord(update)) return undefined;
	if (update.type === "text_delta" && typeof update.delta === "string") return { type: "text", delta: update.delta };
	if (update.type === "text_start") return { type: "text_start" };
	return update.type === "thinking_start" ? { type: "thinking" } : undefined;
}
