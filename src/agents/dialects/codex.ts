/** Codex's roles. A role's file may hold any key of Codex's `config.toml`. */
import { z } from "zod";
import type { Rule } from "../../domain/grant.ts";
import { mcpToolName, READ_TOOLS, SHELL_TOOLS } from "../../domain/tool-kinds.ts";
import { isRecord } from "../../util/text.ts";
import { type Field, Fields } from "../fields/fields.ts";
import { allowOnlyOfServer, readMcpServers } from "../fields/mcp-servers.ts";
import { amount, countOrZero, flag, list, map, oneOf, text } from "../fields/schemas.ts";
import { type Draft, makeReadOnly, setDelegation, tightenMode } from "../reading/draft.ts";
import { OWN, PROMPT } from "./pi.ts";
import { confine, openNetwork } from "./places.ts";
import { delegated, harmless, honoured, renamed, type Table, unenforceable } from "./table.ts";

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
	default_tools_approval_mode: text.optional(),
	tools: z.record(z.string(), z.looseObject({ approval_mode: text.optional() }), "a map of tools").default({}),
});

export const CODEX: Table = {
	title: "Codex",
	rows: [
		OWN.name,
		OWN.description,
		renamed(PROMPT, "developer_instructions instructions"),
		OWN.model,
		renamed(OWN.thinking, "model_reasoning_effort"),
		honoured(
			"sandbox_mode",
			"`read-only`: the tools that read, in `plan` mode. `workspace-write`: a sandbox, where one can start",
			sandboxMode,
			applySandbox,
		),
		delegated("default_permissions", "The same. A profile of your own counts as `read-only`", (draft, { value }) =>
			applySandbox(draft, sandboxMode.safeParse(value).data ?? "read-only"),
		),
		delegated(
			"approval_policy",
			"`untrusted` is `ask` mode. The others concern its sandbox",
			(draft, { key, value }) => (value === "untrusted" ? tightenMode(draft, "ask") : draft.ignored.push(key)),
		),
		delegated("features", "`shell_tool` and `multi_agent` turn off commands and delegation", readSwitches),
		delegated("tools", "The same", readSwitches),
		delegated("agents", "`enabled = false`, or a `max_depth` below 2, turns off delegation", (draft, field) => {
			const fields = Fields.within(field);
			if (fields.read("enabled", flag) === false || (fields.read("max_depth", countOrZero) ?? 2) < 2)
				setDelegation(draft, false);
		}),
		honoured("web_search", "`disabled` bans an extension's `web_search`", text, (draft, mode) => {
			if (/^(disabled|false)$/.test(mode)) draft.deniedTools.push("web_search");
		}),
		honoured("project_doc_max_bytes", "With `0`, no context files load", countOrZero, (draft, bytes) => {
			if (bytes === 0) draft.contextFiles = false;
		}),
		OWN.hooks,
		delegated(
			"mcp_servers",
			"MCP servers of its own, with their lists of tools and their approval modes",
			(draft, field) => {
				const servers = Fields.within(field).rest();
				readMcpServers(draft, { ...field, value: servers.map((one) => ({ [one.key]: readServer(draft, one) })) });
			},
			{ runsCommands: true },
		),
		unenforceable(
			"shell_environment_policy",
			"If it hides variables, the shell is withheld",
			(draft) => draft.deniedTools.push(...SHELL_TOOLS),
			hidesVariables,
		),
		unenforceable(
			"skills",
			"If it turns one off, no skill loads",
			(draft) => Object.assign(draft, { skills: [] }),
			(value) => JSON.stringify(value).includes(":false"),
		),
		unenforceable("profile", "A profile may restrict anything, so it can only read", makeReadOnly),
		delegated("sandbox_workspace_write", "`network_access` opens its sandbox's network", (draft, field) => {
			const fields = Fields.within(field);
			if (fields.read("network_access", flag)) openNetwork(draft, true);
			draft.unhonoured.push(...fields.rest().map(({ key }) => `${field.key}.${key}`));
		}),
		harmless("permissions allow_login_shell approvals_reviewer auto_review", "They tune its sandbox"),
		harmless("nickname_candidates personality tui notice notify hide_* show_* file_opener", "Appearance"),
		harmless(
			"model_* review_model plan_mode_* service_tier compact_prompt include_* project_* tool_* *_base_url oss_provider",
			"pi decides on models, providers and context",
		),
		harmless(
			"apps* plugins marketplaces memories goals browser_use computer_use js_repl_* audio realtime orchestrator desktop",
			"pi has no such feature",
		),
		harmless(
			`profiles projects history log_dir sqlite_home otel analytics feedback windows ghost_snapshot mcp_* forced_* cli_*
			experimental_* background_* thread_* responses_* suppress_* check_* disable_paste_burst allow_symlinked_*`,
			"They set up Codex itself",
		),
	],
};

function applySandbox(draft: Draft, mode: z.output<typeof sandboxMode>): void {
	if (mode === "workspace-write") confine(draft, mode, true);
	if (mode !== "read-only") return;
	draft.tools = [...READ_TOOLS];
	// Plan mode keeps out those tools of its MCP servers that may write.
	tightenMode(draft, "plan");
}

function readSwitches(draft: Draft, field: Field): void {
	const switches = Fields.within(field);
	if (switches.read("shell_tool", flag) === false) draft.deniedTools.push(...SHELL_TOOLS);
	if (switches.read(["multi_agent", "collab"], flag) === false) setDelegation(draft, false);
	draft.ignored.push(...switches.rest().map(({ key }) => `${field.key}.${key}`));
}

function hidesVariables(policy: unknown): boolean {
	if (!isRecord(policy)) return true;
	const {
		inherit = "all",
		ignore_default_excludes: keepsSecrets = true,
		exclude,
		include_only: only,
		filters,
	} = policy;
	return (
		inherit !== "all" || !keepsSecrets || [exclude, only, filters].some((one) => Object.keys(one ?? {}).length > 0)
	);
}

function readServer(draft: Draft, server: Field): Record<string, unknown> {
	const fields = Fields.within(server);
	const asWritten = (key: string): unknown => fields.find(key)?.value;
	const options = fields.parse(serverOptions);
	const { bearer_token_env_var: token, enabled_tools: only } = options;
	const headers = { ...fields.read("http_headers", map), ...(token && { Authorization: `Bearer \${${token}}` }) };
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
	draft.deniedTools.push(...options.disabled_tools.map(fullName));
	if (only) allowOnlyOfServer(draft, server.key, only);
	const approvals = Object.entries({ "*": { approval_mode: options.default_tools_approval_mode }, ...options.tools })
		.filter(([, { approval_mode: mode }]) => mode !== undefined)
		.map(
			([tool, { approval_mode: mode }]): Rule => ({
				tool: fullName(tool),
				effect: mode === "prompt" || mode === "writes" ? "ask" : "allow",
			}),
		);
	if (approvals.some(({ effect }) => effect === "ask")) draft.ruleSets.push(approvals);
	draft.unhonoured.push(...fields.rest().map(({ key }) => `mcp_servers.${server.key}.${key}`));
	return config;
}
