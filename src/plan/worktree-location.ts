/** Decides whether a run gets a git worktree, and where that worktree is. */

import { existsSync } from "node:fs";
import { join, relative } from "node:path";
import { CONFIG_DIR_NAME } from "@earendil-works/pi-coding-agent";
import { ErrorWithAdvice } from "../domain/advice.ts";
import { isInDirectoryMarkedUntrusted } from "../domain/confined-writes.ts";
import { withCorrection } from "../domain/corrections.ts";
import type { EnclosingWorktree } from "../domain/worktree.ts";
import { worktreePath } from "../store/locations.ts";
import { importSerially } from "../util/lazy.ts";
import { isInside, realPath } from "../util/paths.ts";
import type { WorktreeLocation } from "../workspace/worktree/create.ts";
import type { SubagentCall } from "./caller.ts";
import type { CallTarget } from "./target.ts";

/**
 * The location of a run's own worktree, or undefined if the run gets none. A resumed session cannot gain a worktree.
 *
 * @param callerWorktree The worktree that the caller works in, if any.
 */
export async function planWorktreeLocation(
	target: CallTarget,
	call: SubagentCall,
	callerWorktree?: EnclosingWorktree,
): Promise<WorktreeLocation | undefined> {
	const { sessionId, stored, recoveredWorktree: recovered, agent, cwd } = target;
	const wasIsolated = stored?.record?.isolated ?? recovered !== undefined;
	if (stored && call.worktree && !wasIsolated) {
		throw withCorrection(
			{ worktree: undefined },
			new ErrorWithAdvice(
				({ argument }) =>
					`The session ${sessionId} ran without a worktree, and resumes where it ran. Leave out ${argument("worktree")}, or start a new session.`,
			),
		);
	}
	if (stored && agent.runOn && !wasIsolated)
		throw new Error(
			`The session ${sessionId} ran without a worktree, and its agent now has runOn. Start a new session.`,
		);
	if (!(stored ? wasIsolated : call.worktree || agent.worktree || agent.runOn)) return undefined;
	const { requireRepositoryRoot } = await importSerially(() => import("../workspace/worktree/registration.ts"));
	const earlier = stored?.record?.worktree;
	const root = realPath(
		await requireRepositoryRoot(cwd).catch((error: unknown) => {
			throw call.worktree && !agent.worktree && !agent.runOn && !stored
				? withCorrection({ worktree: undefined }, error)
				: error;
		}),
	);
	const home = earlier?.copy?.home ?? (root === callerWorktree?.path ? callerWorktree.originals[0] : undefined) ?? root;
	return { root, home, path: earlier?.path ?? worktreePath(sessionId) };
}

/**
 * The worktree that a run works in: its own, or else the caller's if the run's `cwd` is inside that.
 *
 * @param callerWorktree The worktree that the caller works in, if any.
 */
export function enclosingWorktreeOf(
	site: WorktreeLocation | undefined,
	callerWorktree: EnclosingWorktree | undefined,
	cwd: string,
): EnclosingWorktree | undefined {
	if (site) return { path: site.path, originals: [...new Set([site.home, site.root])] };
	return callerWorktree && isInside(realPath(cwd), callerWorktree.path) ? callerWorktree : undefined;
}

/** Maps a directory in the original checkout to the corresponding directory in the worktree. Others are unchanged. */
export function mapIntoWorktree(site: WorktreeLocation | undefined, directory: string): string {
	const real = realPath(directory);
	return site && isInside(real, site.root) ? join(site.path, relative(site.root, real)) : directory;
}

/** The entries of a project's `.pi` folder from which pi runs code as it starts. */
const STARTUP_CODE = ["extensions", "settings.json", "mcp.json"];

/**
 * The directory of the user's checkout that `cwd` is a copy of, if pi would run code from that copy and a sandboxed or
 * remote agent has written in it. A child runs unconfined, so it must take the project's extensions from the checkout.
 */
export function checkoutDirOfUntrustedCopy(worktree: EnclosingWorktree | undefined, cwd: string): string | undefined {
	const [checkout] = worktree?.originals ?? [];
	const hasStartupCode = STARTUP_CODE.some((name) => existsSync(join(cwd, CONFIG_DIR_NAME, name)));
	return worktree && checkout && hasStartupCode && isInDirectoryMarkedUntrusted(cwd)
		? join(checkout, relative(worktree.path, realPath(cwd)))
		: undefined;
}
