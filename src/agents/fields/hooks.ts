/**
 * Reads an agent's `hooks` field, in Claude Code's format. A `PreToolUse` hook can block tool calls, so when pi cannot
 * run such a hook, the agent loses the tools that the hook would have guarded.
 */
import { z } from "zod";
import { type AgentHook, HOOK_EVENTS, type PermissionRule, TOOL_HOOK_EVENTS } from "../../domain/grant.ts";
import { CLAUDE_TOOL_NAMES, SHELL_TOOLS } from "../../domain/tool-kinds.ts";
import { hookMatcherAccepts } from "../../domain/tool-patterns.ts";
import { errorMessage } from "../../util/text.ts";
import { AgentFileError, isCopilotAgentFile } from "../agent.ts";
import { PI_TOOL_NAMES, translateToolName } from "../permissions/tool-names.ts";
import { rulesOfScopedToolBan, splitToolScope } from "../permissions/tool-scopes.ts";
import type { AgentDraft } from "../reading/draft.ts";
import { AgentFieldReader, type ParsedField } from "./fields.ts";
import { findClosestSpelling } from "./nearest.ts";
import { booleanSchema, enumSchemaOf, positiveNumberSchema, textFieldSchema } from "./schemas.ts";

const DEFAULT_TIMEOUT_SECONDS = 600;
const LONGEST_TIMEOUT_SECONDS = 86_400;
/** Keys of a hook that can be ignored safely. Claude Code also ignores `once` in an agent's file. */
const HARMLESS_KEYS = ["statusMessage", "once", "name", "description", "matcher"];

const commandHook = z.object({
	command: textFieldSchema.optional(),
	args: z.array(z.coerce.string(), "a list").optional(),
	if: textFieldSchema.optional(),
	shell: enumSchemaOf(["bash", "powershell"], { sh: "bash", pwsh: "powershell" }).default("bash"),
	async: booleanSchema.default(false),
	asyncRewake: booleanSchema.default(false),
	onFailure: enumSchemaOf(["continue", "block"]).default("continue"),
	timeout: positiveNumberSchema
		.transform((seconds) => Math.min(seconds, LONGEST_TIMEOUT_SECONDS))
		.default(DEFAULT_TIMEOUT_SECONDS),
});

interface Handler {
	event: AgentHook["event"];
	matcher: string;
	fields: AgentFieldReader;
}

export function readHooksField(draft: AgentDraft, field: ParsedField): void {
	for (const handler of handlersIn(draft, field)) {
		const type = handler.fields.read("type", textFieldSchema) ?? "command";
		if (type === "command") readCommandHook(draft, handler, field.line);
		else skipHookAndDenyTools(draft, handler, `only hooks of type "command" run, not "${type}"`);
	}
}

/**
 * Runs none of the hooks in `field`, and denies the tools that its `PreToolUse` hooks match. This is for Copilot's
 * hooks, which expect input that pi cannot give, and for a skill's hooks, for which no consent can be asked.
 */
export function denyToolsGuardedByHooks(draft: AgentDraft, field: ParsedField): void {
	for (const handler of handlersIn(draft, field)) {
		// A Copilot hook counts as matching every tool: its matcher uses Copilot's tool names, and VS Code ignores
		// matchers.
		skipHookAndDenyTools(
			draft,
			isCopilotAgentFile(draft.source) ? { ...handler, matcher: "" } : handler,
			"it does not run here",
		);
	}
}

function handlersIn(draft: AgentDraft, field: ParsedField): Handler[] {
	if (Array.isArray(field.value) && field.value.length === 0) return [];
	const events = AgentFieldReader.within(field);
	const handlers = HOOK_EVENTS.flatMap((event) =>
		// Each group under an event has a matcher, and either a `hooks` list or the fields of a single hook.
		(mapsIn(events.findNonBlank(event)) ?? []).flatMap((group) => {
			const matcher = validMatcher(group.read("matcher", textFieldSchema) ?? "", event, field.line);
			reportMisspeltTools(draft, event, matcher);
			return (mapsIn(group.findNonBlank("hooks")) ?? [group]).map((fields) => ({ event, matcher, fields }));
		}),
	);
	for (const { key } of events.unread()) {
		if (findClosestSpelling(key, ["PreToolUse"], 2))
			throw new AgentFileError(field.line, `there is no hook "${key}"; did you mean "PreToolUse"?`);
		draft.unhonoured.push(`hooks.${key}: no such event here`);
	}
	return handlers;
}

/** Returns a `AgentFieldReader` for each map in a list-valued field. A single map is treated as a list of one. */
function mapsIn(field: ParsedField | undefined): AgentFieldReader[] | undefined {
	return field && [field.value].flat().map((item) => AgentFieldReader.within(field, item));
}

