/** The table of fields in GitHub Copilot's custom agents, as documented for github.com, the Copilot CLI and VS Code. */
import { z } from "zod";
import { isRecord } from "../../util/text.ts";
import { denyToolsGuardedByHooks } from "../fields/hooks.ts";
import { booleanOrListSchema, booleanSchema, enumSchemaOf } from "../fields/schemas.ts";
import { limitDelegationTo } from "../reading/draft.ts";
import { PI_FIELD_ROWS } from "./pi.ts";
import {
	type DialectFieldTable,
	ignoredFieldRow,
	renamedFieldRow,
	supportedFieldRow,
	unenforceableFieldRow,
} from "./table.ts";

export const COPILOT_FIELD_TABLE: DialectFieldTable = {
	title: "GitHub Copilot",
	rows: [
		renamedFieldRow(PI_FIELD_ROWS.name, "name", "A second name. The first is the file's"),
		PI_FIELD_ROWS.description,
		PI_FIELD_ROWS.tools,
		PI_FIELD_ROWS.model,
		{ ...renamedFieldRow(PI_FIELD_ROWS.model, "models"), isLenient: true },
		supportedFieldRow(
			"model-policy",
			"With `required`, it runs on no other model",
			enumSchemaOf(["preferred", "required"]),
			(draft, policy) => {
				draft.insistsOnModel = policy === "required";
			},
		),
		{ ...renamedFieldRow(PI_FIELD_ROWS.thinking, "reasoning-effort"), isLenient: true },
		supportedFieldRow(
			"agents",
			"The only agents that it may call",
			// A map under `agents` is another tool's description of a team, so it does not limit delegation.
			z.preprocess((value) => (isRecord(value) ? true : value), booleanOrListSchema),
			(draft, agents) => agents === true || limitDelegationTo(draft, agents || []),
		),
		supportedFieldRow(
			"disable-model-invocation",
			"Only you, and an agent that names it, can start it",
			booleanSchema,
			(draft, isDisabled) => {
				draft.isForPersonOnly ||= isDisabled;
			},
			{ reset: (draft) => delete draft.isForPersonOnly },
		),
		supportedFieldRow("infer", "`false` means the same", booleanSchema, (draft, infers) => {
			draft.isForPersonOnly ||= !infers;
		}),
		renamedFieldRow(PI_FIELD_ROWS.mcpServers, "mcp-servers", "MCP servers of its own, within its `tools` and theirs"),
		PI_FIELD_ROWS.skills,
		supportedFieldRow(
			"include-custom-instructions",
			"With `false`, no context files load",
			booleanSchema,
			(draft, includes) => {
				if (!includes) draft.contextFiles = false;
			},
		),
		{
			...renamedFieldRow(
				PI_FIELD_ROWS.hooks,
				"hooks",
				"They expect other input, so none runs, and the tools that they guard are withheld",
			),
			treatment: "unenforceable",
			read: denyToolsGuardedByHooks,
		},
		unenforceableFieldRow(
			"github",
			"The tools of GitHub's MCP server are withheld",
			(draft) => draft.deniedTools.push("mcp__github__*", "mcp__github_mcp_server__*"),
			isRecord,
		),
		ignoredFieldRow("user-invocable argument-hint handoffs", "They shape the editor's chat"),
		ignoredFieldRow("target metadata advancedOptions sidekick", "No effect on what it may do"),
		ignoredFieldRow("strict-tools-list deferred-tool-loading", "A list of tools is always strict"),
	],
};
