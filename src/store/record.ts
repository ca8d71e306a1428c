/** `run.json`: what is known about a session besides its transcript. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { JsonValue } from "@earendil-works/pi-ai";
import { z } from "zod";
import type { ChangeList } from "../domain/changes.ts";
import type { JsonObject } from "../domain/job.ts";
import {
	describeIssue,
	endingSchema,
	limitsSchema,
	noteSchema,
	placeSchema,
	receiptSchema,
	statusSchema,
	tallySchema,
	usageSchema,
	workSchema,
} from "../domain/schemas.ts";
import type { Copy, Worktree } from "../domain/worktree.ts";
import { replaceFile } from "../util/files.ts";
import { errorCode, errorMessage, isRecord } from "../util/text.ts";

const FORMAT_VERSION = 1;

const time = z.iso.datetime({ offset: true });

const tree = z.string().regex(/^[0-9a-f]{40}$/);

const copySchema: z.ZodType<Copy> = z.object({
	home: z.string(),
	start: tree,
	base: tree,
	applied: tree,
	tip: tree,
	committed: tree,
	appliedBy: z.string().optional(),
	pulled: z.string().optional(),
	madeAt: z.number().optional(),
	hasOmissions: z.boolean().optional(),
	readyAt: z.number().optional(),
	isSetUp: z.boolean().optional(),
	carried: z.array(z.string()),
	absent: z.array(z.string()),
	hadMarkers: z.boolean().optional(),
});

const changeListSchema: z.ZodType<ChangeList> = z.object({
	files: z.array(
		z.object({
			path: z.string(),
			kind: z.enum(["added", "deleted", "modified"]).optional(),
			added: z.number().optional(),
			removed: z.number().optional(),
		}),
	),
	patch: z.string().optional(),
});

const worktreeSchema: z.ZodType<Worktree> = z.object({
	path: z.string(),
	branch: z.string(),
	root: z.string(),
	start: z.string(),
	applied: z.string(),
	tip: z.string(),
	ignored: z.array(z.string()).optional(),
	copy: copySchema.optional(),
});

/** What the first call settles for the whole session. */
const sessionSchema = z.object({
	sessionId: z.string(),
	agent: z.string(),
	/** Where the agent was looked up, and whether its file came from there. */
	project: z.object({ cwd: z.string(), ownsAgent: z.boolean() }),
	/** For a run in a worktree, the directory that the worktree copies. */
	cwd: z.string(),
	createdAt: time,
	/** The start of each task that it was given, to search by. */
	tasks: z.string().optional(),
	fork: z.object({ at: z.number(), hostTools: z.array(z.string()), hasAgent: z.boolean() }).optional(),
	/** What it has from the subagent that started it. This holds whoever resumes it. */
	inherited: z.array(limitsSchema).optional(),
	/** The check and the schema of its latest call. The call that answers a question keeps them. */
	terms: z.object({ check: z.string().optional(), schema: z.custom<JsonObject>().optional() }).optional(),
	/** The `allowed-tools` of the skill that started it. */
	allowedTools: z.unknown().optional(),
	/** That skill's other fields that last for the session. */
	skillFields: z.record(z.string(), z.unknown()).optional(),
	/** Every call runs in a worktree. */
	isolated: z.boolean(),
});

/** What a result of the latest call needs besides the summary. Times are in milliseconds since the epoch. */
const callSchema = z.object({
	calledAt: z.number(),
	leftQueueAt: z.number().optional(),
	changedAt: z.number(),
	/** Set as soon as it is decided, which is before the run has ended. */
	ending: endingSchema.optional(),
	/** The person has put its question aside. */
	isDismissed: z.boolean().optional(),
	/** The task, until the agent has it. Empty if the agent never had it and it was not stored. */
	pendingTask: z.string().optional(),
	/** Set while processes of the run may have to be ended. A mark goes into a pattern and a path. */
	child: z.object({ marks: z.array(z.string().regex(/^[\w-]{8,}$/)), keepProcesses: z.boolean() }).optional(),
	/** An entry that the transcript is known to have had. Without it, the transcript has lost its end. */
	storedUpTo: z.string().optional(),
	tally: tallySchema,
	earlier: tallySchema,
	receipt: receiptSchema.optional(),
	data: z.custom<JsonValue>().optional(),
	notes: z.array(noteSchema),
	steering: z.object({ sent: z.array(z.string()), read: z.number() }),
	/** The directory that relative paths in `files` start from. */
	filesBase: z.string(),
	/** What this call changed or, in a worktree, what was then not applied. Absent until that has been read. */
	changes: changeListSchema.optional(),
	/** These two are of all the session's calls: where it has recorded steps, and where its work stands. */
	places: z.array(placeSchema).optional(),
	work: workSchema.optional(),
});

const recordSchema = z.object({
	formatVersion: z.literal(FORMAT_VERSION),
	...sessionSchema.shape,
	/** `turns` and `usage` cover every call. */
	turns: z.number(),
	usage: usageSchema,
	/** Absent while the session has no work in one. */
	worktree: worktreeSchema.optional(),
	/** The rest is about the latest call. This is the session of the host that made it. */
	parent: z.string(),
	/** Where that host's session will be, if pi had not written it yet. It never does for one without a prompt. */
	unwrittenParent: z.string().optional(),
	status: statusSchema,
	description: z.string(),
	startedAt: time,
	endedAt: time.optional(),
	cause: z.string().optional(),
	output: z.string(),
	notes: z.array(z.string()).optional(),
	costUsd: z.number(),
	files: z.array(z.string()),
	/** Absent from what version 0.1 wrote. `older-records.ts` makes it up from the transcript. */
	call: callSchema.optional(),
});

export type SessionFacts = z.infer<typeof sessionSchema>;
export type CallFacts = z.infer<typeof callSchema>;
/** A record as it may be found on disk. */
export type AnyRecord = z.infer<typeof recordSchema>;
export type RunRecord = AnyRecord & { call: CallFacts };

export const recordPath = (directory: string): string => join(directory, "run.json");

/** Returns undefined if there is none. */
export function readRecord(directory: string): AnyRecord | undefined {
	const path = recordPath(directory);
	let text: string;
	try {
		text = readFileSync(path, "utf8");
	} catch (error) {
		if (errorCode(error) === "ENOENT") return undefined;
		throw new Error(`Could not read a session's record: ${errorMessage(error)}`, { cause: error });
	}
	return parseRunRecord(text, path);
}

export function parseRunRecord(text: string, path: string): AnyRecord {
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
	if (error) throw damaged(describeIssue(error), error);
	return data;
}

export function writeRecord(directory: string, record: RunRecord): void {
	replaceFile(recordPath(directory), `${JSON.stringify(record, null, "\t")}\n`);
}
