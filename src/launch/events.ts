/** The child's stdout: JSONL events, of which the host needs only a few fields, for progress. */
import { parseStreamingJson } from "@earendil-works/pi-ai";
import { z } from "zod";
import { UNCOMPILED } from "../domain/schemas.ts";
import { parseRecord } from "../util/text.ts";

export type ChildEvent =
	| { type: "turn_start" | "message_end" | "thinking" | "text_start" | "compaction_start" }
	| { type: "text"; delta: string }
	| { type: "retry"; cause: string }
	| { type: "tool_start"; id: string; name: string; input: Record<string, unknown> }
	| { type: "tool_end"; id: string };

const LINE_FEED = 0x0a;
/** `agent_end` repeats a whole run in one line. Keeping only the start of a line bounds the host's memory. */
export const MAX_LINE_BYTES = 256 * 1024;
/** pi writes an event's type and IDs first, so this much of a longer line says what it is. */
const HEAD_BYTES = 4096;

const update = z.discriminatedUnion("type", [
	z
		.object({ type: z.literal("text_delta"), delta: z.string() })
		.transform(({ delta }) => ({ type: "text", delta }) as const),
	z.object({ type: z.literal("text_start") }),
	z.object({ type: z.literal("thinking_start") }).transform(() => ({ type: "thinking" }) as const),
]);

/** By pi's name for an event, what the host takes from it. */
const EVENTS = new Map<unknown, z.ZodType<ChildEvent>>(
	Object.entries({
		turn_start: z.object({ type: z.literal("turn_start") }),
		compaction_start: z.object({ type: z.literal("compaction_start") }),
		message_update: z.object({ assistantMessageEvent: update }).transform((event) => event.assistantMessageEvent),
		message_end: z
			.object({ message: z.object({ role: z.literal("assistant") }) })
			.transform((): ChildEvent => ({ type: "message_end" })),
		tool_execution_start: z
			.object({ toolCallId: z.string(), toolName: z.string(), args: z.record(z.string(), z.unknown()).catch({}) })
			.transform(
				({ toolCallId: id, toolName: name, args: input }): ChildEvent => ({ type: "tool_start", id, name, input }),
			),
		tool_execution_end: z
			.object({ toolCallId: z.string() })
			.transform(({ toolCallId: id }): ChildEvent => ({ type: "tool_end", id })),
		auto_retry_start: z
			.object({ errorMessage: z.string().catch("") })
			.transform(({ errorMessage: cause }): ChildEvent => ({ type: "retry", cause })),
	}),
);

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
			const event = parseEvent(pieces, length);
			pieces = [];
			length = 0;
			start = end + 1;
			if (event) onEvent(event);
		}
	};
}

/** Undefined for an event that is of no use here, and for a line that something else in the child wrote. */
function parseEvent(pieces: Buffer[], length: number): ChildEvent | undefined {
	const value =
		length <= MAX_LINE_BYTES
			? parseRecord(Buffer.concat(pieces).toString())
			: parseStreamingJson<Record<string, unknown> | undefined>(Buffer.concat(pieces, HEAD_BYTES).toString());
	return EVENTS.get(value?.type)?.safeParse(value, UNCOMPILED).data;
}
