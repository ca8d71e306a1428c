/** Finds and deletes old subagent sessions, together with their worktrees and their recorded file changes. */
import { existsSync } from "node:fs";
import { listSessions, sessionDirectory, worktreePath } from "../store/locations.ts";
import { describeLockHolder } from "../store/lock.ts";
import type { AnyVersionRunRecord } from "../store/record.ts";
import { SessionWriter } from "../store/session-writer.ts";
import { sessionLastModifiedAt } from "../store/sessions.ts";
import { markSeen } from "../store/unseen.ts";
import { logDebugError } from "../util/debug.ts";
import { ChangeArchive } from "../workspace/archive/archive.ts";
import { pruneArchives } from "../workspace/recording/prune-archives.ts";
import { SessionSteps } from "../workspace/recording/session-steps.ts";
import { deleteDiscardedRefs } from "../workspace/worktree/branch.ts";
import { ensureArchivedTrees } from "../workspace/worktree/rebuild-trees.ts";
import { recoverWorktree } from "../workspace/worktree/recover.ts";
import { removeWorktree, removeWorktreeFolder } from "../workspace/worktree/registration.ts";
import { listUnappliedChanges, readWorktreeWork } from "../workspace/worktree/work.ts";
import { removeLeftoverScratchWorktree } from "./scratch.ts";
import { tryReadRunRecord } from "./stored-runs.ts";

const DAY_MS = 24 * 60 * 60 * 1000;

/** A stored session that is not running, and that has been unused for long enough to be deleted. */
export interface PrunableSession {
	id: string;
	changedAt: number;
	record?: AnyVersionRunRecord;
	/** The git branch or folder that holds changes of the session which may be missing from the user's checkout. */
	unappliedWork?: string;
}

export async function findPrunableSessions(days: number): Promise<PrunableSession[]> {
	const old: PrunableSession[] = [];
	for (const id of listSessions()) {
		const changedAt = sessionLastModifiedAt(id);
		if (describeLockHolder(sessionDirectory(id)) || changedAt > Date.now() - days * DAY_MS) continue;
		const record = tryReadRunRecord(id);
		old.push({ id, changedAt, record, unappliedWork: await findUnappliedWork(id, record) });
	}
	return old;
}

/**
 * Returns the branch or folder that holds a session's unapplied changes, if it has any. A worktree that cannot be read,
 * or that no readable record mentions, is assumed to hold unapplied changes.
 */
async function findUnappliedWork(id: string, record: AnyVersionRunRecord | undefined): Promise<string | undefined> {
	const worktree = record?.worktree;
	// Changes that were undone exist only in the change archive, so deleting the session would lose them.
	const isOnlyInArchive = ["undone", "partly applied", "in conflict"].includes(record?.call?.work ?? "");
	if (!worktree) return isOnlyInArchive ? sessionDirectory(id) : [worktreePath(id)].find(existsSync);
	try {
		const current = (
			await readWorktreeWork(await ensureArchivedTrees(worktree, record.project.cwd), { edited: record.files })
		).worktree;
		if (current.ignored?.length || (await listUnappliedChanges(current)).length > 0) return worktree.branch;
		// The worktree also has the only copy of applied files that the user has since deleted or reverted by hand.
		const steps = new SessionSteps(id, record.call?.places ?? [], undefined, current);
		await steps.select("undo", undefined);
		return steps.hasRevertedFiles ? worktree.branch : undefined;
	} catch (error) {
		logDebugError(`reading the worktree of ${id}`, error);
		return worktree.branch;
	}
}

/** Deletes an old session with its worktree and git refs. Throws if the session was used after it was selected. */
export async function deletePrunableSession(
	{ id, changedAt, record }: PrunableSession,
	hostCwd: string,
): Promise<void> {
	if (sessionLastModifiedAt(id) !== changedAt) throw new Error("it was used again");
	const session = new SessionWriter(id);
	const logAndSkip = (error: unknown): undefined => void logDebugError(`cleaning the repository of ${id}`, error);
	try {
		const path = record?.worktree?.path ?? worktreePath(id);
		const worktree =
			record?.worktree ?? (existsSync(path) ? await recoverWorktree(path, id, hostCwd).catch(logAndSkip) : undefined);
		await (worktree ? removeWorktree(worktree) : removeWorktreeFolder(path));
		if (record) await removeLeftoverScratchWorktree(id, record.cwd);
		// Deleting the refs of discarded work fails if the repository is gone, but then the refs are gone too.
		if (record?.isolated)
			await deleteDiscardedRefs([record.cwd].find(existsSync) ?? record.project.cwd, id).catch(logAndSkip);
		session.delete();
		markSeen(id);
	} finally {
		session.close();
	}
}

/**
 * Deletes the data that no remaining session needs from the change archives. Resolves with the number of projects whose
 * archive was skipped because a run is active in them.
 */
export function pruneUnusedArchiveData(): Promise<number> {
	const isInUse = ({ directory }: ChangeArchive): boolean =>
		listSessions().some((id) => {
			if (!describeLockHolder(sessionDirectory(id))) return false;
			const record = tryReadRunRecord(id);
			const homes = [
				record?.worktree?.copy?.home ?? [],
				...(record?.call?.places ?? []).map(({ home }) => home),
			].flat();
			// A running session that has no record yet, or is still creating its worktree, could be using any archive.
			return (
				!record ||
				(record.isolated && !record.worktree?.copy) ||
				homes.some((home) => ChangeArchive.forCheckout(home).directory === directory)
			);
		});
	return pruneArchives({ sessionIds: listSessions, isInUse });
}
