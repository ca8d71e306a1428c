/** What an agent may do. */

export type PermissionMode = "default" | "plan" | "ask" | "acceptEdits" | "dontAsk";
export type Effect = "allow" | "ask" | "deny";
/** In `Rule.tool`: any tool that is given a path outside the working directory. */
export const OUTSIDE = "outside the working directory";

/** The last rule that matches a call decides. With no pattern, a rule matches every call of its tool. */
export interface Rule {
	tool: string;
	pattern?: string;
	effect: Effect;
}

/** A mode and the directory that it was given for. A run obeys its own and each of its ancestors'. */
export interface Confinement {
	mode: PermissionMode;
	cwd: string;
}

export interface Hook {
	event: "SubagentStart" | "PreToolUse" | "PostToolUse" | "Stop" | "SubagentStop";
	matcher: string;
	command: string;
	timeoutSeconds: number;
}

/** All that limits the tools of one run: its agent's file, narrowed by the runs above it. */
export interface Grant {
	/** The allow list. Without one, the run has pi's defaults and `extraTools`. */
	readonly tools?: string[];
	readonly extraTools: string[];
	readonly deniedTools: string[];
	/** Tools that the host could not look up, and that must exist. */
	readonly requiredTools: string[];
	readonly rules: Rule[];
	/** Where the paths in `rules` start: the project, or its copy in a worktree, whatever the run's `cwd` in it. */
	readonly anchor: string;
	readonly hooks: Hook[];
	readonly confinements: Confinement[];
}
