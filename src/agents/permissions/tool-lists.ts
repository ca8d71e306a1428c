/**
 * Reads the `tools` and `disallowedTools` fields, whose tool names may come from any dialect. A limit that pi cannot
 * enforce removes the tool, so that the agent never gets more than its file grants.
 */
import type { PermissionRule } from "../../domain/grant.ts";
import { CORE_TOOLS, EDIT_TOOLS, SHELL_TOOLS } from "../../domain/tool-kinds.ts";
import { GENERIC_WEB_TOOLS } from "../../domain/web-tools.ts";
import { matchesWildcard } from "../../util/text.ts";
import { AgentFileError, isCopilotAgentFile } from "../agent.ts";
import { isBlankValue, type ParsedField, validateField } from "../fields/fields.ts";
import { findClosestSpelling } from "../fields/nearest.ts";
import { stringListSchema, textFieldSchema } from "../fields/schemas.ts";
import { isExtensionPath, unquote } from "../fields/spelling.ts";
import { type AgentDraft, addExtensionPaths, rulesAllowingOnly } from "../reading/draft.ts";
import { isToolOfOtherExtension, translateForeignToolName } from "./foreign-tools.ts";
import { PI_TOOL_NAMES, toolsOfExtension, translateToolName } from "./tool-names.ts";
import { patternsOfToolScope, rulesOfScopedToolBan, splitToolScope } from "./tool-scopes.ts";

const WITHHELD = "this limit cannot be enforced, so the tool is withheld";

interface ListedTool {
	written: string;
	tool: string;
	/** The text in parentheses after the tool's name, such as `git log:*` in `Bash(git log:*)`. */
	scope?: string;
}

export function readAllowedTools(draft: AgentDraft, field: ParsedField): void {
	const fail = (why: string): AgentFileError => new AgentFileError(field.line, why);
	if (isBlankValue(field.value))
		throw fail(`"${field.key}" is blank; list tools, write [] for none, or remove it for pi's defaults`);
	const written = splitNames(field);
	if (written.some((name) => /^(no|not|except|excluding|without)$/i.test(name)))
		throw fail(`"${field.key}" can only list tools; put those that it must not have in disallowedTools`);
	draft.reading.toolsLine = field.line;
	draft.tools = undefined;
	if (/^(all( tools)?|inherit)$/i.test(written.join(" "))) return;

	addExtensionPaths(draft, written.filter(isExtensionPath));
	// An `ext:<name>` item excludes the tools of all other extensions, so beside one `*` means only pi's core tools.
	const picksExtensions = written.some((name) => name.startsWith("ext:"));
	const names = written
		.filter((name) => !isExtensionPath(name) && !/^none$/i.test(name))
		.flatMap((name) =>
			picksExtensions && /^(\*|all)$/.test(name) ? CORE_TOOLS.filter((tool) => tool !== "powershell") : name,
		);
	if (names.includes("*")) {
		draft.isCoordinator ||= names.some((name) => translateToolName(name, draft.reading.known) === "subagent");
		return;
	}
	draft.tools = grantListedTools(draft, translateToolList(draft, names, field.line, "allowed"));
	draft.isCoordinator ||= draft.tools.includes("subagent");
	// A list with no usable tool is an error, except for Copilot and Gemini CLI agents. Copilot ignores tool names that
	// it does not know, and many of its agents list only an MCP server.
	if (
		draft.tools.length === 0 &&
		names.length > 0 &&
		!isCopilotAgentFile(draft.source) &&
		draft.source.dialect !== "gemini"
	)
		throw fail(`pi has none of its tools (${names.join(", ")}); list some of ${CORE_TOOLS.join(", ")}`);
}

/** Returns the names of the listed tools. A tool listed only with scopes gets rules that allow just those scopes. */
function grantListedTools(draft: AgentDraft, items: ListedTool[]): string[] {
	return [...Map.groupBy(items, ({ tool }) => tool)].flatMap(([tool, own]) => {
		if (own.some(({ scope }) => scope === undefined)) return [tool];
		const patterns = own.flatMap(({ scope = "", written }) => {
			const enforceable = patternsOfToolScope(tool, scope);
			if (!enforceable) draft.unhonoured.push(`${written}: ${WITHHELD}`);
			return enforceable ?? [];
		});
		if (patterns.length === 0) return [];
		draft.ruleSets.push(rulesAllowingOnly(tool, patterns));
		return [tool];
	});
}

