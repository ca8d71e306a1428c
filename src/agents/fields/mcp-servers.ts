/**
 * Reads an agent's MCP servers field. The value is a map from server name to configuration, or a list of such maps and
 * of names of servers that the user has configured.
 */
import { z } from "zod";
import type { PermissionRule } from "../../domain/grant.ts";
import type { JsonObject } from "../../domain/job.ts";
import { mcpToolName, mcpToolPrefix } from "../../domain/tool-kinds.ts";
import { isRecord } from "../../util/text.ts";
import { AgentFileError, isCopilotAgentFile } from "../agent.ts";
import type { AgentDraft } from "../reading/draft.ts";
import { AgentFieldReader, type ParsedField, validateField } from "./fields.ts";
import { keyValueFieldSchema, stringListSchema } from "./schemas.ts";

/** Normalizes the MCP servers field to a list of maps. A bare name maps to `null`, meaning the user's own server. */
const serverMaps = z.preprocess(
	(value) => (typeof value === "string" ? stringListSchema.parse(value) : [value].flat()),
	z.array(
		z.union(
			[z.string().transform((name) => ({ [name]: null })), keyValueFieldSchema],
			"a list of names or of { name: configuration }",
		),
	),
);

const NO_TRANSPORT = 'needs a "command" or a "url"';
/**
 * Validates an MCP server that an agent declares. Each error message completes the sentence "the MCP server …". pi
 * validates the remaining keys when it starts the server.
 */
const ownServer = z.object({
	name: z.string().regex(/^[\w-]+$/, "needs another name; use letters, digits, _ and -"),
	config: z
		.record(z.string(), z.unknown(), NO_TRANSPORT)
		.refine(({ command, url }) => command || url, NO_TRANSPORT)
		// pi accepts `auth` only from the user's own mcp.json, because `auth` sends a stored credential to `url`.
		.refine(({ auth }) => !auth, 'has "auth", which belongs in your mcp.json'),
});

export function readMcpServersField(draft: AgentDraft, field: ParsedField): void {
	for (const [written, config] of validateField(field, serverMaps).flatMap((servers) =>
		Object.entries<unknown>(servers),
	)) {
		// A Copilot server name may be a registry name such as `io.github.owner/server`, which pi would reject.
		const name = isCopilotAgentFile(draft.source) ? written.replace(/[^\w-]/g, "_") : written;
		if (isRecord(config) && config.enabled === false) {
			// A disabled server's tools are denied explicitly, because the user may have a server with the same name.
			draft.deniedTools.push(`${mcpToolPrefix(name)}*`);
			continue;
		}
		draft.reading.servers.push(name);
		if (isRecord(config)) applyToolFilters(draft, name, AgentFieldReader.within(field, config));
		if (config === null) continue;
		const own = isRecord(config) ? toPiServerConfig(draft, config) : config;
		const { error } = ownServer.safeParse({ name, config: own });
		if (error)
			throw new AgentFileError(field.line, `the MCP server "${name}" ${error.issues[0]?.message}`, { cause: error });
		// Keep the original object rather than zod's copy, because a stored consent is a hash of the object's JSON.
		draft.mcpServers[name] = own as JsonObject;
	}
}

/** Applies an MCP server's tool filters: Copilot's `tools`, and Gemini CLI's `include_tools` and `exclude_tools`. */
function applyToolFilters(draft: AgentDraft, server: string, config: AgentFieldReader): void {
	const only = config.read(["tools", "include_tools"], stringListSchema);
	if (only) limitMcpServerTools(draft, server, only);
	draft.deniedTools.push(
		...(config.read("exclude_tools", stringListSchema) ?? []).map((tool) => mcpToolName(server, tool)),
	);
}

/**
 * Adds rules that allow only the listed tools of an MCP server. The limit cannot go in the server's configuration,
 * because a server of the same name in the user's mcp.json replaces that configuration entirely.
 */
export function limitMcpServerTools(draft: AgentDraft, server: string, tools: string[]): void {
	if (tools.includes("*")) return;
	const allowed = tools.map((tool): PermissionRule => ({ tool: mcpToolName(server, tool), effect: "allow" }));
	draft.ruleSets.push([{ tool: mcpToolName(server, "*"), effect: "deny" }, ...allowed]);
}

/**
 * Converts an MCP server's configuration to the format of pi's `mcp.json`. A configuration that is already in that
 * format keeps its keys and their order, because a stored consent is a hash of its JSON.
 */
function toPiServerConfig({ source }: AgentDraft, config: Record<string, unknown>): Record<string, unknown> {
	const { type, timeout, auth } = config;
	const url = config.http_url ?? config.httpUrl;
	const countsMilliseconds = source.dialect === "copilot" || source.dialect === "gemini";
	return {
		...config,
		...(type === "local" && { type: "stdio" }),
		...(url !== undefined && { url }),
		...(countsMilliseconds && typeof timeout === "number" && { timeout: Math.ceil(timeout / 1000) }),
		// Another tool's `auth` setting is dropped, because pi detects by itself that a server needs OAuth.
		...(isRecord(auth) && "type" in auth && !("provider" in auth) && { auth: undefined }),
	};
}

/**
 * Grants an agent all tools of each MCP server that it names, unless its `tools` list picks some of that server's
 * tools. A Copilot agent with a `tools` list gets a server's tools only if the list mentions the server.
 */
export function grantMcpServerTools(draft: AgentDraft): void {
	for (const server of draft.reading.servers) {
		const prefix = mcpToolPrefix(server);
		const isListed = (written: string): boolean => mcpToolPrefix(written.replace(/\/\*$/, "")) === prefix;
		const isExcludedByToolList = draft.tools && isCopilotAgentFile(draft.source) && !draft.droppedTools.some(isListed);
		draft.droppedTools = draft.droppedTools.filter((written) => !isListed(written));
		if (!isExcludedByToolList && !draft.tools?.some((tool) => tool.startsWith(prefix)))
			(draft.tools ?? draft.extraTools).push(`${prefix}*`);
	}
}
