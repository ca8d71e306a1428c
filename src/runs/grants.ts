/** The tools of one run: what the agent's file grants, narrowed by the run's circumstances. */
import { type Agent, type KnownTools, plainAgent } from "../agents/agent.ts";
import { Fields } from "../agents/fields.ts";
import { readToolLists } from "../agents/tool-lists.ts";
import { DELEGATION_TOOLS, MEMORY_TOOL, mcpPrefix } from "../domain/tool-kinds.ts";
import { errorMessage, matchesWildcard } from "../util/text.ts";

export interface RunTools {
	tools?: string[];
	deniedTools: string[];
}

/** @param hostTools For a fork, the tools that the host has declared. It can use no others. */
export function toolsOfRun(agent: Agent, mayDelegate: boolean, hostTools?: string[]): RunTools {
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
		throw new Error(`The skill's allowed-tools cannot be used: ${errorMessage(error)}`);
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
