/** Looks up and reads sessions in the session store, which has one private folder per session. Takes no lock. */

import { existsSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { ErrorWithAdvice } from "../domain/advice.ts";
import { withCorrection } from "../domain/corrections.ts";
import { joinFirstItems, oneLine } from "../util/text.ts";
import { isSessionId, listSessions, sessionDirectory, transcriptPath } from "./locations.ts";
import { describeLockHolder } from "./lock.ts";
import { upgradeRunRecord } from "./older-records.ts";
import { type AnyVersionRunRecord, type RunRecord, readRunRecord } from "./record.ts";
import { readUnconfirmedMessages, type UnconfirmedMessages, unconfirmedMessagesPath } from "./unconfirmed.ts";

/** A subagent session on disk: its ID, its `run.json` record, and the path of its transcript. */
export interface StoredSession {
	id: string;
	/**
	 * The session's `run.json`. Absent if it was lost, or if the older `subagent-isolation` extension made the session.
	 */
	record?: AnyVersionRunRecord;
	transcript: string;
}

/** Everything that is stored on disk about a session's latest call, apart from the transcript. */
export interface StoredRun {
	record: RunRecord;
	/** The messages that the call's child saved at exit because its host had not confirmed them. */
	unread?: UnconfirmedMessages;
	/** Describes the process that holds the session's lock. Absent if the session is not running anywhere. */
	holder?: string;
}

/** Finds a session's record and transcript by its full ID. Returns undefined if the store has no such session. */
export function findStoredSession(id: string): StoredSession | undefined {
	const directory = sessionDirectory(id);
	if (!isSessionId(id) || !existsSync(directory)) return undefined;
	const names = readdirSync(directory).sort();
	const name = names.find((other) => other === "session.jsonl") ?? names.findLast((other) => other.endsWith(".jsonl"));
	const record = readRunRecord(directory);
	return name || record ? { id, record, transcript: name ? join(directory, name) : transcriptPath(id) } : undefined;
}

/** Returns the stored session with the given ID, or throws an error that says how to find a valid ID. */
export function requireStoredSession(reference: string): StoredSession {
	const isValid = isSessionId(reference);
	const stored = isValid && (findStoredSession(reference.toLowerCase()) ?? findStoredSession(reference));
	if (stored) return stored;
	const error = new ErrorWithAdvice(({ isForUser, action }) => {
		const name = oneLine(reference, isValid ? 128 : 80);
		const fault =
			isValid || isForUser ? `There is no subagent session "${name}".` : `"${name}" is not a valid sessionId.`;
		return isForUser
			? `${fault} ${action("history")} lists the runs of this project, with their IDs.`
			: `${fault} A sessionId comes only from an earlier result.`;
	});
	throw withCorrection({ sessionId: undefined }, error);
}

/**
 * Expands the last eight or more characters of a session ID to the full ID, and returns any other text unchanged. The
 * end is matched because an ID starts with a timestamp, which many sessions share. Throws if several IDs match.
 */
export function expandShortSessionId(text: string): string {
	if (!/^[\da-f-]{8,35}$/i.test(text) || existsSync(sessionDirectory(text))) return text;
	const matches = listSessions().filter((id) => id.endsWith(text.toLowerCase()));
	if (matches.length > 1)
		throw new Error(`Several session IDs end in "${text}". Give a whole one: ${joinFirstItems(matches, 5)}`);
	return matches[0] ?? text;
}

/**
 * Reads the record, lock holder and unconfirmed messages of a session's latest call. Returns undefined if the session
 * has no `run.json`, and throws if that file is damaged or from a newer release.
 */
export function readStoredRun(id: string): StoredRun | undefined {
	const directory = sessionDirectory(id);
	if (!existsSync(directory)) return undefined;
	// Read the lock before the record. A host saves its final record before it releases the lock, so in this order a run
	// that ends between the two reads is not mistaken for one whose host was killed.
	const holder = describeLockHolder(directory);
	const found = readRunRecord(directory);
	if (!found) return undefined;
	const record = upgradeRunRecord(found, transcriptPath(id));
	return { record, holder, unread: readUnconfirmedMessages(unconfirmedMessagesPath(directory, record.call.calledAt)) };
}

/** The latest modification time of any file in a session's folder, in epoch milliseconds. */
export function sessionLastModifiedAt(id: string): number {
	const files = readdirSync(sessionDirectory(id)).map((name) => join(sessionDirectory(id), name));
	return Math.max(0, ...files.map((file) => statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0));
}
