/** Says where a session's scratch worktree goes, and removes one that a killed pi left behind. */
import { existsSync } from "node:fs";
import { scratchWorktreePath, worktreePath } from "../store/locations.ts";
import { gitRootOrSelf } from "../util/paths.ts";
import { removeScratchWorktree, type ScratchWorktreeLocation } from "../workspace/worktree/scratch.ts";

/** The location of a session's scratch worktree, as a copy of `root`. `home` is the user's own checkout. */
export const scratchLocationOf = (sessionId: string, root: string, home: string): ScratchWorktreeLocation => ({
	sessionId,
	root,
	home,
	path: scratchWorktreePath(sessionId),
	ownWorktree: worktreePath(sessionId),
});

/** The caller must hold the session's lock. `cwd` is any directory of the user's checkout. */
export async function removeLeftoverScratchWorktree(sessionId: string, cwd: string): Promise<void> {
	const home = gitRootOrSelf(cwd);
	if (existsSync(scratchWorktreePath(sessionId))) await removeScratchWorktree(scratchLocationOf(sessionId, home, home));
}
