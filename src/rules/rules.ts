/**
 * Decides whether a set of permission rules allows a tool call, denies it, or requires asking the user. The last rule
 * that matches the call decides, and a call that matches no rule is allowed.
 */
import { ANY_TOOL_OUTSIDE_CWD, type PermissionRule, type RuleEffect } from "../domain/grant.ts";
import { EDIT_TOOLS, READ_TOOLS, SHELL_TOOLS } from "../domain/tool-kinds.ts";
import { patternAllowsTool, patternBansTool } from "../domain/tool-patterns.ts";
import { isInside, realPath, resolveUserPath } from "../util/paths.ts";
import { matchesWildcard, normalizeAgentName } from "../util/text.ts";
import { matchesPathPattern } from "./path-patterns.ts";
import { matchesCommandBan } from "./shell/bans.ts";
import { filesOpenedByCommand } from "./shell/files.ts";
import { type ParsedCommandLine, parseCommandLine } from "./shell/invocations.ts";
import { type ProgramInvocation, programNameOf } from "./shell/wrappers.ts";

const METACHARACTER = /[;&|<>(){}$`\\\n\r]/;
/** Matches a text whose quotes are all closed. A `|` that leaves one open was inside the quotes, and is no pipe. */
const CLOSED_QUOTES = /^([^'"]|'[^']*'|"[^"]*")+$/;

/** Matches the end of a command that only merges or drops its error output. */
const HARMLESS_REDIRECTION = / +2> ?(&1|\/dev\/null)$/;

export interface ToolCall {
	tool: string;
	input: Record<string, unknown>;
	cwd: string;
	/** The absolute path that the call will touch, from `toolCallWithResolvedPath`. Without it, `input.path` is taken as written. */
	file?: string;
	/** For a call of the `subagent` tool, every name of the requested agent, so that an alias cannot bypass a rule. */
	agentNames?: string[];
}

type Matcher = (pattern: string, effect: RuleEffect) => boolean;

export function strictestRuleEffect(effects: RuleEffect[]): RuleEffect {
	return effects.includes("deny") ? "deny" : effects.includes("ask") ? "ask" : "allow";
}

/**
 * Returns `allow`, `ask` or `deny` for one tool call under one set of permission rules.
 * @param roots The project directory and its worktree copies, against which relative path patterns are matched.
 */
export function judgeToolCallByRules(rules: PermissionRule[], call: ToolCall, roots: string[]): RuleEffect {
	const { tool, input, cwd } = call;
	const own = rulesOn(rules, tool);
	if (SHELL_TOOLS.includes(tool)) {
		const command = String(input.command ?? "").trim();
		const line = parseCommandLine(command, tool);
		const opensBannedFile = filesOpenedByCommand(line, cwd).some(({ path, writes }) =>
			(writes ? EDIT_TOOLS : ["read"]).some((one) => judgeIndirectFileAccess(rules, one, path, roots) === "deny"),
		);
		// Any shell command may access files outside the working directory, so the blanket rule on such access applies.
		const outside = decide(rulesOutside(rules), () => false);
		return opensBannedFile ? "deny" : strictestRuleEffect([judgeCommand(own, command, line), outside]);
	}
	if (tool === "subagent") return judgeDelegation(own, call);
	if (!READ_TOOLS.includes(tool) && !EDIT_TOOLS.includes(tool)) return decide(own, () => false);

	const path = call.file ?? resolveUserPath(String(input.path ?? "."), cwd);
	return strictestRuleEffect([
		judgePathAndRealPath(path, roots, (matches) => decide(own, matches)),
		judgePathAndRealPath(path, roots, (matches, isOutside) =>
			isOutside ? decide(rulesOutside(rules), matches) : "allow",
		),
		tool === "grep" ? judgeIndirectFileAccess(rules, "read", path, roots) : "allow",
	]);
}

/**
 * Applies `tool`'s path rules to a file that is accessed by other means, such as by `grep` or a shell command. Only a
 * rule with a path pattern can forbid the access; a rule on the whole tool does not.
 */
export function judgeIndirectFileAccess(
	rules: PermissionRule[],
	tool: string,
	path: string,
	roots: string[],
): RuleEffect {
	const own = rulesOn(rules, tool);
	if (!own.some(({ pattern, effect }) => pattern !== undefined && effect !== "allow")) return "allow";
	return judgePathAndRealPath(path, roots, (matches) => {
		const rule = lastMatch(own, matches);
		return rule?.pattern === undefined ? "allow" : rule.effect;
	});
}

const rulesOn = (rules: PermissionRule[], tool: string): PermissionRule[] =>
	rules.filter((rule) => (rule.effect === "allow" ? patternAllowsTool : patternBansTool)(rule.tool, tool));

const rulesOutside = (rules: PermissionRule[]): PermissionRule[] =>
	rules.filter((rule) => rule.tool === ANY_TOOL_OUTSIDE_CWD);

const lastMatch = (rules: PermissionRule[], matches: Matcher): PermissionRule | undefined =>
	rules.findLast(({ pattern, effect }) => pattern === undefined || matches(pattern, effect));

const decide = (rules: PermissionRule[], matches: Matcher): RuleEffect => lastMatch(rules, matches)?.effect ?? "allow";

/** Judges both a path as written and its real path, and returns the stricter effect, so no symlink bypasses a rule. */
function judgePathAndRealPath(
	written: string,
	roots: string[],
	judge: (matches: Matcher, isOutside: boolean) => RuleEffect,
): RuleEffect {
	const variants = [
		{ path: written, bases: roots },
		{ path: realPath(written), bases: roots.map((root) => realPath(root)) },
	];
	return strictestRuleEffect(
		variants.map(({ path, bases }) =>
			judge(
				(pattern, effect) => matchesPathPattern(pattern, effect, path, bases),
				!bases.some((base) => isInside(path, base)),
			),
		),
	);
}

function judgeDelegation(rules: PermissionRule[], { input, agentNames }: ToolCall): RuleEffect {
	// A call with only a `sessionId` could resume any agent, so the strictest rule applies. A call that also names an
	// agent is judged by that name, since the session must then belong to that agent.
	if (input.sessionId && !input.agent) return strictestRuleEffect(rules.map((rule) => rule.effect));
	const names = agentNames ?? [String(input.agent || (input.fork ? "" : "general-purpose"))];
	return decide(rules, (pattern) =>
		names.some((name) => matchesWildcard(normalizeAgentName(pattern), normalizeAgentName(name))),
	);
}

/**
 * Judges a shell command. A pipeline of plain commands is allowed if each of them is. Any other command with shell
 * metacharacters may run more than its prefix suggests, so an `allow` pattern counts only if it equals the whole
 * command. Every program that the command starts is also checked against the
 * `deny` and `ask` patterns.
 */
function judgeCommand(rules: PermissionRule[], command: string, { invocations }: ParsedCommandLine): RuleEffect {
	const patterned = rules.filter((rule) => rule.pattern);
	const bans = invocations.map(({ words }) => decide(patterned, matcherOf(words)));
	if (!METACHARACTER.test(command)) return strictestRuleEffect([judgePlainCommand(rules, command), ...bans]);
	const verbatim = lastMatch(rules, (pattern) => pattern === command);
	if (verbatim?.pattern === command && verbatim.effect === "allow") return "allow";
	// A ban on a pipeline, such as `curl * | sh`, matches any pipeline that runs every stage of the pattern.
	const hasStages = (pattern: string): boolean =>
		[pattern, command].every((text) => text.includes("|")) &&
		pattern.split("|").every((stage) => invocations.some(({ words }) => matcherOf(words)(stage.trim(), "deny")));
	const restrictsWhole: Matcher = (pattern, effect) =>
		effect !== "allow" && (matchesCommand(pattern, command) || hasStages(pattern));
	const stages = command.split("|").map((stage) => stage.trim().replace(HARMLESS_REDIRECTION, ""));
	if (stages.some((stage) => METACHARACTER.test(stage) || !CLOSED_QUOTES.test(stage)))
		return strictestRuleEffect([decide(rules, restrictsWhole), ...bans]);
	// A rule on all commands has had its say about each stage, so only narrower patterns judge the whole pipeline.
	const narrower = patterned.filter(({ pattern }) => pattern !== "*");
	const ofStages = stages.map((stage) => judgePlainCommand(rules, stage));
	return strictestRuleEffect([...ofStages, decide(narrower, restrictsWhole), ...bans]);
}

function judgePlainCommand(rules: PermissionRule[], command: string): RuleEffect {
	return decide(rules, (pattern) => matchesCommand(pattern, command.replace(/[ \t]+/g, " ")));
}

/**
 * Creates the pattern matcher for one program invocation. Reordered or synonymous options can make the invocation match
 * a `deny` or `ask` pattern, but never an `allow` pattern.
 */
function matcherOf(invocation: ProgramInvocation): Matcher {
	const [program, ...args] = invocation;
	const texts = [program, programNameOf(program)].map((name) => [name, ...args].join(" "));
	return (pattern, effect) =>
		texts.some((text) => matchesCommand(pattern, text)) ||
		(effect !== "allow" && matchesCommandBan(pattern, invocation));
}

/** Matches a command against a wildcard pattern. The pattern `git *` also matches a bare `git`, but never `gitk`. */
function matchesCommand(pattern: string, command: string): boolean {
	// Models often add `--no-pager`, which changes nothing where there is no terminal.
	return [command, command.replace(/^git --no-pager /, "git ")].some(
		(text) => matchesWildcard(pattern, text) || (pattern.endsWith(" *") && matchesWildcard(pattern.slice(0, -2), text)),
	);
}
