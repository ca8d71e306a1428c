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
	/** The session's call before this one. */
	earlier?: Facts;
	/** What the result is to say besides the plan's notes. */
	notes: string[];
	now: number;
}

export function initialState(plan: Plan, { host, hostCwd, background, earlier, notes, now }: Beginning): RunState {
	// A task that the agent never got goes first, unless this call repeats it as whole lines.
	const isRepeated = (task: string): boolean => `\n${plan.message}\n`.includes(`\n${task}\n`);
	const owed = earlier?.pendingTask && !isRepeated(earlier.pendingTask) ? [earlier.pendingTask] : [];
	const owedNote = owed.map(() => "It was first given the task of an earlier call, which had never reached it.");
	const facts: Facts = {
		session: plan.session,
		host,
		description: plan.description,
		// It tells the calls of a session apart, so it has to grow even if the clock does not.
		calledAt: Math.max(now, (earlier?.calledAt ?? 0) + 1),
		changedAt: now,
		pendingTask: [...owed, plan.message].join("\n\n"),
		storedUpTo: earlier?.storedUpTo,
		tally: NO_TALLY,
		earlier: earlier ? addTallies(earlier.earlier, earlier.tally) : NO_TALLY,
		receipt: EMPTY_RECEIPT,
		output: "",
		notes: [...notes, ...owedNote, ...plan.notes].map((text) => noteOf(text)),
		steering: { sent: [], read: 0 },
		files: [],
		filesBase: plan.site?.path ?? hostCwd,
		worktree: earlier?.worktree ?? plan.recovered,
		places: earlier?.places,
		work: earlier?.work,
	};
	return { facts, progress: noProgress(now, background) };
}
