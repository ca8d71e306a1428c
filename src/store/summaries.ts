/**
 * A quick look at many records, to choose among them. It loads no package and validates nothing, since pi's start and a
 * store of thousands have no time for that. The few that are chosen are then read in full.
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

export interface Summary {
	sessionId: string;
	agent: string;
	/** The session of the host that made its latest call. */
	parent: string;
	/** Where that host was, and its session's file if pi had not written that yet. */
	hostCwd: string;
	unwrittenParent?: string;
	calledAt: number;
	/** Absent if it is going, or its host was killed. */
	endedAt?: number;
	/** True too for a worktree whose host was killed before it had read the work. */
	mayHaveWaitingWork: boolean;
	hasQuestion: boolean;
}

export interface Survey {
	summaries: Summary[];
	/** The sessions whose record makes no sense, and so may be of any project. */
	damaged: string[];
}

/**
 * The sessions that were started or ran in the repository around `cwd`, or else in `cwd` itself.
 * @param words In lower case. A session must have them all.
 */
export function surveyProject(cwd: string, words: string[] = [], ids: string[] = listSessions()): Survey {
	const [store, isOurs] = [storeDirectory(), sameProjectAs(cwd)];
	const survey: Survey = { summaries: [], damaged: [] };
	for (const id of ids) {
		try {
			const record: AnyRecord = JSON.parse(readFileSync(`${store}${sep}${id}${sep}run.json`, "utf8"));
			if ((isOurs(record.project.cwd) || isOurs(record.cwd)) && hasWords(record, words))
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
	// Version 0.1 copies a `call` that it does not know into the record of its own, later call.
	const call = record.call?.calledAt === calledAt ? record.call : undefined;
	const isHeld = isActive(record) && lockHolder(sessionDirectory(sessionId)) !== undefined;
	const ending = isActive(record) ? call?.ending?.status : status;
	return {
		sessionId,
		agent,
		parent,
		hostCwd: project.cwd,
		unwrittenParent,
		calledAt,
		endedAt: endedAt ? Date.parse(endedAt) : undefined,
		mayHaveWaitingWork: !isHeld && mayHaveWaitingWork({ ...record, call }),
		hasQuestion: !isHeld && ending === "needs_input" && !call?.isDismissed,
	};
}

function mayHaveWaitingWork({ worktree, call, endedAt }: AnyRecord): boolean {
	if (!call) return worktree !== undefined && (endedAt === undefined || worktree.applied !== worktree.tip);
	return isWaiting(call.work) || (worktree !== undefined && call.changes === undefined && call.work === undefined);
}
