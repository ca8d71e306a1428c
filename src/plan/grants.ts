/** The grant of one run: what the agent's file grants, narrowed by the run's circumstances. */
import { type Agent, type KnownTools, plainAgent } from "../agents/agent.ts";
import { Fields } from "../agents/fields.ts";
import { readToolLists } from "../agents/tool-lists.ts";
import type { Grant } from "../domain/grant.ts";
import { DELEGATION_TOOLS, MEMORY_TOOL, mcpPrefix } from "../domain/tool-kinds.ts";
import { isInside } from "../util/paths.ts";
import { errorMessage, matchesWildcard } from "../util/text.ts";

export interface Circumstances {
	cwd: string;
	projectCwd: string;
	/** From a directory of the caller's to the same one in the run's worktree, if it has one. */
	relocate(directory: string): string;
	/** Whether the run's depth lets it delegate. */
	mayDelegate: boolean;
	/** The caller's own grant, if it is a subagent. */
	parent?: Grant;
	/** For a fork, the tools that the host has declared. It can use no others. */
	hostTools?: string[];
}

export function grantOfRun(agent: Agent, circumstances: Circumstances): Grant {
	const { cwd, projectCwd, relocate, mayDelegate, parent, hostTools } = circumstances;
	const { tools, deniedTools } = toolsOfRun(agent, agent.canDelegate && mayDelegate, hostTools);
	const home = relocate(parent?.anchor ?? projectCwd);
	return {
		tools,
		deniedTools,
		extraTools: agent.extraTools,
		requiredTools: hostTools ? [] : agent.unverifiedTools.filter((tool) => tools?.includes(tool)),
		rules: agent.rules,
		anchor: isInside(cwd, home) ? home : cwd,
		hooks: agent.hooks,
		confinements: [
			...(parent?.confinements ?? []).map((confinement) => ({ ...confinement, cwd: relocate(confinement.cwd) })),
			...(agent.permissionMode === "default" ? [] : [{ mode: agent.permissionMode, cwd }]),
		],
	};
}

function toolsOfRun(agent: Agent, mayDelegate: boolean, hostTools?: string[]): Pick<Grant, "tools" | "deniedTools"> {
	const granted = agent.tools && [...agent.tools, ...(mayDelegate ? DELEGATION_TOOLS : [])];
	const ownServers = Object.keys(agent.mcpServers).map(mcpPrefix);
	const isOwn = (tool: string): boolean => ownServers.some((prefix) => tool.startsWith(prefix));
	// Most MCP tools are not declared, and the host reaches them through codemode.
	const inherited =
		hostTools &&
		(granted ? common(granted, [...hostTools, "mcp__*"]) : [...hostTools, "mcp__*", ...agent.extraTools.filter(isOwn)]);
	const tools = inherited ?? granted;
	return {
		tools: tools && agent.memory ? [...tools, MEMORY_TOOL] : tools,
		deniedTools: [...new Set([...agent.deniedTools, ...(mayDelegate ? [] : DELEGATION_TOOLS)])],
	};
}

/** The agent, with no more tools than a skill's `allowed-tools` lists. */
export function narrowAgent(agent: Agent, allowedTools: unknown, known: KnownTools): Agent {
	const skill = plainAgent(agent.name, { ...agent.source, dialect: "claude" });
	try {
		readToolLists(skill, new Fields([{ key: "allowed-tools", value: allowedTools, line: 1 }]), known);
	} catch (error) {
		throw new Error(`The skill's allowed-tools cannot be used: ${errorMessage(error)}`, { cause: error });
	}
	if (!skill.tools) return agent;
	// Two lists of rules cannot be merged into one, so a tool that both limit is withheld.
	const limitedTwice = (tool: string): boolean =>
		[agent, skill].every(({ rules }) => rules.some((rule) => matchesWildcard(rule.tool, tool)));
	const tools = common(skill.tools, agent.tools ?? ["*"]).filter((tool) => !limitedTwice(tool));
	const canDelegate = agent.canDelegate && skill.tools.includes("subagent");
	return { ...agent, tools, canDelegate, rules: [...agent.rules, ...skill.rules], droppedTools: skill.droppedTools };
}

/** The names and patterns that both lists allow. */
function common(first: string[], second: string[]): string[] {
	const covered = (names: string[], patterns: string[]): string[] =>
		names.filter((name) => patterns.some((pattern) => matchesWildcard(pattern, name)));
	return [...new Set([...covered(first, second), ...covered(second, first)])];
}
