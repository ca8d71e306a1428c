/** GitHub Copilot's custom agents, as github.com, its CLI and VS Code document them. */
import { z } from "zod";
import { isRecord } from "../../util/text.ts";
import { withholdGuardedTools } from "../fields/hooks.ts";
import { flag, flagOrList, oneOf } from "../fields/schemas.ts";
import { limitDelegation } from "../reading/draft.ts";
import { OWN } from "./pi.ts";
import { harmless, honoured, renamed, type Table, unenforceable } from "./table.ts";

export const COPILOT: Table = {
	title: "GitHub Copilot",
	rows: [
		renamed(OWN.name, "name", "A second name. The first is the file's"),
		OWN.description,
		OWN.tools,
		OWN.model,
		{ ...renamed(OWN.model, "models"), isLenient: true },
		honoured(
			"model-policy",
			"With `required`, it runs on no other model",
			oneOf(["preferred", "required"]),
			(draft, policy) => {
				draft.insistsOnModel = policy === "required";
			},
		),
		{ ...renamed(OWN.thinking, "reasoning-effort"), isLenient: true },
		honoured(
			"agents",
			"The only agents that it may call",
			// A map under this key is some other tool's description of a team.
			z.preprocess((value) => (isRecord(value) ? true : value), flagOrList),
			(draft, agents) => agents === true || limitDelegation(draft, agents || []),
		),
		honoured(
			"disable-model-invocation",
			"Only you, and an agent that names it, can start it",
			flag,
			(draft, isDisabled) => {
				draft.isForPersonOnly ||= isDisabled;
			},
			{ reset: (draft) => delete draft.isForPersonOnly },
		),
		honoured("infer", "`false` means the same", flag, (draft, infers) => {
			draft.isForPersonOnly ||= !infers;
		}),
		renamed(OWN.mcpServers, "mcp-servers", "MCP servers of its own, within its `tools` and theirs"),
		OWN.skills,
		honoured("include-custom-instructions", "With `false`, no context files load", flag, (draft, includes) => {
			if (!includes) draft.contextFiles = false;
		}),
		{
			...renamed(
				OWN.hooks,
				"hooks",
				"They expect other input, so none runs, and the tools that they guard are withheld",
			),
			treatment: "unenforceable",
			read: withholdGuardedTools,
		},
		unenforceable(
			"github",
			"The tools of GitHub's MCP server are withheld",
			(draft) => draft.deniedTools.push("mcp__github__*", "mcp__github_mcp_server__*"),
			isRecord,
		),
		harmless("user-invocable argument-hint handoffs", "They shape the editor's chat"),
		harmless("target metadata advancedOptions sidekick", "No effect on what it may do"),
		harmless("strict-tools-list deferred-tool-loading", "A list of tools is always strict"),
	],
};
