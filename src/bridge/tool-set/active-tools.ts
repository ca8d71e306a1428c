/** Makes the child's active tools exactly those that its agent is granted, in the cases that pi's flags miss. */
import type { McpServerConfig } from "@earendil-works/pi-coding-agent";
import type { Grant } from "../../domain/grant.ts";
import {
	CORE_TOOLS,
	DEFAULT_TOOLS,
	isApplyUndoOrDiscard,
	isMcpTool,
	MCP_RESOURCE_TOOLS,
	mcpToolPrefix,
	TOOL_SEARCH_AND_CODEMODE_TOOLS,
} from "../../domain/tool-kinds.ts";
import { patternAllowsTool, patternBansTool } from "../../domain/tool-patterns.ts";
import { bansWebToolCategory } from "../../domain/web-tools.ts";
import { nextEventLoopTurn } from "../../util/pi-workarounds.ts";
import { errorMessage } from "../../util/text.ts";
import { awaitWithTimeout } from "../../util/waiting.ts";
import { type BridgeContext, refuseToolCall } from "../bridge-context.ts";
import { expandMcpVariables } from "./mcp-config.ts";

const CONNECT_TIMEOUT_MS = 30_000;

/**
 * Hides and blocks the MCP tools and web tools that the agent is not granted. pi's `--tools` flags are not enough: they
 * match a tool only by the name that pi has for it, and an MCP server may connect after start-up. Also blocks apply,
 * undo and discard for an agent that may not change files.
 */
export function refuseUngrantedTools({ pi, job: { grant, forkedAt } }: BridgeContext): void {
	const cannotWrite = grant.limits.some(
		({ isCoordinator, deniedTools }) =>
			!isCoordinator &&
			["edit", "write", "bash"].every((tool) => deniedTools.some((ban) => patternBansTool(ban, tool))),
	);
	pi.on("context_with_system", ({ messages }) => {
		// A forked child keeps its host's tool declarations unchanged, so that the provider's prompt cache still hits.
		if (forkedAt !== undefined || pi.getActiveTools().every((name) => isGranted(grant, name))) return undefined;
		return {
			messages: messages.map((message) =>
				message.role === "system"
					? { ...message, toolsAdded: message.toolsAdded?.filter(({ name }) => isGranted(grant, name)) }
					: message,
			),
		};
	});
	pi.on("tool_call", ({ toolName, input }) => {
		if (cannotWrite && isApplyUndoOrDiscard(toolName, input)) return refuseToolCall("this agent may not change files.");
		// pi's MCP resource tools can reach any server, whose name is an argument, so that argument is checked too.
		const { server = "*" }: Record<string, unknown> = input;
		const isServerBanned = grant.deniedTools.some((ban) => patternAllowsTool(ban, `${mcpToolPrefix(String(server))}*`));
		if (MCP_RESOURCE_TOOLS.includes(toolName) && isServerBanned)
			return refuseToolCall("this agent may not use that MCP server.");
		return isGranted(grant, toolName) ? undefined : refuseToolCall(`this agent does not have ${toolName}.`);
	});
}

/** Whether the grant allows an MCP tool or a web tool. True for other tools, which pi's flags have already filtered. */
function isGranted({ tools, deniedTools, limits }: Grant, name: string): boolean {
	if (!isMcpTool(name)) return !deniedTools.some((ban) => bansWebToolCategory(ban, name));
	const isDeniedByRule = limits
		.flatMap(({ ruleSets }) => ruleSets)
		.some(
			(rules) =>
				rules.findLast(({ tool, effect }) => (effect === "allow" ? patternAllowsTool : patternBansTool)(tool, name))
					?.effect === "deny",
		);
	const isListed = tools?.some((pattern) => patternAllowsTool(pattern, name)) ?? true;
	return isListed && !isDeniedByRule && !deniedTools.some((pattern) => patternBansTool(pattern, name));
}

/**
 * Connects the agent's MCP servers and activates its granted tools. Throws if pi lacks a tool that the agent requires.
 */
