import type { ThinkingLevel } from "@earendil-works/pi-agent-core";
import type { JsonValue } from "@earendil-works/pi-ai";
import type { Grant } from "./grant.ts";
import type { ModelRef } from "./model.ts";
import type { Isolation } from "./worktree.ts";

export type JsonObject = { [key: string]: JsonValue };

/** The directory whose agents and settings a whole tree of runs uses: the top host's. */
export interface Project {
	cwd: string;
	trusted: boolean;
	/** The person passed `--approve`, as opposed to pi trusting the directory by itself. */
	approved: boolean;
}

/** The tools that the hosts above a run can see. */
export interface KnownTools {
	names: string[];
	/** By tool, the names of the extension that registers it. */
	extensions: Record<string, string[]>;
	/** False when the host was started with a tool list, which hides the others from it. */
	complete: boolean;
}

export const NO_KNOWN_TOOLS: KnownTools = { names: [], extensions: {}, complete: false };

export type Registration = [provider: string, extension: string];

/** What a pi is told on its command line about extensions and MCP. */
export interface ExtensionFlags {
	/** The values of `-e`. */
	sources: string[];
	noExtensions: boolean;
	noMcp: boolean;
	/** Which extension registers which provider, once a run above has found that out. */
	providers?: Registration[];
}

/** What a pi is told on its command line about skills. */
export interface SkillFlags {
	/** The values of `--skill`. */
	paths: string[];
	noSkills: boolean;
}

export interface Memory {
	/** Where notes are added. */
	file: string;
	/** Notes that are read and can be removed too. */
	otherFiles: string[];
	/** git is to ignore the folder of `file`. */
	isPrivate: boolean;
}

/** The child's only prompt: a command of the bridge, which waits for the job. */
export const RUN_COMMAND = "subagent-bridge-run";

/** All that the bridge needs for one run, the task aside. */
export interface Job {
	readonly sessionId: string;
	/** Its session ID, after those of the runs above it. */
	readonly lineage: string[];
	readonly agent: string;
	/** What is appended to its system prompt. */
	readonly prompt: string;
	readonly project: Project;
	readonly grant: Grant;
	/** The agents that its own was shipped with. In its calls, these come first. */
	readonly family?: string;
	readonly knownTools: KnownTools;
	/** Those that it would have without its agent's limits. Its own subagents start from these. */
	readonly extensionFlags: ExtensionFlags;
	/** Those that it would have if its agent named no skills. */
	readonly skillFlags: SkillFlags;
	readonly isolation?: Isolation;
	/** The command, with its arguments, that its tools run through on another machine. */
	readonly runOn?: string[];
	/** The command that makes a new worktree ready for work. */
	readonly setup?: string;
	/** Whether its changes are recorded. */
	readonly isRecorded: boolean;
	readonly model: ModelRef;
	readonly fallbacks: ModelRef[];
	readonly thinking: ThinkingLevel;
	/** By provider, the keys that the host has only in its memory, as from `--api-key`. */
	readonly apiKeys: Record<string, string>;
	readonly maxTurns?: number;
	readonly maxCostUsd?: number;
	readonly maxToolCalls?: number;
	readonly commandTimeoutMs?: number;
	readonly keepProcesses: boolean;
	readonly repeatLimit: number;
	/** That of its agent's file. */
	readonly check?: string;
	readonly checkOfCall?: string;
	readonly schema?: JsonObject;
	readonly mcpServers: Record<string, JsonObject>;
	readonly memory?: Memory;
	readonly contextFiles?: string[];
	/** When the host's conversation was copied, for a fork. */
	readonly forkedAt?: number;
	/** For a fork: the host's system prompt, if an extension has replaced the one that the transcript records. */
	readonly forcedPrompt?: string;
}
