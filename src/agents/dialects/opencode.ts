/** OpenCode's agents. Its three ways to limit tools all become rules, of which the last match wins. */
import { z } from "zod";
import { type Effect, OUTSIDE, type Rule } from "../../domain/grant.ts";
import { CORE_TOOLS, EDIT_TOOLS, mcpPrefix, SEARCH_TOOLS, SHELL_TOOLS } from "../../domain/tool-kinds.ts";
import { isRecord, matchesWildcard } from "../../util/text.ts";
import { type Agent, FileError, type KnownTools } from "../agent.ts";
import { type Field, Fields, validate } from "../fields.ts";
import { count, flag, oneOf, text } from "../schemas.ts";
import { readToolLists } from "../tool-lists.ts";
import { translateToolName } from "../tool-names.ts";
import { readModel } from "./markdown.ts";

const OFFERED = [...CORE_TOOLS.filter((tool) => tool !== "powershell"), "subagent"];
/** OpenCode's own tools and switches, for which pi has nothing. */
const ABSENT = /^(webfetch|websearch|codesearch|todo(read|write)|skill|lsp|question|doom_loop|patch|apply_patch)$/i;

const effectWord: z.ZodType<Effect> = oneOf(["allow", "ask", "deny"], { true: "allow", false: "deny" });
const listedRule = z.object({ action: text.optional(), effect: effectWord.optional(), resource: text.optional() });

export function readOpenCodeAgent(agent: Agent, fields: Fields, known: KnownTools): void {
	readModel(agent, fields, ["reasoningEffort", "thinking"]);
	agent.maxTurns = fields.read(["steps", "maxSteps"], count);
	const add = (key: string, effect: Effect, resource = "*"): void => addRule(agent, known, key, effect, resource);

	const tools = fields.find("tools");
	if (tools && !isRecord(tools.value)) readToolLists(agent, fields, known);
	const switches = tools && isRecord(tools.value) ? Fields.within(tools).rest() : [];
	const bans = switches.filter((field) => !validate(field, flag) && !field.key.includes("*"));
	for (const field of switches) add(field.key, validate(field, flag) ? "allow" : "deny");
	for (const key of ["permission", "permissions"]) {
		const permissions = fields.filled(key);
		if (permissions) readPermissions(permissions, add);
	}
	// A tool that is switched off by name stays off, whatever a broader rule allows after it.
	for (const field of bans) add(field.key, "deny");
	removeDeniedTools(agent);
}

function readPermissions(field: Field, add: (key: string, effect: Effect, resource?: string) => void): void {
	if (Array.isArray(field.value)) {
		for (const item of field.value) {
			const { action, effect, resource } = Fields.within(field, item).parse(listedRule);
			if (!action || !effect)
				throw new FileError(field.line, `each of "${field.key}" needs an "action" and an "effect"`);
			add(action, effect, resource);
		}
	} else if (isRecord(field.value)) {
		for (const tool of Fields.within(field).rest()) {
			if (!isRecord(tool.value)) add(tool.key, validate(tool, effectWord));
			else
				for (const resource of Fields.within(tool).rest()) add(tool.key, validate(resource, effectWord), resource.key);
		}
	} else {
		add("*", validate(field, effectWord));
	}
}

function addRule(agent: Agent, known: KnownTools, key: string, effect: Effect, resource: string): void {
	const tools = toolsNamed(key, known);
	if (tools.length === 0 && effect !== "deny") agent.droppedTools.push(key);
	const isTotal = /^(\*+|\*\*\/\*+)$/.test(resource);
	// A limit on read covers grep too, which would show the same content.
	if (tools.includes("read") && effect !== "allow" && !isTotal) tools.push("grep");
	for (const tool of tools) {
		if (isTotal) agent.rules.push({ tool, effect });
		else if (SHELL_TOOLS.includes(tool) || tool === "subagent")
			agent.rules.push({ tool, effect, pattern: effect === "allow" ? resource : resource.replaceAll("?", "*") });
		// In OpenCode's paths, `*` matches slashes too.
		else if (tool === OUTSIDE || CORE_TOOLS.includes(tool))
			agent.rules.push({ tool, effect, pattern: resource.replace(/\*+/g, "**") });
		// Other tools have no argument to match a pattern against, so the limit holds for all their calls.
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

/** Removes each tool whose every call the rules would deny. */
function removeDeniedTools(agent: Agent): void {
	const isAlwaysDenied = (tool: string): boolean => {
		const rules = agent.rules.filter((rule) => matchesWildcard(rule.tool, tool));
		const last = rules.findLastIndex((rule) => rule.pattern === undefined);
		return rules[last]?.effect === "deny" && rules.slice(last).every((rule) => rule.effect === "deny");
	};
	const outside = agent.rules.findLast((rule) => rule.tool === OUTSIDE && rule.pattern === undefined);
	if (outside?.effect === "deny" && !isAlwaysDenied("bash")) {
		agent.rules.push(...SHELL_TOOLS.map((tool): Rule => ({ tool, effect: "deny" })));
		agent.unhonoured.push("external_directory: commands cannot be kept inside a directory, so bash is withheld");
	}

	const named = agent.rules.map((rule) => rule.tool).filter((tool) => tool !== "*" && tool !== OUTSIDE);
	const candidates = [...new Set([...OFFERED, ...named])];
	if (agent.rules.findLast((rule) => rule.tool === "*" && !rule.pattern)?.effect === "deny") {
		agent.tools ??= candidates.filter((tool) => tool !== "powershell" && !isAlwaysDenied(tool));
	}
	// A wildcard stays a rule, since a later one may allow some of what it covers.
	agent.deniedTools.push(...candidates.filter((tool) => !tool.includes("*") && isAlwaysDenied(tool)));
	agent.extraTools = agent.tools ? [] : SEARCH_TOOLS.filter((tool) => !isAlwaysDenied(tool));
	agent.canDelegate = agent.tools?.includes("subagent") ?? true;
	// Calls are allowed by default, so "allow" rules before the first limit have no effect.
	const firstLimit = agent.rules.findIndex((rule) => rule.effect !== "allow");
	agent.rules = firstLimit === -1 ? [] : agent.rules.slice(firstLimit);
}
