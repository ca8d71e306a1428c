/** A session's own git checkout. */
export interface Worktree {
	path: string;
	branch: string;
	/** The top of the checkout that the work is for. */
	root: string;
	/** The commit of what the user saw. */
	start: string;
	/** The commit up to which the user has the work. */
	applied: string;
	/** The commit of the work when it was last saved. */
	tip: string;
	/** What the agent made and git ignores. Its only copy is in the worktree. */
	ignored?: string[];
	/** Absent from what version 0.1 wrote. `worktree/upgrade.ts` makes it from the commits. */
	copy?: Copy;
}

/**
 * The worktree's files as trees in the archive, byte for byte. These decide what is shown and applied. The commits are
 * for people and for git, and have been through the repository's filters.
 */
export interface Copy {
	/** The person's own checkout. It differs from `root` for the worktree of a run in a worktree. */
	home: string;
	/** The user's files when it was made, or when they were last merged in. */
	start: string;
	/** The files without any of the work. Work that was applied before a merge is in `start`. */
	base: string;
	/** The files with the work that the user has been given. */
	applied: string;
	/** The step of the journal that gave it. While that is undone, the user has only `base`. */
	appliedBy?: string;
	/** The files as they were last saved, and as the branch has them. */
	tip: string;
	committed: string;
	/** The latest of the user's commits since `start` that the agent has merged or rebased onto. */
	pulled?: string;
	/** Steps from before this are of an earlier worktree of the session. */
	madeAt?: number;
	/** The branch lacks a change that is large, or in a submodule. */
	hasOmissions?: boolean;
	/** When the folder became whole. One without it is half made, and says nothing about the work. */
	readyAt?: number;
	/** Whether its agent's `setup` has succeeded in this folder. Absent if the folder was made without one. */
	isSetUp?: boolean;
	/** The ignored paths that were copied in or set up, and the checkout's ignored folders that were not. */
	carried: string[];
	absent: string[];
	/** A merge has left conflict markers, which may still be there. */
	hadMarkers?: boolean;
}

export const TREES = ["applied", "base", "committed", "start", "tip"] as const;

export type CopiedWorktree = Worktree & { copy: Copy };

/** The worktree that a run works in, its own or an ancestor's. */
export interface Isolation {
	path: string;
	/** The checkouts that it copies, from the person's own to the nearest. */
	originals: string[];
}

/** For the system prompt of an agent that works there. */
export function whereToWork({ path, originals }: Isolation): string {
	const root = originals.at(-1);
	return [
		`You are in a git worktree, ${path}, which is a copy of the user's checkout, ${root}.`,
		`Where you are told of ${root}/x, use ${path}/x. Change nothing in the checkout itself.`,
		"Your changes are applied from here, so you need not commit.",
	].join("\n");
}

/** A worktree's files, for sending to another machine: a tree, and the folder of git objects that has it. */
export interface Shipment {
	tree: string;
	objects: string;
}

/** What an agent's tools, and the agent, have to know about its files. */
export interface Briefing {
	/** For its system prompt. */
	surroundings?: string;
	/** For its task: what has happened since its last. */
	news?: string;
	/** The worktree's folder has not had its agent's `setup`. */
	needsSetup?: boolean;
	shipment?: Shipment;
}
