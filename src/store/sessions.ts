/** The store: one private folder a session. This reads it, without a lock. */

import { existsSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { AdvisedError } from "../domain/advice.ts";
import { oneLine, someOf } from "../util/text.ts";
import { isSessionId, listSessions, sessionDirectory, transcriptPath } from "./locations.ts";
import { lockHolder } from "./lock.ts";
import { completeRecord } from "./older-records.ts";
import { type AnyRecord, type RunRecord, readRecord } from "./record.ts";
import { readUnread, type Unread, unreadPath } from "./unread.ts";

export interface StoredSession {
	id: string;
	/** The `subagent-isolation` extension left none. */
	record?: AnyRecord;
	transcript: string;
}

/** All that is on disk about a session's latest call. */
export interface StoredRun {
	record: RunRecord;
	unread?: Unread;
	/** Where the session is running now, if it is. */
	holder?: string;
}

/** Returns undefined if there is no such session. */
export function findSession(id: string): StoredSession | undefined {
	const directory = sessionDirectory(id);
	if (!isSessionId(id) || !existsSync(directory)) return undefined;
	const names = readdirSync(directory).sort();
	const name = names.find((other) => other === "session.jsonl") ?? names.findLast((other) => other.endsWith(".jsonl"));
	const record = readRecord(directory);
	return name || record ? { id, record, transcript: name ? join(directory, name) : transcriptPath(id) } : undefined;
}

/** Throws, with the next step, unless the reference is the ID of a stored session. */
export function requireSession(reference: string): StoredSession {
	const isValid = isSessionId(reference);
	const stored = isValid && (findSession(reference.toLowerCase()) ?? findSession(reference));
	if (stored) return stored;
	throw new AdvisedError(({ isForUser, action }) => {
		const name = oneLine(reference, isValid ? 128 : 80);
		const fault =
			isValid || isForUser ? `There is no subagent session "${name}".` : `"${name}" is not a valid sessionId.`;
		return isForUser
			? `${fault} ${action("history")} lists the runs of this project, with their IDs.`
			: `${fault} Use the ID from a result's last line or a handle such as coder-1, or leave out \`sessionId\` to start anew.`;
	});
}

/**
 * The session ID that ends in these eight or more characters. The start of an ID would not do, as it is a timestamp.
 * Any other text comes back as it is. Throws if several IDs end so.
 */
export function expandShortId(text: string): string {
	if (!/^[\da-f-]{8,35}$/i.test(text) || existsSync(sessionDirectory(text))) return text;
	const matches = listSessions().filter((id) => id.endsWith(text.toLowerCase()));
	if (matches.length > 1)
		throw new Error(`Several session IDs end in "${text}". Give a whole one: ${someOf(matches, 5)}`);
	return matches[0] ?? text;
}

/** Returns undefined if the session has no record, and throws if it has one that cannot be used. */
export function readRun(id: string): StoredRun | undefined {
	const directory = sessionDirectory(id);
	if (!existsSync(directory)) return undefined;
	// The lock first: a holder saves its last record before it lets go, so a run that ends now is not taken for killed.
	const holder = lockHolder(directory);
	const found = readRecord(directory);
	if (!found) return undefined;
	const record = completeRecord(found, transcriptPath(id));
	return { record, holder, unread: readUnread(unreadPath(directory, record.call.calledAt)) };
}

/** When any file of the session was last written, in milliseconds since the epoch. */
export function lastChange(id: string): number {
	const files = readdirSync(sessionDirectory(id)).map((name) => join(sessionDirectory(id), name));
	return Math.max(0, ...files.map((file) => statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0));
}
