/** Where a run's worktree lies, if it has one. */
import { join, relative } from "node:path";
import type { Isolation } from "../domain/worktree.ts";
import { worktreePath } from "../store/locations.ts";
import { load } from "../util/lazy.ts";
import { isInside, realPath } from "../util/paths.ts";
import type { WorktreeSite } from "../workspace/worktree/check-out.ts";
import type { Call } from "./caller.ts";
import type { Target } from "./target.ts";

export async function planWorktreeSite(
	target: Target,
	call: Call,
	around?: Isolation,
): Promise<WorktreeSite | undefined> {
	const { sessionId, stored, recovered, agent, cwd } = target;
	const wasIsolated = stored?.record?.isolated ?? recovered !== undefined;
	if (stored && call.worktree && !wasIsolated) {
		throw new Error(
			`The session ${sessionId} ran without a worktree, and resumes where it ran. Leave out \`worktree\`, or start a new session.`,
		);
	}
	if (stored && agent.runOn && !wasIsolated)
		throw new Error(
			`The session ${sessionId} ran without a worktree, and its agent now has runOn. Start a new session.`,
		);
	if (!(stored ? wasIsolated : call.worktree || agent.worktree || agent.runOn)) return undefined;
	const { findRepository } = await load(() => import("../workspace/worktree/worktree.ts"));
	const earlier = stored?.record?.worktree;
	const root = realPath(await findRepository(cwd));
	const home = earlier?.copy?.home ?? (root === around?.path ? around.originals[0] : undefined) ?? root;
	return { root, home, path: earlier?.path ?? worktreePath(sessionId) };
}

/** @param around The worktree that the caller is in. */
export function isolationOf(
	site: WorktreeSite | undefined,
	around: Isolation | undefined,
	cwd: string,
): Isolation | undefined {
	if (site) return { path: site.path, originals: [...new Set([site.home, site.root])] };
	return around && isInside(realPath(cwd), around.path) ? around : undefined;
}

/** From a directory of the caller's to the same one in the worktree. */
export function placeIn(site: WorktreeSite | undefined, directory: string): string {
	const real = realPath(directory);
	return site && isInside(real, site.root) ? join(site.path, relative(site.root, real)) : directory;
}
