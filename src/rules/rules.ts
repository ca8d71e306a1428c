/** Judges one call by a set of rules, of which the last that matches decides. */
import { type Effect, OUTSIDE, type Rule } from "../domain/grant.ts";
import { EDIT_TOOLS, READ_TOOLS, SHELL_TOOLS } from "../domain/tool-kinds.ts";
import { allowsTool, bansTool } from "../domain/tool-patterns.ts";
import { isInside, realPath, resolveToolPath } from "../util/paths.ts";
import { matchesWildcard, nameKey } from "../util/text.ts";
import { matchesPath } from "./path-patterns.ts";
import { fitsBan } from "./shell/bans.ts";
import { filesOpenedBy } from "./shell/files.ts";
import { type CommandLine, readCommandLine } from "./shell/invocations.ts";
import { type Invocation, programName } from "./shell/wrappers.ts";

const METACHARACTER = /[;&|<>(){}$`\\\n\r]/;

export interface ToolCall {
	tool: string;
	input: Record<string, unknown>;
	cwd: string;
	/** For a delegation, every name of the agent that it asks for. */
	agentNames?: string[];
}

type Matcher = (pattern: string, effect: Effect) => boolean;

export function strictest(effects: Effect[]): Effect {
	return effects.includes("deny") ? "deny" : effects.includes("ask") ? "ask" : "allow";
}

/** @param roots The directory that a relative pattern starts from, and its copies. */
export function judgeByRules(rules: Rule[], call: ToolCall, roots: string[]): Effect {
	const { tool, input, cwd } = call;
	const own = rulesOn(rules, tool);
	if (SHELL_TOOLS.includes(tool)) {
		const command = String(input.command ?? "").trim();
		const line = readCommandLine(command, tool);
		const opensBanned = filesOpenedBy(line, cwd).some(({ path, writes }) =>
			(writes ? EDIT_TOOLS : ["read"]).some((one) => judgeContent(rules, one, path, roots) === "deny"),
		);
		// Any command may reach outside the directory.
		const outside = decide(rulesOutside(rules), () => false);
		return opensBanned ? "deny" : strictest([judgeCommand(own, command, line), outside]);
	}
	if (tool === "subagent") return judgeDelegation(own, call);
	if (!READ_TOOLS.includes(tool) && !EDIT_TOOLS.includes(tool)) return decide(own, () => false);

	const path = resolveToolPath(String(input.path ?? "."), cwd);
	return strictest([
		eachView(path, roots, (matches) => decide(own, matches)),
		eachView(path, roots, (matches, isOutside) => (isOutside ? decide(rulesOutside(rules), matches) : "allow")),
		tool === "grep" ? judgeContent(rules, "read", path, roots) : "allow",
	]);
}

/** What the rules that name paths for a tool say of a file that is reached in another way. */
export function judgeContent(rules: Rule[], tool: string, path: string, roots: string[]): Effect {
	const own = rulesOn(rules, tool);
	if (!own.some(({ pattern, effect }) => pattern !== undefined && effect !== "allow")) return "allow";
	return eachView(path, roots, (matches) => {
		const rule = lastMatch(own, matches);
		return rule?.pattern === undefined ? "allow" : rule.effect;
	});
}

const rulesOn = (rules: Rule[], tool: string): Rule[] =>
	rules.filter((rule) => (rule.effect === "allow" ? allowsTool : bansTool)(rule.tool, tool));

const rulesOutside = (rules: Rule[]): Rule[] => rules.filter((rule) => rule.tool === OUTSIDE);

const lastMatch = (rules: Rule[], matches: Matcher): Rule | undefined =>
	rules.findLast(({ pattern, effect }) => pattern === undefined || matches(pattern, effect));

const decide = (rules: Rule[], matches: Matcher): Effect => lastMatch(rules, matches)?.effect ?? "allow";

/** A link must not lead around a rule, so both where the path seems to go and where it goes are judged. */
function eachView(written: string, roots: string[], judge: (matches: Matcher, isOutside: boolean) => Effect): Effect {
	const views = [
		{ path: written, bases: roots },
		{ path: realPath(written), bases: roots.map((root) => realPath(root)) },
	];
	return strictest(
		views.map(({ path, bases }) =>
			judge(
				(pattern, effect) => matchesPath(pattern, effect, path, bases),
				!bases.some((base) => isInside(path, base)),
			),
		),
	);
}

function judgeDelegation(rules: Rule[], { input, agentNames }: ToolCall): Effect {
	// A session could be any agent's. A call that names the agent is held to it.
	if (input.sessionId && !input.agent) return strictest(rules.map((rule) => rule.effect));
	const names = agentNames ?? [String(input.agent ?? (input.fork ? "" : "general-purpose"))];
	return decide(rules, (pattern) => names.some((name) => matchesWildcard(nameKey(pattern), nameKey(name))));
}

/** A command that may be more than it seems passes on no prefix. Every program that it starts is held to the bans. */
function judgeCommand(rules: Rule[], command: string, { invocations }: CommandLine): Effect {
	const patterned = rules.filter((rule) => rule.pattern);
	const bans = invocations.map(({ words }) => decide(patterned, matcherOf(words)));
	if (!METACHARACTER.test(command)) {
		return strictest([decide(rules, (pattern) => matchesCommand(pattern, command.replace(/[ \t]+/g, " "))), ...bans]);
	}
	const verbatim = lastMatch(rules, (pattern) => pattern === command);
	if (verbatim?.pattern === command && verbatim.effect === "allow") return "allow";
	// A ban on a pipeline, as `curl * | sh`, holds if each of its stages is there.
	const hasStages = (pattern: string): boolean =>
		[pattern, command].every((text) => text.includes("|")) &&
		pattern.split("|").every((stage) => invocations.some(({ words }) => matcherOf(words)(stage.trim(), "deny")));
	const whole = decide(
		rules,
		(pattern, effect) => effect !== "allow" && (matchesCommand(pattern, command) || hasStages(pattern)),
	);
	return strictest([whole, ...bans]);
}

/** Another spelling can bring a command under a ban, but cannot earn it a permission. */
function matcherOf(invocation: Invocation): Matcher {
	const [program, ...args] = invocation;
	const texts = [program, programName(program)].map((name) => [name, ...args].join(" "));
	return (pattern, effect) =>
		texts.some((text) => matchesCommand(pattern, text)) || (effect !== "allow" && fitsBan(pattern, invocation));
}

/** `git *` matches `git` alone too, and never `gitk`. */
function matchesCommand(pattern: string, command: string): boolean {
	return (
		matchesWildcard(pattern, command) || (pattern.endsWith(" *") && matchesWildcard(pattern.slice(0, -2), command))
	);
}
