/** Deletes old sessions, with their worktrees and their recorded changes. */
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

export interface OldSession {
	id: string;
	changedAt: number;
	record?: AnyRecord;
	/** The branch or the folder that holds work which the user may not have. */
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

/** A worktree that no readable record tells of may hold anything. */
async function findUnappliedWork(id: string, record: AnyRecord | undefined): Promise<string | undefined> {
	const worktree = record?.worktree;
	// Changes that were undone are only in the archive.
	const isOut = record?.call?.work === "undone" || record?.call?.work === "in conflict";
	if (!worktree) return isOut ? sessionDirectory(id) : [worktreePath(id)].find(existsSync);
	try {
		const now = (await readWork(await withCopy(worktree, record.project.cwd), { edited: record.files })).worktree;
		return now.ignored?.length || (await unappliedChanges(now)).length > 0 ? worktree.branch : undefined;
	} catch (error) {
		debug(`reading the worktree of ${id}`, error);
		return worktree.branch;
	}
}

/** Throws if the session has been used since it was found. */
export async function deleteSession({ id, changedAt, record }: OldSession, hostCwd: string): Promise<void> {
	if (lastChange(id) !== changedAt) throw new Error("it was used again");
	const session = new SessionWriter(id);
	const skipped = (error: unknown): undefined => void debug(`cleaning the repository of ${id}`, error);
	try {
		const path = record?.worktree?.path ?? worktreePath(id);
		const worktree =
			record?.worktree ?? (existsSync(path) ? await recoverWorktree(path, id, hostCwd).catch(skipped) : undefined);
		await (worktree ? removeWorktree(worktree) : removeFolder(path));
		// It fails where the repository is gone, and the refs with it.
		if (record?.isolated) await forgetDiscarded([record.cwd].find(existsSync) ?? record.project.cwd, id).catch(skipped);
		session.delete();
	} finally {
		session.close();
	}
}

/** Resolves with the number of projects whose space cannot be freed while a run is going in them. */
export function freeUnusedSpace(): Promise<number> {
	const isInUse = ({ directory }: Archive): boolean =>
		listSessions().some((id) => {
			if (!lockHolder(sessionDirectory(id))) return false;
			const record = storedRecord(id);
			const homes = [
				record?.worktree?.copy?.home ?? [],
				...(record?.call?.places ?? []).map(({ home }) => home),
			].flat();
			// One that is still making its worktree has not said where.
			return (
				!record ||
				(record.isolated && !record.worktree?.copy) ||
				homes.some((home) => Archive.of(home).directory === directory)
			);
		});
	return freeSpace({ sessionIds: listSessions, isInUse });
}
