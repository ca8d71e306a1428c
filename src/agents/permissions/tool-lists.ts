/** `tools` and `disallowedTools`, in the names of any dialect. What cannot be honoured narrows, never widens. */
import type { Rule } from "../../domain/grant.ts";
import { CORE_TOOLS, EDIT_TOOLS, SHELL_TOOLS } from "../../domain/tool-kinds.ts";
import { matchesWildcard } from "../../util/text.ts";
import { FileError, isCopilots } from "../agent.ts";
import { type Field, isBlank, validate } from "../fields/fields.ts";
import { nearest } from "../fields/nearest.ts";
import { list, text } from "../fields/schemas.ts";
import { isPathLike, unquote } from "../fields/spelling.ts";
import { bringExtensions, type Draft, onlyThese } from "../reading/draft.ts";
import { isToolOfOtherExtension, translateForeignName } from "./foreign-tools.ts";
import { PI_TOOLS, toolsOfExtension, translateToolName } from "./tool-names.ts";
import { rulesOfBan, scopePatterns, splitScope } from "./tool-scopes.ts";

const WITHHELD = "this limit cannot be enforced, so the tool is withheld";

interface Item {
	written: string;
	tool: string;
	/** What stood in brackets after the name. */
	scope?: string;
}

export function readAllowedTools(draft: Draft, field: Field): void {
	const fail = (why: string): FileError => new FileError(field.line, why);
	if (isBlank(field.value))
		throw fail(`"${field.key}" is blank; list tools, write [] for none, or remove it for pi's defaults`);
	const written = splitNames(field);
	if (written.some((name) => /^(no|not|except|excluding|without)$/i.test(name)))
		throw fail(`"${field.key}" can only list tools; put those that it must not have in disallowedTools`);
	draft.reading.toolsLine = field.line;
	draft.tools = undefined;
	if (/^(all( tools)?|inherit)$/i.test(written.join(" "))) return;

	bringExtensions(draft, written.filter(isPathLike));
	// An `ext:` entry shuts out the tools of all other extensions, so `*` then stands for pi's own.
	const picksExtensions = written.some((name) => name.startsWith("ext:"));
	const names = written
		.filter((name) => !isPathLike(name) && !/^none$/i.test(name))
		.flatMap((name) =>
			picksExtensions && /^(\*|all)$/.test(name) ? CORE_TOOLS.filter((tool) => tool !== "powershell") : name,
		);
	if (names.includes("*")) {
		draft.isCoordinator ||= names.some((name) => translateToolName(name, draft.reading.known) === "subagent");
		return;
	}
	draft.tools = grant(draft, translate(draft, names, field.line, "allowed"));
	draft.isCoordinator ||= draft.tools.includes("subagent");
	// Copilot ignores the names that it lacks, and many of its agents name only a server.
	if (draft.tools.length === 0 && names.length > 0 && !isCopilots(draft.source) && draft.source.dialect !== "gemini")
		throw fail(`pi has none of its tools (${names.join(", ")}); list some of ${CORE_TOOLS.join(", ")}`);
}

function grant(draft: Draft, items: Item[]): string[] {
	return [...Map.groupBy(items, ({ tool }) => tool)].flatMap(([tool, own]) => {
		if (own.some(({ scope }) => scope === undefined)) return [tool];
		const patterns = own.flatMap(({ scope = "", written }) => {
			const enforceable = scopePatterns(tool, scope);
			if (!enforceable) draft.unhonoured.push(`${written}: ${WITHHELD}`);
			return enforceable ?? [];
		});
		if (patterns.length === 0) return [];
		draft.ruleSets.push(onlyThese(tool, patterns));
		return [tool];
	});
}

