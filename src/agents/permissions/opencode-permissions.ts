/** OpenCode's three ways to limit tools. All become one set of rules, of which the last match wins. */
import { z } from "zod";
import { EFFECTS, type Effect, OUTSIDE, type Rule } from "../../domain/grant.ts";
import type { KnownTools } from "../../domain/job.ts";
import { CORE_TOOLS, EDIT_TOOLS, MCP_RESOURCE_TOOLS, mcpPrefix, SHELL_TOOLS } from "../../domain/tool-kinds.ts";
import { isRecord, matchesWildcard } from "../../util/text.ts";
import { FileError } from "../agent.ts";
import { type Field, Fields, validate } from "../fields/fields.ts";
import { flag, oneOf, text } from "../fields/schemas.ts";
import type { Draft } from "../reading/draft.ts";
import { translateToolName } from "./tool-names.ts";

const OFFERED = [...CORE_TOOLS.filter((tool) => tool !== "powershell"), "subagent"];
/** OpenCode's own tools and switches, for which pi has nothing. */
const ABSENT =
	/^(webfetch|websearch|codesearch|todo(read|write)|skill|lsp|question|doom_loop|plan_(enter|exit)|patch|apply_patch)$/i;

const effectWord: z.ZodType<Effect> = oneOf(EFFECTS, { true: "allow", false: "deny" });
const listedRule = z.object({ action: text.optional(), effect: effectWord.optional(), resource: text.optional() });

export function readToolSwitches(draft: Draft, field: Field): void {
	for (const tool of Fields.within(field).rest()) {
		const isOn = validate(tool, flag);
		// A tool that is switched off by name stays off, whatever a broader rule of the same file allows after it.
		addRule(draft, tool.key, isOn ? "allow" : "deny", "*", isOn || tool.key.includes("*") ? "rules" : "last");
	}
}

export function readPermissions(draft: Draft, field: Field): void {
	if (Array.isArray(field.value)) {
		for (const item of field.value) {
			const { action, effect, resource } = Fields.within(field, item).parse(listedRule);
			if (!action || !effect)
				throw new FileError(field.line, `each of "${field.key}" needs an "action" and an "effect"`);
			addRule(draft, action, effect, resource);
		}
	} else if (isRecord(field.value)) {
		for (const tool of Fields.within(field).rest()) {
			const resources = isRecord(tool.value) ? Fields.within(tool).rest() : [{ ...tool, key: "*" }];
			for (const { key, ...rest } of resources)
				addRule(draft, tool.key, validate({ ...rest, key: key === "*" ? tool.key : key }, effectWord), key);
		}
	} else {
		addRule(draft, "*", validate(field, effectWord));
	}
}

function addRule(draft: Draft, key: string, effect: Effect, resource = "*", place: "rules" | "last" = "rules"): void {
	const { known, sheet, permissions } = draft.reading;
	const ofSheet = permissions.get(sheet) ?? { rules: [], last: [] };
	permissions.set(sheet, ofSheet);
	const tools = toolsNamed(key, known);
	if (tools.length === 0 && effect !== "deny" && !sheet.isShared) draft.droppedTools.push(key);
	if (tools.includes("subagent") && effect !== "deny" && !sheet.isShared) draft.isCoordinator = true;
	// With no tool to load a skill, a limit on skills holds only if none is listed.
	if (key === "skill" && effect !== "allow") draft.skills = [];
	ofSheet[place].push(...tools.flatMap((tool) => ruleOn(tool, effect, resource) ?? []));
}

function ruleOn(tool: string, effect: Effect, resource: string): Rule | undefined {
	if (/^(\*+|\*\*\/\*+)$/.test(resource)) return { tool, effect };
	if (SHELL_TOOLS.includes(tool) || tool === "subagent")
		return { tool, effect, pattern: effect === "allow" ? resource : resource.replaceAll("?", "*") };
	// In OpenCode's paths, `*` matches slashes too.
	if (tool === OUTSIDE || CORE_TOOLS.includes(tool)) return { tool, effect, pattern: resource.replace(/\*+/g, "**") };
	// Other tools have no argument to match a pattern against, so the limit holds for all their calls.
	return effect === "allow" ? undefined : { tool, effect };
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

/** Makes one set of the rules, and removes each tool whose every call it would deny. */
export function settlePermissions(draft: Draft): void {
	const rules = [...draft.reading.permissions.values()].flatMap((ofSheet) => [...ofSheet.rules, ...ofSheet.last]);
	const isAlwaysDenied = (tool: string): boolean => {
		const own = rules.filter((rule) => matchesWildcard(rule.tool, tool));
		const last = own.findLastIndex((rule) => rule.pattern === undefined);
		return own[last]?.effect === "deny" && own.slice(last).every((rule) => rule.effect === "deny");
	};
	const outside = rules.findLast((rule) => rule.tool === OUTSIDE && rule.pattern === undefined);
	if (outside?.effect === "deny" && !isAlwaysDenied("bash")) {
		rules.push(...SHELL_TOOLS.map((tool): Rule => ({ tool, effect: "deny" })));
		draft.unhonoured.push("external_directory: commands cannot be kept inside a directory, so bash is withheld");
	}

	const named = rules.map((rule) => rule.tool).filter((tool) => tool !== "*" && tool !== OUTSIDE);
	const candidates = [...new Set([...OFFERED, ...named])];
	if (rules.findLast((rule) => rule.tool === "*" && !rule.pattern)?.effect === "deny") {
		draft.tools ??= candidates.filter((tool) => tool !== "powershell" && !isAlwaysDenied(tool));
	}
	// A wildcard stays a rule, since a later one may allow some of what it covers.
	draft.deniedTools.push(...candidates.filter((tool) => !tool.includes("*") && isAlwaysDenied(tool)));
	if (isAlwaysDenied("read")) draft.deniedTools.push(...MCP_RESOURCE_TOOLS);
	// Calls are allowed by default, so "allow" rules before the first limit have no effect.
	const firstLimit = rules.findIndex((rule) => rule.effect !== "allow");
	if (firstLimit !== -1) draft.ruleSets.push(rules.slice(firstLimit));
}
