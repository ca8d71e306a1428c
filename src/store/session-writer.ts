/** Writes a session's files while holding the session's lock. */
import { appendFileSync, mkdirSync, readFileSync, rmSync } from "node:fs";
import { migrateSessionEntries, parseSessionEntries } from "@earendil-works/pi-coding-agent";
import type { ChildReport } from "../protocol/child-messages.ts";
import { explainWriteErrors, writeFileAtomically } from "../util/files.ts";
import { jsonLine } from "../util/text.ts";
import { longAnswerPath, sessionDirectory, transcriptPath } from "./locations.ts";
import { lockSession, type SessionLock } from "./lock.ts";
import { type RunRecord, writeRunRecord } from "./record.ts";
import { type ExpectedTranscriptEnd, repairTranscript } from "./repair.ts";
import {
	appendMissingEntries,
	readTranscriptTail,
	transcriptHeaderLine,
	trimIncompleteLastLine,
} from "./transcript.ts";
import { readUnconfirmedMessages, unconfirmedMessagesPath } from "./unconfirmed.ts";

const FILES = "the session's files";

/**
 * The only writer of a session's transcript and `run.json`. It holds the session's lock from construction until
 * `close`.
 */
export class SessionWriter {
	readonly #id: string;
	readonly #directory: string;
	readonly #transcript: string;
	readonly #lock: SessionLock;

	/** Takes the session's lock. Throws if the session is already running, in this process or another. */
	constructor(id: string) {
		this.#id = id;
		this.#directory = sessionDirectory(id);
		this.#transcript = transcriptPath(id);
		this.#lock = explainWriteErrors(FILES, () => {
			mkdirSync(this.#directory, { recursive: true, mode: 0o700 });
			return lockSession(this.#directory, id);
		});
	}

	/** Writes a new transcript's header, followed for a fork by the JSONL `entries` copied from the host. */
	create(cwd: string, entries = ""): void {
		this.append(transcriptHeaderLine(this.#id, cwd, Date.now()) + entries);
	}

	/**
	 * Prepares an existing transcript for appending, and returns a warning for the run's result if it needed repair. A
	 * transcript from the `subagent-isolation` extension is migrated into a copy, and the original is left unchanged.
	 */
	reopen(stored: string, cwd: string, expected?: ExpectedTranscriptEnd): string | undefined {
		const own = this.#transcript;
		return this.#write(() => {
			if (stored !== own) {
				const entries = parseSessionEntries(readFileSync(stored, "utf8"));
				migrateSessionEntries(entries);
				writeFileAtomically(own, entries.map(jsonLine).join(""));
			}
			// Appending nothing tests write access, so that a read-only transcript refuses the call before it costs money.
			appendFileSync(own, "");
			const repair = repairTranscript(own, transcriptHeaderLine(this.#id, cwd, Date.now()), expected);
			trimIncompleteLastLine(own, readTranscriptTail(own));
			return repair;
		});
	}

	/** The ID of the transcript's last complete entry, or undefined if the transcript has only its header. */
	lastEntryId(): string | undefined {
		return readTranscriptTail(this.#transcript).lastEntryId;
	}

	/** The paths of the two files that a call's child writes itself: an overlong answer, and its unconfirmed messages. */
	childFilePaths(calledAt: number): { answerFile: string; unreadFile: string } {
		return {
			answerFile: longAnswerPath(this.#id, calledAt),
			unreadFile: unconfirmedMessagesPath(this.#directory, calledAt),
		};
	}

	/**
	 * Reads the messages that a call's child saved at exit because its host had not confirmed them. Appends the session
	 * entries among them to the transcript, and returns the reports.
	 */
	importUnconfirmed(calledAt: number): ChildReport[] {
		const { lines = [], reports = [] } =
			readUnconfirmedMessages(unconfirmedMessagesPath(this.#directory, calledAt)) ?? {};
		if (lines.length > 0) this.#write(() => appendMissingEntries(this.#transcript, lines));
		return reports;
	}

	/** Deletes a call's file of unconfirmed messages. Call this only after the transcript and `run.json` include them. */
	deleteUnconfirmed(calledAt: number): void {
		const path = unconfirmedMessagesPath(this.#directory, calledAt);
		// A file that cannot be parsed was never imported, so it is kept.
		if (readUnconfirmedMessages(path)) this.#write(() => rmSync(path));
	}

	append(text: string): void {
		this.#write(() => appendFileSync(this.#transcript, text, { mode: 0o600 }));
	}

	save(record: RunRecord): void {
		this.#write(() => writeRunRecord(this.#directory, record));
	}

	delete(): void {
		rmSync(this.#directory, { recursive: true, force: true });
	}

	close(): void {
		this.#lock.release();
	}

	#write<T>(write: () => T): T {
		return explainWriteErrors(FILES, () => {
			this.#lock.verify();
			return write();
		});
	}
}
