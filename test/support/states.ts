// A run with no process and no disk, for tests of its logic.
import { normalizeUsage } from "../../src/domain/usage.ts";
import { initialRunState } from "../../src/runs/initial-state.ts";
import { restoreRunState, runRecordOf } from "../../src/runs/record.ts";
import { Run } from "../../src/runs/run.ts";
import { parseRunRecord } from "../../src/store/record.ts";

export const IDENTITY = { sessionId: "s", handle: "coder-1" };
export const WORKTREE = { path: "/w", branch: "b", root: "/p", start: "0", applied: "0", tip: "1" };

export const tally = (turns, total) => ({ turns, usage: normalizeUsage({ input: turns * 10, cost: { total } }) });

export function newState({ message = "the task", earlier = undefined, now = Date.now() } = {}) {
	const session = {
		sessionId: "s",
		agent: "coder",
		project: { cwd: "/p", ownsAgent: false },
		cwd: "/p",
		createdAt: new Date(0).toISOString(),
		isolated: false,
	};
	const beginning = { host: { sessionId: "h" }, hostCwd: "/p", background: false, earlier, notes: [], now };
	return initialRunState({ session, description: "label", message, notes: [], job: {} }, beginning);
}

/** `disk` holds the text of the record, and fails each save while `disk.failure` is set. */
export function newRun(state = newState()) {
	const disk = {
		text: JSON.stringify(runRecordOf(state.facts)),
		saves: 0,
		isLocked: true,
		save(record) {
			if (disk.failure) throw new Error(disk.failure);
			disk.text = JSON.stringify(record);
			disk.saves++;
		},
		close: () => (disk.isLocked = false),
		/** The state that another process would read. */
		restore: (rest) => restoreRunState({ record: parseRunRecord(disk.text, "run.json"), ...rest }),
	};
	const run = new Run(IDENTITY, state, disk);
	const play = (...events) => {
		for (const event of events) run.dispatch(typeof event === "string" ? { type: event } : event);
		return run;
	};
	return { run, disk, play };
}
