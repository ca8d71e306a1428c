/** The shared types as they are checked when they come from another process or from disk. */
import { z } from "zod";
import { type Place, WORK_STATES } from "./changes.ts";
import type { Note } from "./note.ts";
import { type Ending, STATUSES } from "./status.ts";
import type { Tally, Usage } from "./usage.ts";

/** zod compiles a schema at its first use, which takes longer than all of its uses in a short run. */
export const UNCOMPILED = { jitless: true } as const;

const byKind = { input: z.number(), output: z.number(), cacheRead: z.number(), cacheWrite: z.number() };

export const usageSchema: z.ZodType<Usage> = z.object({
	...byKind,
	totalTokens: z.number(),
	cost: z.object({ ...byKind, total: z.number() }),
});

export const tallySchema: z.ZodType<Tally> = z.object({ turns: z.number(), usage: usageSchema });

export const statusSchema = z.enum(STATUSES);

export const endingSchema: z.ZodType<Ending> = z.object({
	status: statusSchema.exclude(["queued", "running"]),
	cause: z.string().optional(),
});

export const noteSchema: z.ZodType<Note> = z.object({ topic: z.string(), text: z.string() });

export const placeSchema: z.ZodType<Place> = z.object({ root: z.string(), home: z.string() });

export const workSchema = z.enum(WORK_STATES);

/** The first thing that is wrong, and where. */
export function describeIssue({ issues: [issue] }: z.ZodError): string {
	return [issue?.path.join("."), issue?.message].filter(Boolean).join(": ");
}
