/** Reads, validates and writes `run.json`, the record of everything about a session that is not in its transcript. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { JsonValue } from "@earendil-works/pi-ai";
import { z } from "zod";
import type { JsonObject } from "../domain/job.ts";
import {
	agentLimitsSchema,
	changedFileListSchema,
	describeZodError,
	passedCheckSchema,
	recordedDirectorySchema,
	resultNoteSchema,
	runEndingSchema,
	runReceiptSchema,
	runStatusSchema,
	tokenUsageSchema,
	usageTallySchema,
	workStateSchema,
	worktreeSchema,
} from "../domain/schemas.ts";
import { writeFileAtomically } from "../util/files.ts";
import { errorCode, errorMessage, isRecord } from "../util/text.ts";

const FORMAT_VERSION = 1;

const time = z.iso.datetime({ offset: true });

/** The fields of `run.json` that describe the session as a whole. The session's first call sets most of them. */
const sessionSchema = z.object({
	sessionId: z.string(),
	agent: z.string(),
	/** The project in which the agent was looked up. `ownsAgent` is true if the agent's file belongs to that project. */
	project: z.object({ cwd: z.string(), ownsAgent: z.boolean() }),
	/** The session's working directory. For a run in a worktree, `cwd` is the original directory and not the copy. */
	cwd: z.string(),
	createdAt: time,
	/** The beginning of each task that the session was given, kept so that the history can be searched. */
	tasks: z.string().optional(),
	fork: z.object({ at: z.number(), hostTools: z.array(z.string()), hasAgent: z.boolean() }).optional(),
	/**
	 * The limits that a nested session inherited from the runs above it. They stay in force whoever resumes the session.
	 */
	inherited: z.array(agentLimitsSchema).optional(),
	/** The `check` and `schema` arguments of the latest call. A call that answers the agent's question reuses them. */
	terms: z.object({ check: z.string().optional(), schema: z.custom<JsonObject>().optional() }).optional(),
	/** The `allowed-tools` field of the skill that started the session. Only records from older releases have it. */
	allowedTools: z.unknown().optional(),
	/** The frontmatter fields of the skill that started the session, which restrict the agent in every later call too. */
	skillFields: z.record(z.string(), z.unknown()).optional(),
	/** True if every call of the session runs in a git worktree. */
	isolated: z.boolean(),
});

/**
 * The `call` field of `run.json`: what is needed, beyond the top-level fields, to rebuild the latest call's state and
 * result. Times are in epoch milliseconds.
 */
const callSchema = z.object({
	calledAt: z.number(),
	leftQueueAt: z.number().optional(),
	changedAt: z.number(),
	/** The run's final status. It is stored as soon as it is decided, while the run's processes may still be ending. */
	ending: runEndingSchema.optional(),
	/** True if the run ended with a question and the user has dismissed that question. */
	isDismissed: z.boolean().optional(),
	/**
	 * The task's text, kept until the agent has received it. Empty if the agent never received it and the text is lost.
	 */
	pendingTask: z.string().optional(),
	/**
	 * Set while processes of the run may still have to be ended. The format of `marks` is checked strictly, because a
	 * mark is put into a regular expression and a file path.
	 */
	child: z.object({ marks: z.array(z.string().regex(/^[\w-]{8,}$/)), keepProcesses: z.boolean() }).optional(),
	/** The ID of an entry known to have been written to the transcript. A transcript that lacks it has lost its end. */
	storedUpTo: z.string().optional(),
	tally: usageTallySchema,
	/** The turns, tokens and cost of the session's earlier calls. `tally` has those of the latest call. */
	earlier: usageTallySchema,
	receipt: runReceiptSchema.optional(),
	data: z.custom<JsonValue>().optional(),
	/** What the agent wrote before a much shorter final message, and what may therefore be its real report. */
	earlierReport: z.string().optional(),
	notes: z.array(resultNoteSchema),
	steering: z.object({ sent: z.array(z.string()), read: z.number() }),
	/** The directory that the relative paths in the record's `files` list are resolved against. */
	filesBase: z.string(),
	/**
	 * The files that this call changed or, for a worktree, all the changes that were unapplied when the call ended.
	 * Absent until the changes have been read.
	 */
	changes: changedFileListSchema.optional(),
	/** The recorded directories in which any of the session's calls has recorded steps. */
	places: z.array(recordedDirectorySchema).optional(),
	/** The state of the file changes of all the session's calls, such as applied or undone. */
	work: workStateSchema.optional(),
	/** Set if a keeper runs the call. Only a detached call has a `deadline`. `hostPid` is the pi that made the call. */
	kept: z.object({ hostPid: z.number(), deadline: z.number().optional() }).optional(),
	/** The `check` argument of the latest call that had one. `apply` runs it when it is asked to verify. */
	lastCheck: z.string().optional(),
	/** The latest passes of the session's checks, from any of its calls or from a verification, oldest first. */
	passedChecks: z.array(passedCheckSchema).optional(),
});

