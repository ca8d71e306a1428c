import { appendFileSync, mkdirSync, readFileSync, rmSync } from "node:fs";
import { migrateSessionEntries, parseSessionEntries } from "@earendil-works/pi-coding-agent";
import type { Report } from "../protocol/child-messages.ts";
import { replaceFile, writing } from "../util/files.ts";
import { jsonLine } from "../util/text.ts";
import { answerPath, sessionDirectory, transcriptPath } from "./locations.ts";
import { type Lock, lockSession } from "./lock.ts";
import { type RunRecord, writeRecord } from "./record.ts";
import { type Expected, repairTranscript } from "./repair.ts";
import { appendMissing, headerLine, mendTail, readTail } from "./transcript.ts";
import { readUnread, unreadPath } from "./unread.ts";

const FILES = "the session's files";

/** The only writer of a session's transcript and record, from its construction until `close`. */
export class SessionWriter {
	readonly #id: string;
	readonly #directory: string;
	readonly #transcript: string;
	readonly #lock: Lock;

	/** Throws if the session is running. */
	constructor(id: string) {
		this.#id = id;
		this.#directory = sessionDirectory(id);
		this.#transcript = transcriptPath(id);
		this.#lock = writing(FILES, () => {
			mkdirSync(this.#directory, { recursive: true, mode: 0o700 });
			return lockSession(this.#directory, id);
		});
	}

	/** Starts the transcript, with the entries that a fork inherits. */
	create(cwd: string, entries = ""): void {
		this.append(headerLine(this.#id, cwd, Date.now()) + entries);
	}

	/**
	 * Makes a stored transcript ready to be added to. One from `subagent-isolation` is copied, and stays as it was.
	 * Returns what the result is to say about a repair.
	 */
	reopen(stored: string, cwd: string, expected?: Expected): string | undefined {
		const own = this.#transcript;
		return this.#write(() => {
			if (stored !== own) {
				const entries = parseSessionEntries(readFileSync(stored, "utf8"));
				migrateSessionEntries(entries);
				replaceFile(own, entries.map(jsonLine).join(""));
			}
			// A file that cannot be written refuses the call, before any model is paid.
			appendFileSync(own, "");
			const repair = repairTranscript(own, headerLine(this.#id, cwd, Date.now()), expected);
			mendTail(own, readTail(own));
			return repair;
		});
	}

	/** Undefined while the transcript has only its header. */
	lastEntryId(): string | undefined {
		return readTail(this.#transcript).lastEntryId;
	}

	/** The files that the child of a call may write by itself. */
	filesOfCall(calledAt: number): { answerFile: string; unreadFile: string } {
		return {
			answerFile: answerPath(this.#id, calledAt),
			unreadFile: unreadPath(this.#directory, calledAt),
		};
	}

	/** Adds to the transcript the entries that the child of a call left unread, and returns its reports. */
	absorbUnread(calledAt: number): Report[] {
		const { lines = [], reports = [] } = readUnread(unreadPath(this.#directory, calledAt)) ?? {};
		if (lines.length > 0) this.#write(() => appendMissing(this.#transcript, lines));
		return reports;
	}

	/** Call once the transcript and the record hold all that the child of a call left unread. */
	forgetUnread(calledAt: number): void {
		const path = unreadPath(this.#directory, calledAt);
		// One that cannot be read has not been taken in, and stays.
		if (readUnread(path)) this.#write(() => rmSync(path));
	}

	append(text: string): void {
		this.#write(() => appendFileSync(this.#transcript, text, { mode: 0o600 }));
	}

	save(record: RunRecord): void {
		this.#write(() => writeRecord(this.#directory, record));
	}

	delete(): void {
		rmSync(this.#directory, { recursive: true, force: true });
	}

	close(): void {
		this.#lock.release();
	}

	#write<T>(write: () => T): T {
		return writing(FILES, () => {
			this.#lock.verify();
			return write();
		});
	}
}
