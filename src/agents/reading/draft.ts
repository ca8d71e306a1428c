/**
 * The mutable form of an agent while its fields are being read, and the helpers that field readers share. Within one
 * file a field can only tighten a restriction, so the order of the fields does not matter.
 */
import { dirname } from "node:path";
import {
	type ExtensionFilter,
	PERMISSION_MODES,
	type PermissionMode,
	type PermissionRule,
} from "../../domain/grant.ts";
import type { KnownTools } from "../../domain/job.ts";
import { EDIT_TOOLS, SHELL_TOOLS } from "../../domain/tool-kinds.ts";
import { resolveUserPath } from "../../util/paths.ts";
import type { Agent, AgentSource, NUMERIC_LIMIT_KEYS } from "../agent.ts";

/** Where a group of an agent's fields comes from: the agent's own file, or one entry of a settings file. */
export interface FieldOrigin {
	path: string;
	scope: AgentSource["scope"];
	/** True if the fields apply to every agent of the dialect, as top-level keys of `opencode.json` do. */
	isShared?: boolean;
	/** True if the fields are an override from `subagent-isolation.json`. */
	isOverride?: boolean;
}

/** An agent under construction, which each field's reader modifies. */
export interface AgentDraft extends Agent {
	/** Working state that is needed only while fields are being read, and is left out of the finished agent. */
	reading: {
		known: KnownTools;
		/** The file or settings entry that contains the field which is being read. */
		origin: FieldOrigin;
		/** Whether the fields allow delegation. Undefined if no field has mentioned delegation. */
		delegation?: boolean;
		/** The models of the `fallbackModels` field, which go after those of `model`. */
		fallbackModels?: string[];
		/** The line number of the `tools` field, for error messages. */
		toolsLine?: number;
		/** The names of the MCP servers that the agent declares or refers to. */
		servers: string[];
		/** OpenCode-style permission rules, grouped by their file. A file's `last` rules go after its other `rules`. */
		permissions: Map<FieldOrigin, { rules: PermissionRule[]; last: PermissionRule[] }>;
		/** The path of the file that disables the agent, if one does. */
		offIn?: string;
		/** True for an OpenCode agent with `mode: primary`, which cannot be a subagent. */
		isPrimary?: boolean;
	};
}

export const stricterPermissionMode = (a: PermissionMode, b: PermissionMode): PermissionMode =>
	PERMISSION_MODES.indexOf(a) > PERMISSION_MODES.indexOf(b) ? a : b;

export function tightenPermissionMode(draft: AgentDraft, mode: PermissionMode): void {
	draft.permissionMode = stricterPermissionMode(draft.permissionMode, mode);
}

/** Lowers one of an agent's numeric limits to `value`, unless it is lower already. Zero and undefined set no limit. */
export function lowerNumericLimit(
	agent: Agent,
	cap: (typeof NUMERIC_LIMIT_KEYS)[number],
	value: number | undefined,
): void {
	if (value) agent[cap] = Math.min(agent[cap] ?? value, value);
}

/**
 * Records that a field allows or forbids delegation; forbidding wins. Allowing it explicitly makes the agent a
 * coordinator, whose subagents do not inherit its tool restrictions.
 */
export function setDelegationAllowed(draft: AgentDraft, isAllowed: boolean): void {
	draft.reading.delegation = isAllowed && draft.reading.delegation !== false;
	draft.isCoordinator ||= isAllowed;
}

export function limitDelegationTo(draft: AgentDraft, agents: string[]): void {
	if (agents.length === 0) setDelegationAllowed(draft, false);
	else if (!agents.includes("*")) draft.ruleSets.push(rulesAllowingOnly("subagent", agents));
}

/** Returns rules that deny every call of `tool` except the calls that match one of `patterns`. */
export const rulesAllowingOnly = (tool: string, patterns: string[]): PermissionRule[] => [
	{ tool, effect: "deny" },
	...patterns.map((pattern): PermissionRule => ({ tool, pattern, effect: "allow" })),
];

export function makeAgentReadOnly(draft: AgentDraft): void {
	draft.deniedTools.push(...EDIT_TOOLS, ...SHELL_TOOLS);
	// Plan mode also blocks any extension tool or MCP tool that may write.
	tightenPermissionMode(draft, "plan");
}

/** Resolves a path in a field's value against the directory of the file that contains the field. */
export const resolveFieldPath = (draft: AgentDraft, written: string): string =>
	resolveUserPath(written, dirname(draft.reading.origin.path));

/** Narrows the extensions that an agent loads, and records a project's file as the origin, since that needs consent. */
export function addExtensionFilter(draft: AgentDraft, filter: ExtensionFilter): void {
	const { scope, path } = draft.reading.origin;
	draft.extensionChoices.push(scope === "project" ? { ...filter, projectFile: path } : filter);
}

export function addExtensionPaths(draft: AgentDraft, paths: string[]): void {
	if (mayFieldRunCommands(draft)) draft.extensionPaths.push(...paths.map((path) => resolveFieldPath(draft, path)));
	else draft.unhonoured.push(...paths.map((path) => `${path}: ${NO_PLUGIN_COMMANDS_MESSAGE}`));
}

export const NO_PLUGIN_COMMANDS_MESSAGE = "a plugin's agent runs no commands of its own, as in Claude Code";

/** Whether the field being read may set commands to run. A plugin's agent file may not, but an override may. */
export const mayFieldRunCommands = ({ source, reading }: AgentDraft): boolean =>
	source.bundle?.kind !== "plugin" || !!reading.origin.isOverride;
