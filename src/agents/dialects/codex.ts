/**
 * The table of fields in a Codex role, which is Codex's term for an agent. A role's TOML file may contain any key of
 * Codex's `config.toml`.
 */
import { z } from "zod";
import type { PermissionRule } from "../../domain/grant.ts";
import { mcpToolName, READ_TOOLS, SHELL_TOOLS } from "../../domain/tool-kinds.ts";
import { isRecord } from "../../util/text.ts";
import { AgentFieldReader, type ParsedField } from "../fields/fields.ts";
import { limitMcpServerTools, readMcpServersField } from "../fields/mcp-servers.ts";
import {
	booleanSchema,
	enumSchemaOf,
	keyValueFieldSchema,
	nonNegativeIntegerSchema,
	positiveNumberSchema,
	stringListSchema,
	textFieldSchema,
} from "../fields/schemas.ts";
import { type AgentDraft, makeAgentReadOnly, setDelegationAllowed, tightenPermissionMode } from "../reading/draft.ts";
import { PI_FIELD_ROWS, PROMPT_FIELD_ROW } from "./pi.ts";
import {
	type DialectFieldTable,
	fieldRowWithCustomReader,
	ignoredFieldRow,
	renamedFieldRow,
	supportedFieldRow,
	unenforceableFieldRow,
} from "./table.ts";
import { setSandboxNetwork, tightenSandboxMode } from "./tool-location.ts";

const sandboxMode = z.preprocess(
	(value) => (typeof value === "string" ? value.trim().replace(/^:/, "") : value),
	enumSchemaOf(["read-only", "workspace-write", "danger-full-access"], { workspace: "workspace-write" }),
);

/** The options of a Codex MCP server that pi's `mcp.json` spells differently or expresses as rules. */
const serverOptions = z.object({
	bearer_token_env_var: textFieldSchema.optional(),
	enabled_tools: stringListSchema.optional(),
	enabled: booleanSchema.optional(),
	tool_timeout_sec: positiveNumberSchema.optional(),
	disabled_tools: stringListSchema.default([]),
	default_tools_approval_mode: textFieldSchema.optional(),
	tools: z
		.record(z.string(), z.looseObject({ approval_mode: textFieldSchema.optional() }), "a map of tools")
		.default({}),
});

export const CODEX_FIELD_TABLE: DialectFieldTable = {
	title: "Codex",
	rows: [
		PI_FIELD_ROWS.name,
		PI_FIELD_ROWS.description,
		renamedFieldRow(PROMPT_FIELD_ROW, "developer_instructions instructions"),
		PI_FIELD_ROWS.model,
		renamedFieldRow(PI_FIELD_ROWS.thinking, "model_reasoning_effort"),
		supportedFieldRow(
			"sandbox_mode",
			"`read-only`: the tools that read, in `plan` mode. `workspace-write`: a sandbox, where one can start",
			sandboxMode,
			applySandbox,
		),
		fieldRowWithCustomReader(
			"default_permissions",
			"The same. A profile of your own counts as `read-only`",
			(draft, { value }) => applySandbox(draft, sandboxMode.safeParse(value).data ?? "read-only"),
		),
		fieldRowWithCustomReader(
			"approval_policy",
			"`untrusted` is `ask` mode. The others concern its sandbox",
			(draft, { key, value }) =>
				value === "untrusted" ? tightenPermissionMode(draft, "ask") : draft.ignored.push(key),
		),
		fieldRowWithCustomReader(
			"features",
			"`shell_tool` and `multi_agent` turn off commands and delegation",
			readFeatureFlags,
		),
		fieldRowWithCustomReader("tools", "The same", readFeatureFlags),
		fieldRowWithCustomReader(
			"agents",
			"`enabled = false`, or a `max_depth` below 2, turns off delegation",
			(draft, field) => {
				const fields = AgentFieldReader.within(field);
				if (
					fields.read("enabled", booleanSchema) === false ||
					(fields.read("max_depth", nonNegativeIntegerSchema) ?? 2) < 2
				)
					setDelegationAllowed(draft, false);
			},
		),
		supportedFieldRow("web_search", "`disabled` bans an extension's `web_search`", textFieldSchema, (draft, mode) => {
			if (/^(disabled|false)$/.test(mode)) draft.deniedTools.push("web_search");
		}),
		supportedFieldRow(
			"project_doc_max_bytes",
			"With `0`, no context files load",
			nonNegativeIntegerSchema,
			(draft, bytes) => {
				if (bytes === 0) draft.contextFiles = false;
			},
		),
		PI_FIELD_ROWS.hooks,
		fieldRowWithCustomReader(
			"mcp_servers",
			"MCP servers of its own, with their lists of tools and their approval modes",
			(draft, field) => {
				const servers = AgentFieldReader.within(field).unread();
				readMcpServersField(draft, { ...field, value: servers.map((one) => ({ [one.key]: readServer(draft, one) })) });
			},
			{ runsCommands: true },
		),
		unenforceableFieldRow(
			"shell_environment_policy",
			"If it hides variables, the shell is withheld",
			(draft) => draft.deniedTools.push(...SHELL_TOOLS),
			hidesVariables,
		),
		unenforceableFieldRow(
			"skills",
			"If it turns one off, no skill loads",
			(draft) => Object.assign(draft, { skills: [] }),
			(value) => JSON.stringify(value).includes(":false"),
		),
		unenforceableFieldRow("profile", "A profile may restrict anything, so it can only read", makeAgentReadOnly),
		fieldRowWithCustomReader(
			"sandbox_workspace_write",
			"`network_access` opens its sandbox's network",
			(draft, field) => {
				const fields = AgentFieldReader.within(field);
				if (fields.read("network_access", booleanSchema)) setSandboxNetwork(draft, true);
				draft.unhonoured.push(...fields.unread().map(({ key }) => `${field.key}.${key}`));
			},
		),
		ignoredFieldRow("permissions allow_login_shell approvals_reviewer auto_review", "They tune its sandbox"),
		ignoredFieldRow("nickname_candidates personality tui notice notify hide_* show_* file_opener", "Appearance"),
		ignoredFieldRow(
			"model_* review_model plan_mode_* service_tier compact_prompt include_* project_* tool_* *_base_url oss_provider",
			"pi decides on models, providers and context",
		),
		ignoredFieldRow(
			"apps* plugins marketplaces memories goals browser_use computer_use js_repl_* audio realtime orchestrator desktop",
			"pi has no such feature",
		),
		ignoredFieldRow(
			`profiles projects history log_dir sqlite_home otel analytics feedback windows ghost_snapshot mcp_* forced_* cli_*
			experimental_* background_* thread_* responses_* suppress_* check_* disable_paste_burst allow_symlinked_*`,
			"They set up Codex itself",
		),
	],
};

