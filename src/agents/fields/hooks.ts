/** The `hooks` field, in Claude Code's shape. */
import { z } from "zod";
import { HOOK_EVENTS, type Hook, type Rule, TOOL_EVENTS } from "../../domain/grant.ts";
import { CLAUDE_NAMES, SHELL_TOOLS } from "../../domain/tool-kinds.ts";
import { matcherAccepts } from "../../domain/tool-patterns.ts";
import { errorMessage } from "../../util/text.ts";
import { FileError, isCopilots } from "../agent.ts";
import { PI_TOOLS, translateToolName } from "../permissions/tool-names.ts";
import { rulesOfBan, splitScope } from "../permissions/tool-scopes.ts";
import type { Draft } from "../reading/draft.ts";
import { type Field, Fields } from "./fields.ts";
import { nearest } from "./nearest.ts";
import { amount, flag, oneOf, text } from "./schemas.ts";

const DEFAULT_TIMEOUT_SECONDS = 600;
const LONGEST_TIMEOUT_SECONDS = 86_400;
/** `once` has no effect in an agent's file in Claude Code either. */
const HARMLESS_KEYS = ["statusMessage", "once", "name", "description", "matcher"];

const commandHook = z.object({
	command: text.optional(),
	args: z.array(z.coerce.string(), "a list").optional(),
	if: text.optional(),
	shell: oneOf(["bash", "powershell"], { sh: "bash", pwsh: "powershell" }).default("bash"),
	async: flag.default(false),
	asyncRewake: flag.default(false),
	onFailure: oneOf(["continue", "block"]).default("continue"),
	timeout: amount.transform((seconds) => Math.min(seconds, LONGEST_TIMEOUT_SECONDS)).default(DEFAULT_TIMEOUT_SECONDS),
});

interface Handler {
	event: Hook["event"];
	matcher: string;
	fields: Fields;
}

export function readHooks(draft: Draft, field: Field): void {
	for (const handler of handlersIn(draft, field)) {
		const type = handler.fields.read("type", text) ?? "command";
		if (type === "command") readCommand(draft, handler, field.line);
		else withhold(draft, handler, `only hooks of type "command" run, not "${type}"`);
	}
}

/** For hooks that are written for input which pi cannot give, or that nobody could be asked about. */
export function withholdGuardedTools(draft: Draft, field: Field): void {
	for (const handler of handlersIn(draft, field)) {
		// Copilot's matchers name its own tools, and VS Code ignores them.
		withhold(draft, isCopilots(draft.source) ? { ...handler, matcher: "" } : handler, "it does not run here");
	}
}

function handlersIn(draft: Draft, field: Field): Handler[] {
	if (Array.isArray(field.value) && field.value.length === 0) return [];
	const events = Fields.within(field);
	const handlers = HOOK_EVENTS.flatMap((event) =>
		// A group is a matcher with a list of hooks, or with the fields of one hook beside it.
		(mapsIn(events.filled(event)) ?? []).flatMap((group) => {
			const matcher = validMatcher(group.read("matcher", text) ?? "", event, field.line);
			reportMisspeltTools(draft, event, matcher);
			return (mapsIn(group.filled("hooks")) ?? [group]).map((fields) => ({ event, matcher, fields }));
		}),
	);
	for (const { key } of events.rest()) {
		if (nearest(key, ["PreToolUse"], 2))
			throw new FileError(field.line, `there is no hook "${key}"; did you mean "PreToolUse"?`);
		draft.unhonoured.push(`hooks.${key}: no such event here`);
	}
	return handlers;
}

/** The fields of each map in a list. A lone map counts as a list of one. */
function mapsIn(field: Field | undefined): Fields[] | undefined {
	return field && [field.value].flat().map((item) => Fields.within(field, item));
}

function validMatcher(matcher: string, event: string, line: number): string {
	try {
		matcherAccepts(matcher, "");
		return matcher;
	} catch (cause) {
		throw new FileError(line, `the matcher of a ${event} hook is not valid: ${errorMessage(cause)}`, { cause });
	}
}

