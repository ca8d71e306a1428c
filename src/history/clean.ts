/** Implements `/agents clean`, which removes the project's worktrees whose work is all applied or committed. */
import { existsSync } from "node:fs";
import { lstat, readdir } from "node:fs/promises";
import { join } from "node:path";
import type { ArchivedWorktree } from "../domain/worktree.ts";
import { scratchWorktreePath } from "../store/locations.ts";
import { summarizeProjectSessions } from "../store/summaries.ts";
import { logDebugError } from "../util/debug.ts";
import { errorMessage, joinFirstItems } from "../util/text.ts";
import type { SessionWork } from "../workspace/session-work.ts";
import { branchRefOf, gitInUserCheckout, WORKTREE_BRANCH_PREFIX } from "../workspace/worktree/registration.ts";
import { removeLeftoverScratchWorktree } from "./scratch.ts";
import { tryReadRunRecord } from "./stored-runs.ts";
import { type LockedWork, type WorkRequester, withLockedWork, workRequestFor } from "./work-request.ts";

/** What became of one run's worktree: it was removed, or it stays for the reason `keptBecause`. */
export interface CleanedWorktree {
	/** The run's handle or, for a run of another pi session, its agent and session ID. */
	name: string;
	freedBytes: number;
	keptBecause?: string;
}

/** Asks whether to remove a worktree that has the only copy of some ignored files. */
export type MayDeleteIgnoredFiles = (name: string, files: string[]) => Promise<boolean>;

export async function cleanWorktrees(
	requester: WorkRequester,
	mayDelete: MayDeleteIgnoredFiles,
): Promise<CleanedWorktree[]> {
	const outcomes: CleanedWorktree[] = [];
	for (const { sessionId, agent } of summarizeProjectSessions(requester.ctx.cwd).summaries) {
		const hasWorktree = tryReadRunRecord(sessionId)?.worktree !== undefined;
		if (!hasWorktree && !existsSync(scratchWorktreePath(sessionId))) continue;
		const name = requester.runs.find(sessionId)?.handle ?? `${agent} ${sessionId}`;
		try {
			const request = await workRequestFor(requester, "clean", sessionId);
			const outcome = await withLockedWork(request, (locked) => cleanWorktree(name, locked, mayDelete));
			if (outcome) outcomes.push(outcome);
		} catch (error) {
			outcomes.push({ name, freedBytes: 0, keptBecause: errorMessage(error) });
		}
	}
	return outcomes;
}

async function cleanWorktree(
	name: string,
	{ work, facts }: LockedWork,
	mayDelete: MayDeleteIgnoredFiles,
): Promise<CleanedWorktree | undefined> {
	const { sessionId, cwd } = facts.session;
	const leftoverBytes = await folderSizeOf(scratchWorktreePath(sessionId));
	await removeLeftoverScratchWorktree(sessionId, work.worktree?.copy.home ?? cwd);
	const { worktree } = work;
	const isCleaned = worktree && worktree.copy.readyAt === undefined && !existsSync(worktree.path);
	if (!worktree || isCleaned) return leftoverBytes > 0 ? { name, freedBytes: leftoverBytes } : undefined;

	const kept = (keptBecause: string): CleanedWorktree => ({ name, freedBytes: leftoverBytes, keptBecause });
	const isApplied = work.state === "applied" || work.state === undefined;
	if (!isApplied && !(await isCommitted(work, worktree)))
		return kept(work.state === "not applied" ? "it has work that is not applied" : `its work is ${work.state}`);
	if (work.steps.hasRevertedFiles && !(await isCommitted(work, worktree)))
		return kept("some of its applied work is no longer in your files. /agents discard removes it all the same");
	const { ignored = [] } = worktree;
	if (ignored.length > 0 && !(await mayDelete(name, ignored)))
		return kept(`it has the only copy of these ignored files: ${joinFirstItems(ignored, 10)}`);
	const freedBytes = leftoverBytes + (await folderSizeOf(worktree.path));
	// The user's files have applied work, so a resume starts from them. They may lack work that is only on a branch.
	if (isApplied) await work.discard();
	else {
		work.updateWorktree({ branchedTip: worktree.copy.tip });
		await work.removeWorktreeFolder();
	}
	return { name, freedBytes };
}

/** Whether `/agents commit --branch` took all the work, or the user has merged or pushed the worktree's own branch. */
async function isCommitted(work: SessionWork, worktree: ArchivedWorktree): Promise<boolean> {
	const { copy, tip } = worktree;
	if (copy.branchedTip === copy.tip) return true;
	if (copy.committed !== copy.tip || copy.hasOmissions || (await work.checkUnresolvedFiles()).length > 0) return false;
	const listing = ["for-each-ref", "--format=%(refname)", `--contains=${tip}`, "refs/heads", "refs/remotes"];
	const refs = await gitInUserCheckout(worktree).lines(listing);
	return refs.some((ref) => ref !== branchRefOf(worktree) && !ref.startsWith(`refs/heads/${WORKTREE_BRANCH_PREFIX}`));
}

/** The total size of the files in a folder, or 0 if it cannot be read. Links are not followed. */
async function folderSizeOf(folder: string): Promise<number> {
	if (!existsSync(folder)) return 0;
	let bytes = 0;
	try {
		for (const entry of await readdir(folder, { withFileTypes: true })) {
			const path = join(folder, entry.name);
			bytes += entry.isDirectory() ? await folderSizeOf(path) : (await lstat(path)).size;
		}
	} catch (error) {
		logDebugError(`measuring ${folder}`, error);
	}
	return bytes;
}
