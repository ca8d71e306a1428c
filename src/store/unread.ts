/** `unread-<time>.json`: what a child had sent, and its host had not confirmed, when the child exited. */
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { reportSchema } from "../protocol/child-messages.ts";
import { attempt } from "../util/debug.ts";

const unreadSchema = z.object({
	/** When the child exited. */
	at: z.number(),
	/** Session entries, each as its line of JSONL. */
	lines: z.array(z.string()),
	reports: z.array(reportSchema),
});

export type Unread = z.infer<typeof unreadSchema>;

/** It is named for its call, so that a child which outlives its host cannot speak for a later one. */
export const unreadPath = (directory: string, calledAt: number): string => join(directory, `unread-${calledAt}.json`);

export function readUnread(path: string): Unread | undefined {
	if (!existsSync(path)) return undefined;
	return attempt(`reading ${path}`, () => unreadSchema.parse(JSON.parse(readFileSync(path, "utf8"))));
}
