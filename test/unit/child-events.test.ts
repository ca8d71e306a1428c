import * as fc from "fast-check";
import { expect, test } from "vitest";
import { createChildEventReader, MAX_EVENT_LINE_BYTES } from "../../src/launch/events.ts";

const textLine = (delta) =>
	`${JSON.stringify({ type: "message_update", assistantMessageEvent: { type: "text_delta", delta } })}\n`;

function readInPieces(text, cuts) {
	const events = [];
	const read = createChildEventReader((event) => events.push(event));
	const bytes = Buffer.from(text);
	const points = [0, ...cuts.map((cut) => cut % (bytes.length + 1)).sort((a, b) => a - b), bytes.length];
	for (let index = 1; index < points.length; index++) read(bytes.subarray(points[index - 1], points[index]));
	return events;
}

test("text survives any split of the stream, among stray lines", async () => {
	const text = fc.string({
		unit: fc.constantFrom("漢", "😀", "\u2028", "\u2029", "\n", "\r", '"', "\\", "a", "👩‍👩‍👧"),
	});
	const stray = fc.constantFrom("", "\n", "noise\n", "null\n", '{"type":"message_update"\n');
	await fc.assert(
		fc.property(fc.array(fc.tuple(text, stray)), fc.array(fc.nat(), { maxLength: 200, size: "max" }), (lines, cuts) => {
			const stream = lines.map(([delta, noise]) => noise + textLine(delta)).join("");
			expect(readInPieces(stream, cuts)).toEqual(lines.map(([delta]) => ({ type: "text", delta })));
		}),
		{ seed: 2028 },
	);
});

test("a line too long to keep still ends its tool call, and harms no other", () => {
	const long = JSON.stringify({
		type: "tool_execution_end",
		toolCallId: "c1",
		result: "x".repeat(3 * MAX_EVENT_LINE_BYTES),
	});
	expect(readInPieces(`${long}\n${textLine("after")}`, [10, 300_000, 600_000])).toEqual([
		{ type: "tool_end", id: "c1" },
		{ type: "text", delta: "after" },
	]);
});
