/** OpenCode's agents. Its three ways to limit tools all become rules, of which the last match wins. */
import { type Effect, OUTSIDE, type Rule } from "../../domain/grant.ts";
import { CORE_TOOLS, EDIT_TOOLS, mcpPrefix, SEARCH_TOOLS, SHELL_TOOLS } from "../../domain/tool-kinds.ts";
import { isRecord, matchesWildcard } from "../../util/text.ts";
import { type Agent, FileError, type KnownTools } from "../agent.ts";
import { asBoolean, asChoice, asCount, asText, type Field, Fields } from "../fields.ts";
import { readToolLists } from "../tool-lists.ts";
import { translateToolName } from "../tool-names.ts";
import { readModel } from "./markdown.ts";

const OFFERED = [...CORE_TOOLS.filter((tool) => tool !== "powershell"), "subagent"];
/** OpenCode's own tools and switches, for which pi has nothing. */
const ABSENT = /^(webfetch|websearch|codesearch|todo(read|write)|skill|lsp|question|doom_loop|patch|apply_patch)$/i;

export function readOpenCodeAgent(agent: Agent, fields: Fields, known: KnownTools): void {
	readModel(agent, fields, ["reasoningEffort", "thinking"]);
	agent.maxTurns = fields.read(["steps", "maxSteps"], asCount);
	const add = (key: string, effect: Effect, resource = "*"): void => addRule(agent, known, key, effect, resource);

	const tools = fields.find("tools");
	if (tools && !isRecord(tools.value)) readToolLists(agent, fields, known);
	const switches = tools && isRecord(tools.value) ? Fields.within(tools).rest() : [];
	const bans = switches.filter((field) => !asBoolean(field) && !field.key.includes("*"));
	for (const field of switches) add(field.key, asBoolean(field) ? "allow" : "deny");
	for (const key of ["permission", "permissions"]) fields.read(key, (field) => readPermissions(field, add));
	// A tool that is switched off by name stays off, whatever a broader rule allows after it.
	for (const field of bans) add(field.key, "deny");
	settleTools(agent);
}

function readPermissions(field: Field, add: (key: string, effect: Effect, resource?: string) => void): void {
	if (Array.isArray(field.value)) {
		for (const item of field.value) {
			const rule = Fields.within(field, item);
			const [action, effect] = [rule.read("action", asText), rule.read("effect", asEffect)];
			if (!action || !effect)
				throw new FileError(field.line, `each of "${field.key}" needs an "action" and an "effect"`);
			add(action, effect, rule.read("resource", asText));
		}
	} else if (isRecord(field.value)) {
		for (const tool of Fields.within(field).rest()) {
			if (!isRecord(tool.value)) add(tool.key, asEffect(tool));
			else for (const resource of Fields.within(tool).rest()) add(tool.key, asEffect(resource), resource.key);
		}
	} else {
		add("*", asEffect(field));
	}
}

function asEffect(field: Field): Effect {
	return asChoice(field, { allow: "allow", ask: "ask", deny: "deny", true: "allow", false: "deny" } as const);
}

function addRule(agent: Agent, known: KnownTools, key: string, effect: Effect, resource: string): void {
	const tools = toolsNamed(key, known);
	if (tools.length === 0 && effect !== "deny") agent.droppedTools.push(key);
	const isTotal = /^(\*+|\*\*\/\*+)$/.test(resource);
	// A file that may not be read may not be searched.
	if (tools.includes("read") && effect !== "allow" && !isTotal) tools.push("grep");
	for (const tool of tools) {
		if (isTotal) agent.rules.push({ tool, effect });
		else if (SHELL_TOOLS.includes(tool) || tool === "subagent")
			agent.rules.push({ tool, effect, pattern: effect === "allow" ? resource : resource.replaceAll("?", "*") });
		// In OpenCode's paths, `*` matches slashes too.
		else if (tool === OUTSIDE || CORE_TOOLS.includes(tool))
			agent.rules.push({ tool, effect, pattern: resource.replace(/\*+/g, "**") });
		// No part of such a tool's input is known to be the resource, so a limit on some calls holds for all.
		else if (effect !== "allow") agent.rules.push({ tool, effect });
	}
}

function toolsNamed(key: string, known: KnownTools): string[] {
	if (key === "*") return ["*"];
	if (key === "external_directory") return [OUTSIDE];
	const tool = translateToolName(key, known);
	if (tool === "edit") return [...EDIT_TOOLS];
	if (tool === "bash") return [...SHELL_TOOLS];
	if (tool) return [tool];
	if (ABSENT.test(key)) return [];
	// OpenCode calls an MCP tool `server_tool`, and any underscore may be the one between the two.
	const name = key.replaceAll("-", "_");
	const splits = [...name.matchAll(/_/g)].map(({ index }) => mcpPrefix(name.slice(0, index)) + name.slice(index + 1));
	return [key, ...(name.endsWith("*") ? [`mcp__${name}`] : []), ...splits];
}

/** Takes away each tool that no call could pass the rules with. */
function settleTools(agent: Agent): void {
	const isShut = (tool: string): boolean => {
		const rules = agent.rules.filter((rule) => matchesWildcard(rule.tool, tool));
		const last = rules.findLastIndex((rule) => rule.pattern === undefined);
		return rules[last]?.effect === "deny" && rules.slice(last).every((rule) => rule.effect === "deny");
	};
	const outside = agent.rules.findLast((rule) => rule.tool === OUTSIDE && rule.pattern === undefined);
	if (outside?.effect === "deny" && !isShut("bash")) {
		agent.rules.push(...SHELL_TOOLS.map((tool): Rule => ({ tool, effect: "deny" })));
		agent.unhonoured.push("external_directory: commands cannot be kept inside a directory, so bash is withheld");
	}

	const named = agent.rules.map((rule) => rule.tool).filter((tool) => tool !== "*" && tool !== OUTSIDE);
	const candidates = [...new Set([...OFFERED, ...named])];
	if (agent.rules.findLast((rule) => rule.tool === "*" && !rule.pattern)?.effect === "deny") {
		agent.tools ??= candidates.filter((tool) => tool !== "powershell" && !isShut(tool));
	}
	// A wildcard stays a rule, since a later one may allow some of what it covers.
	agent.deniedTools.push(...candidates.filter((tool) => !tool.includes("*") && isShut(tool)));
	agent.extraTools = agent.tools ? [] : SEARCH_TOOLS.filter((tool) => !isShut(tool));
	agent.canDelegate = agent.tools?.includes("subagent") ?? true;
	// An "allow" before any limit says nothing.
	const firstLimit = agent.rules.findIndex((rule) => rule.effect !== "allow");
	agent.rules = firstLimit === -1 ? [] : agent.rules.slice(firstLimit);
}
