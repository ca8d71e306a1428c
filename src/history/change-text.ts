/** Formats lists of changed files and merge conflict errors, for the model and for the user. */
import { type Advice, AdvisedError, type RunName, TERMINAL_ADVICE } from "../domain/advice.ts";
import type { FileChange } from "../domain/changes.ts";
import { clip, plural, someOf } from "../util/text.ts";
import type { Conflict } from "../workspace/archive/conflicts.ts";

const MAX_LISTED = 100;
const CHANGE_KIND_LETTERS = { added: "A", deleted: "D", modified: "M" } as const;

/**
 * The error for an `apply` or `undo` that was refused because of conflicts. The user can still force the action, which
 * writes conflict markers.
 */
export class WorkConflict extends AdvisedError {
	readonly files: string[];
	/** A short version of the error for the terminal: the cause and the next step, without the conflicting hunks. */
	readonly summary: string;

	/** @param describe Builds the error message from the conflicting files, which it gets joined into one string. */
	constructor(files: string[], describe: (list: string, advice: Advice) => string, hunks = "") {
		super((advice) => [describe(someOf(files, 50), advice), clip(hunks, 20_000)].filter(Boolean).join("\n"));
		this.files = files;
		const shortNames = files.map((file) => clip(file, 70));
		this.summary = describe(someOf(shortNames, 4), TERMINAL_ADVICE);
	}
}

/** Summarizes changed files as counts of files and lines, such as "2 files, +10 -6". */
export function totals(files: FileChange[]): string {
	const sum = (side: "added" | "removed"): number => files.reduce((total, file) => total + (file[side] ?? 0), 0);
	const lines = files.some(({ added }) => added !== undefined) ? `, +${sum("added")} -${sum("removed")}` : "";
	return plural(files.length, "file") + lines;
}

export function changeLines(files: FileChange[], maxFiles: number = MAX_LISTED): string[] {
	const lines = files.slice(0, maxFiles).map(({ path, kind, added, removed }) => {
		// Quote a file name that has control characters, so that a newline in it cannot fake another line of the result.
		const name = clip(/\p{Cc}/u.test(path) ? JSON.stringify(path) : path, 300);
		return kind
			? `${CHANGE_KIND_LETTERS[kind]} ${name} ${added === undefined ? "(binary)" : `+${added} -${removed}`}`
			: name;
	});
	return files.length > maxFiles ? [...lines, `and ${files.length - maxFiles} more`] : lines;
}

export function conflictError(
	action: "apply" | "undo",
	{ files, hunks }: Conflict,
	run: RunName,
	hasWorktree: boolean,
): WorkConflict {
	const describe = (list: string, advice: Advice): string => {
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
		return `Nothing was ${outcome}, because these files conflict with the working tree: ${list}.\n${nextStep} ${withMarkers}`;
	};
	return new WorkConflict(files, describe, hunks);
}
