/**
 * Cleans up after a run whose host or keeper was killed. The run's child does most of that clean-up as it exits, unless the child
 * was killed too.
 */
import { removeStaleSandboxPlaceholders } from "../launch/placeholders.ts";
import { removeScratchDirectory } from "../processes/marks.ts";
import { endRunProcesses } from "../processes/sweep.ts";
import { restoreRunState } from "../runs/record.ts";
import type { SavedRunFacts } from "../runs/state.ts";
import { removeLiveFiles } from "../store/kept.ts";
import { changesFileStem } from "../store/locations.ts";
import { readStoredRun } from "../store/sessions.ts";
import { SharedLimits } from "../store/shared-limits.ts";
import { logDebugError, tryOrLog } from "../util/debug.ts";
import { importSerially } from "../util/lazy.ts";
import { concludeCheckoutRun } from "../workspace/shared-checkout.ts";
import type { WorkspaceOutcome } from "../workspace/workspace.ts";
import { updateStoredRun } from "./stored-runs.ts";

/**
 * Finishes a session's latest call if its host was killed. Kills the call's leftover processes, which could overwrite
 * later work, and saves the summary of its file changes. Does nothing while the session is running.
 */
export async function cleanUpAbandonedRun(sessionId: string): Promise<void> {
	const stored = tryOrLog(`reading the record of ${sessionId}`, () => readStoredRun(sessionId));
	if (!stored || stored.holder) return;
	const { child, changes, places, worktree, kept, calledAt, host } = restoreRunState(stored).facts;
	if (kept) {
		removeLiveFiles({ sessionId, calledAt });
		new SharedLimits(host.sessionId).removeIfUnused();
	}
	if (child && child.marks.length > 0) {
		await endRunProcesses({ marks: child.marks, root: () => undefined, isFromEarlierHost: true });
		removeScratchDirectory(child.marks);
		removeStaleSandboxPlaceholders();
	}
	if (changes || !(places || worktree)) return;
	await updateStoredRun(sessionId, async (facts, dispatch) => {
		if (!facts.changes) dispatch({ type: "workspace_concluded", outcome: await concludeWorkspace(facts) });
	}).catch((error: unknown) => logDebugError(`summing up the changes of ${sessionId}`, error));
}

async function concludeWorkspace(facts: SavedRunFacts): Promise<WorkspaceOutcome> {
	const { sessionId } = facts.session;
	const runRef = { sessionId, facts, fileStem: changesFileStem(sessionId, facts.calledAt) };
	if (!facts.worktree) return concludeCheckoutRun(runRef);
	return (await importSerially(() => import("../workspace/worktree-workspace.ts"))).concludeWorktreeRun(runRef);
}
