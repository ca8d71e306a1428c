/** A session's worktree through its life: before and after each run, and when its work is shown, applied or discarded. */
import { existsSync, mkdirSync } from "node:fs";
import { isAbsolute, join } from "node:path";
import type { RunView } from "../domain/view.ts";
import { LongText } from "../store/long-text.ts";
import { type RunRecord, readRecord } from "../store/record.ts";
import { SessionWriter, sessionDirectory } from "../store/sessions.ts";
import { someOf } from "../util/text.ts";
import { applyWork } from "../workspace/worktree/apply.ts";
import { ignoredAmong } from "../workspace/worktree/include.ts";
import { currentWork, describeChanges, keepDiscarded, patchOf, saveWork } from "../workspace/worktree/work.ts";
import { checkOut, planWorktree, removeWorktree, type Worktree } from "../workspace/worktree/worktree.ts";
import type { Admitted } from "./admit.ts";
import type { Run, RunResult } from "./run.ts";
import type { Runs } from "./runs.ts";
import { requireSession } from "./target.ts";

const commitMessage = (record: RunRecord): string => `${record.agent}: ${record.description}`;

export async function prepareWorktree(
	{ plan, session, record }: Admitted,
	place: { root: string; path: string },
	view: RunView,
): Promise<void> {
	// The end of a UUID v7 is its random part.
	const branch = `pi-subagent/${view.handle.replace(/[^a-z0-9-]+/g, "-")}-${record.sessionId.slice(-8)}`;
	record.worktree ??= await planWorktree(place.root, place.path, branch);
	// Recorded before it exists, so that no crash leaves one that nothing knows of.
	session.save(record);
	await checkOut(record.worktree);
	// git does not carry a directory that is empty or ignored.
	mkdirSync(plan.launch.cwd, { recursive: true });
	view.hasWorktree = true;
}

/** Saves the work of a run that has ended. A worktree without any is removed. */
export async function closeWorktree(record: RunRecord, run: Run): Promise<RunResult["worktree"]> {
	if (!record.worktree) return undefined;
	const { worktree, warnings } = await saveWork(record.worktree, commitMessage(record));
	for (const warning of warnings) run.notes.set(warning, `Warning: ${warning}`);
	record.worktree = worktree;
	const edited = run.view.files.filter((file) => !isAbsolute(file) && existsSync(join(worktree.path, file)));
	const ignored = await ignoredAmong(worktree.path, edited);
	worktree.ignored = [...new Set([...(worktree.ignored ?? []), ...ignored])];
	const outside = run.view.files.filter((file) => isAbsolute(file));
	if (ignored.length > 0)
		run.notes.set(
			"ignored",
			`git ignores these files that it edited, so they are only in the worktree: ${someOf(ignored, 10)}`,
		);
	if (outside.length > 0)
		run.notes.set("outside", `Warning: it edited files outside its worktree: ${someOf(outside, 10)}`);

	const { files, stat } = await describeChanges(worktree);
	run.view.files = [...files, ...outside];
	const isEmpty = worktree.tip === worktree.start && worktree.ignored.length === 0;
	if (!isEmpty) return { path: worktree.path, branch: worktree.branch, stat };
	await removeWorktree(worktree);
	record.worktree = undefined;
	run.notes.set("worktree", "It changed nothing in its worktree, which was removed.");
	return undefined;
}

export async function diffOf(runs: Runs, reference: string): Promise<string> {
	const { id, record } = requireSession(runs.roll.resolve(reference));
	const { worktree } = requireWorktree(reference, record);
	const patch = await patchOf(worktree, await currentWork(worktree));
	return patch === ""
		? `${reference} has no changes to apply.`
		: String(new LongText(join(sessionDirectory(id), `diff-${Date.now()}.patch`)).add(`${patch}\n`));
}

export function apply(runs: Runs, reference: string): Promise<string> {
	return withSavedWork(runs.roll.resolve(reference), reference, async (worktree, record) => {
		const { files, stat } = await describeChanges(worktree);
		if (files.length === 0) return `${reference} has nothing new to apply.`;
		const conflicts = await applyWork(worktree);
		if (conflicts) {
			throw new Error(
				`Nothing was applied, because these files conflict with the working tree: ${someOf(conflicts, 50)}. ` +
					`The work is safe on ${worktree.branch}. Make the conflicting lines the same in the working tree and in ${worktree.path}, then apply again.`,
			);
		}
		record.worktree = { ...worktree, applied: worktree.tip };
		return `Applied the changes of ${reference} to ${worktree.root}. Nothing was staged.\n${stat}`;
	});
}

export function discard(runs: Runs, reference: string): Promise<string> {
	return withSavedWork(runs.roll.resolve(reference), reference, async (worktree, record) => {
		await keepDiscarded(worktree, record.sessionId);
		await removeWorktree(worktree);
		record.worktree = undefined;
		const view = runs.roll.find(reference);
		if (view) view.hasWorktree = false;
		const lost = worktree.ignored?.length
			? ` It does not hold these ignored files: ${someOf(worktree.ignored, 10)}`
			: "";
		return `Removed the worktree and branch of ${reference}. Commit ${worktree.tip} still holds the work.${lost}`;
	});
}

/** Saves first, because a host that was killed did not, and the user may have worked in the folder since. */
async function withSavedWork(
	sessionId: string,
	reference: string,
	act: (worktree: Worktree, record: RunRecord) => Promise<string>,
): Promise<string> {
	const session = new SessionWriter(requireSession(sessionId).id);
	try {
		const { record, worktree } = requireWorktree(reference, readRecord(session.directory));
		record.worktree = (await saveWork(worktree, commitMessage(record))).worktree;
		session.save(record);
		const text = await act(record.worktree, record);
		session.save(record);
		return text;
	} finally {
		session.close();
	}
}

function requireWorktree(reference: string, record: RunRecord | undefined): { record: RunRecord; worktree: Worktree } {
	if (record?.worktree) return { record, worktree: record.worktree };
	const why = record?.isolated
		? "it changed nothing, or its work was discarded"
		: "it ran in the shared directory, where its edits already are";
	throw new Error(`${reference} has no worktree: ${why}.`);
}
