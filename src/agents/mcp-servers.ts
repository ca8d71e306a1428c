/** An agent's MCP servers: a map of name to configuration, or a list of such maps and of names of the user's servers. */
import { z } from "zod";
import type { JsonObject } from "../domain/job.ts";
import { mcpPrefix } from "../domain/tool-kinds.ts";
import { isRecord } from "../util/text.ts";
import { type Agent, FileError } from "./agent.ts";
import { type Field, validate } from "./fields.ts";
import { list, map } from "./schemas.ts";

/** A bare name gets the configuration `null`, which stands for the user's server of that name. */
const serverMaps = z.preprocess(
	(value) => (typeof value === "string" ? list.parse(value) : [value].flat()),
	z.array(
		z.union([z.string().transform((name) => ({ [name]: null })), map], "a list of names or of { name: configuration }"),
	),
);

const NO_TRANSPORT = 'needs a "command" or a "url"';
/** Each error continues "the MCP server …". pi validates the other keys when it starts the server. */
const ownServer = z.object({
	name: z.string().regex(/^[\w-]+$/, "needs another name; use letters, digits, _ and -"),
	config: z
		.record(z.string(), z.unknown(), NO_TRANSPORT)
		.refine(({ command, url }) => command || url, NO_TRANSPORT)
		// pi takes `auth` from the user's own mcp.json alone, as it sends a stored credential to `url`.
		.refine(({ auth }) => !auth, 'has "auth", which belongs in your mcp.json'),
});

/** Call this after the tool lists are read: naming a server grants its tools, unless the list picks among them. */
export function readMcpServers(agent: Agent, field: Field): void {
	for (const [name, config] of validate(field, serverMaps).flatMap((servers) => Object.entries<unknown>(servers))) {
		const prefix = mcpPrefix(name);
		if (isRecord(config) && config.enabled === false) {
			// Its tools are denied, since the user may have a server of the same name.
			agent.deniedTools.push(`${prefix}*`);
			continue;
		}
		if (config !== null) agent.mcpServers[name] = checkedConfig(name, config, field.line);
		if (!agent.tools?.some((tool) => tool.startsWith(prefix))) (agent.tools ?? agent.extraTools).push(`${prefix}*`);
	}
}

/** Returns the configuration as written, and not zod's copy, because a stored consent is a hash of its JSON. */
function checkedConfig(name: string, config: unknown, line: number): JsonObject {
	const { error } = ownServer.safeParse({ name, config });
	if (error) throw new FileError(line, `the MCP server "${name}" ${error.issues[0]?.message}`, { cause: error });
	return config as JsonObject;
}
