/**
 * Reads OpenCode's three ways to limit tools: the `tools` map, the `permission` map and the `permissions` list. All
 * three become one rule set, in which the last matching rule decides.
 */
import { z } from "zod";
import { ANY_TOOL_OUTSIDE_CWD, type PermissionRule, RULE_EFFECTS, type RuleEffect } from "../../domain/grant.ts";
import type { KnownTools } from "../../domain/job.ts";
import { CORE_TOOLS, EDIT_TOOLS, MCP_RESOURCE_TOOLS, mcpToolPrefix, SHELL_TOOLS } from "../../domain/tool-kinds.ts";
import { bansWebToolCategory, GENERIC_WEB_TOOLS } from "../../domain/web-tools.ts";
import { isRecord, matchesWildcard } from "../../util/text.ts";
import { AgentFileError } from "../agent.ts";
import { AgentFieldReader, type ParsedField, validateField } from "../fields/fields.ts";
import { booleanSchema, enumSchemaOf, textFieldSchema } from "../fields/schemas.ts";
import type { AgentDraft } from "../reading/draft.ts";
import { translateToolName } from "./tool-names.ts";

const CANDIDATE_TOOLS = [...CORE_TOOLS.filter((tool) => tool !== "powershell"), "subagent"];
/** Matches the OpenCode tools and permission keys that have no equivalent in pi. */
const WITHOUT_PI_EQUIVALENT =
	/^(webfetch|websearch|codesearch|todo(read|write)|skill|lsp|question|doom_loop|plan_(enter|exit)|patch|apply_patch)$/i;

const effectSchema: z.ZodType<RuleEffect> = enumSchemaOf(RULE_EFFECTS, { true: "allow", false: "deny" });
const listedRuleSchema = z.object({
	action: textFieldSchema.optional(),
	effect: effectSchema.optional(),
	resource: textFieldSchema.optional(),
});

export function readOpenCodeToolSwitches(draft: AgentDraft, field: ParsedField): void {
	for (const tool of AgentFieldReader.within(field).unread()) {
		const isOn = validateField(tool, booleanSchema);
		// A tool that is switched off by its exact name stays off, even if a later, broader rule in the file allows it.
		addRule(draft, tool.key, isOn ? "allow" : "deny", "*", isOn || tool.key.includes("*") ? "rules" : "last");
	}
}

export function readOpenCodePermissions(draft: AgentDraft, field: ParsedField): void {
	if (Array.isArray(field.value)) {
		for (const item of field.value) {
			const { action, effect, resource } = AgentFieldReader.within(field, item).parse(listedRuleSchema);
			if (!action || !effect)
				throw new AgentFileError(field.line, `each of "${field.key}" needs an "action" and an "effect"`);
			addRule(draft, action, effect, resource);
		}
	} else if (isRecord(field.value)) {
		for (const tool of AgentFieldReader.within(field).unread()) {
			const resources = isRecord(tool.value) ? AgentFieldReader.within(tool).unread() : [{ ...tool, key: "*" }];
			for (const { key, ...rest } of resources)
				addRule(draft, tool.key, validateField({ ...rest, key: key === "*" ? tool.key : key }, effectSchema), key);
		}
	} else {
		addRule(draft, "*", validateField(field, effectSchema));
	}
}

function addRule(
	draft: AgentDraft,
	key: string,
	effect: RuleEffect,
	resource = "*",
	group: "rules" | "last" = "rules",
): void {
	const { known, origin, permissions } = draft.reading;
	const ofOrigin = permissions.get(origin) ?? { rules: [], last: [] };
	permissions.set(origin, ofOrigin);
	const tools = toolsNamed(key, known);
	if (tools.length === 0 && effect !== "deny" && !origin.isShared) draft.droppedTools.push(key);
	if (tools.includes("subagent") && effect !== "deny" && !origin.isShared) draft.isCoordinator = true;
	// pi has no skill tool whose calls could be checked, so a limit on skills is enforced by loading no skills.
	if (key === "skill" && effect !== "allow") draft.skills = [];
	// A limit on `webfetch` or `websearch` holds even if pi has no tool of that name, since it covers web tools of other
	// names too. An `allow` for the missing tool is kept only to lift an earlier limit.
	const earlier = [...permissions.values()].flatMap(({ rules }) => rules.map(({ tool }) => tool));
	const webTools = GENERIC_WEB_TOOLS.filter(
		(tool) => bansWebToolCategory(key, tool) && (effect !== "allow" || earlier.includes(tool)),
	);
	ofOrigin[group].push(
		...(tools.length > 0 ? tools : webTools).flatMap((tool) => toRule(tool, effect, resource) ?? []),
	);
}

