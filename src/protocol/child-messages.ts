/** What a child says to its host. The bridge imports only the types, so that a child does not load zod. */
import type { JsonValue } from "@earendil-works/pi-ai";
import { z } from "zod";
import {
	describeIssue,
	endingSchema,
	noteSchema,
	placeSchema,
	receiptSchema,
	statusSchema,
	tallySchema,
	UNCOMPILED,
	usageSchema,
	workSchema,
} from "../domain/schemas.ts";
import type { RunView, Span } from "../domain/view.ts";

/**
 * Facts for the run's state. Each says how things stand, and not what changed, so hearing one twice does no harm.
 * `entryId` names the session entry that a fact comes from.
 */
export const reportSchema = z.discriminatedUnion("type", [
	z.object({ type: z.literal("got_task"), entryId: z.string().optional() }),
	z.object({ type: z.literal("tally"), tally: tallySchema, entryId: z.string().optional() }),
	z.object({ type: z.literal("receipt"), receipt: receiptSchema }),
	z.object({ type: z.literal("edited"), path: z.string() }),
	/** A run under it has steps in this place. */
	z.object({ type: z.literal("recording"), place: placeSchema }),
	z.object({ type: z.literal("note"), note: noteSchema }),
	z.object({ type: z.literal("read_steering"), count: z.number() }),
	/** The last text that the agent wrote. A live host reads that from stdout. */
	z.object({ type: z.literal("partial"), text: z.string() }),
	z.object({
		type: z.literal("settled"),
		ending: endingSchema,
		output: z.string(),
		data: z.custom<JsonValue>().optional(),
	}),
]);

const questionSchema = z.discriminatedUnion("kind", [
	z.object({ kind: z.literal("permission"), sessionId: z.string(), tool: z.string(), detail: z.string() }),
	/** From another extension in the child. Without `choices`, the answer is typed. */
	z.object({
		kind: z.literal("dialog"),
		sessionId: z.string(),
		title: z.string(),
		detail: z.string(),
		choices: z.array(z.string()).optional(),
	}),
	z.object({ kind: z.literal("consent"), agent: z.string(), path: z.string(), commands: z.array(z.string()) }),
]);

const viewSchema: z.ZodType<RunView> = z.object({
	sessionId: z.string(),
	handle: z.string(),
	parent: z.string().optional(),
	agent: z.string(),
	description: z.string(),
	status: statusSchema,
	background: z.boolean(),
	calledAt: z.number(),
	startedAt: z.number(),
	endedAt: z.number().optional(),
	lastActivityAt: z.number(),
	activity: z.string(),
	waitingFor: z.string().optional(),
	draft: z.string().optional(),
	receipt: z.string().optional(),
	turns: z.number(),
	costUsd: z.number(),
	earlierCostUsd: z.number(),
	files: z.array(z.string()),
	hasWorktree: z.boolean(),
	work: workSchema.optional(),
});

const spanSchema: z.ZodType<Span> = z.object({
	sessionId: z.string(),
	category: z.enum(["queue", "startup", "turn", "tool"]),
	name: z.string(),
	start: z.number(),
	end: z.number(),
});

const messageSchema = z.discriminatedUnion("type", [
	...reportSchema.options,
	/** A piece of JSONL to append to the stored session. */
	z.object({ type: z.literal("transcript"), text: z.string() }),
	/** A request. The reply comes once all that was sent before it is stored, and says whether to go on. It is empty if storing failed. */
	z.object({ type: z.literal("sync") }),
	/** Requests. The reply comes once the files have been read. A step with a `file` changes no other. */
	z.object({ type: z.literal("begin_step"), name: z.string(), file: z.string().optional() }),
	z.object({ type: z.literal("end_step"), name: z.string() }),
	/** A request. Its `setup` has succeeded in the worktree. */
	z.object({ type: z.literal("set_up") }),
	/** One response's usage, for the host's own total. */
	z.object({
		type: z.literal("spent"),
		spending: z.object({ provider: z.string(), model: z.string(), usage: usageSchema }),
	}),
	z.object({ type: z.literal("waiting"), reason: z.string().optional() }),
	/** A request. The reply is an `Answer`. */
	z.object({ type: z.literal("ask"), question: questionSchema }),
	z.object({ type: z.literal("nested"), view: viewSchema }),
	z.object({ type: z.literal("span"), span: spanSchema }),
]);

export type Report = z.infer<typeof reportSchema>;
export type Question = z.infer<typeof questionSchema>;
export type ChildMessage = z.infer<typeof messageSchema>;

export function parseChildMessage(message: unknown): ChildMessage {
	const { data, error } = messageSchema.safeParse(message, UNCOMPILED);
	if (!error) return data;
	const advice = "If the extension was updated while pi ran, restart pi.";
	throw new Error(`Its process sent a message that is not valid (${describeIssue(error)}). ${advice}`, {
		cause: error,
	});
}
