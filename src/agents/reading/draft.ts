/** An agent while its fields are read. Within one file a field only tightens, so their order does not matter. */
import { dirname } from "node:path";
import { PERMISSION_MODES, type PermissionMode, type Rule } from "../../domain/grant.ts";
import type { KnownTools } from "../../domain/job.ts";
import { EDIT_TOOLS, SHELL_TOOLS } from "../../domain/tool-kinds.ts";
import { resolveUserPath } from "../../util/paths.ts";
import type { Agent, CAPS, Source } from "../agent.ts";

/** One file's, or one entry's, share of an agent's fields. */
export interface Sheet {
	path: string;
	scope: Source["scope"];
	/** It is for every agent of the dialect. */
	isShared?: boolean;
	/** It is from `subagent-isolation.json`. */
	isOverride?: boolean;
}

export interface Draft extends Agent {
	/** What is needed only until the agent is finished. */
	reading: {
		known: KnownTools;
		/** That of the field being read. */
		sheet: Sheet;
		/** What the fields say of delegation, if anything. */
		delegation?: boolean;
		toolsLine?: number;
		/** The MCP servers that it declares or names. */
		servers: string[];
		/** OpenCode's rules by sheet. Those in `last` follow the others of their sheet. */
		permissions: Map<Sheet, { rules: Rule[]; last: Rule[] }>;
		offIn?: string;
		isPrimary?: boolean;
	};
}

export const stricterMode = (a: PermissionMode, b: PermissionMode): PermissionMode =>
	PERMISSION_MODES.indexOf(a) > PERMISSION_MODES.indexOf(b) ? a : b;

export function tightenMode(draft: Draft, mode: PermissionMode): void {
	draft.permissionMode = stricterMode(draft.permissionMode, mode);
}

export function lowerCap(agent: Agent, cap: (typeof CAPS)[number], value: number | undefined): void {
	if (value) agent[cap] = Math.min(agent[cap] ?? value, value);
}

/** To allow it in so many words makes a coordinator. */
export function setDelegation(draft: Draft, isAllowed: boolean): void {
	draft.reading.delegation = isAllowed && draft.reading.delegation !== false;
	draft.isCoordinator ||= isAllowed;
}

export function limitDelegation(draft: Draft, agents: string[]): void {
	if (agents.length === 0) setDelegation(draft, false);
	else if (!agents.includes("*")) draft.ruleSets.push(onlyThese("subagent", agents));
}

export const onlyThese = (tool: string, patterns: string[]): Rule[] => [
	{ tool, effect: "deny" },
	...patterns.map((pattern): Rule => ({ tool, pattern, effect: "allow" })),
];

export function makeReadOnly(draft: Draft): void {
	draft.deniedTools.push(...EDIT_TOOLS, ...SHELL_TOOLS);
	// Plan mode keeps out those tools of extensions and MCP servers that may write.
	tightenMode(draft, "plan");
}

/** A relative path in a field starts at the field's file. */
export const pathIn = (draft: Draft, written: string): string =>
	resolveUserPath(written, dirname(draft.reading.sheet.path));

export function bringExtensions(draft: Draft, paths: string[]): void {
	if (mayRunCommands(draft)) draft.extensionPaths.push(...paths.map((path) => pathIn(draft, path)));
	else draft.unhonoured.push(...paths.map((path) => `${path}: ${NO_COMMANDS_IN_PLUGINS}`));
}

export const NO_COMMANDS_IN_PLUGINS = "a plugin's agent runs no commands of its own, as in Claude Code";

export const mayRunCommands = ({ source, reading }: Draft): boolean =>
	source.bundle?.kind !== "plugin" || !!reading.sheet.isOverride;
