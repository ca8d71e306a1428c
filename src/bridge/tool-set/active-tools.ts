/** Makes the active tools exactly those that the agent is granted, where pi's flags alone do not. */
import type { McpServerConfig } from "@earendil-works/pi-coding-agent";
import type { Grant } from "../../domain/grant.ts";
import {
	CORE_TOOLS,
	DEFAULT_TOOLS,
	isMcpTool,
	MCP_RESOURCE_TOOLS,
	mcpPrefix,
	movesWork,
	ROUTING_TOOLS,
} from "../../domain/tool-kinds.ts";
import { allowsTool, bansTool } from "../../domain/tool-patterns.ts";
import { untilPiHasActed } from "../../util/pi-workarounds.ts";
import { errorMessage } from "../../util/text.ts";
import { atMost } from "../../util/waiting.ts";
import { refuse, type Scope } from "../scope.ts";
import { withVariables } from "./mcp-config.ts";

const CONNECT_TIMEOUT_MS = 30_000;

/** pi's flags match an MCP tool only by the name that pi has made for it, and its server may connect late. */
export function refuseUngrantedTools({ pi, job: { grant, forkedAt } }: Scope): void {
	const cannotWrite = grant.limits.some(
		({ isCoordinator, deniedTools }) =>
			!isCoordinator && ["edit", "write", "bash"].every((tool) => deniedTools.some((ban) => bansTool(ban, tool))),
	);
	pi.on("context_with_system", ({ messages }) => {
		// A fork keeps its host's declarations, for the provider's cache.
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
		if (cannotWrite && movesWork(toolName, input)) return refuse("this agent may not change files.");
		// pi's tools for resources reach any server, and take its name as an argument.
		const { server = "*" }: Record<string, unknown> = input;
		const isServerBanned = grant.deniedTools.some((ban) => allowsTool(ban, `${mcpPrefix(String(server))}*`));
		if (MCP_RESOURCE_TOOLS.includes(toolName) && isServerBanned)
			return refuse("this agent may not use that MCP server.");
		return isGranted(grant, toolName) ? undefined : refuse(`this agent does not have ${toolName}.`);
	});
}

function isGranted({ tools, deniedTools, limits }: Grant, name: string): boolean {
	if (!isMcpTool(name)) return true;
	const isRuledOut = limits
		.flatMap(({ ruleSets }) => ruleSets)
		.some(
			(rules) =>
				rules.findLast(({ tool, effect }) => (effect === "allow" ? allowsTool : bansTool)(tool, name))?.effect ===
				"deny",
		);
	const isListed = tools?.some((pattern) => allowsTool(pattern, name)) ?? true;
	return isListed && !isRuledOut && !deniedTools.some((pattern) => bansTool(pattern, name));
}

export async function activateTools(scope: Scope, hasHistory: boolean): Promise<void> {
	const { pi, job } = scope;
	const granted = job.grant.tools ?? job.grant.extraTools;
	if (granted.some(isMcpTool)) await connectServers(scope, granted);

	const registered = pi
		.getAllTools()
		.filter((tool) => tool.exposure !== "hidden")
		.map((tool) => tool.name);
	const missing = job.grant.requiredTools.filter((name) => !registered.includes(name));
	if (missing.length > 0) throw new Error(`pi has no tool "${missing.join('", "')}". Fix the agent's list of tools.`);

	const before = pi.getActiveTools();
	const active = new Set(before);
	if (!job.grant.tools && hasHistory) {
		// Given no list, pi restores the tools that the session had, which may be more than its agent grants today.
		const defaults = defaultTools(pi.getSettings().defaultTools);
		for (const name of CORE_TOOLS) if (!defaults.has(name)) active.delete(name);
		for (const name of [...CORE_TOOLS, ...ROUTING_TOOLS]) if (defaults.has(name)) active.add(name);
	}
	// pi hides MCP tools behind codemode by default, and an agent that names one expects to see it.
	const patterns = granted.filter((pattern) => pattern !== "mcp__*");
	for (const name of registered) if (patterns.some((pattern) => allowsTool(pattern, name))) active.add(name);
	if (active.size !== before.length || before.some((name) => !active.has(name))) pi.setActiveTools([...active]);
}

function defaultTools(setting: readonly string[] = DEFAULT_TOOLS): Set<string> {
	const plain = setting.filter((entry) => !/^[+-]/.test(entry));
	const tools = new Set(plain.length > 0 || setting.length === 0 ? plain : DEFAULT_TOOLS);
	for (const entry of setting) {
		if (entry.startsWith("+")) tools.add(entry.slice(1));
		if (entry.startsWith("-")) tools.delete(entry.slice(1));
	}
	return tools;
}

async function connectServers({ pi, link, job }: Scope, granted: string[]): Promise<void> {
	const isWanted = (server: string): boolean =>
		granted.some((pattern) => pattern.startsWith(mcpPrefix(server)) || allowsTool(pattern, mcpPrefix(server))) &&
		!job.grant.deniedTools.some((pattern) => allowsTool(pattern, `${mcpPrefix(server)}*`));
	const failures = new Map<string, string>();
	for (const [name, config] of Object.entries(job.mcpServers)) {
		if (!isWanted(name)) continue;
		try {
			// By default pi would hide them behind codemode, which the agent may not have.
			const exposure = config.exposure === "hidden" ? "hidden" : "direct";
			pi.registerMcpServer(name, { ...withVariables(config), exposure } as McpServerConfig);
		} catch (error) {
			failures.set(name, errorMessage(error));
		}
	}
	// pi starts to connect in its own handler of the change.
	await untilPiHasActed();

	// pi waits before the first request only for servers whose tools it declares itself.
	const connecting = pi
		.getPendingNamespaces()
		.filter(({ namespace }) => granted.some((pattern) => pattern.startsWith(`${namespace.name}__`)))
		.map(({ ready }) => ready);
	await link.waitFor("MCP servers", atMost(CONNECT_TIMEOUT_MS, Promise.allSettled(connecting)));

	const stopListening = pi.on("agent_start", () => {
		stopListening();
		const own = Object.keys(job.mcpServers);
		const named = granted.flatMap((pattern) => /^mcp__(\w+?)__\*$/.exec(pattern)?.[1] ?? []);
		const ofUser = named.filter((name) => !own.some((other) => mcpPrefix(other) === mcpPrefix(name)));
		for (const name of [...own, ...ofUser].filter(isWanted)) {
			if (pi.getAllTools().some((tool) => allowsTool(`${mcpPrefix(name)}*`, tool.name))) continue;
			const cause =
				failures.get(name)?.slice(0, 300) ??
				`it ${own.includes(name) ? "" : "is not in mcp.json, "}did not connect, or offers no tools`;
			link.note(`The MCP server "${name}" was not available: ${cause}`);
		}
	});
}
