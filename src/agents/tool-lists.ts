/** `tools` and `disallowedTools`, as pi and Claude Code write them. What cannot be honoured narrows, never widens. */
import type { Rule } from "../domain/grant.ts";
import { CORE_TOOLS, EDIT_TOOLS, SHELL_TOOLS } from "../domain/tool-kinds.ts";
import { matchesWildcard } from "../util/text.ts";
import { type Agent, FileError, type KnownTools } from "./agent.ts";
import { type Field, type Fields, isBlank, validate } from "./fields.ts";
import { nearest } from "./nearest.ts";
import { list, text } from "./schemas.ts";
import { unquote } from "./spelling.ts";
import { PI_TOOLS, translateToolName } from "./tool-names.ts";

interface Item {
	written: string;
	tool: string;
	/** What stood in brackets after the name. */
	scope?: string;
}

export function readToolLists(agent: Agent, fields: Fields, known: KnownTools): void {
	const allowed = fields.find("tools", "tool", "allowedTools");
	if (allowed) readAllowed(agent, allowed, known);
	const denied = fields.filled("disallowedTools", "excludeTools", "deniedTools", "blockedTools");
	if (denied) for (const item of translate(agent, denied, known, "denied")) deny(agent, item);
}

function readAllowed(agent: Agent, field: Field, known: KnownTools): void {
	if (isBlank(field.value)) {
		throw new FileError(
			field.line,
			`"${field.key}" is blank; list tools, write [] for none, or remove it for pi's defaults`,
		);
	}
	const names = splitNames(field);
	if (names.some((name) => /^(no|not|except|excluding|without)$/i.test(name))) {
		throw new FileError(
			field.line,
			`"${field.key}" can only list tools; put those that it must not have in disallowedTools`,
		);
	}
	if (names.includes("*") || /^(all( tools)?|inherit)$/i.test(names.join(" "))) return;
	agent.tools = [];
	if (names.every((name) => /^none$/i.test(name))) return;

	const items = translate(agent, field, known, "allowed");
	const unscoped = new Set(items.filter((item) => item.scope === undefined).map((item) => item.tool));
	const tools = new Set<string>();
	for (const { tool, scope, written } of items) {
		const patterns = scope === undefined || unscoped.has(tool) ? [] : scopePatterns(tool, scope);
		if (!patterns) {
			agent.unhonoured.push(`${written}: this limit cannot be enforced, so the tool is withheld`);
			continue;
		}
		if (patterns.length > 0 && !tools.has(tool)) agent.rules.push({ tool, effect: "deny" });
		agent.rules.push(...patterns.map((pattern): Rule => ({ tool, pattern, effect: "allow" })));
		tools.add(tool);
	}
	if (tools.size === 0) {
		throw new FileError(
			field.line,
			`pi has none of its tools (${names.join(", ")}); list some of ${CORE_TOOLS.join(", ")}`,
		);
	}
	agent.tools = [...tools];
}

function deny(agent: Agent, { tool, scope, written }: Item): void {
	const patterns = scope === undefined ? undefined : scopePatterns(tool, scope);
	// A ban also covers the tools that could do the same: PowerShell for bash, write for edit, and grep for read.
	const tools = SHELL_TOOLS.includes(tool) ? [...SHELL_TOOLS] : [tool];
	if (patterns && tool === "edit") tools.push("write");
	if (patterns && tool === "read") tools.push("grep");
	if (patterns) {
		agent.rules.push(
			...tools.flatMap((name) => patterns.map((pattern): Rule => ({ tool: name, pattern, effect: "deny" }))),
		);
		return;
	}
	if (scope !== undefined) agent.unhonoured.push(`${written}: this limit cannot be enforced, so the tool is withheld`);
	agent.deniedTools.push(...tools);
}

function translate(agent: Agent, field: Field, known: KnownTools, side: "allowed" | "denied"): Item[] {
	return splitNames(field).flatMap((written): Item[] => {
		const [, name = written, inside] = /^([^(]+?)\s*\((.*)\)$/s.exec(written) ?? [];
		if (/[()]/.test(name)) throw new FileError(field.line, `the brackets in "${written}" do not match`);
		const scope = inside?.trim() === "*" ? undefined : inside?.trim();
		const tool = translateToolName(name, known);
		if (tool) return [{ written, tool, scope }];
		if (agent.source.dialect !== "pi") {
			// This host may just not see the tool, so a ban on it still goes to the child.
			if (side === "denied") return [{ written, tool: name }];
			agent.droppedTools.push(written);
			return [];
		}
		const candidates = [...PI_TOOLS, ...known.names];
		if (name.includes("*") && candidates.some((other) => matchesWildcard(name, other)))
			return [{ written, tool: name, scope }];
		const meant = nearest(name, candidates, 2);
		if (known.complete || meant) {
			const advice = meant ? `did you mean "${meant}"?` : `pi's own are ${CORE_TOOLS.join(", ")}`;
			throw new FileError(field.line, `there is no tool "${name}"; ${advice}`);
		}
		if (side === "allowed") agent.unverifiedTools.push(name);
		return [{ written, tool: name, scope }];
	});
}

/** Splits at commas and spaces, except inside brackets as in `Bash(git log:*)`. */
function splitNames(field: Field): string[] {
	const written = Array.isArray(field.value) ? validate(field, list).join(",") : validate(field, text);
	const plain = written.replaceAll("（", "(").replaceAll("）", ")").replace(/\s+/g, " ").replaceAll(" (", "(");
	return (plain.match(/(?:\((?:[^()]|\([^()]*\))*\)|[^\s,，、;|])+/g) ?? []).map(unquote);
}

/** Undefined where a limit on this tool cannot be enforced. */
function scopePatterns(tool: string, scope: string): string[] | undefined {
	if (scope === "") return undefined;
	if (tool === "subagent") return scope.split(/\s*[,，]\s*/);
	if (SHELL_TOOLS.includes(tool)) {
		// A comma separates commands only after a wildcard, as in `Bash(git:*, npm:*)`.
		return scope.split(/(?<=\*)\s*,\s*/).map((command) => command.replace(/:\*$/, " *"));
	}
	if (tool !== "read" && !EDIT_TOOLS.includes(tool)) return undefined;
	// Claude Code's paths: `//x` is absolute, `/x` and `./x` start at the project, and a bare name is at any depth.
	const path = scope.startsWith("//") ? scope.slice(1) : scope.replace(/^\.?\//, "");
	const pattern = scope.replace(/\/$/, "").includes("/") ? path : `**/${path}`;
	return [pattern.replace(/\/$/, "/**")];
}
