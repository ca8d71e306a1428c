/** The store: one private folder a session. */

import { appendFileSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { getAgentDir, migrateSessionEntries, parseSessionEntries } from "@earendil-works/pi-coding-agent";
import { replaceFile } from "../util/paths.ts";
import { errorCode, errorMessage, jsonLine } from "../util/text.ts";
import { lockSession } from "./lock.ts";
import { type RunRecord, readRecord, writeRecord } from "./record.ts";
import { mendTail, readTail, type Tail } from "./transcript.ts";

/** pi's rule for a session ID. Nothing that fits it can lead out of the store. */
const SESSION_ID = /^[a-z0-9]([\w.-]{0,126}[a-z0-9])?$/i;

const storeDirectory = (): string => resolve(getAgentDir(), "subagent-sessions");
export const sessionDirectory = (id: string): string => join(storeDirectory(), id);
export const transcriptPath = (id: string): string => join(sessionDirectory(id), "session.jsonl");
export const isSessionId = (text: string): boolean => SESSION_ID.test(text);

export interface StoredSession {
	id: string;
	/** The `subagent-isolation` extension left none. */
	record?: RunRecord;
	transcript: string;
}

/** Reads without a lock and changes nothing. Returns undefined if there is no such session. */
export function findSession(id: string): StoredSession | undefined {
	const directory = sessionDirectory(id);
	if (!isSessionId(id) || !existsSync(directory)) return undefined;
	const names = readdirSync(directory).sort();
	const name = names.find((other) => other === "session.jsonl") ?? names.findLast((other) => other.endsWith(".jsonl"));
	return name === undefined ? undefined : { id, record: readRecord(directory), transcript: join(directory, name) };
}

export function listSessions(): string[] {
	const entries = existsSync(storeDirectory()) ? readdirSync(storeDirectory(), { withFileTypes: true }) : [];
	return entries.filter((entry) => entry.isDirectory() && isSessionId(entry.name)).map((entry) => entry.name);
}

/** When any file of the session was last written, in milliseconds since the epoch. */
export function lastChange(id: string): number {
	const files = readdirSync(sessionDirectory(id)).map((name) => join(sessionDirectory(id), name));
	return Math.max(0, ...files.map((file) => statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0));
}

/** Turns a failure to write into an error that says what to do. */
export function storing<T>(write: () => T): T {
	try {
		return write();
	} catch (error) {
		const code = errorCode(error);
		if (code === undefined) throw error;
		const advice = code === "ENOSPC" || code === "EDQUOT" ? "The disk is full; free some space" : "Make it writable";
		throw new Error(`Could not write the session's files (${errorMessage(error)}). ${advice}, and try again.`);
	}
}

/** The only writer of a session, from its construction until `close`. */
export class SessionWriter {
	readonly id: string;
	readonly directory: string;
	readonly close: () => void;

	constructor(id: string) {
		this.id = id;
		this.directory = sessionDirectory(id);
		this.close = storing(() => {
			mkdirSync(this.directory, { recursive: true, mode: 0o700 });
			return lockSession(this.directory, id);
		});
	}

	/** Makes a stored transcript ready to be added to. One from `subagent-isolation` is copied, and stays as it was. */
	reopen({ transcript }: StoredSession): Tail {
		return storing(() => {
			const own = transcriptPath(this.id);
			if (transcript !== own) {
				const entries = parseSessionEntries(readFileSync(transcript, "utf8"));
				migrateSessionEntries(entries);
				replaceFile(own, entries.map(jsonLine).join(""));
			}
			const tail = readTail(own);
			mendTail(own, tail);
			return tail;
		});
	}

	append(text: string): void {
		storing(() => appendFileSync(transcriptPath(this.id), text, { mode: 0o600 }));
	}

	save(record: RunRecord): void {
		storing(() => writeRecord(this.directory, record));
	}

	delete(): void {
		rmSync(this.directory, { recursive: true, force: true });
	}
}
