/**
 * Matches tool names against names, wildcard patterns and hook matchers, including MCP tool names that pi shortened.
 */
import { createHash } from "node:crypto";
import { matchesWildcard } from "../util/text.ts";
import { CLAUDE_TOOL_NAMES, isMcpTool } from "./tool-kinds.ts";
import { bansWebToolCategory, webToolCategoriesOf } from "./web-tools.ts";

/**
 * pi truncates an MCP tool name that is longer than this. To a truncated name, or one that collides with another, pi
 * appends a hash of the original server and tool names.
 */
const LONGEST_NAME = 64;
const HASHED_NAME = /^(mcp__.+)_([0-9a-f]{8})$/;
const LONGEST_STEM = LONGEST_NAME - "_12345678".length;
/** Bounds the search for the original spelling of a hashed name, since each underscore doubles the candidates. */
const MOST_UNDERSCORES = 14;

/**
 * Whether an allow-list pattern certainly matches a tool. If pi's truncation leaves a doubt, the tool is not allowed.
 */
export const patternAllowsTool = (pattern: string, tool: string): boolean => matchesToolName(pattern, tool) === true;
/** Whether a deny-list pattern may match a tool. If pi's truncation of the name leaves a doubt, the tool is banned. */
export const patternBansTool = (pattern: string, tool: string): boolean =>
	matchesToolName(pattern, tool) !== false || bansWebToolCategory(pattern, tool);

/**
 * Shortens a long MCP tool pattern for pi's `--tools` flag, so that it still matches after pi truncates the tool's
 * name.
 */
export function toPiToolPattern(pattern: string): string {
	const [start = ""] = pattern.split("*");
	return isMcpTool(pattern) && start.length > LONGEST_STEM ? `${start.slice(0, LONGEST_STEM)}*` : pattern;
}

/** The tool names and patterns that both allow lists permit. An undefined list permits every tool. */
export function intersectToolLists(first: string[] | undefined, second: string[] | undefined): string[] | undefined {
	if (!first || !second) return first ?? second;
	const covered = (names: string[], patterns: string[]): string[] =>
		names.filter((name) => patterns.some((pattern) => patternAllowsTool(pattern, name)));
	return [...new Set([...covered(first, second), ...covered(second, first)])];
}

/**
 * Whether a hook's matcher accepts a tool or agent name. A matcher is empty or `*` to accept everything, a list such as
 * `Edit|Write`, or a regular expression.
 */
export function hookMatcherAccepts(matcher: string, name: string): boolean {
	if (matcher === "" || matcher === "*") return true;
	const names = [name, ...(CLAUDE_TOOL_NAMES[name] ?? []), ...webToolCategoriesOf(name)];
	// pi replaces the hyphens in an MCP tool's name with underscores, so the matcher has to do the same.
	const source = matcher.replace(/mcp__[\w-]+/g, (tool) => tool.replaceAll("-", "_"));
	const isList = /^[\w|,\s-]+$/.test(source);
	const pattern = new RegExp(isList ? `^(?:${source.replace(/\s*[|,]\s*/g, "|")})$` : source, "i");
	if (names.some((candidate) => pattern.test(candidate))) return true;
	const mcpNames = HASHED_NAME.test(name) ? (source.match(/mcp__\w*/g) ?? []) : [];
	return mcpNames.some((start) => patternBansTool(isList ? start : `${start}*`, name));
}

/** Whether a pattern matches a tool's name. Returns undefined if pi has truncated the part that would decide. */
function matchesToolName(pattern: string, tool: string): boolean | undefined {
	if (matchesWildcard(pattern, tool)) return true;
	const [, stem, hash] = HASHED_NAME.exec(tool) ?? [];
	if (stem === undefined) return false;
	if (tool.length < LONGEST_NAME) return matchesWildcard(pattern, stem);

	const [start = "", ...afterWildcards] = pattern.split("*");
	if (afterWildcards.length === 0) return pattern.startsWith(stem) && hasSpellingWithHash(pattern, hash);
	if (!start.startsWith(stem) && !stem.startsWith(start)) return false;
	return pattern === `${start}*` && start.endsWith("__") ? true : undefined;
}

/**
 * Whether some original spelling of an MCP tool's name has this hash. Each underscore in pi's name may stand for a
 * hyphen in the server's name, or a hyphen, dot or slash in the tool's name. Returns undefined if there are too many
 * spellings to try.
 */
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
