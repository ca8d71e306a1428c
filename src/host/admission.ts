/** The moment at which a call becomes a run: its session is locked, and its task is stored. */
import { existsSync } from "node:fs";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Plan } from "../plan/plan.ts";
import { initialState } from "../runs/initial-state.ts";
import { recordOf } from "../runs/record.ts";
import type { RunState } from "../runs/state.ts";
import { SessionWriter } from "../store/session-writer.ts";
import { attempt } from "../util/debug.ts";
import { latestCall } from "./stored-runs.ts";

/** Throws if the session is running or cannot be written, and then leaves nothing of a new one. */
export function admit(
	plan: Plan,
	ctx: ExtensionContext,
	background: boolean,
): { session: SessionWriter; state: RunState } {
	const { sessionId } = plan.session;
	const session = new SessionWriter(sessionId);
	try {
		// Read under the lock, since another host may have run the session after it was planned.
		const earlier = plan.resumes ? latestCall(sessionId) : undefined;
		const repair = plan.resumes ? session.reopen(plan.resumes, plan.launch.cwd) : undefined;
		if (!plan.resumes) session.create(plan.launch.cwd, plan.forkedEntries);
		if (earlier) session.absorbUnread(earlier.calledAt);

		const file = ctx.sessionManager.getSessionFile();
		const state = initialState(plan, {
			host: {
				sessionId: ctx.sessionManager.getSessionId(),
				unwrittenFile: file && !existsSync(file) ? file : undefined,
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
