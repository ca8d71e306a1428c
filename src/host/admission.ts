/** Admission, the step at which a planned call becomes a run: its session is locked and its task is saved to disk. */
import { existsSync } from "node:fs";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Plan } from "../plan/plan.ts";
import { type InitialRunStateInputs, initialRunState } from "../runs/initial-state.ts";
import { restoreRunState, runRecordOf } from "../runs/record.ts";
import type { RunState, SavedRunFacts } from "../runs/state.ts";
import { SessionWriter } from "../store/session-writer.ts";
import { readStoredRun } from "../store/sessions.ts";
import { parseTranscriptLine } from "../store/transcript.ts";
import { markSeen } from "../store/unseen.ts";
import { tryOrLog } from "../util/debug.ts";

/** What a run's first state takes from the pi that makes the call. */
export type AdmittingHost = Pick<InitialRunStateInputs, "host" | "hostCwd" | "background" | "kept">;

export function admittingHostOf(ctx: ExtensionContext, background: boolean): AdmittingHost {
	const file = ctx.sessionManager.getSessionFile();
	// If pi never writes the host's session file, the next pi session in this directory adopts the run. The path is left
	// out for a non-interactive host, whose runs no other session should adopt.
	const unwrittenFile = ctx.hasUI && file && !existsSync(file) ? file : undefined;
	return { host: { sessionId: ctx.sessionManager.getSessionId(), unwrittenFile }, hostCwd: ctx.cwd, background };
}

/**
 * Locks a call's session, creates or reopens its transcript, and saves the run's first record. Throws if the session is
 * already running or cannot be written. A new session's files are deleted again after such a failure.
 */
export function admitCall(plan: Plan, caller: AdmittingHost): { session: SessionWriter; state: RunState } {
	const { sessionId } = plan.session;
	const session = new SessionWriter(sessionId);
	try {
		const { earlier, repair } = plan.resumedTranscript
			? reopenSession(session, plan, plan.resumedTranscript)
			: { earlier: undefined };
		if (!plan.resumedTranscript) session.create(plan.launch.cwd, plan.forkedEntries);

		const state = initialRunState(plan, {
			...caller,
			earlier,
			notes: repair ? [repair] : [],
			now: Date.now(),
		});
		session.save(runRecordOf(state.facts));
		if (earlier) session.deleteUnconfirmed(earlier.calledAt);
		if (earlier) markSeen(sessionId);
		return { session, state };
	} catch (error) {
		if (!plan.resumedTranscript) tryOrLog(`removing the session ${sessionId}`, () => session.delete());
		session.close();
		throw error;
	}
}

/**
 * Reopens the transcript of a resumed session, and returns the facts of its previous call and any repair warning. The
 * record is read again under the lock, since another host may have run the session after this call was planned.
 */
function reopenSession(
	session: SessionWriter,
	plan: Plan,
	transcript: string,
): { earlier?: SavedRunFacts; repair?: string } {
	const stored = readStoredRun(plan.session.sessionId);
	if (!stored) return { repair: session.reopen(transcript, plan.launch.cwd) };
	const { facts } = restoreRunState({ ...stored, holder: undefined });
	// After a host was killed, its child's unconfirmed entries are not in the transcript yet. The transcript is then
	// intact if it has the parent of the first unconfirmed entry.
	const firstUnconfirmed = parseTranscriptLine(stored.unread?.lines[0] ?? "");
	const expected =
		firstUnconfirmed && firstUnconfirmed.type !== "session"
			? { entryId: firstUnconfirmed.parentId ?? undefined, turns: 0 }
			: { entryId: facts.storedUpTo, turns: stored.record.turns };
	const repair = session.reopen(transcript, plan.launch.cwd, expected);
	const hasTask = session.importUnconfirmed(facts.calledAt).some((report) => report.type === "got_task");
	return { earlier: hasTask ? { ...facts, pendingTask: undefined } : facts, repair };
}
