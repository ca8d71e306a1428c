/** Where the store keeps things. This loads no package, so pi's start may use it. */
import { existsSync, readdirSync } from "node:fs";
import { join, resolve } from "node:path";
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import { realPath } from "../util/paths.ts";

/** pi's rule for a session ID. Nothing that fits it can lead out of the store. */
const SESSION_ID = /^[a-z0-9]([\w.-]{0,126}[a-z0-9])?$/i;

export const storeDirectory = (): string => resolve(getAgentDir(), "subagent-sessions");
export const sessionDirectory = (id: string): string => join(storeDirectory(), id);
export const transcriptPath = (id: string): string => join(sessionDirectory(id), "session.jsonl");
export const callFileStem = (id: string, calledAt: number): string => join(sessionDirectory(id), `changes-${calledAt}`);
export const answerPath = (id: string, calledAt: number): string => join(sessionDirectory(id), `answer-${calledAt}.md`);
export const worktreesDirectory = (): string => join(realPath(getAgentDir()), "subagent-worktrees");
/** A session's worktree lies here, so it is found even without the record. */
export const worktreePath = (id: string): string => join(worktreesDirectory(), id);
export const isSessionId = (text: string): boolean => SESSION_ID.test(text);

export const listSessions = (): string[] => sessionsIn(storeDirectory());
export const sessionsWithWorktree = (): string[] => sessionsIn(worktreesDirectory());

function sessionsIn(directory: string): string[] {
	const entries = existsSync(directory) ? readdirSync(directory, { withFileTypes: true }) : [];
	return entries.filter((entry) => entry.isDirectory() && isSessionId(entry.name)).map((entry) => entry.name);
}
