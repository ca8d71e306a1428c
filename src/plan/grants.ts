/** The grant of one run: what the agent's file grants, narrowed by the runs above it. This is the one place that makes one. */
import type { Agent } from "../agents/agent.ts";
import type { Grant, Limits, Restrictions, Rule } from "../domain/grant.ts";
import {
	DEFAULT_TOOLS,
	DELEGATION_TOOLS,
	EDIT_TOOLS,
	MEMORY_TOOL,
	mcpPrefix,
	READ_TOOLS,
} from "../domain/tool-kinds.ts";
import { allowsTool, bansTool, commonTools } from "../domain/tool-patterns.ts";
import { isInside, repositoryAround } from "../util/paths.ts";

export interface Circumstances {
	cwd: string;
	projectCwd: string;
	/** From a directory of the caller's to the same one in the run's worktree, if it has one. */
	relocate(directory: string): string;
	/** Whether the run's depth lets it delegate. */
	mayDelegate: boolean;
	/** The caller's `roots`, if it is a subagent. */
	roots?: string[];
	/** What binds it from above. */
	inherited: Limits[];
	/** For a fork, the tools that its host has declared. It can use no others. */
	hostTools?: string[];
}

/** What a run passes on. A fork gets it all. Any other child gets the modes, and the bans of each that is no coordinator. */
export function limitsPassedOn({ limits }: Grant, isFork: boolean): Limits[] {
	if (isFork) return limits;
	return limits.map((one) =>
		one.isCoordinator
			? { ...one, tools: undefined, deniedTools: [], ruleSets: [], hooks: [], extensionChoices: [], extensionPaths: [] }
			: // Of the hooks, only those that can refuse a call are bans.
				{ ...one, hooks: one.hooks.filter(({ event }) => event === "PreToolUse") },
	);
}

export function grantOfRun(agent: Agent, circumstances: Circumstances): Grant {
	const { cwd, projectCwd, relocate, roots: project = [projectCwd], hostTools } = circumstances;
	const withCopies = (directories: string[]): string[] => [...new Set([...directories.map(relocate), ...directories])];
	const isInProject = isInside(cwd, relocate(project[0] ?? projectCwd));
	const roots = isInProject ? project : [cwd];
	// OpenCode's paths start at the repository, wherever in it the session runs.
	const startOfPaths = (directories: string[]): string[] =>
		withCopies(agent.source.dialect === "opencode" ? directories.map(repositoryAround) : directories);
	const own: Limits = {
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

	const allowed = limits.map(({ tools }) => tools).reduce(commonTools, hostTools && toolsOfFork(agent, hostTools));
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

/** Those of the agent's own tools that the runs above it have taken away. */
export function toolsTakenFrom({ tools, extraTools, deniedTools }: Agent, grant: Grant): string[] {
	const own = (tools ?? [...DEFAULT_TOOLS, ...extraTools]).filter((tool) => !deniedTools.includes(tool));
	const isBanned = (tool: string): boolean => grant.deniedTools.some((ban) => bansTool(ban, tool));
	return own.filter((tool) => isBanned(tool) || commonTools([tool], grant.tools)?.length === 0);
}

const isTaken = (inherited: Limits[], tool: string): boolean =>
	inherited.some(({ deniedTools, extensionChoices }) => deniedTools.includes(tool) || extensionChoices.length > 0);

function restrictionsOf(agent: Restrictions): Restrictions {
	const { tools, deniedTools, ruleSets, hooks, permissionMode, extensionChoices, extensionPaths, isCoordinator } =
		agent;
	return { tools, deniedTools, ruleSets, hooks, permissionMode, extensionChoices, extensionPaths, isCoordinator };
}

function sandboxOf({ sandbox: mode, network = [], tools = [], extraTools }: Agent): Limits["sandbox"] {
	const namedTools = [...tools, ...extraTools].filter((tool) => !/^(mcp__)?\*$/.test(tool));
	return mode && { mode, network, namedTools };
}

/** A run in another directory has its rules there, and must still not touch what they ban in the project. */
function bansOnPaths(own: Limits, roots: string[]): Limits {
	const namesPath = ({ tool, pattern }: Rule): boolean =>
		pattern !== undefined && [...READ_TOOLS, ...EDIT_TOOLS].includes(tool);
	// A rule for all calls of a tool overrules those before it.
	const inForce = (rules: Rule[]): Rule[] =>
		rules.filter(
			(rule, index) => !rules.slice(index).some(({ tool, pattern }) => !pattern && allowsTool(tool, rule.tool)),
		);
	const ruleSets = own.ruleSets.map((rules) => inForce(rules).filter(namesPath));
	return { ...own, hooks: [], ruleSets, roots };
}

/** Most MCP tools are not declared, and the host reaches them through codemode. */
function toolsOfFork(agent: Agent, hostTools: string[]): string[] {
	const ownServers = Object.keys(agent.mcpServers).map(mcpPrefix);
	const isOwn = (tool: string): boolean => ownServers.some((prefix) => tool.startsWith(prefix));
	return [...hostTools, "mcp__*", ...agent.extraTools.filter(isOwn)];
}
