/** What the agent, and its host, are told about a worktree. */
import type { CopiedWorktree } from "../../domain/worktree.ts";
import { someOf } from "../../util/text.ts";
import { OURS, THEIRS } from "../archive/merge.ts";
import { textOf } from "../git/raw-paths.ts";

/** Empty if nothing is. */
export function whatIsAbsent({ copy }: CopiedWorktree): string {
	if (copy.absent.length === 0) return "";
	const names = someOf(copy.absent.map(textOf), 10);
	return `The worktree lacks these ignored paths: ${names}. Those that a .worktreeinclude file in the checkout lists are copied.`;
}

export function mergeNews(conflicts: string[], unresolved: string[]): string {
	const files = [...new Set([...conflicts, ...unresolved])];
	const merged = "Your changes could not be applied, so the user's present files have been merged into your worktree.";
	if (files.length === 0) return `${merged} No conflict is left.`;
	return (
		`${merged} These conflict: ${someOf(files, 50)}. The user's lines follow "<<<<<<< ${OURS}", and yours end at ` +
		`">>>>>>> ${THEIRS}". Where one side deleted a file, the other's is there. A version that could not be merged is ` +
		`beside its file, named with ~${THEIRS} or ~${OURS}. Where the user has an ignored file of the same name, yours needs another. Resolve each, keeping what both sides meant, and remove the ` +
		"markers and those extra files."
	);
}
