/** Finds and deletes old subagent sessions, together with their worktrees and their recorded file changes. */
import { existsSync } from "node:fs";
import { listSessions, sessionDirectory, worktreePath } from "../store/locations.ts";
import { lockHolder } from "../store/lock.ts";
import type { AnyRecord } from "../store/record.ts";
import { SessionWriter } from "../store/session-writer.ts";
import { lastChange } from "../store/sessions.ts";
import { debug } from "../util/debug.ts";
import { Archive } from "../workspace/archive/archive.ts";
import { freeSpace } from "../workspace/recording/free-space.ts";
import { forgetDiscarded } from "../workspace/worktree/branch.ts";
import { recoverWorktree } from "../workspace/worktree/recover.ts";
import { withCopy } from "../workspace/worktree/upgrade.ts";
import { readWork, unappliedChanges } from "../workspace/worktree/work.ts";
import { removeFolder, removeWorktree } from "../workspace/worktree/worktree.ts";
import { storedRecord } from "./stored-runs.ts";

const DAY_MS = 24 * 60 * 60 * 1000;

/** A stored session that is not running, and that has been unused for long enough to be deleted. */
export interface OldSession {
	id: string;
	changedAt: number;
	record?: AnyRecord;
	/** The git branch or folder that holds changes of the session which may be missing from the user's checkout. */
	unappliedWork?: string;
}

export async function findOldSessions(days: number): Promise<OldSession[]> {
	const old: OldSession[] = [];
	for (const id of listSessions()) {
		const changedAt = lastChange(id);
		if (lockHolder(sessionDirectory(id)) || changedAt > Date.now() - days * DAY_MS) continue;
		const record = storedRecord(id);
		old.push({ id, changedAt, record, unappliedWork: await findUnappliedWork(id, record) });
	}
	return old;
}

/**
 * Returns the branch or folder that holds a session's unapplied changes, if it has any. A worktree that cannot be read,
 * or that no readable record mentions, is assumed to hold unapplied changes.
 */
async function findUnappliedWork(id: string, record: AnyRecord | undefined): Promise<string | undefined> {
	const worktree = record?.worktree;
	// Changes that were undone exist only in the change archive, so deleting the session would lose them.
	const isOnlyInArchive = record?.call?.work === "undone" || record?.call?.work === "in conflict";
	if (!worktree) return isOnlyInArchive ? sessionDirectory(id) : [worktreePath(id)].find(existsSync);
	try {
		const current = (await readWork(await withCopy(worktree, record.project.cwd), { edited: record.files })).worktree;
		return current.ignored?.length || (await unappliedChanges(current)).length > 0 ? worktree.branch : undefined;
	} catch (error) {
		debug(`reading the worktree of ${id}`, error);
		return worktree.branch;
	}
}

/** Deletes an old session with its worktree and git refs. Throws if the session was used after it was selected. */
export async function deleteSession({ id, changedAt, record }: OldSession, hostCwd: string): Promise<void> {
	if (lastChange(id) !== changedAt) throw new Error("it was used again");
	const session = new SessionWriter(id);
	const logAndSkip = (error: unknown): undefined => void debug(`cleaning the repository of ${id}`, error);
	try {
		const path = record?.worktree?.path ?? worktreePath(id);
		const worktree =
			record?.worktree ?? (existsSync(path) ? await recoverWorktree(path, id, hostCwd).catch(logAndSkip) : undefined);
		await (worktree ? removeWorktree(worktree) : removeFolder(path));
		// Deleting the refs of discarded work fails if the repository is gone, but then the refs are gone too.
		if (record?.isolated)
			await forgetDiscarded([record.cwd].find(existsSync) ?? record.project.cwd, id).catch(logAndSkip);
		session.delete();
	} finally {
		session.close();
	}
}

/**
 * Deletes the data that no remaining session needs from the change archives. Resolves with the number of projects whose
 * archive was skipped because a run is active in them.
 */
export function freeUnusedSpace(): Promise<number> {
	const isInUse = ({ directory }: Archive): boolean =>
		listSessions().some((id) => {
			if (!lockHolder(sessionDirectory(id))) return false;
			const record = storedRecord(id);
			const homes = [
				record?.worktree?.copy?.home ?? [],
				...(record?.call?.places ?? []).map(({ home }) => home),
			].flat();
			// A running session that has no record yet, or is still creating its worktree, could be using any archive.
			return (
				!record ||
				(record.isolated && !record.worktree?.copy) ||
				homes.some((home) => Archive.of(home).directory === directory)
			);
		});
	return freeSpace({ sessionIds: listSessions, isInUse });
}
