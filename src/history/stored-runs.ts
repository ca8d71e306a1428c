/**
 * Reads and updates runs from their records on disk. A stored run is restored to the same state type as a live run, so
 * both share the code for views and results.
 */
import { existsSync } from "node:fs";
import type { Identity, RunView } from "../domain/view.ts";
import type { RunEvent } from "../runs/events.ts";
import { recordOf, restoreState } from "../runs/record.ts";
import { type RunResult, resultOf } from "../runs/result.ts";
import { advance, type Facts } from "../runs/state.ts";
import { viewOf } from "../runs/view.ts";
import { sessionDirectory } from "../store/locations.ts";
import { type AnyRecord, readRecord, recordPath } from "../store/record.ts";
import { SessionWriter } from "../store/session-writer.ts";
import { readRun, requireSession } from "../store/sessions.ts";
import { attempt } from "../util/debug.ts";
import { errorMessage } from "../util/text.ts";

/**
 * Reads a session's `run.json`, or returns undefined if it is missing or damaged. The error is only logged, since a
 * call that uses the session reports it.
 */
export function storedRecord(sessionId: string): AnyRecord | undefined {
	return attempt(`reading the record of ${sessionId}`, () => readRecord(sessionDirectory(sessionId)));
}

export function storedView({ sessionId, handle, parent }: Identity): RunView | undefined {
	const stored = attempt(`reading the record of ${sessionId}`, () => readRun(sessionId));
	return stored && viewOf({ sessionId, handle, parent }, restoreState(stored), stored.holder);
}

/** Explains why a session that exists on disk cannot be shown. Returns undefined if it is readable or was deleted. */
export function whyUnreadable(sessionId: string): string | undefined {
	try {
		const directory = sessionDirectory(sessionId);
		return existsSync(directory) && !readRun(sessionId)
			? `${recordPath(directory)} is missing. Resume the session with its agent's name.`
			: undefined;
	} catch (error) {
		return errorMessage(error);
	}
}

/**
 * Reads the result of a session's latest call from disk. Throws if there is no record, or the call is still running.
 */
export function storedResult(reference: string, handle: string | undefined): RunResult {
	const { id } = requireSession(reference);
	const stored = readRun(id);
	if (!stored) throw new Error(`The session ${id} has no stored result. Resume it with its agent's name.`);
	const state = restoreState(stored);
	if (state.facts.endedAt === undefined)
		throw new Error(`The session ${id} is running ${stored.holder}, and only that pi can wait for it or stop it.`);
	return resultOf({ sessionId: id, handle: handle ?? id }, state);
}

/**
 * Locks the session of an ended run and calls `change`, saving the record after each event that `change` dispatches.
 * Throws if the session is running or has no record.
 */
export async function amendRun<T>(
	sessionId: string,
	change: (facts: Facts, dispatch: (event: RunEvent) => void) => T | Promise<T>,
): Promise<T> {
	const session = new SessionWriter(sessionId);
	try {
		const stored = readRun(sessionId);
		if (!stored) throw new Error(`The session ${sessionId} has no record.`);
		let state = restoreState({ ...stored, holder: undefined });
		return await change(state.facts, (event) => {
			state = advance(state, event, Date.now());
			session.save(recordOf(state.facts));
		});
	} finally {
		session.close();
	}
}
