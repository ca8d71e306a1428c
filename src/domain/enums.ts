/**
 * The value lists of the enums in `schemas.ts`. The lists have a file of their own because code that must not load zod
 * reads them, and because each subject's file imports its types from `schemas.ts`, which therefore cannot import back.
 */

/** Every status of a run. A run is active while `queued` or `running`; the other statuses are final. */
export const RUN_STATUSES = [
	"queued",
	"running",
	"completed",
	"needs_input",
	"failed",
	"stopped",
	"timed_out",
	"limited",
	"interrupted",
] as const;

/** Whether the file changes of a session are in the user's checkout, and if not, why not. */
export const WORK_STATES = [
	"not applied",
	"applied",
	"partly applied",
	"in conflict",
	"undone",
	"committed",
	"discarded",
] as const;

/** The permission modes of an agent, ordered from the most permissive to the strictest. */
export const PERMISSION_MODES = ["default", "acceptEdits", "ask", "dontAsk", "plan"] as const;

/** What a permission rule can decide about a tool call that it matches. */
export const RULE_EFFECTS = ["allow", "ask", "deny"] as const;

/** The hook events that fire around a tool call, under Claude Code's names. */
export const TOOL_HOOK_EVENTS = ["PreToolUse", "PostToolUse", "PostToolUseFailure"] as const;
/** Every event for which an agent file can define a hook, under Claude Code's names. */
export const HOOK_EVENTS = ["SubagentStart", ...TOOL_HOOK_EVENTS, "Stop", "SubagentStop"] as const;

/** The sandbox modes, ordered from the more permissive to the stricter. */
export const SANDBOX_MODES = ["workspace-write", "read-only"] as const;
