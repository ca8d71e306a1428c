/** What an agent may do. */
import type { Sandbox } from "./sandbox.ts";

/** From the one that allows most to the one that allows least. */
export const PERMISSION_MODES = ["default", "acceptEdits", "ask", "dontAsk", "plan"] as const;
export type PermissionMode = (typeof PERMISSION_MODES)[number];
export const EFFECTS = ["allow", "ask", "deny"] as const;
export type Effect = (typeof EFFECTS)[number];
/** In `Rule.tool`: any tool that is given a path outside the working directory. */
export const OUTSIDE = "outside the working directory";

/** In a set of rules, the last that matches a call decides. With no pattern, a rule matches every call of its tool. */
export interface Rule {
	tool: string;
	pattern?: string;
	effect: Effect;
}

export const TOOL_EVENTS = ["PreToolUse", "PostToolUse", "PostToolUseFailure"] as const;
export const HOOK_EVENTS = ["SubagentStart", ...TOOL_EVENTS, "Stop", "SubagentStop"] as const;

export interface Hook {
	event: (typeof HOOK_EVENTS)[number];
	matcher: string;
	command: string;
	/** With these, `command` is a program, and no shell runs. */
	args?: string[];
	isPowerShell?: boolean;
	/** It runs only for a call that one of these would ban. */
	condition?: Rule[];
	/** Whatever it decides is not acted on. */
	onlyAdvises?: boolean;
	blocksOnFailure?: boolean;
	timeoutSeconds: number;
}

/** Which of the user's extensions load, by name or absolute path. */
export interface ExtensionChoice {
	only?: string[];
	except: string[];
}

/** What a file forbids. Each part only takes away, so two files' restrictions can hold at once. */
export interface Restrictions {
	/** The allow list. Without one, the agent has pi's defaults. */
	tools?: string[];
	deniedTools: string[];
	/** A call must pass every set. */
	ruleSets: Rule[][];
	hooks: Hook[];
	permissionMode: PermissionMode;
	extensionChoices: ExtensionChoice[];
	/** Extensions that it brings, as absolute paths. One may be its guard. */
	extensionPaths: string[];
	/** Its file asks for delegation in so many words, so its workers keep their own tools. */
	isCoordinator: boolean;
}

/** One agent's restrictions, and the place that they were given for. */
export interface Limits extends Restrictions {
	agent: string;
	/** Where its hooks run, and where `acceptEdits` accepts. It moves into the worktree of a run below. */
	cwd: string;
	/** Where its PreToolUse hooks run. It stays, since a worktree may lack a guard's script, or let the agent edit it. */
	guardCwd: string;
	/** Where the paths in its rules start: the project, after each copy of it that a worktree has made. */
	roots: string[];
	/** In `workspace-write`, it can write in `cwd`. */
	sandbox?: Sandbox;
}

/** All that limits the tools of one run. */
export interface Grant {
	/** The tools that all of `limits` allow. Without a list, the run has pi's defaults and `extraTools`. */
	readonly tools?: string[];
	readonly extraTools: string[];
	readonly deniedTools: string[];
	/** Tools that the host could not look up, and that must exist. */
	readonly requiredTools: string[];
	/** Its own agent's, then those that it has from the runs above it. */
	readonly limits: Limits[];
	/** The project that it works in, after each copy of it that a worktree has made. */
	readonly roots: string[];
}
