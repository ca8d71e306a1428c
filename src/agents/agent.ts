import type { ThinkingLevel } from "@earendil-works/pi-agent-core";
import type { Dialect } from "../domain/environment.ts";
import type { Hook, PermissionMode, Rule } from "../domain/grant.ts";
import type { JsonObject } from "../domain/job.ts";

export interface Source {
	path: string;
	dialect: Dialect;
	scope: "project" | "user" | "bundled";
}

/** What a file grants, in pi's tool names. */
export interface Grants {
	/** The allow list. Without one, the agent has pi's defaults and `extraTools`. */
	tools?: string[];
	extraTools: string[];
	deniedTools: string[];
	/** Limits on single calls of the tools that it has. */
	rules: Rule[];
	/** Names in the file that pi has no tool for. */
	droppedTools: string[];
	/** Names that this host cannot look up, because its own tools are restricted. The child checks them. */
	unverifiedTools: string[];
}

/** An agent, whatever dialect its file is in. */
export interface Agent extends Grants {
	name: string;
	description: string;
	prompt: string;
	source: Source;
	/** The model and its fallbacks, as written. */
	models: string[];
	thinking?: ThinkingLevel;
	skills?: string[];
	canDelegate: boolean;
	contextFiles: boolean | string[];
	background: boolean;
	worktree: boolean;
	keepProcesses: boolean;
	maxTurns?: number;
	maxCostUsd?: number;
	permissionMode: PermissionMode;
	check?: string;
	hooks: Hook[];
	/** Servers of its own, in the shape of pi's `mcp.json`. */
	mcpServers: Record<string, JsonObject>;
	memory?: "user" | "project";
	/** Fields and limits in the file that pi cannot honour, as the doctor shows them. */
	unhonoured: string[];
}

/** A file in an agents folder. */
export type Entry = { name: string; source: Source } & (
	| { kind: "agent"; agent: Agent }
	| { kind: "broken"; line: number; cause: string }
	| { kind: "disabled" | "primary" }
);

/** The tools that the host can see. */
export interface KnownTools {
	names: string[];
	/** False when the host was started with a tool list, which hides the others from it. */
	complete: boolean;
}

/** A fault at a line of a file that a user wrote. */
export class FileError extends Error {
	readonly line: number;

	constructor(line: number, message: string, options?: ErrorOptions) {
		super(message, options);
		this.line = line;
	}
}

/** An agent that sets nothing but its name. */
export function plainAgent(name: string, source: Source): Agent {
	return {
		tools: undefined,
		extraTools: [],
		deniedTools: [],
		rules: [],
		droppedTools: [],
		unverifiedTools: [],
		name,
		source,
		description: "",
		prompt: "",
		models: [],
		canDelegate: true,
		contextFiles: true,
		background: false,
		worktree: false,
		keepProcesses: false,
		permissionMode: "default",
		hooks: [],
		mcpServers: {},
		unhonoured: [],
	};
}
