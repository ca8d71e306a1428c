/**
 * The zod schemas of the shared data that is read from disk or from another process. A schema is the only definition of
 * its type, and documents the fields. The file for each subject (`grant.ts`, `worktree.ts` and so on) infers the type
 * through `import type`, because zod must not load at pi's start or in a child.
 */
import { z } from "zod";
import { HOOK_EVENTS, PERMISSION_MODES, RULE_EFFECTS, RUN_STATUSES, SANDBOX_MODES, WORK_STATES } from "./enums.ts";

/**
 * Parse options that turn off zod's JIT compiler. Compiling a schema at its first use takes longer than all the parsing
 * in a short run.
 */
export const ZOD_NO_JIT = { jitless: true } as const;

/** Formats the first issue of a zod error as `path.to.field: message`. */
export function describeZodError({ issues: [issue] }: z.ZodError): string {
	return [issue?.path.join("."), issue?.message].filter(Boolean).join(": ");
}

const strings = z.array(z.string());

// A run's usage and outcome

const byTokenKind = { input: z.number(), output: z.number(), cacheRead: z.number(), cacheWrite: z.number() };

export const tokenUsageSchema = z.object({
	...byTokenKind,
	totalTokens: z.number(),
	/** The cost in US dollars, for each kind of token and in total. */
	cost: z.object({ ...byTokenKind, total: z.number() }),
});

export const usageTallySchema = z.object({ turns: z.number(), usage: tokenUsageSchema });

export const modelSpendingSchema = z.object({ provider: z.string(), model: z.string(), usage: tokenUsageSchema });

export const runStatusSchema = z.enum(RUN_STATUSES);

export const runEndingSchema = z.object({
	status: runStatusSchema.exclude(["queued", "running"]),
	/** Why the run ended. For the status `needs_input`, `cause` is the agent's question. */
	cause: z.string().optional(),
});

export const resultNoteSchema = z.object({
	/** The key of a result note: a later note with the same `topic` replaces the earlier note. */
	topic: z.string(),
	/** The line that the run's result shows. An empty `text` withdraws the earlier note on the same topic. */
	text: z.string(),
	/** The nested run whose work is not applied yet. The result adds the commands for it, worded for its reader. */
	nestedRun: z.object({ handle: z.string(), sessionId: z.string() }).optional(),
});

export const runReceiptSchema = z.object({
	/** Every model that answered in the run, as `provider/id`. The model that answered most recently is last. */
	models: strings,
	toolCalls: z.number(),
	/** How many of the agent's tool calls were refused, and so never ran. */
	refusedCalls: z.number(),
	/** The names of the tools whose calls were refused. */
	refusedTools: strings,
	/** The agent's last shell command. `exitCode` is absent if the command timed out or never finished. */
	lastCommand: z
		.object({
			command: z.string(),
			exitCode: z.number().optional(),
			/** The programs that `exitCode` can come from, if it may hide a failure: `tail` in `npm test | tail`. */
			exitCodeOf: strings.optional(),
			filesChangedAfter: z.boolean(),
		})
		.optional(),
	/** A one-line description of each of the agent's last few tool calls, with the call's outcome. */
	lastSteps: strings,
});

// File changes and worktrees

export const workStateSchema = z.enum(WORK_STATES);

export const recordedDirectorySchema = z.object({
	/** The path of the directory whose file changes are recorded. */
	root: z.string(),
	/** The user's checkout, whose archive stores the recorded files. `home` differs from `root` for a worktree. */
	home: z.string(),
});

export const changedFileListSchema = z.object({
	files: z.array(
		z.object({
			path: z.string(),
			kind: z.enum(["added", "deleted", "modified"]).optional(),
			/** `added` and `removed` count lines. Both are absent for a binary file, or a file that was not recorded. */
			added: z.number().optional(),
			removed: z.number().optional(),
		}),
	),
	/** The path of a patch file that contains the listed changes. */
	patch: z.string().optional(),
});

const treeId = z.string().regex(/^[0-9a-f]{40}$/);

