/** Finds the session that an action on a run's work names, and opens that work under the session's lock. */
import { existsSync } from "node:fs";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { RunHandleAndId } from "../domain/advice.ts";
import type { Uplink } from "../protocol/messages.ts";
import type { RunEvent } from "../runs/events.ts";
import { restoreRunState } from "../runs/record.ts";
import type { RunRegistry } from "../runs/registry.ts";
import { relayRecordedDirectory } from "../runs/relay.ts";
import type { SavedRunFacts } from "../runs/state.ts";
import { worktreePath } from "../store/locations.ts";
import { readStoredRun, requireStoredSession } from "../store/sessions.ts";
import { logDebugError } from "../util/debug.ts";
import { SessionWork } from "../workspace/session-work.ts";
import { cleanUpAbandonedRun } from "./abandoned-runs.ts";
import { rejectDeletedRun, updateStoredRun } from "./stored-runs.ts";

/** The host that acts on a run's work: its directory, its runs and, if it is a child, its connection to its own host. */
export interface WorkRequester {
	ctx: Pick<ExtensionContext, "cwd">;
	runs: RunRegistry;
	uplink: Uplink | undefined;
}

export interface WorkRequest extends WorkRequester, RunHandleAndId {
	/** The session IDs of the subagent that requests the action and of its ancestors. Empty for the top host. */
	lineage: string[];
}

/** A session's work while its lock is held: the record as it was at the start, and a way to save an event to it. */
export interface LockedWork {
	work: SessionWork;
	facts: SavedRunFacts;
	dispatch(event: RunEvent): void;
}

/** @param reference The run's handle or session ID. */
export async function workRequestFor(
	{ ctx, runs, uplink }: WorkRequester,
	action: string,
	reference: string,
): Promise<WorkRequest> {
	if (uplink && !runs.find(reference)) throw new Error(`A subagent may ${action} only the work of its own runs.`);
	const sessionId = runs.resolve(reference);
	rejectDeletedRun(runs, reference);
	await cleanUpAbandonedRun(requireStoredSession(sessionId).id);
	return { ctx, runs, uplink, sessionId, handle: reference, lineage: uplink?.job?.lineage ?? [] };
}

/** Opens a session's work for reading, which is safe while its run is going. */
export async function readWork(request: WorkRequest): Promise<Omit<LockedWork, "dispatch">> {
	const facts = storedFactsOf(request);
	return { facts, work: await SessionWork.openReadOnly(facts, request.lineage) };
}

export function storedFactsOf({ sessionId, handle: name }: WorkRequest): SavedRunFacts {
	const { id } = requireStoredSession(sessionId);
	const stored = readStoredRun(id);
	if (stored) return restoreRunState(stored).facts;
	const lost = existsSync(worktreePath(id))
		? `Its work is in the worktree ${worktreePath(id)}, and may not be in your checkout. `
		: "";
	throw new Error(
		`${name} has lost its record. ${lost}Resume it once with its agent's name, which makes a new record, and then try again.`,
	);
}

/**
 * Calls `act` on a session's work while holding the session's lock. Afterwards refreshes the stored work state of every
 * other session that shares those changes, such as a parent or a nested run.
 */
export async function withLockedWork<T>(request: WorkRequest, act: (locked: LockedWork) => Promise<T>): Promise<T> {
	const { sessionId } = storedFactsOf(request).session;
	let related: string[] = [];
	try {
		return await updateStoredRun(sessionId, async (facts, dispatch) => {
			const dispatchAndRelay = (event: RunEvent): void => {
				dispatch(event);
				if (event.type === "recording") relayRecordedDirectory(request.uplink, event.place);
			};
			const work = await SessionWork.openForUpdate(facts, request.lineage, dispatchAndRelay);
			related = work.steps.relatedSessions();
			return act({ work, facts, dispatch });
		});
	} finally {
		request.runs.reloadFromDisk(sessionId);
		for (const other of related) {
			// A related session that is running is locked, so this update fails. That run refreshes its own state when it
			// ends.
			await updateStoredRun(other, (facts, dispatch) => SessionWork.refreshWorkState(facts, dispatch)).then(
				() => request.runs.reloadFromDisk(other),
				(error: unknown) => logDebugError(`updating the record of ${other}`, error),
			);
		}
	}
}
