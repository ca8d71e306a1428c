/** The moment at which a call becomes a run: its session is locked, and its task is stored. */
import { existsSync } from "node:fs";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Plan } from "../plan/plan.ts";
import { initialState } from "../runs/initial-state.ts";
import { recordOf, restoreState } from "../runs/record.ts";
import type { Facts, RunState } from "../runs/state.ts";
import { SessionWriter } from "../store/session-writer.ts";
import { readRun } from "../store/sessions.ts";
import { parseLine } from "../store/transcript.ts";
import { attempt } from "../util/debug.ts";

/** Throws if the session is running or cannot be written, and then leaves nothing of a new one. */
export function admit(
	plan: Plan,
	ctx: ExtensionContext,
	background: boolean,
): { session: SessionWriter; state: RunState } {
	const { sessionId } = plan.session;
	const session = new SessionWriter(sessionId);
	try {
		const { earlier, repair } = plan.resumes ? reopen(session, plan, plan.resumes) : { earlier: undefined };
		if (!plan.resumes) session.create(plan.launch.cwd, plan.forkedEntries);

		const file = ctx.sessionManager.getSessionFile();
		const state = initialState(plan, {
			host: {
				sessionId: ctx.sessionManager.getSessionId(),
				// The next session takes in the runs of an unwritten one. A script's belong to none.
				unwrittenFile: ctx.hasUI && file && !existsSync(file) ? file : undefined,
			},
			hostCwd: ctx.cwd,
			background,
			earlier,
			notes: repair ? [repair] : [],
			now: Date.now(),
		});
		session.save(recordOf(state.facts));
		if (earlier) session.forgetUnread(earlier.calledAt);
		return { session, state };
	} catch (error) {
		if (!plan.resumes) attempt(`removing the session ${sessionId}`, () => session.delete());
		session.close();
		throw error;
	}
}

/** Reads the latest call under the lock, since another host may have run the session after it was planned. */
function reopen(session: SessionWriter, plan: Plan, transcript: string): { earlier?: Facts; repair?: string } {
	const stored = readRun(plan.session.sessionId);
	if (!stored) return { repair: session.reopen(transcript, plan.launch.cwd) };
	const { facts } = restoreState({ ...stored, holder: undefined });
	// What a killed host left unread is not in the transcript yet, but the entry before it must be.
	const unread = parseLine(stored.unread?.lines[0] ?? "");
	const expected =
		unread && unread.type !== "session"
			? { entryId: unread.parentId ?? undefined, turns: 0 }
			: { entryId: facts.storedUpTo, turns: stored.record.turns };
	const repair = session.reopen(transcript, plan.launch.cwd, expected);
	const hasTask = session.absorbUnread(facts.calledAt).some((report) => report.type === "got_task");
	return { earlier: hasTask ? { ...facts, pendingTask: undefined } : facts, repair };
}