export const archivedTreesSchema = z.object({
	/** The user's checkout, whose archive has the trees. For a worktree of a worktree, `home` is not `Worktree.root`. */
	home: z.string(),
	/** The git tree of the user's files when the worktree was created, or when they were last merged into it. */
	start: treeId,
	/** The git tree with none of the agent's work. `start` differs by including work that was applied before a merge. */
	base: treeId,
	/** The git tree that includes as much of the agent's work as has been applied to the user's checkout. */
	applied: treeId,
	/** The git tree of the worktree's files when they were last saved to the archive. */
	tip: treeId,
	/** The git tree of the worktree's files when they were last committed to the worktree's branch. */
	committed: treeId,
	/** The ID of the journal step that applied the work. While that step is undone, the user's checkout has `base`. */
	appliedBy: z.string().optional(),
	/** The newest commit that the user made after the worktree's start and that the agent merged or rebased onto. */
	pulled: z.string().optional(),
	/** When the worktree was created. Older journal steps of the session belong to an earlier worktree. */
	madeAt: z.number().optional(),
	/** True if the worktree's branch lacks a change, because the file is too large or is inside a submodule. */
	hasOmissions: z.boolean().optional(),
	/**
	 * When the worktree's directory was completely filled. Without `readyAt` the directory is half made, so a file that
	 * is missing from it must not be read as the agent's deletion.
	 */
	readyAt: z.number().optional(),
	/** Whether the agent's `setup` command has succeeded in the worktree. Absent if it was created with no `setup`. */
	isSetUp: z.boolean().optional(),
	/** The git-ignored paths that were copied into the worktree, or that the agent's `setup` command created there. */
	carried: strings,
	/** The git-ignored directories of the user's checkout that were not copied into the worktree. */
	absent: strings,
	/** True once a merge into the worktree may have written conflict markers, so `apply` has to check for them. */
	hadMarkers: z.boolean().optional(),
	/** A hash of the stat data of the worktree's git files, as of its creation or the last commit to its branch. */
	gitStamp: z.string().optional(),
	/** The value of `tip` when only a part of the work was last applied or undone. The rest was left out on purpose. */
	partlyTakenTip: treeId.optional(),
	/** The value of `tip` when all of the work was last committed to a branch of the user's, without being applied. */
	branchedTip: treeId.optional(),
	/** Why the work failed its checks together with the user's files. The next resume merges those files and is told. */
	verifyFailure: z.string().optional(),
});

export const worktreeSchema = z.object({
	path: z.string(),
	branch: z.string(),
	/** The top directory of the checkout that the worktree was copied from, and that its work is applied to. */
	root: z.string(),
	/** The commit that holds the user's files as they were when the worktree was created, or last merged with them. */
	start: z.string(),
	/** The commit on the worktree's branch up to which the agent's work has been applied to the user's checkout. */
	applied: z.string(),
	/** The commit on the worktree's branch at which the agent's work was last saved. */
	tip: z.string(),
	/** The commits that the agent made and has not amended or reset, oldest first. */
	agentCommits: strings.optional(),
	/** The git-ignored files that the agent created. They are never committed, so the worktree has the only copy. */
	ignored: strings.optional(),
	/**
	 * The worktree's trees in the archive. Version 0.1 did not store `copy`, so `worktree/rebuild-trees.ts` rebuilds it from
	 * the commits.
	 */
	copy: archivedTreesSchema.optional(),
});

/** A check command that has passed, and the archive's git tree of the files on which it passed. */
export const passedCheckSchema = z.object({
	command: z.string(),
	tree: treeId,
	/** True if the worktree also had ignored files of the agent's, which the tree lacks and the pass may depend on. */
	hadIgnoredFiles: z.boolean().optional(),
	/** The user's ignored paths of which the check had copies, and when those were made. */
	copied: z.object({ paths: strings, at: z.number() }),
});

// What an agent may do

export const permissionRuleSchema = z.object({
	tool: z.string(),
	/** The command, path or agent name that the rule matches. With no `pattern`, it matches every call of its tool. */
	pattern: z.string().optional(),
	effect: z.enum(RULE_EFFECTS),
});

export const agentHookSchema = z.object({
	event: z.enum(HOOK_EVENTS),
	/** Selects the tools that the hook runs for or, for an event that has no tool call, the agents. */
	matcher: z.string(),
	command: z.string(),
	/** If a hook has `args`, its `command` is an executable that is started with them directly, without a shell. */
	args: strings.optional(),
	isPowerShell: z.boolean().optional(),
	/** A hook's `if` field, as deny rules: the hook runs only for a tool call that one of the rules matches. */
	condition: z.array(permissionRuleSchema).optional(),
	/** True if the hook can only add context for the agent. A decision in its output, such as to block, is ignored. */
	onlyAdvises: z.boolean().optional(),
	/** True if a hook that fails, by an error or a timeout, counts as having blocked the action. */
	blocksOnFailure: z.boolean().optional(),
	timeoutSeconds: z.number(),
});

