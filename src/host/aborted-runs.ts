/**
 * Corrects the stored status of foreground runs that ended because pi was leaving its session. pi aborts the current
 * turn before it announces a shutdown, so such a run is first saved as "stopped", as if the user had pressed Esc.
 */
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { updateStoredRun } from "../history/stored-runs.ts";
import { ENDING_HOST_LEFT, ENDING_TURN_ABORTED } from "../runs/endings.ts";
import type { Run } from "../runs/run.ts";
import { logDebugError } from "../util/debug.ts";
import { createRecentlyAbortedList } from "../util/pi-workarounds.ts";

/** Remembers the runs that an aborted turn has just stopped, in case the abort proves to be part of a shutdown. */
export class RecentlyAbortedRuns {
	readonly #sessionIds: string[];

	constructor(pi: ExtensionAPI) {
		this.#sessionIds = createRecentlyAbortedList(pi);
	}

	addIfAborted(run: Run): void {
		if (run.state.facts.ending === ENDING_TURN_ABORTED) this.#sessionIds.push(run.identity.sessionId);
	}

	/** At a shutdown, marks the runs that were just aborted as "interrupted", and resolves with their session IDs. */
	async markInterrupted(): Promise<string[]> {
		const sessionIds = this.#sessionIds.splice(0);
		await Promise.all(sessionIds.map(relabelAsInterrupted));
		return sessionIds;
	}
}

/**
 * Changes an aborted run's stored status to "interrupted". A failure (the session was already resumed, or the disk is
 * full) is only logged, because a "stopped" run can be resumed just as well.
 */
function relabelAsInterrupted(sessionId: string): Promise<void> {
	return updateStoredRun(sessionId, ({ ending }, dispatch) => {
		if (ending?.cause === ENDING_TURN_ABORTED.cause) dispatch({ type: "relabelled", ending: ENDING_HOST_LEFT });
	}).catch((error: unknown) => logDebugError(`marking ${sessionId} as interrupted`, error));
}
