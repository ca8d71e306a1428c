/** An agent's MCP servers: a map of name to configuration, or a list of such maps and of names of the user's servers. */
import { z } from "zod";
import type { Rule } from "../../domain/grant.ts";
import type { JsonObject } from "../../domain/job.ts";
import { mcpPrefix, mcpToolName } from "../../domain/tool-kinds.ts";
import { isRecord } from "../../util/text.ts";
import { FileError, isCopilots } from "../agent.ts";
import type { Draft } from "../reading/draft.ts";
import { type Field, Fields, validate } from "./fields.ts";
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

export function readMcpServers(draft: Draft, field: Field): void {
	for (const [written, config] of validate(field, serverMaps).flatMap((servers) => Object.entries<unknown>(servers))) {
		// Copilot's names may be those of a registry, as `io.github.owner/server`.
		const name = isCopilots(draft.source) ? written.replace(/[^\w-]/g, "_") : written;
		if (isRecord(config) && config.enabled === false) {
			// Its tools are denied, since the user may have a server of the same name.
			draft.deniedTools.push(`${mcpPrefix(name)}*`);
			continue;
		}
		draft.reading.servers.push(name);
		if (isRecord(config)) limitTools(draft, name, Fields.within(field, config));
		if (config === null) continue;
		const own = isRecord(config) ? inPisShape(draft, config) : config;
		const { error } = ownServer.safeParse({ name, config: own });
		if (error)
			throw new FileError(field.line, `the MCP server "${name}" ${error.issues[0]?.message}`, { cause: error });
		// As it was written, and not zod's copy, because a stored consent is a hash of its JSON.
		draft.mcpServers[name] = own as JsonObject;
	}
}

/** Copilot's and Gemini's ways to pick among a server's tools. */
function limitTools(draft: Draft, server: string, config: Fields): void {
	const only = config.read(["tools", "include_tools"], list);
	if (only) allowOnlyOfServer(draft, server, only);
	draft.deniedTools.push(...(config.read("exclude_tools", list) ?? []).map((tool) => mcpToolName(server, tool)));
}

/** These are rules, since a server of the same name in the user's mcp.json replaces the agent's, limits and all. */
export function allowOnlyOfServer(draft: Draft, server: string, tools: string[]): void {
	if (tools.includes("*")) return;
	const allowed = tools.map((tool): Rule => ({ tool: mcpToolName(server, tool), effect: "allow" }));
	draft.ruleSets.push([{ tool: mcpToolName(server, "*"), effect: "deny" }, ...allowed]);
}

/** A configuration that pi can use as it is stays the same, key for key. */
function inPisShape({ source }: Draft, config: Record<string, unknown>): Record<string, unknown> {
	const { type, timeout, auth } = config;
	const url = config.http_url ?? config.httpUrl;
	const countsMilliseconds = source.dialect === "copilot" || source.dialect === "gemini";
	return {
		...config,
		...(type === "local" && { type: "stdio" }),
		...(url !== undefined && { url }),
		...(countsMilliseconds && typeof timeout === "number" && { timeout: Math.ceil(timeout / 1000) }),
		// pi finds out by itself that a server wants OAuth.
		...(isRecord(auth) && "type" in auth && !("provider" in auth) && { auth: undefined }),
	};
}

/** To name a server grants its tools, unless the list of tools picks among them. In Copilot the list alone decides. */
export function grantServers(draft: Draft): void {
	for (const server of draft.reading.servers) {
		const prefix = mcpPrefix(server);
		const isListed = (written: string): boolean => mcpPrefix(written.replace(/\/\*$/, "")) === prefix;
		const isShutOut = draft.tools && isCopilots(draft.source) && !draft.droppedTools.some(isListed);
		draft.droppedTools = draft.droppedTools.filter((written) => !isListed(written));
		if (!isShutOut && !draft.tools?.some((tool) => tool.startsWith(prefix)))
			(draft.tools ?? draft.extraTools).push(`${prefix}*`);
	}
}
