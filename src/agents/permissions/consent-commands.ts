/**
 * Describes the commands that an agent's file runs automatically, for the user's consent. A stored consent is a hash of
 * these strings, so changing their wording invalidates it.
 */
import type { AgentHook } from "../../domain/grant.ts";
import type { Agent } from "../agent.ts";

export const describeExtensionForConsent = (path: string): string => `extension: ${path}`;

export function describeCommandsForConsent(agent: Agent): string[] {
	return [
		...(agent.check ? [`check: ${agent.check}`] : []),
		...(agent.runOn ? [`runOn: ${JSON.stringify(agent.runOn)}`] : []),
		...(agent.setup ? [`setup: ${agent.setup}`] : []),
		...Object.entries(agent.env ?? {}).map(([name, value]) => `env: ${name}=${JSON.stringify(value)}`),
		...(agent.writable ?? []).map((path) => `writable: ${path}`),
		...(agent.unixSockets ? ["unixSockets: true"] : []),
		...agent.hooks.map(describeHook),
		...Object.entries(agent.mcpServers).map(([name, config]) => `MCP server ${name}: ${JSON.stringify(config)}`),
		...agent.extensionPaths.map(describeExtensionForConsent),
	];
}

function describeHook({ event, matcher, command, args, isPowerShell }: AgentHook): string {
	const how = args ? " without a shell" : isPowerShell ? " in PowerShell" : "";
	return `${event} hook${matcher && ` on ${matcher}`}${how}: ${args ? JSON.stringify([command, ...args]) : command}`;
}
