/** The paths of stored sessions and their worktrees. This file imports no package but pi, so pi's start may use it. */
import { existsSync, readdirSync } from "node:fs";
import { join, resolve } from "node:path";
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import { realPath } from "../util/paths.ts";

/**
 * pi's format for a session ID. An ID in this format cannot escape the store's directory when it is joined to a path.
 */
const SESSION_ID = /^[a-z0-9]([\w.-]{0,126}[a-z0-9])?$/i;

export const sessionStoreDirectory = (): string => resolve(getAgentDir(), "subagent-sessions");
export const sessionDirectory = (id: string): string => join(sessionStoreDirectory(), id);
export const transcriptPath = (id: string): string => join(sessionDirectory(id), "session.jsonl");
/** The path, without a file extension, of the files that describe one call's changes, such as its patch. */
export const changesFileStem = (id: string, calledAt: number): string =>
	join(sessionDirectory(id), `changes-${calledAt}`);
/** The file that holds a call's full answer when the answer is too long for a tool result. */
export const longAnswerPath = (id: string, calledAt: number): string =>
	join(sessionDirectory(id), `answer-${calledAt}.md`);
export const worktreesDirectory = (): string => join(realPath(getAgentDir()), "subagent-worktrees");
/** The path of a session's worktree. It depends only on the ID, so the worktree is found even if `run.json` is lost. */
export const worktreePath = (id: string): string => join(worktreesDirectory(), id);
/** The path of the short-lived worktree in which a session's work is verified, or committed to a new branch. */
export const scratchWorktreePath = (id: string): string => `${worktreePath(id)}.scratch`;
export const isSessionId = (text: string): boolean => SESSION_ID.test(text);

export const listSessions = (): string[] => sessionsIn(sessionStoreDirectory());
export const sessionsWithWorktree = (): string[] => sessionsIn(worktreesDirectory());

function sessionsIn(directory: string): string[] {
	const entries = existsSync(directory) ? readdirSync(directory, { withFileTypes: true }) : [];
	return entries.filter((entry) => entry.isDirectory() && isSessionId(entry.name)).map((entry) => entry.name);
}

/** The folder through which a conversation's host and keepers share their limits. It exists only while a keeper runs. */
export const sharedLimitsDirectory = (conversationId: string): string =>
	resolve(getAgentDir(), "subagent-kept", encodeURIComponent(conversationId));
/** The folder in which runs claim a provider's slots and announce their waits for its limit. */
export const providerClaimsDirectory = (): string => resolve(getAgentDir(), "subagent-providers");
/** The folder with an empty file for each session whose run the user has left behind and has not looked at since. */
export const unseenDirectory = (): string => resolve(getAgentDir(), "subagent-unseen");
