/**
 * Reads and updates runs from their records on disk. A stored run is restored to the same state type as a live run, so
 * both share the code for views and results.
 */
import { existsSync } from "node:fs";
import type { RunView, SessionIdentity } from "../domain/view.ts";
import type { RunEvent } from "../runs/events.ts";
import { restoreRunState, runRecordOf } from "../runs/record.ts";
import type { RunRegistry } from "../runs/registry.ts";
import { type RunResult, runResultOf } from "../runs/result.ts";
import { reduceRunState, type SavedRunFacts } from "../runs/state.ts";
import { runViewOf } from "../runs/view.ts";
import { readLiveState } from "../store/kept.ts";
import { sessionDirectory } from "../store/locations.ts";
import { type AnyVersionRunRecord, readRunRecord, runRecordPath } from "../store/record.ts";
import { SessionWriter } from "../store/session-writer.ts";
import { findStoredSession, readStoredRun, requireStoredSession } from "../store/sessions.ts";
import { tryOrLog } from "../util/debug.ts";
import { errorMessage } from "../util/text.ts";

/**
 * Reads a session's `run.json`, or returns undefined if it is missing or damaged. The error is only logged, since a
 * call that uses the session reports it.
 */
export function tryReadRunRecord(sessionId: string): AnyVersionRunRecord | undefined {
	return tryOrLog(`reading the record of ${sessionId}`, () => readRunRecord(sessionDirectory(sessionId)));
}

export function readStoredRunView({ sessionId, handle, parent }: SessionIdentity): RunView | undefined {
	const stored = tryOrLog(`reading the record of ${sessionId}`, () => readStoredRun(sessionId));
	const { kept, calledAt = 0 } = stored?.record.call ?? {};
	const live = kept && stored?.holder ? readLiveState({ sessionId, calledAt }) : undefined;
	if (live) return { ...live.view, handle, parent };
	return stored && runViewOf({ sessionId, handle, parent }, restoreRunState(stored), stored.holder);
}

/** Throws if `reference` is the handle or ID of one of this conversation's runs whose session no longer exists. */
export function rejectDeletedRun(runs: RunRegistry, reference: string): void {
	const sessionId = runs.resolve(reference);
	if (runs.has(sessionId) && !findStoredSession(sessionId))
		throw new Error(`${reference} has been deleted, as by /agents prune, and its recorded changes with it.`);
}

/** Explains why a session that exists on disk cannot be shown. Returns undefined if it is readable or was deleted. */
export function whyRunIsUnreadable(sessionId: string): string | undefined {
	try {
		const directory = sessionDirectory(sessionId);
		return existsSync(directory) && !readStoredRun(sessionId)
			? `${runRecordPath(directory)} is missing. Resume the session with its agent's name.`
			: undefined;
	} catch (error) {
		return errorMessage(error);
	}
}

/**
 * Reads the result of a session's latest call from disk. Throws if there is no record, or the call is still running.
 */
export function readStoredRunResult(reference: string, handle: string | undefined): RunResult {
	const { id } = requireStoredSession(reference);
	const stored = readStoredRun(id);
	if (!stored) throw new Error(`The session ${id} has no stored result. Resume it with its agent's name.`);
	const state = restoreRunState(stored);
	if (state.facts.endedAt === undefined)
		throw new Error(`The session ${id} is running ${stored.holder}, and only that pi can wait for it or stop it.`);
	return runResultOf({ sessionId: id, handle: handle ?? id }, state);
}

/**
 * Locks the session of an ended run and calls `change`, saving the record after each event that `change` dispatches.
 * Throws if the session is running or has no record.
 */
export async function updateStoredRun<T>(
	sessionId: string,
	change: (facts: SavedRunFacts, dispatch: (event: RunEvent) => void) => T | Promise<T>,
): Promise<T> {
	// `SessionWriter` would create the folder of a pruned session again, and an empty folder reads as a damaged session.
	if (!existsSync(sessionDirectory(sessionId))) throw new Error(`The session ${sessionId} has been deleted.`);
	const session = new SessionWriter(sessionId);
	try {
		const stored = readStoredRun(sessionId);
		if (!stored) throw new Error(`The session ${sessionId} has no record.`);
		let state = restoreRunState({ ...stored, holder: undefined });
		return await change(state.facts, (event) => {
			state = reduceRunState(state, event, Date.now());
			session.save(runRecordOf(state.facts));
		});
	} finally {
		session.close();
	}
}
