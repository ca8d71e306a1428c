/**
 * Scans many `run.json` files quickly, to choose which sessions to read in full. The scan neither loads zod nor
 * validates the records, because that would be too slow at pi's start, or for a store of thousands of sessions.
 */
import { readFileSync } from "node:fs";
import { sep } from "node:path";
import { isWaiting } from "../domain/changes.ts";
import { isActive } from "../domain/status.ts";
import { debug } from "../util/debug.ts";
import { repositoryAround } from "../util/paths.ts";
import { errorCode } from "../util/text.ts";
import { listSessions, sessionDirectory, storeDirectory } from "./locations.ts";
import { lockHolder } from "./lock.ts";
import type { AnyRecord } from "./record.ts";

/** The few fields of a stored session that are needed to filter and sort the history. */
export interface Summary {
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
}

export interface Survey {
	summaries: Summary[];
	/** The IDs of the sessions whose `run.json` cannot be read. Which project they belong to is unknown. */
	damaged: string[];
}

/**
 * Summarizes the stored sessions that were started or ran in the git repository that contains `cwd`. Outside a
 * repository, only the sessions of `cwd` itself count.
 *
 * @param words Search terms in lower case. A session is included only if its record contains all of them.
 */
export function surveyProject(cwd: string, words: string[] = [], ids: string[] = listSessions()): Survey {
	const [store, isInProject] = [storeDirectory(), sameProjectAs(cwd)];
	const survey: Survey = { summaries: [], damaged: [] };
	for (const id of ids) {
		try {
			const record: AnyRecord = JSON.parse(readFileSync(`${store}${sep}${id}${sep}run.json`, "utf8"));
			if ((isInProject(record.project.cwd) || isInProject(record.cwd)) && hasWords(record, words))
				survey.summaries.push(summaryOf(id, record));
		} catch (error) {
			debug(`looking at the record of ${id}`, error);
			if (errorCode(error) !== "ENOENT") survey.damaged.push(id);
		}
	}
	return survey;
}

function sameProjectAs(cwd: string): (directory: string) => boolean {
	const root = repositoryAround(cwd);
	const known = new Map<string, boolean>();
	return (directory) => {
		if (!known.has(directory)) known.set(directory, repositoryAround(directory) === root);
		return known.get(directory) === true;
	};
}

function hasWords(record: AnyRecord, words: string[]): boolean {
	if (words.length === 0) return true;
	const { sessionId, agent, description, tasks, status, cause, output, files, call } = record;
	const texts = [sessionId, agent, description, tasks, status, call?.work, cause, output, ...files];
	const text = texts.join("\n").toLowerCase();
	return words.every((word) => text.includes(word));
}

function summaryOf(sessionId: string, record: AnyRecord): Summary {
	const { agent, parent, unwrittenParent, project, status, endedAt } = record;
	const calledAt = Date.parse(record.startedAt);
	// When version 0.1 resumes a session, it copies the old `call` unchanged, so `call` may describe an earlier call.
	const call = record.call?.calledAt === calledAt ? record.call : undefined;
	const isLocked = isActive(record) && lockHolder(sessionDirectory(sessionId)) !== undefined;
	const ending = isActive(record) ? call?.ending?.status : status;
	return {
		sessionId,
		agent,
		parent,
		hostCwd: project.cwd,
		unwrittenParent,
		calledAt,
		endedAt: endedAt ? Date.parse(endedAt) : undefined,
		mayHaveWaitingWork: !isLocked && mayHaveWaitingWork({ ...record, call }),
		hasQuestion: !isLocked && ending === "needs_input" && !call?.isDismissed,
	};
}

function mayHaveWaitingWork({ worktree, call, endedAt }: AnyRecord): boolean {
	if (!call) return worktree !== undefined && (endedAt === undefined || worktree.applied !== worktree.tip);
	return isWaiting(call.work) || (worktree !== undefined && call.changes === undefined && call.work === undefined);
}
