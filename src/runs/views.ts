/** A run as its record shows it: one that is about to start, or one of the past. */
import type { Ending } from "../domain/status.ts";
import type { RunView } from "../domain/view.ts";
import { isLocked } from "../store/lock.ts";
import { type RunRecord, readRecord } from "../store/record.ts";
import { sessionDirectory } from "../store/sessions.ts";
import { oneLine, someOf } from "../util/text.ts";
import { HOST_LEFT } from "./endings.ts";
import type { RunResult } from "./run.ts";

export type Identity = Pick<RunView, "sessionId" | "handle" | "parent">;

export function queuedView(handle: string, record: RunRecord, background: boolean): RunView {
	return {
		sessionId: record.sessionId,
		handle,
		agent: record.agent,
		description: record.description,
		status: "queued",
		activity: "queued",
		background,
		startedAt: Date.now(),
		lastActivityAt: Date.now(),
		turns: 0,
		costUsd: 0,
		earlierCostUsd: record.usage.cost.total,
		files: [],
		hasWorktree: record.worktree !== undefined,
	};
}

/** Undefined if it is pruned or damaged. A call on that session says which. */
export function storedRecord(sessionId: string): RunRecord | undefined {
	try {
		return readRecord(sessionDirectory(sessionId));
	} catch {
		return undefined;
	}
}

/** A record that says "running" is that of a host that was killed, unless another host has the session now. */
function storedEnding({ sessionId, status, cause }: RunRecord): Ending {
	if (status !== "queued" && status !== "running") return { status, cause };
	return isLocked(sessionDirectory(sessionId)) ? { ...HOST_LEFT, cause: "Another pi is running it now." } : HOST_LEFT;
}

export function pastView(identity: Identity, record: RunRecord): RunView {
	const { status, cause } = storedEnding(record);
	const startedAt = Date.parse(record.startedAt);
	const endedAt = record.endedAt ? Date.parse(record.endedAt) : startedAt;
	const { agent, description, turns, costUsd, files } = record;
	return {
		...identity,
		agent,
		description,
		status,
		startedAt,
		endedAt,
		turns,
		costUsd,
		files,
		background: false,
		lastActivityAt: endedAt,
		activity: oneLine(cause ?? record.output, 120),
		earlierCostUsd: record.usage.cost.total - costUsd,
		hasWorktree: record.worktree !== undefined,
	};
}

/** The result of a session's latest call, from its record alone. */
export function pastResult(handle: string, record: RunRecord): RunResult {
	const { sessionId, output, notes = [], files } = record;
	const worktree = record.worktree && {
		...record.worktree,
		stat:
			record.worktree.applied === record.worktree.tip && record.endedAt ? "" : someOf(files, 30) || "(see its diff)",
	};
	return {
		...storedEnding(record),
		view: pastView({ sessionId, handle }, record),
		output,
		notes,
		worktree,
		hasBegun: true,
	};
}
