/**
 * Recognizes web tools by name. pi has none of its own, and each extension names them differently, so a limit on Claude
 * Code's `WebFetch` or `WebSearch` has to cover every tool of that kind.
 */
import { isMcpTool } from "./tool-kinds.ts";

/** For each kind of web tool, a pattern for the names of its tools, in lower case and without separators. */
const WEB_TOOL_NAMES: Record<string, RegExp> = {
	WebFetch:
		/web(fetch|read|image|extract)|fetch(content|url|page|web)|readurl|^(fetch|(firecrawl)?(scrape|crawl)|getsearchcontent|sourcecheck)$/,
	WebSearch: /websearch|searchweb|^(code|brave|exa|tavily|google|perplexity|firecrawl)search$|^sourcecheck$/,
};

/** The names to which a ban on a whole kind of web tool is translated, whether or not an extension has such a tool. */
export const GENERIC_WEB_TOOLS: readonly string[] = ["web_fetch", "web_search"];

const withoutSeparators = (name: string): string => name.toLowerCase().replace(/[_-]/g, "");

/**
 * The kinds of web tool that a tool belongs to, by Claude Code's names. An MCP tool belongs to none, because people ban
 * `WebSearch` in order to have an agent use their MCP server's search instead.
 */
export const webToolCategoriesOf = (tool: string): string[] =>
	isMcpTool(tool)
		? []
		: Object.keys(WEB_TOOL_NAMES).filter((kind) => WEB_TOOL_NAMES[kind]?.test(withoutSeparators(tool)));

/** Whether `ban` names a kind of web tool, as `WebFetch` and `web_fetch` do, and `tool` is of that kind. */
export const bansWebToolCategory = (ban: string, tool: string): boolean =>
	webToolCategoriesOf(tool).some((kind) => withoutSeparators(kind) === withoutSeparators(ban));
