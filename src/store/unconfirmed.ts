/**
 * Reads `unread-<time>.json`, in which an exiting child saves the session entries and reports that its host had not
 * confirmed, so that they survive when the host is killed.
 */
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { childReportSchema } from "../protocol/child-messages.ts";
import { tryOrLog } from "../util/debug.ts";

const unreadSchema = z.object({
	/** When the child exited, in epoch milliseconds. */
	at: z.number(),
	/** The unconfirmed session entries, each as one line of JSONL. */
	lines: z.array(z.string()),
	reports: z.array(childReportSchema),
});

export type UnconfirmedMessages = z.infer<typeof unreadSchema>;

/**
 * The path of a call's file of unconfirmed messages. The name includes the time of the call, so that the file of a
 * child that outlives its host is never mistaken for that of a later call.
 */
export const unconfirmedMessagesPath = (directory: string, calledAt: number): string =>
	join(directory, `unread-${calledAt}.json`);

export function readUnconfirmedMessages(path: string): UnconfirmedMessages | undefined {
	if (!existsSync(path)) return undefined;
	return tryOrLog(`reading ${path}`, () => unreadSchema.parse(JSON.parse(readFileSync(path, "utf8"))));
}
