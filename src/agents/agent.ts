import type { ThinkingLevel } from "@earendil-works/pi-agent-core";
import { type Dialect, LEADING_DIALECTS } from "../domain/environment.ts";
import type { Restrictions } from "../domain/grant.ts";
import type { JsonObject } from "../domain/job.ts";
import type { Network, SandboxMode } from "../domain/sandbox.ts";

export interface Source {
	path: string;
	dialect: Dialect;
	scope: "project" | "user" | "bundled";
	/** The directory of the project, the package or the plugin that holds it. */
	root?: string;
	/** What ships it, if it is installed with something else. */
	bundle?: { kind: "package" | "plugin"; name: string };
}

/** Agents that are written to work together, and rank below the bundled ones, whose names they may share. */
export function familyOf({ dialect, bundle }: Source): string | undefined {
	if (bundle) return `${bundle.kind} ${bundle.name}`;
	return LEADING_DIALECTS.includes(dialect) ? undefined : dialect;
}

/** Copilot's files turn up in other tools' folders too, and their name gives them away. */
export const isCopilots = ({ dialect, path }: Source): boolean => dialect === "copilot" || /\.agent\.md$/i.test(path);

export const OVERRIDES_FILE = "subagent-isolation.json";

/** Fields for an agent that stand in a settings file, and not in its own. */
export interface Layer {
	path: string;
	scope: Source["scope"];
	values: Record<string, unknown>;
	/** They are for every agent of the dialect. */
	isShared?: boolean;
}

/** Where one agent is defined. */
export interface AgentFile {
	source: Source;
	/** The path under the folder, without its extension. */
	stem: string;
	size: number;
	/** Changes whenever the content may have. */
	version: string;
	/** It ranks below the bundled agents, and gets only a name that is still free. */
	yieldsName?: boolean;
	/** It is an entry of a settings file, so `layers` are all that it has. */
	isEntry?: boolean;
	/** What its tool's settings call it. */
	declaredName?: string;
	/** What its tool's settings add. The file's own fields come after these. */
	layers?: Layer[];
	/** Why it cannot be used, whatever it holds. */
	fault?: { path: string; cause: string };
}

/** Commands that a project's file runs by itself, as the person is shown them. An approval is a hash of this text. */
export interface Consent {
	agent: string;
	path: string;
	commands: string[];
}

/** The limits that are a number, of which the lowest holds. */
export const CAPS = ["maxTurns", "maxCostUsd", "maxToolCalls", "timeoutMs", "commandTimeoutMs"] as const;

/** An agent in pi's terms, whatever dialect its file is in. */
export interface Agent extends Restrictions, Partial<Record<(typeof CAPS)[number], number>> {
	/** The one of its names that it was asked for by. */
	name: string;
	/** The name that its notes are kept under. */
	mainName: string;
	description: string;
	prompt: string;
	source: Source;
	/** What it has besides pi's defaults, if it has no list of tools. */
	extraTools: string[];
	/** Names in the file that pi has no tool for. */
	droppedTools: string[];
	/** Names that this host cannot look up, because its own tools are restricted. The child checks them. */
	unverifiedTools: string[];
	/** The model and its fallbacks, as written. */
	models: string[];
	/** It may not run on the host's model in the place of these. */
	insistsOnModel?: boolean;
	thinking?: ThinkingLevel;
	skills?: string[];
	/** Where its skills are looked for first. */
	skillPaths: string[];
	canDelegate: boolean;
	/** No model may choose it. */
	isForPersonOnly?: boolean;
	contextFiles: boolean | string[];
	background: boolean;
	worktree: boolean;
	keepProcesses?: boolean;
	check?: string;
	sandbox?: SandboxMode;
	/** Where no sandbox can start, it runs without one. */
	isSandboxOptional?: boolean;
	network?: Network;
	/** The project's file that opens its network, if one does. */
	networkOpenedBy?: string;
	runOn?: string[];
	setup?: string;
	/** Servers of its own, in the shape of pi's `mcp.json`. */
	mcpServers: Record<string, JsonObject>;
	memory?: { scope: "user" | "project" | "local"; name?: string };
	consents: Consent[];
	/** Each field that was read, and the file that gave it. */
	origins: { key: string; path: string }[];
	/** Documented fields that it is harmless to ignore. */
	ignored: string[];
	/** Unknown fields, and limits that pi cannot honour with what they cost, as the doctor shows them. */
	unhonoured: string[];
	/** Slips in its fields that each of its results mentions. */
	notes: string[];
}

/** What became of an `AgentFile`. */
export type Entry = {
	name: string;
	/** All that it answers to, `name` first. */
	names: string[];
	/** The one that no other kind of name can take from it. */
	firmName?: string;
	source: Source;
} & (
	| { kind: "agent"; agent: Agent }
	| { kind: "broken"; path: string; line: number; cause: string }
	| { kind: "disabled"; path: string }
	| { kind: "primary" }
	| { kind: "skipped"; cause: string }
);

/** A fault at a line of a file that a user wrote. */
export class FileError extends Error {
	readonly line: number;
	/** Set if it is another file than the agent's own. */
	path?: string;

	constructor(line: number, message: string, options?: ErrorOptions) {
		super(message, options);
		this.line = line;
	}
}

/** An agent that sets nothing but its name. */
export function plainAgent(name: string, source: Source): Agent {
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
