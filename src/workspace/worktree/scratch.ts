/**
 * A scratch worktree: a short-lived copy of the checkout, with its packages and venvs, in which a check or the user's
 * commit hooks run away from the user's files.
 */
import { existsSync, readFileSync, rmSync } from "node:fs";
import { isInDirectoryMarkedUntrusted, markDirectoryAsUntrusted } from "../../domain/confined-writes.ts";
import type { ArchivedWorktree } from "../../domain/worktree.ts";
import { ChangeArchive } from "../archive/archive.ts";
import { Git } from "../git/git.ts";
import { type DirectorySnapshot, DirectoryTracker } from "../tracker/tracker.ts";
import { createWorktree, planWorktree, type WorktreeLocation } from "./create.ts";
import { chooseBranchName, removeWorktree } from "./registration.ts";

const BRANCH_LABEL = "scratch";

export interface ScratchWorktreeLocation extends WorktreeLocation {
	/** The session whose work goes into the copy. The caller holds its lock, so a session has one copy at a time. */
	sessionId: string;
	/** The session's own worktree. What a confined agent wrote there is no more trusted in the copy. */
	ownWorktree?: string;
}

/** The file that names the ref which is being made in a scratch worktree. Until it is deleted, the ref goes with the worktree. */
export const unfinishedBranchMarkOf = (path: string): string => `${path}.branch`;

/** Calls `use` with a scratch worktree that has the files of `source`, and removes that worktree afterwards. */
export async function withScratchWorktree<T>(
	location: ScratchWorktreeLocation,
	source: DirectorySnapshot,
	signal: AbortSignal,
	use: (worktree: ArchivedWorktree) => Promise<T>,
): Promise<T> {
	const { sessionId, ownWorktree, path } = location;
	if (existsSync(path)) await removeScratchWorktree(location);
	try {
		if (ownWorktree && isInDirectoryMarkedUntrusted(ownWorktree)) markDirectoryAsUntrusted(path);
		const planned = await planWorktree(location, source, { handle: BRANCH_LABEL, sessionId });
		return await use((await createWorktree(planned, source, true, signal)).worktree);
	} finally {
		await removeScratchWorktree(location);
	}
}

/** Removes a session's scratch worktree and its branch. One outlasts its use only if pi was killed. */
export async function removeScratchWorktree({
	home,
	path,
	sessionId,
}: Omit<ScratchWorktreeLocation, "root">): Promise<void> {
	const branch = existsSync(home) ? await chooseBranchName(new Git(home), BRANCH_LABEL, sessionId) : "";
	await removeWorktree({ path, root: home, branch });
	const mark = unfinishedBranchMarkOf(path);
	if (existsSync(mark) && existsSync(home)) await new Git(home).raw(["update-ref", "-d", readFileSync(mark, "utf8")]);
	rmSync(mark, { force: true });
	new DirectoryTracker(ChangeArchive.forCheckout(home), path, "work").forget();
}