function toRule(tool: string, effect: RuleEffect, resource: string): PermissionRule | undefined {
	if (/^(\*+|\*\*\/\*+)$/.test(resource)) return { tool, effect };
	if (SHELL_TOOLS.includes(tool) || tool === "subagent")
		return { tool, effect, pattern: effect === "allow" ? resource : resource.replaceAll("?", "*") };
	// In OpenCode's path patterns `*` also matches slashes, so it becomes the glob `**`.
	if (tool === ANY_TOOL_OUTSIDE_CWD || CORE_TOOLS.includes(tool))
		return { tool, effect, pattern: resource.replace(/\*+/g, "**") };
	// The remaining tools have no argument to match a pattern against, so a `deny` or `ask` applies to all their calls.
	return effect === "allow" ? undefined : { tool, effect };
}

function toolsNamed(key: string, known: KnownTools): string[] {
	if (key === "*") return ["*"];
	if (key === "external_directory") return [ANY_TOOL_OUTSIDE_CWD];
	const tool = translateToolName(key, known);
	if (tool === "edit") return [...EDIT_TOOLS];
	if (tool === "bash") return [...SHELL_TOOLS];
	if (tool) return [tool];
	if (WITHOUT_PI_EQUIVALENT.test(key)) return [];
	// OpenCode names an MCP tool `<server>_<tool>`. Any underscore could be the separator, so every split is returned.
	const name = key.replaceAll("-", "_");
	const splits = [...name.matchAll(/_/g)].map(
		({ index }) => mcpToolPrefix(name.slice(0, index)) + name.slice(index + 1),
	);
	return [key, ...(name.endsWith("*") ? [`mcp__${name}`] : []), ...splits];
}

/** Joins the OpenCode-style rules from all files into one rule set, and removes each tool that they always deny. */
export function finalizeOpenCodePermissions(draft: AgentDraft): void {
	const rules = [...draft.reading.permissions.values()].flatMap((ofOrigin) => [...ofOrigin.rules, ...ofOrigin.last]);
	const isAlwaysDenied = (tool: string): boolean => {
		const own = rules.filter((rule) => matchesWildcard(rule.tool, tool));
		const last = own.findLastIndex((rule) => rule.pattern === undefined);
		return own[last]?.effect === "deny" && own.slice(last).every((rule) => rule.effect === "deny");
	};
	const outside = rules.findLast((rule) => rule.tool === ANY_TOOL_OUTSIDE_CWD && rule.pattern === undefined);
	if (outside?.effect === "deny" && !isAlwaysDenied("bash")) {
		rules.push(...SHELL_TOOLS.map((tool): PermissionRule => ({ tool, effect: "deny" })));
		draft.unhonoured.push("external_directory: commands cannot be kept inside a directory, so bash is withheld");
	}

	const named = rules.map((rule) => rule.tool).filter((tool) => tool !== "*" && tool !== ANY_TOOL_OUTSIDE_CWD);
	const candidates = [...new Set([...CANDIDATE_TOOLS, ...named])];
	if (rules.findLast((rule) => rule.tool === "*" && !rule.pattern)?.effect === "deny") {
		draft.tools ??= candidates.filter((tool) => tool !== "powershell" && !isAlwaysDenied(tool));
	}
	// A denied wildcard stays a rule instead of a denied tool, because a later rule may allow some tools it matches.
	draft.deniedTools.push(...candidates.filter((tool) => !tool.includes("*") && isAlwaysDenied(tool)));
	if (isAlwaysDenied("read")) draft.deniedTools.push(...MCP_RESOURCE_TOOLS);
	// Tool calls are allowed by default, so `allow` rules before the first `deny` or `ask` rule can be dropped.
	const firstLimit = rules.findIndex((rule) => rule.effect !== "allow");
	if (firstLimit !== -1) draft.ruleSets.push(rules.slice(firstLimit));
}
