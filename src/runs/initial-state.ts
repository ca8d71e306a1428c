/** Builds the state with which a run begins, from its plan and from the session's previous call. */
import { resultNoteOf } from "../domain/note.ts";
import { EMPTY_RECEIPT } from "../domain/receipt.ts";
import { addUsageTallies, EMPTY_USAGE_TALLY } from "../domain/usage.ts";
import type { Plan } from "../plan/plan.ts";
import { initialRunProgress } from "./progress.ts";
import type { RunState, SavedRunFacts } from "./state.ts";

export interface InitialRunStateInputs {
	host: SavedRunFacts["host"];
	hostCwd: string;
	background: boolean;
	kept?: SavedRunFacts["kept"];
	/** The saved state of the session's previous call, if this call resumes a session. */
	earlier?: SavedRunFacts;
	/** Notes for the run's result, in addition to those in the plan. */
	notes: string[];
	now: number;
}

export function initialRunState(
	plan: Plan,
	{ host, hostCwd, background, kept, earlier, notes, now }: InitialRunStateInputs,
): RunState {
	// If the previous call's task never reached the agent, it is sent before the new task, unless the new task already
	// contains it as whole lines.
	const isRepeated = (task: string): boolean => `\n${plan.message}\n`.includes(`\n${task}\n`);
	const undeliveredTasks = earlier?.pendingTask && !isRepeated(earlier.pendingTask) ? [earlier.pendingTask] : [];
	const undeliveredNotes = undeliveredTasks.map(
		() => "It was first given the task of an earlier call, which had never reached it.",
	);
	const facts: SavedRunFacts = {
		session: plan.session,
		host,
		kept,
		description: plan.description,
		// `calledAt` identifies a call within its session, so it must increase even if the system clock does not.
		calledAt: Math.max(now, (earlier?.calledAt ?? 0) + 1),
		changedAt: now,
		pendingTask: [...undeliveredTasks, plan.message].join("\n\n"),
		storedUpTo: earlier?.storedUpTo,
		tally: EMPTY_USAGE_TALLY,
		earlier: earlier ? addUsageTallies(earlier.earlier, earlier.tally) : EMPTY_USAGE_TALLY,
		receipt: EMPTY_RECEIPT,
		output: "",
		notes: [...notes, ...undeliveredNotes, ...plan.notes].map((text) => resultNoteOf(text)),
		steering: { sent: [], read: 0 },
		files: [],
		filesBase: plan.worktreeLocation?.path ?? hostCwd,
		worktree: earlier?.worktree ?? plan.recoveredWorktree,
		places: earlier?.places,
		work: earlier?.work,
		lastCheck: plan.job.checkOfCall ?? earlier?.lastCheck ?? earlier?.session.terms?.check,
		passedChecks: earlier?.passedChecks,
	};
	return { facts, progress: initialRunProgress(now, background) };
}
