/** What a host and the bridge in its child say to each other on the side channel. */
import type { ThinkingLevel } from "@earendil-works/pi-agent-core";
import type { JsonValue, Usage } from "@earendil-works/pi-ai";

/** The child's only prompt: a command of the bridge, which waits for the job. */
export const RUN_COMMAND = "subagent-bridge-run";
/** The `pi.events` channel on which the extension in a child asks its bridge for the `Uplink`. */
export const UPLINK_EVENT = "subagent-isolation:uplink";
export const MEMORY_TOOL = "subagent_memory";

export const STATUSES = [
	"queued",
	"running",
	"completed",
	"failed",
	"stopped",
	"timed_out",
	"limited",
	"interrupted",
] as const;
export type Status = (typeof STATUSES)[number];

export const isActive = (run: { status: Status }): boolean => run.status === "queued" || run.status === "running";

export interface Ending {
	status: Exclude<Status, "queued" | "running">;
	cause?: string;
}

export interface ModelRef {
	provider: string;
	id: string;
}

export const modelName = (model: ModelRef): string => `${model.provider}/${model.id}`;

/** The directory whose agents and settings a whole tree of runs uses: the top host's. */
export interface Project {
	cwd: string;
	trusted: boolean;
	/** The person passed `--approve`, as opposed to pi trusting the directory by itself. */
	approved: boolean;
}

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

export type JsonObject = { [key: string]: JsonValue };

/** The part of a job that follows from the agent's file alone. */
export interface AgentPolicy {
	agent: string;
	extraTools: string[];
	rules: Rule[];
	keepProcesses: boolean;
	maxTurns?: number;
	maxCostUsd?: number;
	check?: string;
	hooks: Hook[];
	mcpServers: Record<string, JsonObject>;
	memoryFile?: string;
}

/** All that the bridge needs for one run, the task aside. */
export interface Job extends AgentPolicy {
	sessionId: string;
	project: Project;
	model: ModelRef;
	fallbacks: ModelRef[];
	thinking: ThinkingLevel;
	/** The last entry that the store already has. */
	lastEntryId?: string;
	/** When the host's conversation was copied, for a fork. */
	forkedAt?: number;
	/** For a fork: the host's system prompt, if an extension has replaced the one that the transcript records. */
	forcedPrompt?: string;
	/** The agent's allow list. Without one it has pi's defaults and `extraTools`. */
	tools?: string[];
	/** Tools that the host could not look up, and that must exist. */
	requiredTools: string[];
	contextFiles?: string[];
	confinements: Confinement[];
	/** Where the paths in `rules` start: the project, or its copy in a worktree, whatever the run's `cwd` in it. */
	anchor: string;
	schema?: JsonObject;
}

/** One run as the live view shows it. A nested run reaches the top host in this form. */
export interface RunView {
	sessionId: string;
	handle: string;
	/** The session ID of the run that started this one. */
	parent?: string;
	agent: string;
	description: string;
	status: Status;
	background: boolean;
	/** Milliseconds since the epoch. `startedAt` is the time of the call until the run leaves the queue. */
	startedAt: number;
	endedAt?: number;
	lastActivityAt: number;
	/** What it does now or, once it has ended, how it ended. */
	activity: string;
	waitingFor?: string;
	/** The end of the message that it is writing. */
	draft?: string;
	turns: number;
	/** This call's cost, nested runs included, and that of the session's calls before it. */
	costUsd: number;
	earlierCostUsd: number;
	files: string[];
	hasWorktree: boolean;
}

export const elapsedMs = (view: RunView, now: number = Date.now()): number => (view.endedAt ?? now) - view.startedAt;
export const sessionCostUsd = (view: RunView): number => view.earlierCostUsd + view.costUsd;
export const doingNow = (view: RunView): string => (view.waitingFor ? `waiting for ${view.waitingFor}` : view.activity);

export interface Span {
	sessionId: string;
	category: "queue" | "startup" | "turn" | "tool";
	name: string;
	start: number;
	end: number;
}

export interface Spending extends ModelRef {
	usage: Usage;
}

export type Question =
	| { kind: "permission"; sessionId: string; tool: string; detail: string }
	| { kind: "consent"; agent: string; path: string; commands: string[] };
export type Answer = "once" | "always" | "deny" | "nobody";

export type Control = { action: "stop"; ending: Ending } | { action: "steer"; text: string };

export type HostMessage =
	| { type: "start"; job: Job; task: string }
	| { type: "steer"; text: string }
	| { type: "limit"; cause: string }
	/** A request, for a run further down. The reply says whether that run was still going. */
	| { type: "control"; sessionId: string; control: Control };

export type ChildMessage =
	/** A piece of JSONL to append to the stored session. */
	| { type: "transcript"; text: string }
	/** A request. The reply comes once all that was sent before it is stored, and says whether to go on. */
	| { type: "sync" }
	| { type: "begun" }
	| { type: "turn" }
	| { type: "spent"; spending: Spending }
	| { type: "edited"; path: string }
	| { type: "waiting"; reason?: string }
	| { type: "steered"; count: number }
	/** A line for the result. It replaces an earlier one on the same topic. */
	| { type: "note"; text: string; topic?: string }
	/** A request. The reply is an `Answer`. */
	| { type: "ask"; question: Question }
	| { type: "nested"; view: RunView }
	| { type: "span"; span: Span }
	/** A piece of the final answer. */
	| { type: "answer"; text: string }
	| { type: "settled"; ending: Ending; data?: JsonValue };

/** What the extension in a child gets from its bridge, to act as a host in turn. */
export interface Uplink {
	/** Undefined while a child that started early waits for its task. */
	job?: Job;
	/** Why this run may start no others, once it has reached a limit. */
	limit?: string;
	send(message: ChildMessage): void;
	ask(question: Question, signal?: AbortSignal): Promise<Answer>;
	/** Declares a wait, which the host does not count as inactivity. */
	waitFor<T>(reason: string, work: Promise<T>): Promise<T>;
	/** Sends the session's new entries, and so the cost that they record. */
	flush(): void;
	/** Set by the extension once it has runs. */
	below?: {
		control(sessionId: string, control: Control): Promise<boolean>;
		limit(cause: string): void;
		hasUnreported(): boolean;
		/** Ends a wait for background runs, because the agent has a message to read. */
		wake(): void;
	};
}
