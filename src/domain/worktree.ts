/** Types for the git worktree in which an isolated session works. */
import type { z } from "zod";
import type { archivedTreesSchema, worktreeSchema } from "./schemas.ts";

/** A session's own git worktree and branch, in which the agent works apart from the user's checkout. */
export type Worktree = z.infer<typeof worktreeSchema>;

/**
 * The states of a worktree's files, stored byte for byte as git trees in the archive. `diff` and `apply` use these
 * trees. The commits on the worktree's branch have been through the repository's filters, and are only for people and
 * git.
 */
export type ArchivedTrees = z.infer<typeof archivedTreesSchema>;

/** The fields of `ArchivedTrees` whose values are git tree IDs. */
export const ARCHIVED_TREE_KEYS = ["applied", "base", "committed", "start", "tip"] as const;

/** A worktree whose trees are in the archive. A worktree stored by version 0.1 has to be upgraded to this type. */
export type ArchivedWorktree = Worktree & { copy: ArchivedTrees };

/** The worktree that a run works in, which is either the run's own or that of an ancestor run. */
export interface EnclosingWorktree {
	path: string;
	/** The checkouts that the worktree is a copy of. The user's checkout is first, and the direct original is last. */
	originals: string[];
}

/** The system prompt text that tells an agent to work in its worktree and to leave the user's checkout alone. */
export function worktreePromptOf({ path, originals }: EnclosingWorktree): string {
	const root = originals.at(-1);
	return [
		`You are in a git worktree, ${path}, which is a copy of the user's checkout, ${root}.`,
		`Where you are told of ${root}/x, use ${path}/x. Change nothing in the checkout itself, and install nothing into a Python environment outside the worktree.`,
		"Your changes are applied from here, so you need not commit.",
	].join("\n");
}

/**
 * A worktree's files, ready to send to another machine: a git tree ID, and the git object directory that has the tree.
 */
export interface GitTreeForRemoteMachine {
	tree: string;
	objects: string;
}

/** Changes to a process's environment variables, by name. Null removes a variable. */
export type EnvVariableChanges = Record<string, string | null>;

/** What a prepared workspace has to tell the agent and the bridge about the files that the run will work on. */
export interface WorkspaceBriefing {
	/** Text for the agent's system prompt that describes the worktree in which the agent works. */
	surroundings?: string;
	/** Text for the agent's task that says what has happened to its files since its previous task. */
	news?: string;
	/** True if the agent's `setup` command has not yet succeeded in the directory where the agent will work. */
	needsSetup?: boolean;
	shipment?: GitTreeForRemoteMachine;
	/** How the environment of the run's child differs from the host's, because the child works in a worktree. */
	variables?: EnvVariableChanges;
}
