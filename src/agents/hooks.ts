/** The `hooks` field, in Claude Code's shape. */
import { z } from "zod";
import type { Hook } from "../domain/grant.ts";
import { matcherAccepts } from "../domain/tool-kinds.ts";
import { errorMessage } from "../util/text.ts";
import { type Agent, FileError } from "./agent.ts";
import { type Field, Fields } from "./fields.ts";
import { nearest } from "./nearest.ts";
import { amount, text } from "./schemas.ts";
import { PI_TOOLS } from "./tool-names.ts";

const EVENTS: Hook["event"][] = ["SubagentStart", "PreToolUse", "PostToolUse", "Stop", "SubagentStop"];
const DEFAULT_TIMEOUT_SECONDS = 60;
const LONGEST_TIMEOUT_SECONDS = 86_400;

const commandHook = z.object({
	command: text.optional(),
	timeout: amount.transform((seconds) => Math.min(seconds, LONGEST_TIMEOUT_SECONDS)).default(DEFAULT_TIMEOUT_SECONDS),
});

export function readHooks(agent: Agent, field: Field): void {
	if (Array.isArray(field.value) && field.value.length === 0) return;
	const events = Fields.within(field);
	for (const event of EVENTS) {
		for (const group of mapsIn(events.filled(event)) ?? []) readGroup(agent, event, group, field.line);
	}
	for (const { key } of events.rest()) {
		if (nearest(key, ["PreToolUse"], 2))
			throw new FileError(field.line, `there is no hook "${key}"; did you mean "PreToolUse"?`);
		agent.unhonoured.push(`hooks.${key}: no such event here`);
	}
}

/** The fields of each map in a list. A lone map counts as a list of one. */
function mapsIn(field: Field | undefined): Fields[] | undefined {
	return field && [field.value].flat().map((item) => Fields.within(field, item));
}

/** A group is a matcher with a list of hooks, or with the fields of one hook beside it. */
function readGroup(agent: Agent, event: Hook["event"], group: Fields, line: number): void {
	const matcher = group.read("matcher", text) ?? "";
	try {
		matcherAccepts(matcher, "");
	} catch (cause) {
		throw new FileError(line, `the matcher of a ${event} hook is not valid: ${errorMessage(cause)}`, { cause });
	}
	for (const hook of mapsIn(group.filled("hooks")) ?? [group]) {
		const type = hook.read("type", text) ?? "command";
		if (type !== "command") {
			withholdGuarded(agent, event, matcher, type);
			continue;
		}
		const { command, timeout } = hook.parse(commandHook);
		if (!command) throw new FileError(line, `a ${event} hook has no "command"`);
		agent.hooks.push({ event, matcher, command, timeoutSeconds: timeout });
	}
}

/** A guard that cannot run takes away the tools that it guards. */
function withholdGuarded(agent: Agent, event: Hook["event"], matcher: string, type: string): void {
	const guarded = event === "PreToolUse" ? [...PI_TOOLS, "mcp__*"].filter((tool) => matcherAccepts(matcher, tool)) : [];
	if (event === "PreToolUse" && matcher.includes("mcp__")) guarded.push("mcp__*");
	agent.deniedTools.push(...guarded);
	const effect = guarded.length > 0 ? `, so these are withheld: ${guarded.join(", ")}` : "";
	agent.unhonoured.push(`hooks.${event}: only hooks of type "command" run, not "${type}"${effect}`);
}