export const sandboxPolicySchema = z.object({
	mode: z.enum(SANDBOX_MODES),
	network: z.union([z.literal(true), strings]),
	/** More paths that the agent may write. A relative path starts at the `cwd` of the agent's limits. */
	writable: strings.optional(),
	unixSockets: z.boolean().optional(),
	/** The tools that the agent's file lists by name. The agent may use those even if they run outside the sandbox. */
	namedTools: strings,
});

export const agentRestrictionsSchema = z.object({
	/** The allow list of tools. An agent without an allow list has pi's default tools. */
	tools: strings.optional(),
	deniedTools: strings,
	/** Sets of permission rules. A tool call must pass every set, and within a set the last matching rule decides. */
	ruleSets: z.array(z.array(permissionRuleSchema)),
	hooks: z.array(agentHookSchema),
	permissionMode: z.enum(PERMISSION_MODES),
	/**
	 * Filters on the user's extensions. A child loads an extension only if it passes every filter. `projectFile` is the
	 * project's file that set a filter, which then needs the user's consent.
	 */
	extensionChoices: z.array(
		z.object({ only: strings.optional(), except: strings, projectFile: z.string().optional() }),
	),
	/** The absolute paths of the extensions that the agent's file adds. Such an extension may enforce a restriction. */
	extensionPaths: strings,
	/** True if the agent's file explicitly asks for delegation. Its subagents then do not inherit its tool bans. */
	isCoordinator: z.boolean(),
});

export const agentLimitsSchema = z.object({
	agent: z.string(),
	/**
	 * The directory in which the agent's hooks run and `acceptEdits` mode accepts edits. When a nested run in a worktree
	 * inherits the limits, `cwd` becomes the corresponding directory of that worktree.
	 */
	cwd: z.string(),
	/**
	 * The directory in which the agent's PreToolUse hooks run. Unlike `cwd`, `guardCwd` never moves into a nested run's
	 * worktree, which may lack the hook's script or let the nested agent edit the script.
	 */
	guardCwd: z.string(),
	/** The directories that relative paths in the rules start from: the project's worktree copies, then the project. */
	roots: strings,
	...agentRestrictionsSchema.shape,
	/** The agent's sandbox, if it has one. In `workspace-write` mode, the writable directory is `cwd`. */
	sandbox: sandboxPolicySchema.optional(),
});

// What the top host shows of a run

export const sessionIdentitySchema = z.object({
	sessionId: z.string(),
	handle: z.string(),
	/** For a nested run, the session ID of the run that started it. */
	parent: z.string().optional(),
});

export const runViewSchema = sessionIdentitySchema.extend({
	agent: z.string(),
	description: z.string(),
	status: runStatusSchema,
	/** Set if another pi is running the session. The text says which, as in "in another pi (process 12)". */
	elsewhere: z.string().optional(),
	background: z.boolean(),
	/** Set while a keeper runs the call, so that any pi can steer or stop it. A `detached` run outlives its host. */
	kept: z.enum(["attached", "detached"]).optional(),
	/** When the call was made. `calledAt` also tells a session's calls apart. All times are in epoch milliseconds. */
	calledAt: z.number(),
	/** When the run left the queue. While the run is still queued, `startedAt` equals `calledAt`. */
	startedAt: z.number(),
	endedAt: z.number().optional(),
	lastActivityAt: z.number(),
	/** One line on what the run is doing or, once the run has ended, on how it ended. */
	activity: z.string(),
	/** What the run is blocked on, such as "approval" or "its subagents". */
	waitingFor: z.string().optional(),
	/** The tail of the message that the agent's model is streaming. */
	draft: z.string().optional(),
	/** The run's receipt (models, tool calls, last command), formatted as one line. */
	receipt: z.string().optional(),
	/** `turns` and `costUsd` cover only the session's latest call. `costUsd` includes the cost of nested runs. */
	turns: z.number(),
	costUsd: z.number(),
	/** The cost of the session's earlier calls. */
	earlierCostUsd: z.number(),
	files: strings,
	hasWorktree: z.boolean(),
	/** The state of the file changes of all the session's calls. Absent during a run, or if nothing was changed. */
	work: workStateSchema.optional(),
	/** True if the run ended with a question and the user has dismissed that question. */
	isDismissed: z.boolean().optional(),
});

export const traceSpanSchema = z.object({
	sessionId: z.string(),
	category: z.enum(["queue", "startup", "turn", "tool"]),
	name: z.string(),
	start: z.number(),
	end: z.number(),
});
