/** Whether a name, a wildcard or a hook's matcher means a tool, also one whose name pi has shortened. */
import { createHash } from "node:crypto";
import { matchesWildcard } from "../util/text.ts";
import { CLAUDE_NAMES, isMcpTool } from "./tool-kinds.ts";

/** pi cuts an MCP tool's name that is longer than this, or that clashes, and appends a hash of its real spelling. */
const LONGEST_NAME = 64;
const HASHED_NAME = /^(mcp__.+)_([0-9a-f]{8})$/;
const LONGEST_STEM = LONGEST_NAME - "_12345678".length;
/** Each underscore doubles the spellings that are tried. */
const MOST_UNDERSCORES = 14;

export const allowsTool = (pattern: string, tool: string): boolean => namesTool(pattern, tool) === true;
/** A ban holds where it cannot be told whether it is meant. */
export const bansTool = (pattern: string, tool: string): boolean => namesTool(pattern, tool) !== false;

/** A wildcard that pi's `--tools` matches with whatever it makes of the name. */
export function patternForPi(pattern: string): string {
	const [start = ""] = pattern.split("*");
	return isMcpTool(pattern) && start.length > LONGEST_STEM ? `${start.slice(0, LONGEST_STEM)}*` : pattern;
}

/** The names and patterns that both lists allow. No list allows all. */
export function commonTools(first: string[] | undefined, second: string[] | undefined): string[] | undefined {
	if (!first || !second) return first ?? second;
	const covered = (names: string[], patterns: string[]): string[] =>
		names.filter((name) => patterns.some((pattern) => allowsTool(pattern, name)));
	return [...new Set([...covered(first, second), ...covered(second, first)])];
}

/** A hook's matcher is empty or `*` for all, a list such as `Edit|Write`, or a regular expression. */
export function matcherAccepts(matcher: string, name: string): boolean {
	if (matcher === "" || matcher === "*") return true;
	const names = [name, ...(CLAUDE_NAMES[name] ?? [])];
	// pi writes the hyphens in the name of an MCP tool as underscores.
	const source = matcher.replace(/mcp__[\w-]+/g, (tool) => tool.replaceAll("-", "_"));
	const isList = /^[\w|,\s-]+$/.test(source);
	const pattern = new RegExp(isList ? `^(?:${source.replace(/\s*[|,]\s*/g, "|")})$` : source, "i");
	if (names.some((candidate) => pattern.test(candidate))) return true;
	const mcpNames = HASHED_NAME.test(name) ? (source.match(/mcp__\w*/g) ?? []) : [];
	return mcpNames.some((start) => bansTool(isList ? start : `${start}*`, name));
}

/** Undefined where the part of the name that would decide is cut off. */
function namesTool(pattern: string, tool: string): boolean | undefined {
	if (matchesWildcard(pattern, tool)) return true;
	const [, stem, hash] = HASHED_NAME.exec(tool) ?? [];
	if (stem === undefined) return false;
	if (tool.length < LONGEST_NAME) return matchesWildcard(pattern, stem);

	const [start = "", ...afterWildcards] = pattern.split("*");
	if (afterWildcards.length === 0) return pattern.startsWith(stem) && hasSpellingWithHash(pattern, hash);
	if (!start.startsWith(stem) && !stem.startsWith(start)) return false;
	return pattern === `${start}*` && start.endsWith("__") ? true : undefined;
}

/** An underscore in pi's name may be a hyphen in the server's name, and a hyphen, a dot or a slash in the tool's. */
function hasSpellingWithHash(name: string, hash: string | undefined): boolean | undefined {
	const [, server = "", tool = ""] = /^mcp__(.+?)__(.+)$/.exec(name) ?? [];
	if ((server + tool).split("_").length > MOST_UNDERSCORES) return undefined;
	const spellings = (text: string, other: string): string[] =>
		text
			.split("_")
			.reduce<string[]>(
				(starts, part, index) =>
					index === 0 ? [part] : starts.flatMap((start) => [`${start}_${part}`, start + other + part]),
				[],
			);
	const tools = new Set(["-", ".", "/"].flatMap((other) => spellings(tool, other)));
	return spellings(server, "-").some((one) =>
		[...tools].some((other) => createHash("sha256").update(`${one}\0${other}`).digest("hex").slice(0, 8) === hash),
	);
}