const recordSchema = z.object({
	formatVersion: z.literal(FORMAT_VERSION),
	...sessionSchema.shape,
	/** `turns` and `usage` are totals over all the session's calls. */
	turns: z.number(),
	usage: tokenUsageSchema,
	/** The session's git worktree. Absent while the session has no work in a worktree. */
	worktree: worktreeSchema.optional(),
	/** The session ID of the host that made the latest call. The fields from here on all describe the latest call. */
	parent: z.string(),
	/**
	 * The path of the host's session file, if pi had not yet created that file at the time of the call. pi never creates
	 * it for a session without a prompt, and another host then adopts the run.
	 */
	unwrittenParent: z.string().optional(),
	status: runStatusSchema,
	description: z.string(),
	startedAt: time,
	endedAt: time.optional(),
	cause: z.string().optional(),
	output: z.string(),
	notes: z.array(z.string()).optional(),
	costUsd: z.number(),
	files: z.array(z.string()),
	/** Version 0.1 did not write `call`, so `older-records.ts` reconstructs it from the transcript. */
	call: callSchema.optional(),
});

export type SessionFacts = z.infer<typeof sessionSchema>;
export type CallFacts = z.infer<typeof callSchema>;
/** The content of `run.json` as any release may have written it, so `call` can be missing or out of date. */
export type AnyVersionRunRecord = z.infer<typeof recordSchema>;
/** The content of `run.json` as the current release writes it, with a `call` that describes the latest call. */
export type RunRecord = AnyVersionRunRecord & { call: CallFacts };

export const runRecordPath = (directory: string): string => join(directory, "run.json");

/** Reads a session's `run.json`. Returns undefined if the file does not exist, and throws if it cannot be used. */
export function readRunRecord(directory: string): AnyVersionRunRecord | undefined {
	const path = runRecordPath(directory);
	let text: string;
	try {
		text = readFileSync(path, "utf8");
	} catch (error) {
		if (errorCode(error) === "ENOENT") return undefined;
		throw new Error(`Could not read a session's record: ${errorMessage(error)}`, { cause: error });
	}
	return parseRunRecord(text, path);
}

export function parseRunRecord(text: string, path: string): AnyVersionRunRecord {
	const damaged = (why: string, cause: unknown): Error =>
		new Error(`${path} is damaged (${why}). Move it away, and resume the session with its agent's name.`, { cause });
	let value: unknown;
	try {
		value = JSON.parse(text);
	} catch (error) {
		throw damaged(errorMessage(error), error);
	}
	if (isRecord(value) && Number(value.formatVersion) > FORMAT_VERSION) {
		throw new Error(
			`${path} is from a newer pi-subagent-isolation (format ${value.formatVersion}). Update the extension.`,
		);
	}
	const { data, error } = recordSchema.safeParse(value);
	if (error) throw damaged(describeZodError(error), error);
	return data;
}

export function writeRunRecord(directory: string, record: RunRecord): void {
	writeFileAtomically(runRecordPath(directory), `${JSON.stringify(record, null, "\t")}\n`);
}
