/**
 * Holds a subagent to its bans on paths when it shows, applies or undoes the work of its own subagents. They may have
 * changed files that it may not touch: a coordinator's workers have their own rules, and a script is bound by none.
 */
import { join } from "node:path";
import type { Job } from "../domain/job.ts";
import { EDIT_TOOLS } from "../domain/tool-kinds.ts";
import { judgeIndirectFileAccess } from "../rules/rules.ts";
import { relativeIfInside } from "../util/paths.ts";
import { joinFirstItems } from "../util/text.ts";
import { type ChangeSet, filterChangeSets } from "../workspace/archive/patch.ts";
import { rawToText } from "../workspace/git/raw-paths.ts";
import type { SessionWork } from "../workspace/session-work.ts";

/** Whether a rule of the job denies one of `tools` a path, or requires the user's approval for it. */
const isRestricted = ({ grant }: Job, tools: readonly string[], path: string): boolean =>
	grant.limits.some(({ ruleSets, roots }) =>
		ruleSets.some((rules) => tools.some((tool) => judgeIndirectFileAccess(rules, tool, path, roots) !== "allow")),
	);

/**
 * Throws if an `apply` or `undo` would change a path that the requester may not write.
 * @param job The job of the subagent that requests the action. Undefined for the top host, which has no rules.
 */
export async function requireWritablePaths(
	job: Job | undefined,
	action: "apply" | "undo",
	work: SessionWork,
): Promise<void> {
	if (!job) return;
	const banned = (await work.pathsChangedBy(action)).filter((path) => isRestricted(job, EDIT_TOOLS, path));
	if (banned.length === 0) return;
	const list = joinFirstItems(
		banned.map((path) => relativeIfInside(path, process.cwd())),
		10,
	);
	throw new Error(
		`Refused: ${action} would change ${list}, which your rules do not let you write. Nothing was changed. Do not work around this; report it, so that the user can decide.`,
	);
}

/** Removes from a diff the files that the requester may not read, and returns the rest with the number removed. */
export function withoutUnreadableFiles(
	job: Job | undefined,
	sets: ChangeSet[],
): { shown: ChangeSet[]; hidden: number } {
	const hidden = new Set<string>();
	const isShown = (path: string): boolean => {
		if (job && isRestricted(job, ["read"], path)) hidden.add(path);
		return !hidden.has(path);
	};
	const shown = filterChangeSets(sets, (root, path) => isShown(join(root, rawToText(path))));
	return { shown, hidden: hidden.size };
}