export function readDeniedTools(draft: AgentDraft, field: ParsedField): void {
	const bans: PermissionRule[] = [];
	for (const { tool, scope, written } of translateToolList(draft, splitNames(field), field.line, "denied")) {
		const rules = scope === undefined ? undefined : rulesOfScopedToolBan(tool, scope);
		if (rules) bans.push(...rules);
		else draft.deniedTools.push(...(SHELL_TOOLS.includes(tool) ? SHELL_TOOLS : [tool]));
		if (!rules && scope !== undefined) draft.unhonoured.push(`${written}: ${WITHHELD}`);
	}
	if (bans.length > 0) draft.ruleSets.push(bans);
}

function translateToolList(
	draft: AgentDraft,
	names: string[],
	line: number,
	listKind: "allowed" | "denied",
): ListedTool[] {
	const { known, origin } = draft.reading;
	const isForeign = (name: string): boolean =>
		!translateToolName(name, known) && !!translateForeignToolName(name, known);
	// In a list written for pi, an unknown tool name is a typo. In a list written for another product, an unknown name is
	// assumed to be one of that product's tools.
	const isForPi =
		(origin.isOverride ||
			(draft.source.dialect === "pi" && !draft.source.bundle && !isCopilotAgentFile(draft.source))) &&
		!names.some((name) => /[A-Z/]/.test(name) && isForeign(name));
	return names.flatMap((written): ListedTool[] => {
		const { name, scope } = splitToolScope(written);
		if (/[()]/.test(name)) throw new AgentFileError(line, `the brackets in "${written}" do not match`);
		const tools = toolsNamed(draft, name, listKind) ?? (isForPi ? [checkUnknownTool(draft, name, line, listKind)] : []);
		if (tools.length > 0) return tools.map((tool) => ({ written, tool, scope }));
		// The tool may exist although this host cannot see it, so a denied name is still passed to the child.
		if (listKind === "denied") return [{ written, tool: name }];
		draft.droppedTools.push(written);
		return [];
	});
}

/** Translates one listed tool name to pi tool names. Returns undefined for a name that no dialect knows. */
function toolsNamed(
	{ source, reading }: AgentDraft,
	name: string,
	listKind: "allowed" | "denied",
): string[] | undefined {
	const { origin } = reading;
	// A ban on `web_fetch` or `web_search` covers the web tools of other names too, so it holds even if pi lacks the two.
	const known = {
		...reading.known,
		names: [...reading.known.names, ...(listKind === "denied" ? GENERIC_WEB_TOOLS : [])],
	};
	if (name.startsWith("ext:")) return toolsOfExtension(name.slice("ext:".length), known);
	const foreign = translateForeignToolName(name, known);
	const usesCopilotNames = isCopilotAgentFile(source) && !origin.isOverride;
	if (usesCopilotNames && /^edit(\/\*)?$/i.test(name)) return [...EDIT_TOOLS];
	if (usesCopilotNames && foreign?.length) return foreign;
	const own = translateToolName(name.replace(/^(read|edit|agent)\/\*$/, "$1"), known);
	return own ? [own] : (foreign ?? (isToolOfOtherExtension(name) ? [] : undefined));
}

/**
 * Handles an unknown tool name in a list written for pi. Returns the name if it is a wildcard that matches a tool, or
 * if the tool may exist in the child without the host seeing it. Throws otherwise.
 */
function checkUnknownTool(draft: AgentDraft, name: string, line: number, listKind: "allowed" | "denied"): string {
	const { known } = draft.reading;
	const candidates = [...PI_TOOL_NAMES, ...known.names];
	if (name.includes("*") && candidates.some((other) => matchesWildcard(name, other))) return name;
	const meant = findClosestSpelling(name, candidates, 2);
	// The unknown tool may belong to an extension that only this agent loads.
	const mayBeFromOwnExtension = draft.extensionPaths.length > 0 && (listKind === "allowed" || !meant);
	if (!mayBeFromOwnExtension && (meant || known.complete)) {
		const advice = meant ? `did you mean "${meant}"?` : `pi's own are ${CORE_TOOLS.join(", ")}.`;
		const orCommand = listKind === "denied" ? ` A ban on a command is written Bash(${name}:*).` : "";
		throw new AgentFileError(line, `there is no tool "${name}"; ${advice}${orCommand}`);
	}
	if (listKind === "allowed") draft.unverifiedTools.push(name);
	return name;
}

/** Splits a list of tool names at commas and spaces, except inside parentheses as in `Bash(git log:*)`. */
function splitNames(field: ParsedField): string[] {
	const written = Array.isArray(field.value)
		? validateField(field, stringListSchema).join(",")
		: validateField(field, textFieldSchema);
	const plain = written.replaceAll("（", "(").replaceAll("）", ")").replace(/\s+/g, " ").replaceAll(" (", "(");
	return (plain.match(/(?:\((?:[^()]|\([^()]*\))*\)|[^\s,，、;|])+/g) ?? []).map(unquote);
}
