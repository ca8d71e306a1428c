/** Types for what an agent is permitted to do: its tools, permission rules, hooks and extensions. */
import type { z } from "zod";
import type { hookSchema, limitsSchema, restrictionsSchema, ruleSchema } from "./schemas.ts";

export { EFFECTS, HOOK_EVENTS, PERMISSION_MODES, TOOL_EVENTS } from "./enums.ts";

/** Allows, denies or asks about the tool calls that match. In a set of rules, the last matching rule decides. */
export type Rule = z.infer<typeof ruleSchema>;
export type Effect = Rule["effect"];

/**
 * A special value of `PermissionRule.tool`, which matches any tool called with a path outside the working directory.
 */
export const OUTSIDE = "outside the working directory";

/** A command from an agent's file that runs on an event, such as before each tool call, and may block the agent. */
export type Hook = z.infer<typeof hookSchema>;

/**
 * The restrictions that one agent file sets. Each field can only take permissions away, so the restrictions of several
 * files can be enforced together.
 */
export type Restrictions = z.infer<typeof restrictionsSchema>;
export type PermissionMode = Restrictions["permissionMode"];

/** Selects which of the user's extensions a child loads. `only` and `except` hold names or absolute paths. */
export type ExtensionChoice = Restrictions["extensionChoices"][number];

/** One agent's restrictions, together with the directories that its hooks, rules and sandbox refer to. */
export type Limits = z.infer<typeof limitsSchema>;

/** Everything that restricts the tools of one run: its own agent's limits, and those inherited from ancestor runs. */
export interface Grant {
	/** The tools that every entry of `limits` allows. Without this list, the run has pi's defaults and `extraTools`. */
	readonly tools?: string[];
	readonly extraTools: string[];
	readonly deniedTools: string[];
	/** Tools that the agent's file names and the host could not look up. The child checks that they exist. */
	readonly requiredTools: string[];
	/** The limits of the run's own agent first, followed by the limits inherited from the runs above it. */
	readonly limits: Limits[];
	/** The directories of the project that the run works in: each worktree copy of it, then the project itself. */
	readonly roots: string[];
}
