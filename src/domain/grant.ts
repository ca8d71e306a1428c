/** Types for what an agent is permitted to do: its tools, permission rules, hooks and extensions. */
import type { z } from "zod";
import type { agentHookSchema, agentLimitsSchema, agentRestrictionsSchema, permissionRuleSchema } from "./schemas.ts";

export { HOOK_EVENTS, PERMISSION_MODES, RULE_EFFECTS, TOOL_HOOK_EVENTS } from "./enums.ts";

/** Allows, denies or asks about the tool calls that match. In a set of rules, the last matching rule decides. */
export type PermissionRule = z.infer<typeof permissionRuleSchema>;
export type RuleEffect = PermissionRule["effect"];

/**
 * A special value of `PermissionRule.tool`, which matches any tool called with a path outside the working directory.
 */
export const ANY_TOOL_OUTSIDE_CWD = "outside the working directory";

/** A command from an agent's file that runs on an event, such as before each tool call, and may block the agent. */
export type AgentHook = z.infer<typeof agentHookSchema>;

/**
 * The restrictions that one agent file sets. Each field can only take permissions away, so the restrictions of several
 * files can be enforced together.
 */
export type AgentRestrictions = z.infer<typeof agentRestrictionsSchema>;
export type PermissionMode = AgentRestrictions["permissionMode"];

/** Selects which of the user's extensions a child loads. `only` and `except` hold names or absolute paths. */
export type ExtensionFilter = AgentRestrictions["extensionChoices"][number];

/** One agent's restrictions, together with the directories that its hooks, rules and sandbox refer to. */
export type AgentLimits = z.infer<typeof agentLimitsSchema>;

/** Everything that restricts the tools of one run: its own agent's limits, and those inherited from ancestor runs. */
export interface Grant {
	/** The tools that every entry of `limits` allows. Without this list, the run has pi's defaults and `extraTools`. */
	readonly tools?: string[];
	readonly extraTools: string[];
	readonly deniedTools: string[];
	/** Tools that the agent's file names and the host could not look up. The child checks that they exist. */
	readonly requiredTools: string[];
	/** The limits of the run's own agent first, followed by the limits inherited from the runs above it. */
	readonly limits: AgentLimits[];
	/** The directories of the project that the run works in: each worktree copy of it, then the project itself. */
	readonly roots: string[];
}
