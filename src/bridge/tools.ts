/** Makes the active tools exactly those that the agent is granted, where pi's flags alone do not. */
import type { McpServerConfig } from "@earendil-works/pi-coding-agent";
import { CORE_TOOLS, isMcpTool, mcpPrefix, ROUTING_TOOLS } from "../domain/tool-kinds.ts";
import { untilPiHasActed } from "../util/pi-workarounds.ts";
import { errorMessage, matchesWildcard } from "../util/text.ts";
import { atMost } from "../util/waiting.ts";
import type { Scope } from "./scope.ts";

const PI_DEFAULTS = ["read", "bash", "edit", "write"];
const CONNECT_TIMEOUT_MS = 30_000;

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
	for (const name of registered) if (patterns.some((pattern) => matchesWildcard(pattern, name))) active.add(name);
	if (active.size !== before.length || before.some((name) => !active.has(name))) pi.setActiveTools([...active]);
}

function defaultTools(setting: string[] = PI_DEFAULTS): Set<string> {
	const plain = setting.filter((entry) => !/^[+-]/.test(entry));
	const tools = new Set(plain.length > 0 || setting.length === 0 ? plain : PI_DEFAULTS);
	for (const entry of setting) {
		if (entry.startsWith("+")) tools.add(entry.slice(1));
		if (entry.startsWith("-")) tools.delete(entry.slice(1));
	}
	return tools;
}

async function connectServers({ pi, link, job }: Scope, granted: string[]): Promise<void> {
	const failures = new Map<string, string>();
	for (const [name, config] of Object.entries(job.mcpServers)) {
		try {
			// By default pi would hide them behind codemode, which the agent may not have.
			const exposure = config.exposure === "hidden" ? "hidden" : "direct";
			pi.registerMcpServer(name, { ...config, exposure } as McpServerConfig);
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
		for (const name of Object.keys(job.mcpServers)) {
			if (pi.getAllTools().some((tool) => tool.name.startsWith(mcpPrefix(name)))) continue;
			const cause = failures.get(name)?.slice(0, 300) ?? "it did not connect, or it offers no tools";
			link.note(`The MCP server "${name}" was not available: ${cause}`);
		}
	});
}
