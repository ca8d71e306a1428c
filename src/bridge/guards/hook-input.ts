/**
 * Builds the JSON that a hook reads on stdin, with Claude Code's names for fields and tools, and translates the
 * arguments that a hook rewrites back to pi's.
 */
import { isDeepStrictEqual } from "node:util";
import { PERMISSION_MODES } from "../../domain/grant.ts";
import type { Job } from "../../domain/job.ts";
import { CLAUDE_TOOL_NAMES } from "../../domain/tool-kinds.ts";
import type { ToolCall } from "../../rules/rules.ts";
import { transcriptPath } from "../../store/locations.ts";
import { isRecord } from "../../util/text.ts";

/** The fields of a hook's input that describe the run, such as its session, directory and permission mode. */
export function hookRunFieldsOf({ sessionId, agent, grant }: Job, cwd: string): Record<string, unknown> {
	const mode = PERMISSION_MODES.findLast((candidate) =>
		grant.limits.some(({ permissionMode }) => permissionMode === candidate),
	);
	return {
		session_id: sessionId,
		transcript_path: transcriptPath(sessionId),
		agent_transcript_path: transcriptPath(sessionId),
		cwd,
		// Claude Code's name for the permission mode that asks the user is "default", which is `ask` in this extension.
		permission_mode: mode === "ask" ? "default" : mode,
		agent_id: sessionId,
		agent_type: agent,
	};
}

/** The `tool_name` and `tool_input` fields of a hook's input. */
export const hookToolFieldsOf = (call: ToolCall): Record<string, unknown> => ({
	tool_name: CLAUDE_TOOL_NAMES[call.tool]?.[0] ?? call.tool,
	tool_input: hookArgumentsOf(call),
});

/** A tool call's arguments under both pi's names and Claude Code's. The parts of an edit are joined by newlines. */
function hookArgumentsOf({ tool, input, file }: ToolCall): Record<string, unknown> {
	const edits = Array.isArray(input.edits) ? input.edits.filter(isRecord) : [];
	const joined = (key: string): string => edits.map((edit) => edit[key]).join("\n");
	return {
		...input,
		...(typeof input.path === "string" && { file_path: file }),
		...(edits.length > 0 && { old_string: joined("oldText"), new_string: joined("newText") }),
		...(tool === "subagent" && { prompt: input.task, subagent_type: input.agent || undefined }),
	};
}

/** For each of pi's tools, a map from Claude Code's names for its arguments to pi's. */
const PI_ARGUMENT_NAMES: Record<string, Record<string, string>> = {
	subagent: { prompt: "task", subagent_type: "agent", run_in_background: "background", resume: "sessionId" },
	grep: { "-i": "ignoreCase", "-C": "context", head_limit: "limit" },
};

/**
 * Writes a hook's `updatedInput` into the tool call's arguments. Returns the reason if the rewrite cannot be applied.
 * The call must then be blocked, since it would otherwise run with what the hook wanted removed.
 */
export function applyHookUpdatedInput(call: ToolCall, update: unknown): string | undefined {
	if (!isRecord(update)) return "its `updatedInput` is not an object.";
	const { tool, input } = call;
	// A hook usually returns all that it was given, with one argument changed under one of its two names. Only the
	// changed values count, or the copy under the other name would undo the change.
	const given = hookArgumentsOf(call);
	const changed = Object.entries(update).filter(([key, value]) => !isDeepStrictEqual(value, given[key]));
	const names = { ...PI_ARGUMENT_NAMES[tool], ...(call.file !== undefined && { file_path: "path" }) };
	const piNames = new Map(Object.entries(names));
	const changes = Object.fromEntries(changed.map(([key, value]) => [piNames.get(key) ?? key, value]));
	if (tool !== "edit") return void Object.assign(input, changes);

	const { old_string, new_string, replace_all, edits = input.edits, ...rest } = changes;
	const parts = Array.isArray(edits) ? edits.filter(isRecord) : [];
	if (replace_all || parts.some((part) => part.replace_all)) return "pi's `edit` has no `replace_all`.";
	const whole = parts.length === 1 ? { old_string, new_string } : {};
	const rewritten = parts.map((part) => ({
		oldText: whole.old_string ?? part.old_string ?? part.oldText,
		newText: whole.new_string ?? part.new_string ?? part.newText,
	}));
	if (rewritten.flatMap(Object.values).some((text) => typeof text !== "string")) return "a replacement is not text.";
	// The joined text of several parts cannot be split again, because the hook may have added or removed lines.
	const result = hookArgumentsOf({ ...call, input: { edits: rewritten } });
	if (Object.entries({ old_string, new_string }).some(([key, text]) => text !== undefined && text !== result[key]))
		return "the edit has several parts. Make each replacement in an edit call of its own.";
	return void Object.assign(input, rest, { edits: rewritten });
}
