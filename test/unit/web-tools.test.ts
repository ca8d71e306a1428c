// A limit on web fetches or searches covers the tools of pi's extensions, whatever they are called.
import { expect, test } from "vitest";
import { hookMatcherAccepts, patternBansTool } from "../../src/domain/tool-patterns.ts";
import { agent, judge } from "../support/agent-files.ts";

const FETCHES = ["web_fetch", "webfetch", "fetch_content", "fetch_url", "batch_web_fetch", "get_search_content"];
const SEARCHES = ["web_search", "ollama_web_search", "code_search"];
const ALL = [...FETCHES, ...SEARCHES, "git_fetch", "tool_search", "read", "mcp__exa__web_search_exa"];

test.each([
	["claude", "disallowedTools: WebFetch", FETCHES],
	["claude", "disallowedTools: WebFetch(domain:example.com)", FETCHES],
	["claude", "disallowedTools: WebSearch", SEARCHES],
	["pi", "disallowedTools: web_fetch", FETCHES],
	["pi", "disallowedTools: fetch", FETCHES],
	["pi", "disallowedTools: web", [...FETCHES, ...SEARCHES]],
	["pi", "disallowedTools: fetch_content", ["fetch_content"]],
	["opencode", "permission: { webfetch: deny }", FETCHES],
	["opencode", "tools: { websearch: false }", SEARCHES],
	["opencode", "permission: { webfetch: allow }", []],
])("in a %s file, `%s` bans the tools of its kind", (dialect, fields, banned) => {
	const { deniedTools } = agent(fields, dialect);
	expect(ALL.filter((tool) => deniedTools.some((ban) => patternBansTool(ban, tool)))).toEqual(banned);
});

test("a rule that asks, and a hook's matcher, cover the tools of their kind", () => {
	const asking = agent("permission: { webfetch: ask }", "opencode");
	expect(ALL.filter((tool) => judge(asking, tool, {}) === "ask")).toEqual(FETCHES);
	expect(ALL.filter((tool) => hookMatcherAccepts("WebFetch", tool))).toEqual(FETCHES);
});
