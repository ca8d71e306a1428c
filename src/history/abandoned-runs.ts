/**
 * Cleans up after a run whose host was killed. The run's child does most of that clean-up as it exits, unless the child
 * was killed too.
 */
import { setTimeout as delay } from "node:timers/promises";
import { tidyPlaceholders } from "../launch/placeholders.ts";
import { removeScratch } from "../processes/marks.ts";
import { sweep } from "../processes/sweep.ts";
import { restoreState } from "../runs/record.ts";
import type { Facts } from "../runs/state.ts";
import { callFileStem } from "../store/locations.ts";
import { readRun } from "../store/sessions.ts";
import { attempt, debug } from "../util/debug.ts";
import { load } from "../util/lazy.ts";
import { concludeShared } from "../workspace/shared.ts";
import type { Outcome } from "../workspace/workspace.ts";
import { amendRun } from "./stored-runs.ts";

/**
 * Finishes a session's latest call if its host was killed. Kills the call's leftover processes, which could overwrite
 * later work, and saves the summary of its file changes. Does nothing while the session is running.
 */
export async function finishAbandoned(sessionId: string): Promise<void> {
	const stored = attempt(`reading the record of ${sessionId}`, () => readRun(sessionId));
	if (!stored || stored.holder) return;
	const { child, changes, places, worktree } = restoreState(stored).facts;
	const mark = child?.marks.at(-1);
	if (child && mark) {
		for (const pause of sweep({ mark, root: () => undefined, isOlder: true })) await delay(pause);
		removeScratch(child.marks);
		tidyPlaceholders();
	}
	if (changes || !(places || worktree)) return;
	await amendRun(sessionId, async (facts, dispatch) => {
		if (!facts.changes) dispatch({ type: "workspace_concluded", outcome: await concludeWorkspace(facts) });
	}).catch((error: unknown) => debug(`summing up the changes of ${sessionId}`, error));
}

async function concludeWorkspace(facts: Facts): Promise<Outcome> {
	const { sessionId } = facts.session;
	const runRef = { sessionId, facts, fileStem: callFileStem(sessionId, facts.calledAt) };
	if (!facts.worktree) return concludeShared(runRef);
	return (await load(() => import("../workspace/isolated.ts"))).concludeIsolated(runRef);
}
