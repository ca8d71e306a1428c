/** Formats lists of changed files, the outcome of an apply or undo, and merge conflict errors, for the model and for the user. */
import {
	ADVICE_FOR_TERMINAL_USER,
	ErrorWithAdvice,
	type NextStepAdvice,
	type RunHandleAndId,
} from "../domain/advice.ts";
import type { FileChange } from "../domain/changes.ts";
import { joinFirstItems, pluralize, truncateText } from "../util/text.ts";
import type { MergeConflict } from "../workspace/archive/conflicts.ts";
import type { ApplyOrUndoResult } from "../workspace/recording/undo.ts";

const MAX_LISTED = 100;
const MAX_PATHS_IN_ADVICE = 30;
const CHANGE_KIND_LETTERS = { added: "A", deleted: "D", modified: "M" } as const;

/**
 * The error for an `apply` or `undo` that was refused because of conflicts. The user can still force the action, which
 * writes conflict markers.
 */
export class WorkConflictError extends ErrorWithAdvice {
	readonly files: string[];
	/** A short version of the error for the terminal: the cause and the next step, without the conflicting hunks. */
	readonly summary: string;
	/** The paths with which the same action would leave out the conflicting files. Empty if it has no other files. */
	otherPaths: string[] = [];

	/** @param describe Builds the error message from the conflicting files, which it gets joined into one string. */
	constructor(files: string[], describe: (list: string, advice: NextStepAdvice) => string, hunks = "") {
		super((advice) =>
			[describe(joinFirstItems(files, 50), advice), truncateText(hunks, 20_000)].filter(Boolean).join("\n"),
		);
		this.files = files;
		const shortNames = files.map((file) => truncateText(file, 70));
		this.summary = describe(joinFirstItems(shortNames, 4), ADVICE_FOR_TERMINAL_USER);
	}
}

/** Summarizes changed files as counts of files and lines, such as "2 files, +10 -6". */
export function formatChangeTotals(files: FileChange[]): string {
	const sum = (side: "added" | "removed"): number => files.reduce((total, file) => total + (file[side] ?? 0), 0);
	const lines = files.some(({ added }) => added !== undefined) ? `, +${sum("added")} -${sum("removed")}` : "";
	return pluralize(files.length, "file") + lines;
}

export function formatChangedFileLines(files: FileChange[], maxFiles: number = MAX_LISTED): string[] {
	const lines = files.slice(0, maxFiles).map(({ path, kind, added, removed }) => {
		// Quote a file name that has control characters, so that a newline in it cannot fake another line of the result.
		const name = truncateText(/\p{Cc}/u.test(path) ? JSON.stringify(path) : path, 300);
		return kind
			? `${CHANGE_KIND_LETTERS[kind]} ${name} ${added === undefined ? "(binary)" : `+${added} -${removed}`}`
			: name;
	});
	return files.length > maxFiles ? [...lines, `and ${files.length - maxFiles} more`] : lines;
}

/** Lists the files that an apply or an undo changed, and then those that the user still has to look at. */
export function formatOutcomeLines(
	files: FileChange[],
	{ conflict, followed = [], unmoved = [] }: ApplyOrUndoResult,
	unresolved: string[] = [],
): string[] {
	const unmerged = conflict?.unmerged.map(({ path }) => path) ?? [];
	const otherVersions = conflict?.unmerged.map(({ otherVersion }) => otherVersion) ?? [];
	const marked = [...new Set([...(conflict?.files ?? []), ...unresolved])].filter((path) => !unmerged.includes(path));
	const warnings = [
		marked.length > 0 &&
			`These have conflict markers or, if they cannot hold any, need a look by hand: ${joinFirstItems(marked, 50)}`,
		unmerged.length > 0 &&
			`Warning: these could not be merged: ${joinFirstItems(unmerged, 50)}. Choose between each and the version beside it: ${joinFirstItems(otherVersions, 50)}`,
	].filter((text) => text !== false);
	return [
		...(files.length > 0
			? [`${formatChangeTotals(files)}:`, ...formatChangedFileLines(files)]
			: ["They were only of folders and ignored files."]),
		...(followed.length > 0 ? [`A rename was followed to: ${joinFirstItems(followed, 20)}`] : []),
		...(unmoved.length > 0 ? [`Not moved, since something else is in the way: ${joinFirstItems(unmoved, 20)}`] : []),
		...warnings,
	];
}

export function createWorkConflictError(
	action: "apply" | "undo",
	{ files, hunks }: MergeConflict,
	run: RunHandleAndId,
	{ hasWorktree, otherPaths }: { hasWorktree: boolean; otherPaths: string[] },
): WorkConflictError {
	const describe = (list: string, advice: NextStepAdvice): string => {
		const resume = advice.isForUser
			? `To have the agent resolve it, ${advice.resume(run)} say so`
			: `Resume ${run.handle}`;
		const nextStep =
			action === "apply" && hasWorktree
				? `${resume}: your present files are then merged into its worktree, and it is told to resolve this. Then apply again.`
				: `Take the conflicting edits out of the way, and ${action} again.`;
		const withMarkers = advice.isForUser
			? `To get conflict markers instead, run ${advice.action(action, run, "markers")}`
			: `The user can instead run /agents ${action} ${run.handle} markers.`;
		const outcome = action === "apply" ? "applied" : "undone";
		return `Nothing was ${outcome}, because these files conflict with the working tree: ${list}.\n${nextStep} ${withMarkers}${howToLeaveOut(advice)}`;
	};
	const howToLeaveOut = (advice: NextStepAdvice): string => {
		if (otherPaths.length === 0) return "";
		const how =
			otherPaths.length <= MAX_PATHS_IN_ADVICE
				? advice.actionOnPaths(action, run, otherPaths)
				: `give ${advice.action(action, run)} the paths of the other files or their folders`;
		return `\nTo go on without those files: ${how}`;
	};
	return Object.assign(new WorkConflictError(files, describe, hunks), { otherPaths });
}
