/** Judges one call by an agent's rules, of which the last that matches decides. */
import { relative } from "node:path";
import { type Effect, OUTSIDE, type Rule } from "../../domain/grant.ts";
import { EDIT_TOOLS, READ_TOOLS, SHELL_TOOLS } from "../../domain/tool-kinds.ts";
import { isInside, realPath, resolveToolPath, resolveUserPath } from "../../util/paths.ts";
import { escapeRegExp, matchesWildcard, nameKey } from "../../util/text.ts";

const WRAPPER =
	/^(\w+=.*|!|(.*\/)?(if|then|elif|else|while|until|do|sudo|doas|env|xargs|command|exec|eval|nohup|time|timeout|nice|setsid|(ba|z)?sh))$/;
const METACHARACTER = /[;&|<>(){}$`\\\n\r]/;

export function strictest(effects: Effect[]): Effect {
	return effects.includes("deny") ? "deny" : effects.includes("ask") ? "ask" : "allow";
}

/** @param anchor The directory that a relative pattern starts from. */
export function judgeByRules(
	rules: Rule[],
	tool: string,
	input: Record<string, unknown>,
	cwd: string,
	anchor: string = cwd,
): Effect {
	const own = rules.filter((rule) => matchesWildcard(rule.tool, tool));
	const outside = rules.filter((rule) => rule.tool === OUTSIDE);
	if (SHELL_TOOLS.includes(tool)) {
		// Any command may reach outside the directory.
		return strictest([judgeCommand(own, String(input.command ?? "").trim()), decide(outside, () => false)]);
	}
	if (tool === "subagent") {
		// A session could be any agent's. A call that names the agent is held to it.
		if (input.sessionId && !input.agent) return strictest(own.map((rule) => rule.effect));
		const agent = input.agent ?? (input.fork ? "" : "general-purpose");
		return decide(own, (pattern) => matchesWildcard(nameKey(pattern), nameKey(String(agent))));
	}
	if (!READ_TOOLS.includes(tool) && !EDIT_TOOLS.includes(tool)) return decide(own, () => false);

	// A link must not lead around a rule, so both where the path seems to go and where it goes are judged.
	const written = resolveToolPath(String(input.path ?? "."), cwd);
	const views = [
		{ path: written, base: anchor },
		{ path: realPath(written), base: realPath(anchor) },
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
	// Quotes, variables and wrappers can hide a banned command, but cannot earn a permission.
	const patterned = rules.filter((rule) => rule.pattern);
	const bans = unquoted
		.split(METACHARACTER)
		.flatMap(readings)
		.map((text) => decide(patterned, (pattern) => matchesCommand(pattern, text)));
	if (!METACHARACTER.test(command)) return strictest([judgeSimple(command), ...bans]);
	if (decide(rules, (pattern) => pattern === command) === "allow" && rules.some((rule) => rule.pattern === command))
		return "allow";

	const whole = decide(rules, (pattern, effect) => effect !== "allow" && matchesCommand(pattern, command));
	return strictest([whole, ...bans]);
}

/** The commands that a run of words may be, as `then X=1 sudo -u me /bin/rm x` may be `rm x`. */
function readings(text: string): string[] {
	const words = text.split(/\s+/).filter(Boolean);
	const starts = WRAPPER.test(words[0] ?? "") ? words.slice(0, 10) : words.slice(0, 1);
	return starts.flatMap((word, index) =>
		[word, word.slice(word.lastIndexOf("/") + 1)].map((name) => [name, ...words.slice(index + 1)].join(" ")),
	);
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
	const source = globSource(full);
	// A ban covers what is under a directory, and holds on a file system that ignores case.
	const expression = effect === "allow" ? new RegExp(`^${source}$`, "s") : new RegExp(`^${source}(?:/.*)?$`, "is");
	return expression.test(slashes(isAbsolute ? path : relative(cwd, path)));
}

const WILDCARDS: Record<string, string> = {
	"**/": "(?:.*/)?",
	"/**": "(?:/.*)?",
	"**": ".*",
	"*": "[^/]*",
	"?": "[^/]",
};

function globSource(glob: string): string {
	return glob.replace(/\*\*\/|\/\*\*$|\*\*|\{[^{}]*,[^{}]*\}|\[[!^]?[\w.-]+\]|./gs, (token) => {
		if (token.length > 1 && token.startsWith("{"))
			return `(?:${token.slice(1, -1).split(",").map(globSource).join("|")})`;
		// Also as it is written, since a folder may well be called `[id]`.
		if (token.length > 1 && token.startsWith("[")) return `(?:${token.replace("!", "^")}|${escapeRegExp(token)})`;
		return WILDCARDS[token] ?? escapeRegExp(token);
	});
}
