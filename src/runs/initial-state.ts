/** Builds the state with which a run begins, from its plan and from the session's previous call. */
import { noteOf } from "../domain/note.ts";
import { EMPTY_RECEIPT } from "../domain/receipt.ts";
import { addTallies, NO_TALLY } from "../domain/usage.ts";
import type { Plan } from "../plan/plan.ts";
import { noProgress } from "./progress.ts";
import type { Facts, RunState } from "./state.ts";

export interface Beginning {
	host: Facts["host"];
	hostCwd: string;
	background: boolean;
	/** The saved state of the session's previous call, if this call resumes a session. */
	earlier?: Facts;
	/** Notes for the run's result, in addition to those in the plan. */
	notes: string[];
	now: number;
}

export function initialState(plan: Plan, { host, hostCwd, background, earlier, notes, now }: Beginning): RunState {
	// If the previous call's task never reached the agent, it is sent before the new task, unless the new task already
	// contains it as whole lines.
	const isRepeated = (task: string): boolean => `\n${plan.message}\n`.includes(`\n${task}\n`);
	const undeliveredTasks = earlier?.pendingTask && !isRepeated(earlier.pendingTask) ? [earlier.pendingTask] : [];
	const undeliveredNotes = undeliveredTasks.map(
		() => "It was first given the task of an earlier call, which had never reached it.",
	);
	const facts: Facts = {
		session: plan.session,
		host,
		description: plan.description,
		// `calledAt` identifies a call within its session, so it must increase even if the system clock does not.
		calledAt: Math.max(now, (earlier?.calledAt ?? 0) + 1),
		changedAt: now,
		pendingTask: [...undeliveredTasks, plan.message].join("\n\n"),
		storedUpTo: earlier?.storedUpTo,
		tally: NO_TALLY,
		earlier: earlier ? addTallies(earlier.earlier, earlier.tally) : NO_TALLY,
		receipt: EMPTY_RECEIPT,
		output: "",
		notes: [...notes, ...undeliveredNotes, ...plan.notes].map((text) => noteOf(text)),
		steering: { sent: [], read: 0 },
		files: [],
		filesBase: plan.site?.path ?? hostCwd,
		worktree: earlier?.worktree ?? plan.recovered,
		places: earlier?.places,
		work: earlier?.work,
	};
	return { facts, progress: noProgress(now, background) };
}
