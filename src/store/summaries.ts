/**
 * Scans many `run.json` files quickly, to choose which sessions to read in full. The scan neither loads zod nor
 * validates the records, because that would be too slow at pi's start, or for a store of thousands of sessions.
 */
import { readFileSync } from "node:fs";
import { sep } from "node:path";
import { isAwaitingApply } from "../domain/changes.ts";
import { isRunActive, type RunStatus } from "../domain/status.ts";
import { logDebugError } from "../util/debug.ts";
import { gitRootOrSelf } from "../util/paths.ts";
import { errorCode } from "../util/text.ts";
import { listSessions, sessionDirectory, sessionStoreDirectory } from "./locations.ts";
import { describeLockHolder } from "./lock.ts";
import type { AnyVersionRunRecord } from "./record.ts";

/** The few fields of a stored session that are needed to filter and sort the history. */
export interface SessionSummary {
	sessionId: string;
	agent: string;
	/** The session ID of the host that made the session's latest call. */
	parent: string;
	/** The project directory of the host that started the session. */
	hostCwd: string;
	/** The path of the host's session file, if pi had not yet created that file at the time of the call. */
	unwrittenParent?: string;
	calledAt: number;
	/** When the latest call ended. Absent if the run is still active, or if its host was killed. */
	endedAt?: number;
	/** True if the session has unapplied changes, or a worktree whose host was killed before it had read the changes. */
	mayHaveWaitingWork: boolean;
	hasQuestion: boolean;
	/** Whether a keeper has run the latest call, or is running it. */
	isKept: boolean;
	/** The status of the latest call. A call that a killed process was running counts as interrupted. */
	status: RunStatus;
}

export interface ProjectSessionSummaries {
	summaries: SessionSummary[];
	/** The IDs of the sessions whose `run.json` cannot be read. Which project they belong to is unknown. */
	damaged: string[];
}

/**
 * Summarizes the stored sessions that were started or ran in the git repository that contains `cwd`. Outside a
 * repository, only the sessions of `cwd` itself count.
 *
 * @param words Search terms in lower case. A session is included only if its record contains all of them.
 */
export function summarizeProjectSessions(
	cwd: string,
	words: string[] = [],
	ids: string[] = listSessions(),
): ProjectSessionSummaries {
	const [store, isInProject] = [sessionStoreDirectory(), sameProjectAs(cwd)];
	const survey: ProjectSessionSummaries = { summaries: [], damaged: [] };
	for (const id of ids) {
		try {
			const record: AnyVersionRunRecord = JSON.parse(readFileSync(`${store}${sep}${id}${sep}run.json`, "utf8"));
			if ((isInProject(record.project.cwd) || isInProject(record.cwd)) && hasWords(record, words))
				survey.summaries.push(summaryOf(id, record));
		} catch (error) {
			logDebugError(`looking at the record of ${id}`, error);
			if (errorCode(error) !== "ENOENT") survey.damaged.push(id);
		}
	}
	return survey;
}

function sameProjectAs(cwd: string): (directory: string) => boolean {
	const root = gitRootOrSelf(cwd);
	const known = new Map<string, boolean>();
	return (directory) => {
		if (!known.has(directory)) known.set(directory, gitRootOrSelf(directory) === root);
		return known.get(directory) === true;
	};
}

function hasWords(record: AnyVersionRunRecord, words: string[]): boolean {
	if (words.length === 0) return true;
	const { sessionId, agent, description, tasks, status, cause, output, files, call } = record;
	const texts = [sessionId, agent, description, tasks, status, call?.work, cause, output, ...files];
	const text = texts.join("\n").toLowerCase();
	return words.every((word) => text.includes(word));
}

function summaryOf(sessionId: string, record: AnyVersionRunRecord): SessionSummary {
	const { agent, parent, unwrittenParent, project, status, endedAt } = record;
	const calledAt = Date.parse(record.startedAt);
	// When version 0.1 resumes a session, it copies the old `call` unchanged, so `call` may describe an earlier call.
	const call = record.call?.calledAt === calledAt ? record.call : undefined;
	const isLocked = isRunActive(record) && describeLockHolder(sessionDirectory(sessionId)) !== undefined;
	const ending = isRunActive(record) ? call?.ending?.status : status;
	return {
		sessionId,
		agent,
		parent,
		hostCwd: project.cwd,
		unwrittenParent,
		calledAt,
		endedAt: endedAt ? Date.parse(endedAt) : undefined,
		mayHaveWaitingWork: !isLocked && mayHaveWaitingWork({ ...record, call }),
		isKept: call?.kept !== undefined,
		status: isLocked ? status : (ending ?? "interrupted"),
		hasQuestion: !isLocked && ending === "needs_input" && !call?.isDismissed,
	};
}

function mayHaveWaitingWork({ worktree, call, endedAt }: AnyVersionRunRecord): boolean {
	if (!call) return worktree !== undefined && (endedAt === undefined || worktree.applied !== worktree.tip);
	return (
		isAwaitingApply(call.work) || (worktree !== undefined && call.changes === undefined && call.work === undefined)
	);
}
