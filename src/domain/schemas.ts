/** The shared types as they are checked when they come from another process or from disk. */
import { z } from "zod";
import { type Place, WORK_STATES } from "./changes.ts";
import { EFFECTS, HOOK_EVENTS, type Limits, PERMISSION_MODES } from "./grant.ts";
import type { Note } from "./note.ts";
import type { Receipt } from "./receipt.ts";
import { SANDBOX_MODES } from "./sandbox.ts";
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

const names = z.array(z.string());

export const receiptSchema: z.ZodType<Receipt> = z.object({
	models: names,
	toolCalls: z.number(),
	refusedCalls: z.number(),
	refusedTools: names,
	lastCommand: z
		.object({ command: z.string(), exitCode: z.number().optional(), filesChangedAfter: z.boolean() })
		.optional(),
	lastSteps: names,
});

const rules = z.array(z.object({ tool: z.string(), pattern: z.string().optional(), effect: z.enum(EFFECTS) }));

export const limitsSchema: z.ZodType<Limits> = z.object({
	agent: z.string(),
	cwd: z.string(),
	guardCwd: z.string(),
	roots: names,
	tools: names.optional(),
	deniedTools: names,
	ruleSets: z.array(rules),
	hooks: z.array(
		z.object({
			event: z.enum(HOOK_EVENTS),
			matcher: z.string(),
			command: z.string(),
			args: names.optional(),
			isPowerShell: z.boolean().optional(),
			condition: rules.optional(),
			onlyAdvises: z.boolean().optional(),
			blocksOnFailure: z.boolean().optional(),
			timeoutSeconds: z.number(),
		}),
	),
	permissionMode: z.enum(PERMISSION_MODES),
	extensionChoices: z.array(z.object({ only: names.optional(), except: names })),
	extensionPaths: names,
	isCoordinator: z.boolean(),
	sandbox: z
		.object({ mode: z.enum(SANDBOX_MODES), network: z.union([z.literal(true), names]), namedTools: names })
		.optional(),
});

/** The first thing that is wrong, and where. */
export function describeIssue({ issues: [issue] }: z.ZodError): string {
	return [issue?.path.join("."), issue?.message].filter(Boolean).join(": ");
}