function validMatcher(matcher: string, event: string, line: number): string {
	try {
		hookMatcherAccepts(matcher, "");
		return matcher;
	} catch (cause) {
		throw new AgentFileError(line, `the matcher of a ${event} hook is not valid: ${errorMessage(cause)}`, { cause });
	}
}

function reportMisspeltTools(draft: AgentDraft, event: AgentHook["event"], matcher: string): void {
	if (!TOOL_HOOK_EVENTS.some((other) => other === event)) return;
	const { name: before, scope } = splitToolScope(matcher);
	if (scope !== undefined && translateToolName(before, draft.reading.known))
		draft.notes.push(`Its ${event} hook never runs: a matcher names tools, and "${matcher}" belongs in "if".`);
	for (const name of matcher.split(/\s*[|,]\s*/).filter((part) => /^\w+$/.test(part))) {
		const meant = translateToolName(name, draft.reading.known)
			? undefined
			: findClosestSpelling(name, Object.values(CLAUDE_TOOL_NAMES).flat(), 1);
		if (meant) draft.notes.push(`Its ${event} hook is for "${name}", which is no tool. Did you mean "${meant}"?`);
	}
}

function readCommandHook(draft: AgentDraft, handler: Handler, line: number): void {
	const { event, matcher, fields } = handler;
	const { command, args, shell, timeout, onFailure, ...options } = fields.parse(commandHook);
	if (!command) throw new AgentFileError(line, `a ${event} hook has no "command"`);
	for (const key of HARMLESS_KEYS) fields.find(key);
	const unknown = fields.unread().map(({ key }) => `"${key}"`);
	const isPowerShell = shell === "powershell" && !args;
	const report = (text: string): void => void draft.unhonoured.push(`hooks.${event}: ${text}`);

	if (isPowerShell && process.platform !== "win32") {
		skipHookAndDenyTools(draft, handler, "pi has PowerShell only on Windows");
	} else if (unknown.length > 0 && event === "PreToolUse") {
		skipHookAndDenyTools(draft, handler, `a guard with ${unknown.join(", ")} might not run as it is meant to`);
	} else if (options.if && !TOOL_HOOK_EVENTS.some((other) => other === event)) {
		report('with "if" it never runs at this event, as in Claude Code');
	} else {
		if (unknown.length > 0) report(`${unknown.join(", ")} has no effect`);
		if (options.async || options.asyncRewake) report("it is waited for, and does not run in the background");
		draft.hooks.push({
			...{ event, matcher, command, timeoutSeconds: timeout },
			...(args && { args }),
			...(isPowerShell && { isPowerShell }),
			...(options.if && { condition: conditionOf(draft, options.if) }),
			// An `async` hook's verdict is ignored, except for `PreToolUse`: pi waits for the hook anyway, so it can block.
			...(options.async && !options.asyncRewake && event !== "PreToolUse" && { onlyAdvises: true }),
			...(onFailure === "block" && !event.endsWith("Stop") && { blocksOnFailure: true }),
		});
	}
}

/**
 * Converts a hook's `if` condition to rules that match the tool calls for which the hook runs. Returns undefined if pi
 * cannot evaluate the condition, and the hook then runs for every call.
 */
function conditionOf({ reading }: AgentDraft, written: string): PermissionRule[] | undefined {
	const { name, scope } = splitToolScope(written);
	const tool = translateToolName(name, reading.known);
	if (!tool || /\)\s*[|,&]/.test(written)) return undefined;
	const rules = scope === undefined || scope.startsWith("!") ? undefined : rulesOfScopedToolBan(tool, scope);
	const tools = SHELL_TOOLS.includes(tool) ? SHELL_TOOLS : tool === "edit" ? ["edit", "write"] : [tool];
	return rules?.filter((rule) => tools.includes(rule.tool)) ?? tools.map((one) => ({ tool: one, effect: "deny" }));
}

/** Reports a hook that cannot run. If it is a `PreToolUse` hook, the tools that it would have guarded are denied. */
function skipHookAndDenyTools(draft: AgentDraft, { event, matcher }: Handler, why: string): void {
	const candidates =
		event === "PreToolUse" ? [...new Set([...PI_TOOL_NAMES, ...draft.reading.known.names, "mcp__*"])] : [];
	const guarded = candidates.filter(
		(tool) => hookMatcherAccepts(matcher, tool) || (tool === "mcp__*" && matcher.includes("mcp__")),
	);
	draft.deniedTools.push(...guarded, ...(guarded.includes("bash") ? SHELL_TOOLS : []));
	const effect = guarded.length > 0 ? `, so these are withheld: ${guarded.join(", ")}` : "";
	draft.unhonoured.push(`hooks.${event}: ${why}${effect}`);
}
