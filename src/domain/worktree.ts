/** A session's own git checkout. */
export interface Worktree {
	path: string;
	branch: string;
	/** The top of the user's checkout. */
	root: string;
	/** The commit of what the user saw. */
	start: string;
	/** The commit up to which the user has the work. */
	applied: string;
	/** The commit of the work when it was last saved. */
	tip: string;
	/** Files that the agent wrote and git ignores. Their only copy is in the checkout. */
	ignored?: string[];
}
