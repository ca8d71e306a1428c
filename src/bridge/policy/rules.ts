/** Judges one call by an agent's rules, of which the last that matches decides. */
import { relative } from "node:path";
import { type Effect, OUTSIDE, type Rule } from "../../protocol.ts";
import { isInside, realPath, resolveToolPath, resolveUserPath } from "../../shared/paths.ts";
import { escapeRegExp, matchesWildcard, nameKey } from "../../shared/text.ts";
import { EDIT_TOOLS, READ_TOOLS, SHELL_TOOLS } from "../../shared/tool-kinds.ts";

const METACHARACTER = /[;&|<>(){}$`\\\n\r]/;

export function strictest(effects: Effect[]): Effect {
	return effects.includes("deny") ? "deny" : effects.includes("ask") ? "ask" : "allow";
}

export function judgeByRules(rules: Rule[], tool: string, input: Record<string, unknown>, cwd: string): Effect {
	const own = rules.filter((rule) => matchesWildcard(rule.tool, tool));
	const outside = rules.filter((rule) => rule.tool === OUTSIDE);
	if (SHELL_TOOLS.includes(tool)) {
		// Any command may reach outside the directory.
		return strictest([judgeCommand(own, String(input.command ?? "").trim()), decide(outside, () => false)]);
	}
	if (tool === "subagent") {
		const agent = input.agent ?? (input.sessionId || input.fork ? "" : "general-purpose");
		return decide(own, (pattern) => matchesWildcard(nameKey(pattern), nameKey(String(agent))));
	}
	if (!READ_TOOLS.includes(tool) && !EDIT_TOOLS.includes(tool)) return decide(own, () => false);

	// A link must not lead around a rule, so both where the path seems to go and where it goes are judged.
	const written = resolveToolPath(String(input.path ?? "."), cwd);
	const views = [
		{ path: written, base: cwd },
		{ path: realPath(written), base: realPath(cwd) },
	];
	return strictest(
		views.flatMap(({ path, base }) => {
			const matches = (pattern: string, effect: Effect): boolean => matchesPath(pattern, path, base, effect);
			return [decide(own, matches), isInside(path, base) ? "allow" : decide(outside, matches)];
		}),
	);
}

function decide(rules: Rule[], matches: (pattern: string, effect: Effect) => boolean): Effect {
	return rules.findLast(({ pattern, effect }) => pattern === undefined || matches(pattern, effect))?.effect ?? "allow";
}

/** This is no shell parser. A command that may be more than it seems passes on no prefix, and is searched for bans. */
function judgeCommand(rules: Rule[], command: string): Effect {
	const judgeSimple = (text: string): Effect =>
		decide(rules, (pattern) => matchesCommand(pattern, text.replace(/[ \t]+/g, " ")));
	const unquoted = command.replace(/["'\\]/g, "");
	if (!METACHARACTER.test(command)) {
		const bare = unquoted.replace(/^(\w+=\S*\s+)+/, "");
		// Quotes and variables in front can hide a banned command, but cannot earn a permission.
		const banned = decide(
			rules.filter((rule) => rule.pattern),
			(pattern) => matchesCommand(pattern, bare),
		);
		return strictest([judgeSimple(command), banned]);
	}
	if (decide(rules, (pattern) => pattern === command) === "allow" && rules.some((rule) => rule.pattern === command))
		return "allow";

	const whole = decide(rules, (pattern, effect) => effect !== "allow" && matchesCommand(pattern, command));
	const parts = unquoted.split(METACHARACTER).flatMap((part) => {
		const words = part.trim().split(/\s+/).filter(Boolean);
		// A keyword or a wrapper may stand before the command, as in `then sudo x` or `xargs -0 rm x`.
		return words.slice(0, 8).map((_, index) => words.slice(index).join(" "));
	});
	return strictest([whole, ...parts.map(judgeSimple)]);
}

/** `git *` matches `git` alone too, and never `gitk`. */
function matchesCommand(pattern: string, command: string): boolean {
	return (
		matchesWildcard(pattern, command) || (pattern.endsWith(" *") && matchesWildcard(pattern.slice(0, -2), command))
	);
}

function matchesPath(pattern: string, path: string, cwd: string, effect: Effect): boolean {
	const slashes = (text: string): string => text.replaceAll("\\", "/");
	const isAbsolute = /^([~/]|\$HOME|[a-z]:)/i.test(pattern);
	// A relative pattern grants nothing outside the directory, though `**/x` would match `../x`.
	if (!isAbsolute && effect === "allow" && !isInside(path, cwd)) return false;
	const full = isAbsolute
		? slashes(resolveUserPath(pattern.replace(/^\$HOME/, "~"), cwd))
		: pattern.replace(/^\.\//, "");
	const wildcards: Record<string, string> = {
		"**/": "(?:.*/)?",
		"/**": "(?:/.*)?",
		"**": ".*",
		"*": "[^/]*",
		"?": "[^/]",
	};
	const source = full.replace(/\*\*\/|\/\*\*$|\*\*|[*?]|./gs, (token) => wildcards[token] ?? escapeRegExp(token));
	// A ban covers what is under a directory, and holds on a file system that ignores case.
	const expression = effect === "allow" ? new RegExp(`^${source}$`, "s") : new RegExp(`^${source}(?:/.*)?$`, "is");
	return expression.test(slashes(isAbsolute ? path : relative(cwd, path)));
}