export async function activateGrantedTools(bridge: BridgeContext, hasHistory: boolean): Promise<void> {
	const { pi, job } = bridge;
	const granted = job.grant.tools ?? job.grant.extraTools;
	if (granted.some(isMcpTool)) await connectServers(bridge, granted);

	const registered = pi
		.getAllTools()
		.filter((tool) => tool.exposure !== "hidden")
		.map((tool) => tool.name);
	const missing = job.grant.requiredTools.filter((name) => !registered.includes(name));
	if (missing.length > 0) throw new Error(`pi has no tool "${missing.join('", "')}". Fix the agent's list of tools.`);

	const before = pi.getActiveTools();
	const active = new Set(before);
	if (!job.grant.tools && hasHistory) {
		// Without `--tools`, pi restores the tools that a resumed session had. Those may be more than its agent grants
		// today, so the built-in tools are reset to the user's defaults.
		const defaults = defaultTools(pi.getSettings().defaultTools);
		for (const name of CORE_TOOLS) if (!defaults.has(name)) active.delete(name);
		for (const name of [...CORE_TOOLS, ...TOOL_SEARCH_AND_CODEMODE_TOOLS]) if (defaults.has(name)) active.add(name);
	}
	// By default pi offers MCP tools only through codemode scripts. An agent that names an MCP tool expects to call it
	// directly, so the tool is activated.
	const patterns = granted.filter((pattern) => pattern !== "mcp__*");
	for (const name of registered) if (patterns.some((pattern) => patternAllowsTool(pattern, name))) active.add(name);
	if (active.size !== before.length || before.some((name) => !active.has(name))) pi.setActiveTools([...active]);
}

/** Resolves pi's `defaultTools` setting: plain names replace the defaults, `+name` adds and `-name` removes a tool. */
function defaultTools(setting: readonly string[] = DEFAULT_TOOLS): Set<string> {
	const plain = setting.filter((entry) => !/^[+-]/.test(entry));
	const tools = new Set(plain.length > 0 || setting.length === 0 ? plain : DEFAULT_TOOLS);
	for (const entry of setting) {
		if (entry.startsWith("+")) tools.add(entry.slice(1));
		if (entry.startsWith("-")) tools.delete(entry.slice(1));
	}
	return tools;
}

/**
 * Registers the job's MCP servers that the agent may use, waits for them to connect, and adds a note to the result for
 * each server that is not available.
 */
async function connectServers({ pi, link, job }: BridgeContext, granted: string[]): Promise<void> {
	const isWanted = (server: string): boolean =>
		granted.some(
			(pattern) => pattern.startsWith(mcpToolPrefix(server)) || patternAllowsTool(pattern, mcpToolPrefix(server)),
		) && !job.grant.deniedTools.some((pattern) => patternAllowsTool(pattern, `${mcpToolPrefix(server)}*`));
	const failures = new Map<string, string>();
	for (const [name, config] of Object.entries(job.mcpServers)) {
		if (!isWanted(name)) continue;
		try {
			// By default pi would offer the server's tools only through codemode, which the agent may not have.
			const exposure = config.exposure === "hidden" ? "hidden" : "direct";
			pi.registerMcpServer(name, { ...expandMcpVariables(config), exposure } as McpServerConfig);
		} catch (error) {
			failures.set(name, errorMessage(error));
		}
	}
	// `registerMcpServer` returns before pi starts connecting, which pi does later in an event handler of its own.
	await nextEventLoopTurn();

	// Before its first model request, pi waits only for the MCP servers whose tools it declares to the model itself, so
	// the bridge waits for every server that the agent is granted.
	const connecting = pi
		.getPendingNamespaces()
		.filter(({ namespace }) => granted.some((pattern) => pattern.startsWith(`${namespace.name}__`)))
		.map(({ ready }) => ready);
	await link.waitFor("MCP servers", awaitWithTimeout(CONNECT_TIMEOUT_MS, Promise.allSettled(connecting)));

	const stopListening = pi.on("agent_start", () => {
		stopListening();
		const agentServers = Object.keys(job.mcpServers);
		const namedServers = granted.flatMap((pattern) => /^mcp__(\w+?)__\*$/.exec(pattern)?.[1] ?? []);
		const userServers = namedServers.filter(
			(name) => !agentServers.some((other) => mcpToolPrefix(other) === mcpToolPrefix(name)),
		);
		for (const name of [...agentServers, ...userServers].filter(isWanted)) {
			if (pi.getAllTools().some((tool) => patternAllowsTool(`${mcpToolPrefix(name)}*`, tool.name))) continue;
			const cause =
				failures.get(name)?.slice(0, 300) ??
				`it ${agentServers.includes(name) ? "" : "is not in mcp.json, "}did not connect, or offers no tools`;
			link.note(`The MCP server "${name}" was not available: ${cause}`);
		}
	});
}
