/**
 * Builds a run's grant: what the agent's file allows, narrowed by the limits of the runs above it. No other file
 * creates a grant.
 */
import type { Agent } from "../agents/agent.ts";
import type { AgentLimits, AgentRestrictions, Grant, PermissionRule } from "../domain/grant.ts";
import {
	DEFAULT_TOOLS,
	DELEGATION_TOOLS,
	EDIT_TOOLS,
	MEMORY_TOOL,
	mcpToolPrefix,
	READ_TOOLS,
} from "../domain/tool-kinds.ts";
import { intersectToolLists, patternAllowsTool, patternBansTool } from "../domain/tool-patterns.ts";
import { gitRootOrSelf, isInside } from "../util/paths.ts";

/** The facts about a run, other than its agent, that its grant depends on. */
export interface GrantInputs {
	cwd: string;
	projectCwd: string;
	/** Maps a directory of the caller to the corresponding directory in the run's worktree, if the run has a worktree. */
	relocate(directory: string): string;
	/** Whether the run is nested shallowly enough to start subagents of its own. */
	mayDelegate: boolean;
	/** The `roots` of the caller's grant, if the caller is itself a subagent. */
	roots?: string[];
	/** The limits that the run inherits from the runs above it. */
	inherited: AgentLimits[];
	/** For a fork, the tools that its host has declared to the model, which bound the tools that the fork is granted. */
	hostTools?: string[];
}

/**
 * The limits that a run's subagents inherit. A fork inherits everything. Any other subagent inherits each ancestor's
 * permission mode and sandbox, and the tool restrictions of each ancestor that is not a coordinator.
 */
export function limitsForSubagents({ limits }: Grant, isFork: boolean): AgentLimits[] {
	if (isFork) return limits;
	return limits.map((one) =>
		one.isCoordinator
			? { ...one, tools: undefined, deniedTools: [], ruleSets: [], hooks: [], extensionChoices: [], extensionPaths: [] }
			: // Only PreToolUse hooks are inherited, because only they can refuse a tool call.
				{ ...one, hooks: one.hooks.filter(({ event }) => event === "PreToolUse") },
	);
}

export function grantOfRun(agent: Agent, circumstances: GrantInputs): Grant {
	const { cwd, projectCwd, relocate, roots: project = [projectCwd], hostTools } = circumstances;
	const withCopies = (directories: string[]): string[] => [...new Set([...directories.map(relocate), ...directories])];
	const isInProject = isInside(cwd, relocate(project[0] ?? projectCwd));
	const roots = isInProject ? project : [cwd];
	// Paths in OpenCode's rules are relative to the repository's root, even if the session runs in a subdirectory.
	const startOfPaths = (directories: string[]): string[] =>
		withCopies(agent.source.dialect === "opencode" ? directories.map(gitRootOrSelf) : directories);
	const own: AgentLimits = {
		...restrictionsOf(agent),
		agent: agent.name,
		cwd,
		guardCwd: cwd,
		roots: startOfPaths(roots),
		sandbox: sandboxOf(agent),
	};
	const inherited = circumstances.inherited.map((one) => ({
		...one,
		cwd: relocate(one.cwd),
		roots: withCopies(one.roots),
	}));
	const limits = [own, ...(isInProject ? [] : [bansOnPaths(own, startOfPaths(project))]), ...inherited];

	const allowed = limits
		.map(({ tools }) => tools)
		.reduce(intersectToolLists, hostTools && toolsOfFork(agent, hostTools));
	const mayDelegate = agent.canDelegate && circumstances.mayDelegate;
	const delegation = mayDelegate ? DELEGATION_TOOLS.filter((tool) => hostTools?.includes(tool) ?? true) : [];
	const tools = allowed && [...new Set([...allowed, ...delegation, ...(agent.memory ? [MEMORY_TOOL] : [])])];
	return {
		tools,
		extraTools: agent.extraTools,
		deniedTools: [...new Set([...limits.flatMap((one) => one.deniedTools), ...(mayDelegate ? [] : DELEGATION_TOOLS)])],
		requiredTools: hostTools
			? []
			: agent.unverifiedTools.filter((tool) => tools?.includes(tool) && !isTaken(inherited, tool)),
		limits,
		roots: withCopies(roots),
	};
}

/** The tools that an agent's file grants but that the limits inherited from the runs above have removed. */
export function toolsRemovedByAncestors({ tools, extraTools, deniedTools }: Agent, grant: Grant): string[] {
	const own = (tools ?? [...DEFAULT_TOOLS, ...extraTools]).filter((tool) => !deniedTools.includes(tool));
	const isBanned = (tool: string): boolean => grant.deniedTools.some((ban) => patternBansTool(ban, tool));
	return own.filter((tool) => isBanned(tool) || intersectToolLists([tool], grant.tools)?.length === 0);
}

const isTaken = (inherited: AgentLimits[], tool: string): boolean =>
	inherited.some(({ deniedTools, extensionChoices }) => deniedTools.includes(tool) || extensionChoices.length > 0);

function restrictionsOf(agent: AgentRestrictions): AgentRestrictions {
	const { tools, deniedTools, ruleSets, hooks, permissionMode, extensionChoices, extensionPaths, isCoordinator } =
		agent;
	return { tools, deniedTools, ruleSets, hooks, permissionMode, extensionChoices, extensionPaths, isCoordinator };
}

function sandboxOf(agent: Agent): AgentLimits["sandbox"] {
	const { sandbox: mode, network = [], writable, unixSockets, tools = [], extraTools } = agent;
	const namedTools = [...tools, ...extraTools].filter((tool) => !/^(mcp__)?\*$/.test(tool));
	return mode && { mode, network, writable, unixSockets, namedTools };
}

/**
 * A copy of an agent's path rules, anchored at the project's `roots`. A run outside the project has its rules anchored
 * at its own directory, and without this copy it could reach the project files that the rules ban.
 */
function bansOnPaths(own: AgentLimits, roots: string[]): AgentLimits {
	const namesPath = ({ tool, pattern }: PermissionRule): boolean =>
		pattern !== undefined && [...READ_TOOLS, ...EDIT_TOOLS].includes(tool);
	// A rule without a pattern matches every call of its tool, so it overrides all earlier rules for that tool.
	const inForce = (rules: PermissionRule[]): PermissionRule[] =>
		rules.filter(
			(rule, index) => !rules.slice(index).some(({ tool, pattern }) => !pattern && patternAllowsTool(tool, rule.tool)),
		);
	const ruleSets = own.ruleSets.map((rules) => inForce(rules).filter(namesPath));
	return { ...own, hooks: [], ruleSets, roots };
}

/**
 * The tools that a fork can be granted. All MCP tools are included, since most of them are not in the host's declared
 * list, and the host calls them through codemode.
 */
function toolsOfFork(agent: Agent, hostTools: string[]): string[] {
	const ownServers = Object.keys(agent.mcpServers).map(mcpToolPrefix);
	const isOwn = (tool: string): boolean => ownServers.some((prefix) => tool.startsWith(prefix));
	return [...hostTools, "mcp__*", ...agent.extraTools.filter(isOwn)];
}
