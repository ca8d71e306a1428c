import type { ThinkingLevel } from "@earendil-works/pi-agent-core";
import type { JsonValue } from "@earendil-works/pi-ai";
import type { Confinement, Hook, Rule } from "./grant.ts";
import type { ModelRef } from "./model.ts";

export type JsonObject = { [key: string]: JsonValue };

/** The directory whose agents and settings a whole tree of runs uses: the top host's. */
export interface Project {
	cwd: string;
	trusted: boolean;
	/** The person passed `--approve`, as opposed to pi trusting the directory by itself. */
	approved: boolean;
}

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
