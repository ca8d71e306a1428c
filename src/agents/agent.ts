/** The types that describe an agent: where it is defined, what its fields amount to, and how reading its file went. */
import type { ThinkingLevel } from "@earendil-works/pi-agent-core";
import { type AgentDialect, DIALECTS_OVERRIDING_BUNDLED } from "../domain/environment.ts";
import type { AgentRestrictions } from "../domain/grant.ts";
import type { JsonObject } from "../domain/job.ts";
import type { NetworkAccess, SandboxMode } from "../domain/sandbox.ts";

/** Where an agent is defined: the file's path, which tool's format it has, and whose file it is. */
export interface AgentSource {
	path: string;
	dialect: AgentDialect;
	/** Whose agent this is. `bundled` agents are the ones that come with this extension. */
	scope: "project" | "user" | "bundled";
	/** The root directory of the project, pi package or Claude Code plugin that contains the agent's file. */
	root?: string;
	/** The pi package or Claude Code plugin that the agent was installed with, if any. */
	bundle?: { kind: "package" | "plugin"; name: string };
}

/**
 * Names an agent's family: the agents of one package, one plugin, or one tool that ranks below the bundled agents. A
 * family is written to work together but may share names with higher-ranking agents, so when a member delegates, the
 * name is looked up in its family first. Returns undefined for an agent that has no family.
 */
export function agentFamilyOf({ dialect, bundle }: AgentSource): string | undefined {
	if (bundle) return `${bundle.kind} ${bundle.name}`;
	return DIALECTS_OVERRIDING_BUNDLED.includes(dialect) ? undefined : dialect;
}

/**
 * Whether an agent file is in GitHub Copilot's format. People also put such files in other tools' folders, where the
 * `.agent.md` suffix identifies them.
 */
export const isCopilotAgentFile = ({ dialect, path }: AgentSource): boolean =>
	dialect === "copilot" || /\.agent\.md$/i.test(path);

/** The name of the settings file in which a user or a project overrides an agent's fields without editing its file. */
export const AGENT_OVERRIDES_FILE = "subagent-isolation.json";

/** Agent fields that come from a settings file, such as `opencode.json`, rather than from the agent's own file. */
export interface AgentFieldsFromSettings {
	path: string;
	scope: AgentSource["scope"];
	values: Record<string, unknown>;
	/** True if the layer's fields apply to every agent of the dialect, as top-level keys of `opencode.json` do. */
	isShared?: boolean;
}

/** One discovered agent definition that has not been parsed yet: a file, or an entry inside a settings file. */
export interface AgentFile {
	source: AgentSource;
	/** The file's path relative to its agents folder, without the file extension. */
	stem: string;
	size: number;
	/** A cache key that changes whenever the definition's content may have changed. */
	version: string;
	/** True if the agent ranks below the bundled agents, so it gets a name only if no higher-ranking agent has it. */
	ranksBelowBundled?: boolean;
	/** True if the agent is defined inside a settings file. It has no file to read, and `layers` holds all its fields. */
	isInline?: boolean;
	/** The name under which a settings file declares the agent, such as a role's name in Codex's `config.toml`. */
	declaredName?: string;
	/** Fields that another tool's settings files add to the agent. The agent file's own fields are read after them. */
	layers?: AgentFieldsFromSettings[];
	/** An error that makes the agent unusable whatever its file says, such as a dangling symlink or broken settings. */
	fault?: { path: string; cause: string };
}

/**
 * The commands that one project file makes an agent run automatically, worded as the user sees them when asked for
 * consent. A stored approval is a hash of this text.
 */
export interface ConsentRequest {
	agent: string;
	path: string;
	commands: string[];
	/** True if `commands` are the names of variables that a sandbox hides, and that the file's `env` refers to. */
	revealsVariables?: boolean;
}

/** The keys of an agent's numeric limits. Where one limit is set more than once, the lowest value applies. */
export const NUMERIC_LIMIT_KEYS = [
	"maxTurns",
	"maxCostUsd",
	"maxToolCalls",
	"timeoutMs",
	"commandTimeoutMs",
	"maxMemoryMb",
] as const;

