/** The grant of one run: what the agent's file grants, narrowed by the runs above it. This is the one place that makes one. */
import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Agent } from "../agents/agent.ts";
import type { Grant, Limits } from "../domain/grant.ts";
import { DEFAULT_TOOLS, DELEGATION_TOOLS, MEMORY_TOOL, mcpPrefix } from "../domain/tool-kinds.ts";
import { bansTool, commonTools } from "../domain/tool-patterns.ts";
import { ancestors, isInside } from "../util/paths.ts";

export interface Circumstances {
	cwd: string;
	projectCwd: string;
	/** From a directory of the caller's to the same one in the run's worktree, if it has one. */
	relocate(directory: string): string;
	/** Whether the run's depth lets it delegate. */
	mayDelegate: boolean;
	/** The caller's own grant, if it is a subagent. */
	parent?: Grant;
	/** For a fork: the tools that its host has declared, and the limits that its host had. Both last for the session. */
	fork?: { hostTools: string[]; limits?: Limits[] };
}

export function grantOfRun(agent: Agent, circumstances: Circumstances): Grant {
	const { relocate, parent, fork } = circumstances;
	const inherited = [...(fork?.limits ?? []), ...(parent?.limits.map(bindingAChild) ?? [])].map((limits) => ({
		...limits,
		cwd: relocate(limits.cwd),
		roots: [...new Set([...limits.roots.map(relocate), ...limits.roots])],
	}));
	const limits = [ownLimits(agent, circumstances), ...inherited];
	const allowed = limits.map(({ tools }) => tools).reduce(commonTools, fork && toolsOfFork(agent, fork.hostTools));
	const mayDelegate = agent.canDelegate && circumstances.mayDelegate;
	const delegation = mayDelegate ? DELEGATION_TOOLS.filter((tool) => fork?.hostTools.includes(tool) ?? true) : [];
	const tools = allowed && [...new Set([...allowed, ...delegation, ...(agent.memory ? [MEMORY_TOOL] : [])])];
	return {
		tools,
		extraTools: agent.extraTools,
		deniedTools: [...new Set([...limits.flatMap((one) => one.deniedTools), ...(mayDelegate ? [] : DELEGATION_TOOLS)])],
		requiredTools: fork
			? []
			: agent.unverifiedTools.filter((tool) => tools?.includes(tool) && !isTaken(inherited, tool)),
		limits,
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

/** What binds a child that is no fork. Of the hooks, only those that can refuse a call are bans. */
function bindingAChild(limits: Limits): Limits {
	if (!limits.isCoordinator) return { ...limits, hooks: limits.hooks.filter(({ event }) => event === "PreToolUse") };
	return { ...limits, tools: undefined, deniedTools: [], ruleSets: [], hooks: [], extensionChoices: [] };
}

function ownLimits(agent: Agent, { cwd, projectCwd, relocate, parent }: Circumstances): Limits {
	const { name, tools, deniedTools, ruleSets, hooks, permissionMode, extensionChoices, isCoordinator } = agent;
	const [home = projectCwd, ...originals] = parent?.limits[0]?.roots ?? [];
	const places = isInside(cwd, relocate(home)) ? [home, ...originals] : [cwd];
	// OpenCode's paths start at the repository, wherever in it the session runs.
	const roots = agent.source.dialect === "opencode" ? places.map(repositoryAround) : places;
	return {
		...{ tools, deniedTools, ruleSets, hooks, permissionMode, extensionChoices, isCoordinator },
		agent: name,
		cwd,
		roots: [...new Set([...roots.map(relocate), ...roots])],
	};
}

const repositoryAround = (directory: string): string =>
	ancestors(directory).find((above) => existsSync(join(above, ".git"))) ?? directory;

/** Most MCP tools are not declared, and the host reaches them through codemode. */
function toolsOfFork(agent: Agent, hostTools: string[]): string[] {
	const ownServers = Object.keys(agent.mcpServers).map(mcpPrefix);
	const isOwn = (tool: string): boolean => ownServers.some((prefix) => tool.startsWith(prefix));
	return [...hostTools, "mcp__*", ...agent.extraTools.filter(isOwn)];
}
