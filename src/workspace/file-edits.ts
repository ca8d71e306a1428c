/** Lists a session's changes file by file for a review, and turns the hunks that the user keeps into a selection. */
import { ChangeArchive } from "./archive/archive.ts";
import { changesContentOrMode, isSameTreeEntry, type TreeEntry, type TreeEntryChange } from "./archive/change.ts";
import { type RawPath, rawToText } from "./git/raw-paths.ts";
import { createPathFormatter, type StepHistory } from "./recording/history.ts";
import type { WorkSelection } from "./recording/split.ts";
import type { SessionWork } from "./session-work.ts";

/** One file's net change. A file has several if someone else edited it in between, or if only a part is applied. */
export interface FileEdit {
	archive: ChangeArchive;
	root: string;
	/** The file's path for display. */
	name: string;
	change: TreeEntryChange;
	isApplied: boolean;
	/** The steps that made the change, oldest first. Empty for a change that is only in a worktree. */
	stepIds: string[];
}

/** The changes that are in the user's files, and those that `apply` would bring, sorted by name. */
export async function listFileEdits(work: SessionWork): Promise<FileEdit[]> {
	const { worktree, displayBase } = work;
	const unapplied = await work.unappliedWorktreeChanges();
	const edits = [
		...work.steps.present().flatMap((history) => editsOfSteps(history, displayBase, true)),
		...work.steps.toRedo().flatMap((history) => editsOfSteps(history, displayBase, false)),
	];
	if (worktree) {
		const origin = {
			archive: ChangeArchive.forCheckout(worktree.copy.home),
			root: worktree.root,
			isApplied: false,
			stepIds: [],
		};
		for (const change of unapplied) edits.push({ ...origin, name: rawToText(change.path), change });
	}
	return edits.sort((one, other) => Number(one.name > other.name) - Number(one.name < other.name));
}

function editsOfSteps(
	{ timeline: { archive, root }, steps }: StepHistory,
	base: string,
	isApplied: boolean,
): FileEdit[] {
	const [edits, latest]: [FileEdit[], Map<RawPath, FileEdit>] = [[], new Map()];
	const nameOf = createPathFormatter(root, base);
	for (const { id, changes } of steps) {
		for (const change of changes) {
			const earlier = latest.get(change.path);
			if (earlier && isSameTreeEntry(earlier.change.after, change.before)) {
				earlier.change = { ...earlier.change, after: change.after };
				earlier.stepIds.push(id);
				continue;
			}
			const edit = { archive, root, name: nameOf(change.path), change, isApplied, stepIds: [id] };
			latest.set(change.path, edit);
			edits.push(edit);
		}
	}
	return edits.filter(({ change }) => changesContentOrMode(change));
}

/** An edit to undo or apply. With `keptVersion`, the file's version with the kept hunks, only a part of it is taken. */
export interface ChosenEdit {
	edit: FileEdit;
	keptVersion?: TreeEntry;
}

export function selectFileEdits(chosen: ChosenEdit[]): WorkSelection {
	const byStepAndPath = new Map(
		chosen.flatMap((one) =>
			(one.edit.stepIds.length > 0 ? one.edit.stepIds : [""]).map((id) => [`${id} ${one.edit.change.path}`, one]),
		),
	);
	return {
		covers: () => false,
		partOf(change, { step }) {
			const { edit, keptVersion } = byStepAndPath.get(`${step?.id ?? ""} ${change.path}`) ?? {};
			if (!edit || !keptVersion) return edit && change;
			// The edit is divided in its last step. The steps before it lead to the kept version, and go with that.
			const isLast = step?.id === edit.stepIds.at(-1);
			if (edit.isApplied) return isLast ? { ...change, before: keptVersion } : undefined;
			return isLast ? { ...change, after: keptVersion } : change;
		},
	};
}
