/** An agent's MCP servers: a map of name to configuration, or a list of such maps and of names of the user's servers. */
import type { JsonObject } from "../domain/job.ts";
import { mcpPrefix } from "../domain/tool-kinds.ts";
import { isRecord } from "../util/text.ts";
import { type Agent, FileError } from "./agent.ts";
import { asList, type Field, mismatch } from "./fields.ts";

/** Call this after the tool lists are read: naming a server grants its tools, unless the list picks among them. */
export function readMcpServers(agent: Agent, field: Field): void {
	const items: unknown[] = typeof field.value === "string" ? asList(field) : [field.value].flat();
	for (const item of items) {
		if (typeof item !== "string" && !isRecord(item))
			throw mismatch(field, "a list of names or of { name: configuration }");
		const servers = typeof item === "string" ? { [item]: null } : item;
		for (const [name, config] of Object.entries(servers)) {
			if (isRecord(config) && config.enabled === false) {
				// The user may have a server of that name.
				agent.deniedTools.push(`${mcpPrefix(name)}*`);
				continue;
			}
			if (config !== null && !/^[\w-]+$/.test(name))
				throw new FileError(field.line, `"${name}" is not a server name; use letters, digits, _ and -`);
			if (config !== null) {
				if (!isRecord(config) || !(config.command || config.url)) {
					throw new FileError(field.line, `the MCP server "${name}" needs a "command" or a "url"`);
				}

				// pi takes `auth` from the user's own mcp.json alone, as it sends a stored credential to `url`.
				if (config.auth) throw new FileError(field.line, `"auth" of the MCP server "${name}" belongs in your mcp.json`);
				agent.mcpServers[name] = config as JsonObject;
			}
			const prefix = mcpPrefix(name);
			if (!agent.tools?.some((tool) => tool.startsWith(prefix))) (agent.tools ?? agent.extraTools).push(`${prefix}*`);
		}
	}
}
