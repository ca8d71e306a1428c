/** Parses the JSONL events on a child's stdout. The host reads only a few fields of them, to show live progress. */
import { parseStreamingJson } from "@earendil-works/pi-ai";
import { z } from "zod";
import { ZOD_NO_JIT } from "../domain/schemas.ts";
import { parseJsonObject } from "../util/text.ts";

/** A progress event from a child's stdout, reduced to the fields that the host uses. */
export type ChildEvent =
	| { type: "turn_start" | "message_end" | "thinking" | "text_start" | "compaction_start" }
	| { type: "text"; delta: string }
	| { type: "retry"; cause: string }
	| { type: "tool_start"; id: string; name: string; input: Record<string, unknown> }
	| { type: "tool_end"; id: string };

const LINE_FEED = 0x0a;
/**
 * The longest line of a child's stdout that is parsed whole. pi's `agent_end` event repeats the entire run in one line,
 * so only the start of a longer line is kept, which bounds the host's memory.
 */
export const MAX_EVENT_LINE_BYTES = 256 * 1024;
/**
 * How many bytes of an overlong event line are parsed. pi writes an event's type and IDs first, so the start of the
 * line identifies the event.
 */
const HEAD_BYTES = 4096;

const messageUpdateSchema = z.discriminatedUnion("type", [
	z
		.object({ type: z.literal("text_delta"), delta: z.string() })
		.transform(({ delta }) => ({ type: "text", delta }) as const),
	z.object({ type: z.literal("text_start") }),
	z.object({ type: z.literal("thinking_start") }).transform(() => ({ type: "thinking" }) as const),
]);

/** For each pi event type that the host uses, the schema that converts the event to a `ChildEvent`. */
const EVENT_SCHEMAS = new Map<unknown, z.ZodType<ChildEvent>>(
	Object.entries({
		turn_start: z.object({ type: z.literal("turn_start") }),
		compaction_start: z.object({ type: z.literal("compaction_start") }),
		message_update: z
			.object({ assistantMessageEvent: messageUpdateSchema })
			.transform((event) => event.assistantMessageEvent),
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

/**
 * Returns a function that takes chunks of a child's stdout, and calls `onEvent` for each event. Lines are split as
 * bytes at LF and decoded afterwards, so no multi-byte character is cut in two.
 */
export function createChildEventReader(onEvent: (event: ChildEvent) => void): (chunk: Buffer) => void {
	let pieces: Buffer[] = [];
	let length = 0;
	return (chunk) => {
		for (let start = 0; start < chunk.length; ) {
			const end = chunk.indexOf(LINE_FEED, start);
			const piece = chunk.subarray(start, end === -1 ? undefined : end);
			if (length < MAX_EVENT_LINE_BYTES) pieces.push(piece);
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

/**
 * Parses one line of a child's stdout. Returns undefined for an event that the host does not use, and for a line that
 * is no pi event, such as an extension's log output.
 */
function parseEvent(pieces: Buffer[], length: number): ChildEvent | undefined {
	const value =
		length <= MAX_EVENT_LINE_BYTES
			? parseJsonObject(Buffer.concat(pieces).toString())
			: parseStreamingJson<Record<string, unknown> | undefined>(Buffer.concat(pieces, HEAD_BYTES).toString());
	return EVENT_SCHEMAS.get(value?.type)?.safeParse(value, ZOD_NO_JIT).data;
}
