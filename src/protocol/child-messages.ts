/** The IPC messages that a child sends to its host. The bridge imports only the types, so a child does not load zod. */
import type { JsonValue } from "@earendil-works/pi-ai";
import { z } from "zod";
import {
	describeZodError,
	modelSpendingSchema,
	recordedDirectorySchema,
	resultNoteSchema,
	runEndingSchema,
	runReceiptSchema,
	runViewSchema,
	traceSpanSchema,
	usageTallySchema,
	ZOD_NO_JIT,
} from "../domain/schemas.ts";

/**
 * The reports with which a child updates its run's state. A report gives a current value and not a difference, so it is
 * safe to apply twice. `entryId` is the ID of the session entry that the report is derived from.
 */
export const childReportSchema = z.discriminatedUnion("type", [
	z.object({ type: z.literal("got_task"), entryId: z.string().optional() }),
	z.object({ type: z.literal("tally"), tally: usageTallySchema, entryId: z.string().optional() }),
	z.object({ type: z.literal("receipt"), receipt: runReceiptSchema }),
	z.object({ type: z.literal("edited"), path: z.string() }),
	/** A nested run has recorded steps in this directory, and those steps count as the reporting run's too. */
	z.object({ type: z.literal("recording"), place: recordedDirectorySchema }),
	z.object({ type: z.literal("note"), note: resultNoteSchema }),
	/** How many of the host's steering messages the agent has read so far. */
	z.object({ type: z.literal("read_steering"), count: z.number() }),
	/**
	 * The agent's last text, saved by a child that exits before it has settled. A live host reads that text from stdout.
	 */
	z.object({ type: z.literal("partial"), text: z.string() }),
	z.object({
		type: z.literal("settled"),
		ending: runEndingSchema,
		output: z.string(),
		earlierReport: z.string().optional(),
		data: z.custom<JsonValue>().optional(),
	}),
]);

export const questionSchema = z.discriminatedUnion("kind", [
	z.object({ kind: z.literal("permission"), sessionId: z.string(), tool: z.string(), detail: z.string() }),
	/** A dialog that another extension in the child has opened. Without `choices`, the user types a free-text answer. */
	z.object({
		kind: z.literal("dialog"),
		sessionId: z.string(),
		title: z.string(),
		detail: z.string(),
		choices: z.array(z.string()).optional(),
	}),
	z.object({
		kind: z.literal("consent"),
		agent: z.string(),
		path: z.string(),
		commands: z.array(z.string()),
		dropsExtensions: z.boolean().optional(),
		revealsVariables: z.boolean().optional(),
	}),
]);

const messageSchema = z.discriminatedUnion("type", [
	...childReportSchema.options,
	/** A chunk of JSONL that the host appends to the session's stored transcript. */
	z.object({ type: z.literal("transcript"), text: z.string() }),
	/**
	 * `sync` is a request that the host answers once it has stored every earlier message. The reply says whether the run
	 * should continue, and is undefined if storing failed.
	 */
	z.object({ type: z.literal("sync") }),
	/**
	 * `begin_step` and `end_step` are requests that the host answers once it has taken its snapshot of the files. A step
	 * with a `file` changes only that file. `ExpectedStepWrites` describes the other fields.
	 */
	z.object({
		type: z.literal("begin_step"),
		name: z.string(),
		file: z.string().optional(),
		command: z.object({ text: z.string(), shell: z.string(), cwd: z.string() }).optional(),
		within: z.array(z.string()).optional(),
	}),
	z.object({ type: z.literal("end_step"), name: z.string() }),
	/** `set_up` is a request that tells the host that the agent's `setup` command has succeeded in the worktree. */
	z.object({ type: z.literal("set_up") }),
	/** The tokens and cost of one model response, which the host adds to its own session's total. */
	z.object({ type: z.literal("spent"), spending: modelSpendingSchema }),
	/**
	 * What the child is blocked on, so that the host does not take the wait for inactivity. A `waiting` message without a
	 * `reason` means that the wait is over.
	 */
	z.object({ type: z.literal("waiting"), reason: z.string().optional() }),
	/** `ask` is a request that puts a question to the user. The host replies with a `UserAnswer`. */
	z.object({ type: z.literal("ask"), question: questionSchema }),
	z.object({ type: z.literal("nested"), view: runViewSchema }),
	z.object({ type: z.literal("span"), span: traceSpanSchema }),
]);

export type ChildReport = z.infer<typeof childReportSchema>;
export type QuestionForUser = z.infer<typeof questionSchema>;
export type ChildMessage = z.infer<typeof messageSchema>;

/** Validates an IPC message from a child, and throws an error with advice if the message is not valid. */
export function parseChildMessage(message: unknown): ChildMessage {
	const { data, error } = messageSchema.safeParse(message, ZOD_NO_JIT);
	if (!error) return data;
	const advice = "If the extension was updated while pi ran, restart pi.";
	throw new Error(`Its process sent a message that is not valid (${describeZodError(error)}). ${advice}`, {
		cause: error,
	});
}