export function readDeniedTools(draft: Draft, field: Field): void {
	const bans: Rule[] = [];
	for (const { tool, scope, written } of translate(draft, splitNames(field), field.line, "denied")) {
		const rules = scope === undefined ? undefined : rulesOfBan(tool, scope);
		if (rules) bans.push(...rules);
		else draft.deniedTools.push(...(SHELL_TOOLS.includes(tool) ? SHELL_TOOLS : [tool]));
		if (!rules && scope !== undefined) draft.unhonoured.push(`${written}: ${WITHHELD}`);
	}
	if (bans.length > 0) draft.ruleSets.push(bans);
}

function translate(draft: Draft, names: string[], line: number, side: "allowed" | "denied"): Item[] {
	const { known, sheet } = draft.reading;
	const isForeign = (name: string): boolean => !translateToolName(name, known) && !!translateForeignName(name, known);
	// In what is written for pi, an unknown name is a slip. In what was written for another tool, it is one of that tool's.
	const isForPi =
		(sheet.isOverride || (draft.source.dialect === "pi" && !draft.source.bundle && !isCopilots(draft.source))) &&
		!names.some((name) => /[A-Z/]/.test(name) && isForeign(name));
	return names.flatMap((written): Item[] => {
		const { name, scope } = splitScope(written);
		if (/[()]/.test(name)) throw new FileError(line, `the brackets in "${written}" do not match`);
		const tools = toolsNamed(draft, name) ?? (isForPi ? [unknownToPi(draft, name, line, side)] : []);
		if (tools.length > 0) return tools.map((tool) => ({ written, tool, scope }));
		// This host may just not see the tool, so a ban on it still goes to the child.
		if (side === "denied") return [{ written, tool: name }];
		draft.droppedTools.push(written);
		return [];
	});
}

/** Undefined for a name that no dialect has. */
function toolsNamed({ source, reading: { known, sheet } }: Draft, name: string): string[] | undefined {
	if (name.startsWith("ext:")) return toolsOfExtension(name.slice("ext:".length), known);
	const foreign = translateForeignName(name, known);
	const isInCopilotsWords = isCopilots(source) && !sheet.isOverride;
	if (isInCopilotsWords && /^edit(\/\*)?$/i.test(name)) return [...EDIT_TOOLS];
	if (isInCopilotsWords && foreign?.length) return foreign;
	const own = translateToolName(name.replace(/^(read|edit|agent)\/\*$/, "$1"), known);
	return own ? [own] : (foreign ?? (isToolOfOtherExtension(name) ? [] : undefined));
}

/** Throws, unless the name is a wildcard that matches, or the child is better placed to check it. */
function unknownToPi(draft: Draft, name: string, line: number, side: "allowed" | "denied"): string {
	const { known } = draft.reading;
	const candidates = [...PI_TOOLS, ...known.names];
	if (name.includes("*") && candidates.some((other) => matchesWildcard(name, other))) return name;
	const meant = nearest(name, candidates, 2);
	// An extension that only this agent loads may have it.
	const mayBeBrought = draft.extensionPaths.length > 0 && (side === "allowed" || !meant);
	if (!mayBeBrought && (meant || known.complete)) {
		const advice = meant ? `did you mean "${meant}"?` : `pi's own are ${CORE_TOOLS.join(", ")}.`;
		const orCommand = side === "denied" ? ` A ban on a command is written Bash(${name}:*).` : "";
		throw new FileError(line, `there is no tool "${name}"; ${advice}${orCommand}`);
	}
	if (side === "allowed") draft.unverifiedTools.push(name);
	return name;
}

/** Splits at commas and spaces, except inside brackets as in `Bash(git log:*)`. */
function splitNames(field: Field): string[] {
	const written = Array.isArray(field.value) ? validate(field, list).join(",") : validate(field, text);
	const plain = written.replaceAll("（", "(").replaceAll("）", ")").replace(/\s+/g, " ").replaceAll(" (", "(");
	return (plain.match(/(?:\((?:[^()]|\([^()]*\))*\)|[^\s,，、;|])+/g) ?? []).map(unquote);
}
