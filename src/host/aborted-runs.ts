/** pi aborts the turn before it leaves a session, so a foreground run takes that for Esc. Its record is corrected. */
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { amendRun } from "../history/stored-runs.ts";
import { ABORTED, HOST_LEFT } from "../runs/endings.ts";
import type { Run } from "../runs/run.ts";
import { debug } from "../util/debug.ts";
import { listOfJustAborted } from "../util/pi-workarounds.ts";

export class AbortedRuns {
	readonly #sessionIds: string[];

	constructor(pi: ExtensionAPI) {
		this.#sessionIds = listOfJustAborted(pi);
	}

	noteEnd(run: Run): void {
		if (run.state.facts.ending === ABORTED) this.#sessionIds.push(run.identity.sessionId);
	}

	/** Call at a shutdown. Resolves with their session IDs. */
	async markInterrupted(): Promise<string[]> {
		const sessionIds = this.#sessionIds.splice(0);
		await Promise.all(sessionIds.map(relabel));
		return sessionIds;
	}
}

/** Someone may have resumed it already, or the disk may be full. "stopped" resumes just as well. */
function relabel(sessionId: string): Promise<void> {
	return amendRun(sessionId, ({ ending }, dispatch) => {
		if (ending?.cause === ABORTED.cause) dispatch({ type: "relabelled", ending: HOST_LEFT });
	}).catch((error: unknown) => debug(`marking ${sessionId} as interrupted`, error));
}