/** A fully read agent definition, translated to pi's tools and options from whichever dialect its file uses. */
export interface Agent extends AgentRestrictions, Partial<Record<(typeof NUMERIC_LIMIT_KEYS)[number], number>> {
	/** The name by which the agent was requested. An agent can have several names. */
	name: string;
	/** The agent's first name, whichever name was requested. The agent's memory file is stored under this name. */
	mainName: string;
	description: string;
	prompt: string;
	source: AgentSource;
	/** Tools that the agent gets on top of pi's default tools. Empty if the agent has an explicit `tools` list. */
	extraTools: string[];
	/** Tool names in the agent's file that were dropped because pi has no equivalent tool. */
	droppedTools: string[];
	/**
	 * Tool names that the host could not verify, because it cannot see every tool or does not load the agent's own
	 * extensions. The child checks that these tools exist.
	 */
	unverifiedTools: string[];
	/** The agent's model followed by its fallback models, spelt as in the file. */
	models: string[];
	/** True if the agent must run on one of `models`, and never on the host's model or a model that the call names. */
	insistsOnModel?: boolean;
	thinking?: ThinkingLevel;
	skills?: string[];
	/** Directories that are searched for the agent's skills before the standard ones. */
	skillPaths: string[];
	canDelegate: boolean;
	/** True if the agent is hidden from models: only the user, or an agent whose rules name it, can start it. */
	isForPersonOnly?: boolean;
	contextFiles: boolean | string[];
	background: boolean;
	worktree: boolean;
	keepProcesses?: boolean;
	check?: string;
	sandbox?: SandboxMode;
	/** True if the agent runs unconfined on a machine where no sandbox can start, instead of being refused. */
	isSandboxOptional?: boolean;
	network?: NetworkAccess;
	/** The path of the project file that gives the agent's sandbox network access, if any. That needs consent. */
	networkOpenedBy?: string;
	/** More paths that the agent's sandbox can write. A relative path starts at the run's working directory. */
	writable?: string[];
	unixSockets?: boolean;
	runOn?: string[];
	setup?: string;
	/** The variables for the agent's commands, checks and `setup`. A value may refer to other variables. */
	env?: Record<string, string>;
	/** The MCP servers that the agent declares for itself, by name, in the format of pi's `mcp.json`. */
	mcpServers: Record<string, JsonObject>;
	memory?: { scope: "user" | "project" | "local"; name?: string };
	consents: ConsentRequest[];
	/** The key of each field that was read, with the path of the file that set the field. */
	origins: { key: string; path: string }[];
	/** The keys of fields that the agent's own tool documents and that pi can ignore without harm. */
	ignored: string[];
	/**
	 * Lines for `/agents doctor`: unknown fields, and limits that pi cannot enforce with what the agent loses by that.
	 */
	unhonoured: string[];
	/** Warnings about mistakes in the agent's fields. Every result of the agent repeats them. */
	notes: string[];
}

/**
 * The outcome of reading an `AgentFile`: a usable agent, or the reason why the file gives none. The kind `primary` is
 * OpenCode's term for a main agent, which cannot be a subagent.
 */
export type AgentCatalogEntry = {
	name: string;
	/** Every name by which the agent can be called, starting with `name`. */
	names: string[];
	/** The name for which this agent beats a higher-ranking agent that has the same name only as an alias. */
	priorityName?: string;
	source: AgentSource;
} & (
	| { kind: "agent"; agent: Agent }
	| { kind: "broken"; path: string; line: number; cause: string }
	| { kind: "disabled"; path: string }
	| { kind: "primary" }
	| { kind: "skipped"; cause: string }
);

/** An error in an agent file or a settings file, with the number of the line at fault. */
export class AgentFileError extends Error {
	readonly line: number;
	/** The path of the file at fault. When `path` is unset, the error is in the agent's own file. */
	path?: string;

	constructor(line: number, message: string, options?: ErrorOptions) {
		super(message, options);
		this.line = line;
	}
}

/** Creates an agent that has only a name and a source, with every other field at its default. */
export function agentWithDefaults(name: string, source: AgentSource): Agent {
	return {
		name,
		mainName: name,
		source,
		description: "",
		prompt: "",
		tools: undefined,
		extraTools: [],
		deniedTools: [],
		droppedTools: [],
		unverifiedTools: [],
		ruleSets: [],
		hooks: [],
		permissionMode: "default",
		extensionChoices: [],
		extensionPaths: [],
		canDelegate: true,
		isCoordinator: false,
		models: [],
		skillPaths: [],
		contextFiles: true,
		background: false,
		worktree: false,
		mcpServers: {},
		consents: [],
		origins: [],
		ignored: [],
		unhonoured: [],
		notes: [],
	};
}
