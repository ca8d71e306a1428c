/** A call's workspace in its session's git worktree. */
import { mkdirSync } from "node:fs";
import { isAbsolute } from "node:path";
import { noteOf } from "../domain/note.ts";
import type { Worktree } from "../domain/worktree.ts";
import { someOf } from "../util/text.ts";
import type { Outcome, Workspace } from "./workspace.ts";
import { withIgnored } from "./worktree/include.ts";
import { describeChanges, saveWork } from "./worktree/work.ts";
import { branchName, checkOut, planWorktree, removeWorktree } from "./worktree/worktree.ts";

export interface WorktreeSite {
	/** The top of the user's checkout. */
	root: string;
	/** The place for the run's own. */
	path: string;
}

interface Options {
	site: WorktreeSite;
	/** The worktree of the session's earlier calls. */
	existing: Worktree | undefined;
	/** The run's directory inside it. */
	cwd: string;
	sessionId: string;
	handle: string;
	commitMessage: string;
}

export function isolatedWorkspace({ site, existing, cwd, sessionId, handle, commitMessage }: Options): Workspace {
	let worktree = existing;
	return {
		concludesAfterExit: true,
		async prepare(record) {
			worktree ??= await planWorktree(site.root, site.path, branchName(handle, sessionId));
			record(worktree);
			await checkOut(worktree);
			// git does not carry a directory that is empty or ignored.
			mkdirSync(cwd, { recursive: true });
		},
		noteEdit: () => {},
		conclude: async (edited) =>
			worktree ? saveOrRemove(worktree, edited, commitMessage) : { files: edited, notes: [] },
	};
}

async function saveOrRemove(before: Worktree, edited: string[], commitMessage: string): Promise<Outcome> {
	const saved = await saveWork(before, commitMessage);
	const outside = edited.filter((file) => isAbsolute(file));
	const worktree = await withIgnored(saved.worktree, edited);
	const ignored = worktree.ignored.filter((file) => edited.includes(file));
	const { files, stat } = await describeChanges(worktree);
	const isEmpty = worktree.tip === worktree.start && worktree.ignored.length === 0;
	if (isEmpty) await removeWorktree(worktree);

	const notes = [
		...saved.warnings.map((warning) => `Warning: ${warning}`),
		ignored.length > 0 &&
			`git ignores these files that it edited, so they are only in the worktree: ${someOf(ignored, 10)}`,
		outside.length > 0 && `Warning: it edited files outside its worktree: ${someOf(outside, 10)}`,
		isEmpty && "It changed nothing in its worktree, which was removed.",
	];
	return {
		files: [...files, ...outside],
		notes: notes.flatMap((text) => (text ? [noteOf(text)] : [])),
		kept: isEmpty ? undefined : { worktree, unapplied: stat },
	};
}
