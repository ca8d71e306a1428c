/** Converts a run's state to the record that is saved as `run.json`, and rebuilds the state from that record. */
import { addUsageTallies } from "../domain/usage.ts";
import type { RunRecord } from "../store/record.ts";
import type { StoredRun } from "../store/sessions.ts";
import { initialRunProgress } from "./progress.ts";
import { collectResultNotes } from "./result.ts";
import { type RunState, reduceRunState, runStatusOf, type SavedRunFacts } from "./state.ts";

const iso = (time: number): string => new Date(time).toISOString();

export function runRecordOf(facts: SavedRunFacts): RunRecord {
	const { session, host, description, endedAt, output, files, worktree, ...call } = facts;
	return {
		formatVersion: 1,
		...session,
		...addUsageTallies(call.earlier, call.tally),
		worktree,
		parent: host.sessionId,
		unwrittenParent: host.unwrittenFile,
		status: runStatusOf(facts),
		description,
		startedAt: iso(call.calledAt),
		endedAt: endedAt === undefined ? undefined : iso(endedAt),
		cause: endedAt === undefined ? undefined : call.ending?.cause,
		output,
		notes: collectResultNotes(facts).map(({ text }) => text),
		costUsd: call.tally.usage.cost.total,
		files,
		call,
	};
}

/**
 * Rebuilds a run's state from disk. If no process holds the session's lock, the child's unconfirmed reports are applied
 * too, and a run that the record still shows as active is ended, because its host must have been killed.
 */
export function restoreRunState({ record, unread, holder }: StoredRun): RunState {
	const state = { facts: factsOf(record), progress: initialRunProgress(record.call.changedAt) };
	if (holder) return state;
	const withReports =
		unread?.reports.reduce((before: RunState, report) => reduceRunState(before, report, unread.at), state) ?? state;
	return reduceRunState(withReports, { type: "host_lost" }, withReports.facts.changedAt);
}

function factsOf(record: RunRecord): SavedRunFacts {
	const { sessionId, agent, project, cwd, createdAt, fork, inherited, terms, allowedTools, skillFields, isolated } =
		record;
	const { tasks, description, output, files, worktree, call, status, endedAt } = record;
	const isActive = status === "queued" || status === "running";
	return {
		...call,
		session: {
			sessionId,
			agent,
			project,
			cwd,
			createdAt,
			tasks,
			fork,
			inherited,
			terms,
			allowedTools,
			skillFields,
			isolated,
		},
		host: { sessionId: record.parent, unwrittenFile: record.unwrittenParent },
		description,
		endedAt: isActive ? undefined : endedAt ? Date.parse(endedAt) : call.changedAt,
		output,
		files,
		worktree,
	};
}
