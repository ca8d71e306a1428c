/** Deletes old sessions, with their worktrees. */
import { existsSync } from "node:fs";
import { rm } from "node:fs/promises";
import { isLocked } from "../store/lock.ts";
import type { RunRecord } from "../store/record.ts";
import { lastChange, listSessions, SessionWriter, sessionDirectory } from "../store/sessions.ts";
import { currentWork, describeChanges, forgetDiscarded } from "../workspace/worktree/work.ts";
import { removeWorktree } from "../workspace/worktree/worktree.ts";
import { storedRecord } from "./views.ts";

const DAY_MS = 24 * 60 * 60 * 1000;

export interface OldSession {
	id: string;
	changedAt: number;
	record?: RunRecord;
	hasUnappliedWork: boolean;
}

export async function findOldSessions(days: number): Promise<OldSession[]> {
	const old: OldSession[] = [];
	for (const id of listSessions()) {
		const changedAt = lastChange(id);
		if (isLocked(sessionDirectory(id)) || changedAt > Date.now() - days * DAY_MS) continue;
		const record = storedRecord(id);
		old.push({ id, changedAt, record, hasUnappliedWork: await hasUnappliedWork(record) });
	}
	return old;
}

async function hasUnappliedWork(record: RunRecord | undefined): Promise<boolean> {
	const worktree = record?.worktree;
	if (!worktree) return false;
	try {
		return (
			Boolean(worktree.ignored?.length) ||
			(await describeChanges(worktree, await currentWork(worktree))).files.length > 0
		);
	} catch {
		// What cannot be read may be work.
		return true;
	}
}

/** Throws if the session has been used since it was found. */
export async function deleteSession({ id, changedAt, record }: OldSession): Promise<void> {
	if (lastChange(id) !== changedAt) throw new Error("it was used again");
	const session = new SessionWriter(id);
	try {
		const worktree = record?.worktree;
		if (worktree)
			await (existsSync(worktree.root)
				? removeWorktree(worktree)
				: rm(worktree.path, { recursive: true, force: true }));
		// It fails where the repository is gone, and the refs with it.
		if (record?.isolated) await forgetDiscarded(record.cwd, id).catch(() => {});
		session.delete();
	} finally {
		session.close();
	}
}
