/** Codex's agents, which are TOML. */
import { z } from "zod";
import { mcpToolName, READ_TOOLS, SHELL_TOOLS } from "../../domain/tool-kinds.ts";
import { requireLibrary } from "../../util/lazy.ts";
import { errorMessage, escapeRegExp, isRecord } from "../../util/text.ts";
import { type Agent, FileError } from "../agent.ts";
import { type Document, type Field, Fields } from "../fields.ts";
import { readMcpServers } from "../mcp-servers.ts";
import { amount, flag, list, oneOf, text } from "../schemas.ts";
import { readModel } from "./markdown.ts";

/** A value of `default_permissions` starts with a colon, as in `:read-only`. */
const sandboxMode = z.preprocess(
	(value) => (typeof value === "string" ? value.trim().replace(/^:/, "") : value),
	oneOf(["read-only", "workspace-write", "danger-full-access"], { workspace: "workspace-write" }),
);

/** The keys of a server that pi spells differently. */
const serverOptions = z.object({
	bearer_token_env_var: text.optional(),
	enabled_tools: list.optional(),
	enabled: flag.optional(),
	tool_timeout_sec: amount.optional(),
	disabled_tools: list.default([]),
});

export function parseToml(toml: string): Document {
	const fields = new Fields(
		Object.entries(parseTable(toml)).map(([key, value]) => ({
			key,
			value,
			get line(): number {
				const at = toml.search(new RegExp(`^[ \\t]*\\[*["']?${escapeRegExp(key)}["']?[ \\t]*[=.\\]]`, "m"));
				return toml.slice(0, Math.max(at, 0)).split("\n").length;
			},
		})),
	);
	const body = fields.read(["developer_instructions", "instructions"], text);
	if (body === undefined) throw new FileError(1, `it has no "developer_instructions"; add the agent's prompt`);
	return { fields, body };
}

function parseTable(toml: string): Record<string, unknown> {
	try {
		// Text from a web page has no-break spaces, which TOML does not count as spaces.
		return requireLibrary<typeof import("smol-toml")>("smol-toml").parse(toml.replaceAll("\u00a0", " "));
	} catch (error) {
		const line = isRecord(error) && typeof error.line === "number" ? error.line : 1;
		throw new FileError(line, errorMessage(error).split("\n")[0] ?? "invalid TOML", { cause: error });
	}
}

export function readCodexAgent(agent: Agent, fields: Fields): void {
	readModel(agent, fields, ["model_reasoning_effort"]);
	const sandbox = fields.read(["sandbox_mode", "default_permissions"], sandboxMode);
	const policy = fields.find("approval_policy");
	if (policy?.value === "untrusted") agent.permissionMode = "ask";
	else if (policy && policy.value !== "never") agent.unhonoured.push(policy.key);
	for (const table of ["features", "tools"]) {
		const field = fields.filled(table);
		const switches = field && Fields.within(field);
		if (switches?.read("shell_tool", flag) === false) agent.deniedTools.push(...SHELL_TOOLS);
		agent.unhonoured.push(...(switches?.rest() ?? []).map(({ key }) => `${table}.${key}`));
	}
	if (sandbox === "read-only") {
		agent.tools = [...READ_TOOLS];
		agent.canDelegate = false;
		// Plan mode keeps out those tools of its MCP servers that may write.
		agent.permissionMode = "plan";
	} else if (sandbox === "workspace-write") {
		agent.unhonoured.push("sandbox_mode: pi has no sandbox, so workspace-write does not confine it to the workspace");
	}
	const servers = fields.filled("mcp_servers");
	if (!servers) return;
	const configs = Fields.within(servers)
		.rest()
		.map((server) => ({ [server.key]: readServer(agent, server) }));
	readMcpServers(agent, { ...servers, value: configs });
}

function readServer(agent: Agent, server: Field): Record<string, unknown> {
	const fields = Fields.within(server);
	const asWritten = (key: string): unknown => fields.find(key)?.value;
	const options = fields.parse(serverOptions);
	const { bearer_token_env_var: token, enabled_tools: only } = options;
	const headers = { ...(asWritten("http_headers") ?? {}), ...(token && { Authorization: `Bearer \${${token}}` }) };
	// The order of these keys is fixed, because a stored consent is a hash of this object's JSON.
	const config = {
		command: asWritten("command"),
		args: asWritten("args"),
		env: asWritten("env"),
		cwd: asWritten("cwd"),
		url: asWritten("url"),
		headers: Object.keys(headers).length > 0 ? headers : undefined,
		enabled: options.enabled,
		timeout: options.tool_timeout_sec,
		...(only && { exposure: "hidden", toolExposure: Object.fromEntries(only.map((tool) => [tool, "direct"])) }),
	};
	const fullName = (tool: string): string => mcpToolName(server.key, tool);
	agent.deniedTools.push(...options.disabled_tools.map(fullName));
	// Rules repeat `enabled_tools`, since a server of the same name in the user's mcp.json replaces this one.
	if (only)
		agent.rules.push(
			{ tool: fullName("*"), effect: "deny" },
			...only.map((tool) => ({ tool: fullName(tool), effect: "allow" as const })),
		);
	agent.unhonoured.push(...fields.rest().map(({ key }) => `mcp_servers.${server.key}.${key}`));
	return config;
}
