/** Codex's agents, which are TOML. */

import { mcpToolName, READ_TOOLS, SHELL_TOOLS } from "../../domain/tool-kinds.ts";
import { requireLibrary } from "../../util/lazy.ts";
import { errorMessage, escapeRegExp, isRecord } from "../../util/text.ts";
import { type Agent, FileError } from "../agent.ts";
import { asAmount, asBoolean, asChoice, asList, asText, type Field, Fields } from "../fields.ts";
import type { Document } from "../frontmatter.ts";
import { readMcpServers } from "../mcp-servers.ts";
import { readModel } from "./markdown.ts";

export function parseToml(text: string): Document {
	const fields = new Fields(
		Object.entries(parseTable(text)).map(([key, value]) => ({
			key,
			value,
			get line(): number {
				const at = text.search(new RegExp(`^[ \\t]*\\[*["']?${escapeRegExp(key)}["']?[ \\t]*[=.\\]]`, "m"));
				return text.slice(0, Math.max(at, 0)).split("\n").length;
			},
		})),
	);
	const body = fields.read(["developer_instructions", "instructions"], asText);
	if (body === undefined) throw new FileError(1, `it has no "developer_instructions"; add the agent's prompt`);
	return { fields, body };
}

function parseTable(text: string): Record<string, unknown> {
	try {
		// Text from a web page has no-break spaces, which TOML does not count as spaces.
		return requireLibrary<typeof import("smol-toml")>("smol-toml").parse(text.replaceAll("\u00a0", " "));
	} catch (error) {
		const line = isRecord(error) && typeof error.line === "number" ? error.line : 1;
		throw new FileError(line, errorMessage(error).split("\n")[0] ?? "invalid TOML");
	}
}

export function readCodexAgent(agent: Agent, fields: Fields): void {
	readModel(agent, fields, ["model_reasoning_effort"]);
	const sandbox = fields.read(["sandbox_mode", "default_permissions"], (field) =>
		asChoice({ ...field, value: asText(field).replace(/^:/, "") }, {
			"read-only": "read",
			"workspace-write": "workspace",
			workspace: "workspace",
			"danger-full-access": "all",
		} as const),
	);
	const policy = fields.find("approval_policy");
	if (policy?.value === "untrusted") agent.permissionMode = "ask";
	else if (policy && policy.value !== "never") agent.unhonoured.push(policy.key);
	for (const table of ["features", "tools"]) {
		const switches = fields.read(table, (field) => Fields.within(field));
		if (switches?.read("shell_tool", asBoolean) === false) agent.deniedTools.push(...SHELL_TOOLS);
		agent.unhonoured.push(...(switches?.rest() ?? []).map(({ key }) => `${table}.${key}`));
	}
	if (sandbox === "read") {
		agent.tools = [...READ_TOOLS];
		agent.canDelegate = false;
		// Keeps out those tools of its MCP servers that may write.
		agent.permissionMode = "plan";
	} else if (sandbox === "workspace") {
		agent.unhonoured.push("sandbox_mode: pi has no sandbox, so workspace-write does not confine it to the workspace");
	}
	fields.read("mcp_servers", (field) => {
		const servers = Fields.within(field).rest();
		readMcpServers(agent, { ...field, value: servers.map((server) => ({ [server.key]: readServer(agent, server) })) });
	});
}

function readServer(agent: Agent, server: Field): Record<string, unknown> {
	const fields = Fields.within(server);
	const same = (key: string): unknown => fields.find(key)?.value;
	const token = fields.read("bearer_token_env_var", asText);
	const headers = { ...(same("http_headers") ?? {}), ...(token && { Authorization: `Bearer \${${token}}` }) };
	const only = fields.read("enabled_tools", asList);
	const config = {
		command: same("command"),
		args: same("args"),
		env: same("env"),
		cwd: same("cwd"),
		url: same("url"),
		headers: Object.keys(headers).length > 0 ? headers : undefined,
		enabled: fields.read("enabled", asBoolean),
		timeout: fields.read("tool_timeout_sec", asAmount),
		...(only && { exposure: "hidden", toolExposure: Object.fromEntries(only.map((tool) => [tool, "direct"])) }),
	};
	const fullName = (tool: string): string => mcpToolName(server.key, tool);
	agent.deniedTools.push(...(fields.read("disabled_tools", asList) ?? []).map(fullName));
	// As rules too, since a server of the same name in the user's mcp.json takes the place of this one.
	if (only)
		agent.rules.push(
			{ tool: fullName("*"), effect: "deny" },
			...only.map((tool) => ({ tool: fullName(tool), effect: "allow" as const })),
		);
	agent.unhonoured.push(...fields.rest().map(({ key }) => `mcp_servers.${server.key}.${key}`));
	return config;
}