function applySandbox(draft: AgentDraft, mode: z.output<typeof sandboxMode>): void {
	if (mode === "workspace-write") tightenSandboxMode(draft, mode, true);
	if (mode !== "read-only") return;
	draft.tools = [...READ_TOOLS];
	// Plan mode also blocks any tool of the agent's MCP servers that may write.
	tightenPermissionMode(draft, "plan");
}

function readFeatureFlags(draft: AgentDraft, field: ParsedField): void {
	const switches = AgentFieldReader.within(field);
	if (switches.read("shell_tool", booleanSchema) === false) draft.deniedTools.push(...SHELL_TOOLS);
	if (switches.read(["multi_agent", "collab"], booleanSchema) === false) setDelegationAllowed(draft, false);
	draft.ignored.push(...switches.unread().map(({ key }) => `${field.key}.${key}`));
}

/** Whether a Codex `shell_environment_policy` hides any environment variable from commands. */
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

/** Converts a Codex MCP server to pi's `mcp.json` format, and adds its tool limits and approval rules to `draft`. */
function readServer(draft: AgentDraft, server: ParsedField): Record<string, unknown> {
	const fields = AgentFieldReader.within(server);
	const asWritten = (key: string): unknown => fields.find(key)?.value;
	const options = fields.parse(serverOptions);
	const { bearer_token_env_var: token, enabled_tools: only } = options;
	const headers = {
		...fields.read("http_headers", keyValueFieldSchema),
		...(token && { Authorization: `Bearer \${${token}}` }),
	};
	// Do not reorder the keys of `config`: a stored consent is a hash of this object's JSON.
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
	if (only) limitMcpServerTools(draft, server.key, only);
	const approvals = Object.entries({ "*": { approval_mode: options.default_tools_approval_mode }, ...options.tools })
		.filter(([, { approval_mode: mode }]) => mode !== undefined)
		.map(
			([tool, { approval_mode: mode }]): PermissionRule => ({
				tool: fullName(tool),
				effect: mode === "prompt" || mode === "writes" ? "ask" : "allow",
			}),
		);
	if (approvals.some(({ effect }) => effect === "ask")) draft.ruleSets.push(approvals);
	draft.unhonoured.push(...fields.unread().map(({ key }) => `mcp_servers.${server.key}.${key}`));
	return config;
}