function reportMisspeltTools(draft: Draft, event: Hook["event"], matcher: string): void {
	if (!TOOL_EVENTS.some((other) => other === event)) return;
	const { name: before, scope } = splitScope(matcher);
	if (scope !== undefined && translateToolName(before, draft.reading.known))
		draft.notes.push(`Its ${event} hook never runs: a matcher names tools, and "${matcher}" belongs in "if".`);
	for (const name of matcher.split(/\s*[|,]\s*/).filter((part) => /^\w+$/.test(part))) {
		const meant = translateToolName(name, draft.reading.known)
			? undefined
			: nearest(name, Object.values(CLAUDE_NAMES).flat(), 1);
		if (meant) draft.notes.push(`Its ${event} hook is for "${name}", which is no tool. Did you mean "${meant}"?`);
	}
}

function readCommand(draft: Draft, handler: Handler, line: number): void {
	const { event, matcher, fields } = handler;
	const { command, args, shell, timeout, onFailure, ...options } = fields.parse(commandHook);
	if (!command) throw new FileError(line, `a ${event} hook has no "command"`);
	for (const key of HARMLESS_KEYS) fields.find(key);
	const unknown = fields.rest().map(({ key }) => `"${key}"`);
	const isPowerShell = shell === "powershell" && !args;
	const report = (text: string): void => void draft.unhonoured.push(`hooks.${event}: ${text}`);

	if (isPowerShell && process.platform !== "win32") {
		withhold(draft, handler, "pi has PowerShell only on Windows");
	} else if (unknown.length > 0 && event === "PreToolUse") {
		withhold(draft, handler, `a guard with ${unknown.join(", ")} might not run as it is meant to`);
	} else if (options.if && !TOOL_EVENTS.some((other) => other === event)) {
		report('with "if" it never runs at this event, as in Claude Code');
	} else {
		if (unknown.length > 0) report(`${unknown.join(", ")} has no effect`);
		if (options.async || options.asyncRewake) report("it is waited for, and does not run in the background");
		draft.hooks.push({
			...{ event, matcher, command, timeoutSeconds: timeout },
			...(args && { args }),
			...(isPowerShell && { isPowerShell }),
			...(options.if && { condition: conditionOf(draft, options.if) }),
			// Once it is waited for, a guard's refusal may as well count.
			...(options.async && !options.asyncRewake && event !== "PreToolUse" && { onlyAdvises: true }),
			...(onFailure === "block" && !event.endsWith("Stop") && { blocksOnFailure: true }),
		});
	}
}

/** Undefined, so that the hook runs for every call, where the condition cannot be judged. */
function conditionOf({ reading }: Draft, written: string): Rule[] | undefined {
	const { name, scope } = splitScope(written);
	const tool = translateToolName(name, reading.known);
	if (!tool || /\)\s*[|,&]/.test(written)) return undefined;
	const rules = scope === undefined || scope.startsWith("!") ? undefined : rulesOfBan(tool, scope);
	const tools = SHELL_TOOLS.includes(tool) ? SHELL_TOOLS : tool === "edit" ? ["edit", "write"] : [tool];
	return rules?.filter((rule) => tools.includes(rule.tool)) ?? tools.map((one) => ({ tool: one, effect: "deny" }));
}

/** A guard that cannot run takes away the tools that it guards. */
function withhold(draft: Draft, { event, matcher }: Handler, why: string): void {
	const candidates = event === "PreToolUse" ? [...new Set([...PI_TOOLS, ...draft.reading.known.names, "mcp__*"])] : [];
	const guarded = candidates.filter(
		(tool) => matcherAccepts(matcher, tool) || (tool === "mcp__*" && matcher.includes("mcp__")),
	);
	draft.deniedTools.push(...guarded, ...(guarded.includes("bash") ? SHELL_TOOLS : []));
	const effect = guarded.length > 0 ? `, so these are withheld: ${guarded.join(", ")}` : "";
	draft.unhonoured.push(`hooks.${event}: ${why}${effect}`);
}
