/** The `hooks` field, in Claude Code's shape. */
import type { Hook } from "../domain/grant.ts";
import { matcherAccepts } from "../domain/tool-kinds.ts";
import { errorMessage } from "../util/text.ts";
import { type Agent, FileError } from "./agent.ts";
import { asAmount, asText, type Field, Fields } from "./fields.ts";
import { nearest } from "./nearest.ts";
import { PI_TOOLS } from "./tool-names.ts";

const EVENTS: Hook["event"][] = ["SubagentStart", "PreToolUse", "PostToolUse", "Stop", "SubagentStop"];
const DEFAULT_TIMEOUT_SECONDS = 60;
const LONGEST_TIMEOUT_SECONDS = 86_400;

export function readHooks(agent: Agent, field: Field): void {
	if (Array.isArray(field.value) && field.value.length === 0) return;
	const events = Fields.within(field);
	for (const event of EVENTS) {
		events.read(event, (groups) => {
			for (const group of [groups.value].flat()) readGroup(agent, event, groups, Fields.within(groups, group));
		});
	}
	for (const { key } of events.rest()) {
		if (nearest(key, ["PreToolUse"], 2))
			throw new FileError(field.line, `there is no hook "${key}"; did you mean "PreToolUse"?`);
		agent.unhonoured.push(`hooks.${key}: no such event here`);
	}
}

function readGroup(agent: Agent, event: Hook["event"], at: Field, group: Fields): void {
	const matcher = group.read("matcher", asText) ?? "";
	try {
		matcherAccepts(matcher, "");
	} catch (error) {
		throw new FileError(at.line, `the matcher of a ${event} hook is not valid: ${errorMessage(error)}`);
	}
	const hooks = group.read("hooks", (list) => [list.value].flat().map((hook) => Fields.within(list, hook))) ?? [group];
	for (const hook of hooks) {
		const type = hook.read("type", asText) ?? "command";
		if (type !== "command") {
			withholdGuarded(agent, event, matcher, type);
			continue;
		}
		const command = hook.read("command", asText);
		if (!command) throw new FileError(at.line, `a ${event} hook has no "command"`);
		const timeout = hook.read("timeout", asAmount) ?? DEFAULT_TIMEOUT_SECONDS;
		agent.hooks.push({ event, matcher, command, timeoutSeconds: Math.min(timeout, LONGEST_TIMEOUT_SECONDS) });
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
