/** The fields of pi's dialect, which are a superset of Claude Code's. */
import { z } from "zod";
import { parseBoolean } from "../../util/text.ts";
import { type Agent, FileError, type KnownTools } from "../agent.ts";
import type { Fields } from "../fields.ts";
import { readHooks } from "../hooks.ts";
import { readMcpServers } from "../mcp-servers.ts";
import { amount, count, flag, list, oneOf, text, thinkingLevel } from "../schemas.ts";
import { readToolLists } from "../tool-lists.ts";

const runOptions = z.object({
	canDelegate: flag.optional(),
	skills: list.optional(),
	contextFiles: z
		.union([text.transform(parseBoolean).pipe(z.boolean()), list], "true, false or a list of file names")
		.default(true),
	omitClaudeMd: flag.default(false),
	background: flag.default(false),
	isolation: oneOf(["worktree", "none"], { false: "none" }).default("none"),
	keepProcesses: flag.default(false),
	maxTurns: count.optional(),
	maxCostUsd: amount.optional(),
	permissionMode: oneOf(["default", "plan", "ask", "acceptEdits", "dontAsk", "auto"], {
		bypassPermissions: "default",
		manual: "default",
	}).default("default"),
	readOnly: flag.default(false),
	check: text.optional(),
	memory: oneOf(["user", "project", "none"], { local: "project", true: "project", false: "none" }).default("none"),
});

export function readMarkdownAgent(agent: Agent, fields: Fields, known: KnownTools): void {
	readToolLists(agent, fields, known);
	readModel(agent, fields, ["thinking", "effort"]);

	const options = fields.parse(runOptions);
	agent.canDelegate = options.canDelegate ?? agent.tools?.includes("subagent") ?? true;
	agent.skills = options.skills;
	agent.contextFiles = options.omitClaudeMd ? false : options.contextFiles;
	agent.background = options.background;
	agent.worktree = options.isolation === "worktree";
	agent.keepProcesses = options.keepProcesses;
	agent.maxTurns = options.maxTurns;
	agent.maxCostUsd = options.maxCostUsd;
	agent.check = options.check;
	agent.memory = options.memory === "none" ? undefined : options.memory;
	if (options.permissionMode === "auto")
		agent.unhonoured.push("permissionMode: pi has nothing to judge calls for auto, so it runs as acceptEdits");
	agent.permissionMode = options.permissionMode === "auto" ? "acceptEdits" : options.permissionMode;
	if (options.readOnly) agent.permissionMode = "plan";

	const hooks = fields.filled("hooks");
	if (hooks) readHooks(agent, hooks);
	const servers = fields.filled("mcpServers");
	if (servers) readMcpServers(agent, servers);
}

export function readModel(agent: Agent, fields: Fields, thinkingKeys: string[]): void {
	agent.models = fields.read("model", list) ?? [];
	try {
		agent.thinking = fields.read(thinkingKeys, thinkingLevel);
	} catch (error) {
		// Other programs have thinking levels that pi lacks, so only a pi file is broken by an unknown one.
		if (agent.source.dialect === "pi" || !(error instanceof FileError)) throw error;
		agent.unhonoured.push(error.message);
	}
}
