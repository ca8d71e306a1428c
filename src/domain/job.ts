/** The job: the configuration that a host sends to the bridge in its child for one run. */
import type { ThinkingLevel } from "@earendil-works/pi-agent-core";
import type { JsonValue } from "@earendil-works/pi-ai";
import type { Grant } from "./grant.ts";
import type { ModelRef } from "./model.ts";
import type { EnclosingWorktree } from "./worktree.ts";

export type JsonObject = { [key: string]: JsonValue };

/** The top host's directory. Every run in a tree of nested runs takes its agents and settings from this directory. */
export interface HostProject {
	cwd: string;
	trusted: boolean;
	/** True only if the user started pi with `--approve`, and not if pi trusts the directory for another reason. */
	approved: boolean;
}

/** The tools registered in the hosts above a run, against which the tool names in agent files are resolved. */
export interface KnownTools {
	names: string[];
	/** Maps a tool's name to the names by which an agent file can refer to the extension that registers the tool. */
	extensions: Record<string, string[]>;
	/** False if the top host was started with a flag such as `--tools`, which hides some tools from `names`. */
	complete: boolean;
}

export const NO_KNOWN_TOOLS: KnownTools = { names: [], extensions: {}, complete: false };

/** A model provider's ID, and the path of the extension that registers the provider. */
export type ProviderRegistration = [provider: string, extension: string];

/** The command-line flags that decide which extensions and MCP servers a pi process loads. */
export interface ExtensionFlags {
	/** The values of pi's `-e` flags, each of which names an extension to load. */
	sources: string[];
	noExtensions: boolean;
	noMcp: boolean;
	/** Which extension registers which model provider. Finding out is slow, so the answer is passed to nested runs. */
	providers?: ProviderRegistration[];
}

/** The command-line flags that decide which skills a pi process loads. */
export interface SkillFlags {
	/** The values of pi's `--skill` flags, each of which is the path of a skill to load. */
	paths: string[];
	noSkills: boolean;
}

/** The files in which an agent keeps notes from one run to the next. */
export interface AgentMemoryFiles {
	/** The file to which the agent's new memory notes are added. */
	file: string;
	/** Further memory files, whose notes the agent can read and remove but does not add to. */
	otherFiles: string[];
	/** True if git must ignore the directory of the memory file, so that the notes are not committed. */
	isPrivate: boolean;
}

/** The bridge's slash command, which a child is started with as its only prompt. The command waits for the job. */
export const BRIDGE_RUN_COMMAND = "subagent-bridge-run";

/** Everything that the bridge in a child needs for one run, except for the text of the task. */
export interface Job {
	readonly sessionId: string;
	/** The session IDs of the run's ancestors, outermost first, followed by the run's own session ID. */
	readonly lineage: string[];
	/** The ID of the top host's conversation. All runs below that host share its waits for providers and its slots. */
	readonly treeId: string;
	readonly agent: string;
	/** The text that is appended to the child's system prompt. */
	readonly prompt: string;
	readonly project: HostProject;
	readonly grant: Grant;
	/**
	 * The package, plugin or dialect that the agent belongs to. When the agent delegates by name, an agent of the same
	 * family is preferred to any other with that name.
	 */
	readonly family?: string;
	readonly knownTools: KnownTools;
	/** The extension flags that the child would have without its agent's limits. Its own subagents start from these. */
	readonly extensionFlags: ExtensionFlags;
	/** The skill flags that the child would have if its agent's file named no skills. */
	readonly skillFlags: SkillFlags;
	readonly isolation?: EnclosingWorktree;
	/** The command and arguments, such as `ssh buildbox`, through which the agent's tools run on another machine. */
	readonly runOn?: string[];
	/** The shell command that prepares a new worktree before the agent starts, for example by installing packages. */
	readonly setup?: string;
	/** Whether the run's file changes are recorded for `diff` and `undo`. */
	readonly isRecorded: boolean;
	readonly model: ModelRef;
	readonly fallbacks: ModelRef[];
	readonly thinking: ThinkingLevel;
	/** Maps a provider to an API key that exists only in the host's memory, such as a key from `--api-key`. */
	readonly apiKeys: Record<string, string>;
	/** The value of `PI_SUBAGENT_LIMIT_WAIT_MS`, if it is set. */
	readonly limitWaitMs?: number;
	/** The most requests that the tree may have open, by the provider's ID in lower case. */
	readonly providerSlots: Record<string, number>;
	/** The variables of the agent's `env` field, with the references in their values not yet expanded. */
	readonly env?: Record<string, string>;
	/** The most memory that the run's commands may use together. */
	readonly maxMemoryMb?: number;
	readonly maxTurns?: number;
	readonly maxCostUsd?: number;
	readonly maxToolCalls?: number;
	readonly commandTimeoutMs?: number;
	/** What the run had used of its limits before it was paused and resumed in a keeper. */
	readonly used?: { turns: number; toolCalls: number; costUsd: number; milliseconds: number };
	/** True if processes that the agent leaves running are to survive when the run finishes by itself. */
	readonly keepProcesses: boolean;
	/** How often the agent may repeat itself before the run is ended as a loop. 0 turns the guard off. */
	readonly repeatLimit: number;
	/** The command from the agent's file that must succeed before the run counts as completed. */
	readonly check?: string;
	/** A second check command, from the call's `check` argument, which runs after the agent's own check. */
	readonly checkOfCall?: string;
	/** True if the child only runs the setup and check commands, once each, and never calls a model. */
	readonly runsOnlyChecks?: boolean;
	/** The JSON Schema that the agent's final answer must satisfy. */
	readonly schema?: JsonObject;
	readonly mcpServers: Record<string, JsonObject>;
	readonly memory?: AgentMemoryFiles;
	readonly contextFiles?: string[];
	/** For a fork, the time at which the host's conversation was copied. */
	readonly forkedAt?: number;
	/** For a fork, the host's system prompt, if an extension has replaced the prompt that the transcript records. */
	readonly forcedPrompt?: string;
}
