/** The fields of pi's dialect, which are a superset of Claude Code's. */
import { parseBoolean } from "../../util/text.ts";
import { type Agent, FileError, type KnownTools } from "../agent.ts";
import {
	asAmount,
	asBoolean,
	asChoice,
	asCount,
	asList,
	asText,
	asThinking,
	type Field,
	type Fields,
} from "../fields.ts";
import { readHooks } from "../hooks.ts";
import { readMcpServers } from "../mcp-servers.ts";
import { readToolLists } from "../tool-lists.ts";

export function readMarkdownAgent(agent: Agent, fields: Fields, known: KnownTools): void {
	readToolLists(agent, fields, known);
	readModel(agent, fields, ["thinking", "effort"]);
	agent.canDelegate = fields.read("canDelegate", asBoolean) ?? agent.tools?.includes("subagent") ?? true;
	agent.skills = fields.read("skills", asList);
	agent.contextFiles = fields.read("contextFiles", asContextFiles) ?? true;
	if (fields.read("omitClaudeMd", asBoolean)) agent.contextFiles = false;
	agent.background = fields.read("background", asBoolean) ?? false;
	agent.worktree =
		fields.read("isolation", (field) => asChoice(field, { worktree: true, none: false, false: false })) ?? false;
	agent.keepProcesses = fields.read("keepProcesses", asBoolean) ?? false;
	agent.maxTurns = fields.read("maxTurns", asCount);
	agent.maxCostUsd = fields.read("maxCostUsd", asAmount);
	agent.permissionMode = fields.read("permissionMode", (field) => asPermissionMode(agent, field)) ?? "default";
	if (fields.read("readOnly", asBoolean)) agent.permissionMode = "plan";
	agent.check = fields.read("check", asText);
	agent.memory = fields.read("memory", (field) =>
		asChoice(field, {
			user: "user",
			project: "project",
			local: "project",
			true: "project",
			none: undefined,
			false: undefined,
		} as const),
	);
	fields.read("hooks", (field) => readHooks(agent, field));
	fields.read("mcpServers", (field) => readMcpServers(agent, field));
}

export function readModel(agent: Agent, fields: Fields, thinkingKeys: string[]): void {
	agent.models = fields.read("model", asList) ?? [];
	try {
		agent.thinking = fields.read(thinkingKeys, asThinking);
	} catch (error) {
		// Other tools have levels of their own, and a file written for them is not wrong to use one.
		if (agent.source.dialect === "pi" || !(error instanceof FileError)) throw error;
		agent.unhonoured.push(error.message);
	}
}

function asContextFiles(field: Field): boolean | string[] {
	return (Array.isArray(field.value) ? undefined : parseBoolean(asText(field))) ?? asList(field);
}

function asPermissionMode(agent: Agent, field: Field): Agent["permissionMode"] {
	if (asText(field) === "auto") {
		agent.unhonoured.push("permissionMode: pi has nothing to judge calls for auto, so it runs as acceptEdits");
		return "acceptEdits";
	}
	return asChoice(field, {
		default: "default",
		bypassPermissions: "default",
		manual: "default",
		plan: "plan",
		ask: "ask",
		acceptEdits: "acceptEdits",
		dontAsk: "dontAsk",
	} as const);
}
