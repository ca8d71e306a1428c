/** Shows, applies or discards the work in a session's worktree. */
import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Worktree } from "../domain/worktree.ts";
import type { RunEvent } from "../runs/events.ts";
import { fitResult } from "../store/long-text.ts";
import { requireSession, type StoredSession, sessionDirectory, worktreePath } from "../store/sessions.ts";
import { someOf } from "../util/text.ts";
import { applyWork } from "../workspace/worktree/apply.ts";
import { withIgnored } from "../workspace/worktree/include.ts";
import { currentWork, describeChanges, keepDiscarded, patchOf, saveWork } from "../workspace/worktree/work.ts";
import { removeWorktree } from "../workspace/worktree/worktree.ts";
import { amendRun } from "./stored-runs.ts";

/** Each action takes the session, and what the one who asked called it. It resolves with what to tell them. */
export const WORKTREE_ACTIONS = { diff, apply, discard };

async function diff(sessionId: string, name: string): Promise<string> {
	const stored = requireSession(sessionId);
	const worktree = requireWorktree(stored, name);
	const patch = await patchOf(worktree, await currentWork(worktree));
	if (patch === "") return `${name} has no changes to apply.`;
	return fitResult(`${patch}\n`, join(sessionDirectory(stored.id), `diff-${Date.now()}.patch`));
}

function apply(sessionId: string, name: string): Promise<string> {
	return withSavedWork(sessionId, name, async (worktree, stat, dispatch) => {
		if (stat === "") return `${name} has nothing new to apply.`;
		const conflicts = await applyWork(worktree);
		if (conflicts) {
			throw new Error(
				`Nothing was applied, because these files conflict with the working tree: ${someOf(conflicts, 50)}. ` +
					`The work is safe on ${worktree.branch}. Make the conflicting lines the same in the working tree and in ${worktree.path}, then apply again.`,
			);
		}
		dispatch({ type: "work_saved", worktree: { ...worktree, applied: worktree.tip }, unapplied: "" });
		return `Applied the changes of ${name} to ${worktree.root}. Nothing was staged.\n${stat}`;
	});
}

function discard(sessionId: string, name: string): Promise<string> {
	return withSavedWork(sessionId, name, async (worktree, _stat, dispatch) => {
		await keepDiscarded(worktree, requireSession(sessionId).id);
		await removeWorktree(worktree);
		dispatch({ type: "work_discarded" });
		const { ignored = [], tip } = worktree;
		const lost = ignored.length > 0 ? ` It does not hold these ignored files: ${someOf(ignored, 10)}` : "";
		return `Removed the worktree and branch of ${name}. Commit ${tip} still holds the work.${lost}`;
	});
}

/** Saves first, because a host that was killed did not, and the user may have worked in the folder since. */
function withSavedWork(
	sessionId: string,
	name: string,
	act: (worktree: Worktree, stat: string, dispatch: (event: RunEvent) => void) => Promise<string>,
): Promise<string> {
	const stored = requireSession(sessionId);
	if (!stored.record) throw new Error(whyNoWorktree(stored, name));
	return amendRun(stored.id, async (facts, dispatch) => {
		if (!facts.worktree) throw new Error(whyNoWorktree(stored, name));
		const saved = await saveWork(facts.worktree, `${facts.session.agent}: ${facts.description}`);
		const worktree = await withIgnored(saved.worktree, facts.files);
		const { stat } = await describeChanges(worktree);
		dispatch({ type: "work_saved", worktree, unapplied: stat });
		return act(worktree, stat, dispatch);
	});
}

function requireWorktree(stored: StoredSession, name: string): Worktree {
	if (!stored.record?.worktree) throw new Error(whyNoWorktree(stored, name));
	return stored.record.worktree;
}

function whyNoWorktree({ id, record }: StoredSession, name: string): string {
	if (record?.isolated) return `${name} has no worktree: it changed nothing, or its work was discarded.`;
	if (record) return `${name} has no worktree: it ran in the shared directory, where its edits already are.`;
	if (!existsSync(worktreePath(id))) return `${name} has no record, and no worktree was found for it.`;
	return (
		`${name} has lost its record. Its work is in the worktree ${worktreePath(id)}, and may not be in your checkout. ` +
		"Resume it once with its agent's name, which makes a new record, and then try again."
	);
}
