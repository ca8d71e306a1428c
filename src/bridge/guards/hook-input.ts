/** Builds the JSON that a hook reads on stdin, with Claude Code's names for fields and tools. */
import { PERMISSION_MODES } from "../../domain/grant.ts";
import type { Job } from "../../domain/job.ts";
import { CLAUDE_TOOL_NAMES } from "../../domain/tool-kinds.ts";
import type { ToolCall } from "../../rules/rules.ts";
import { transcriptPath } from "../../store/locations.ts";
import { resolveToolPath } from "../../util/paths.ts";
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

/**
 * The `tool_name` and `tool_input` fields of a hook's input. `tool_input` has the arguments under both pi's names and
 * Claude Code's.
 */
export function hookToolFieldsOf({ tool, input, cwd }: ToolCall): Record<string, unknown> {
	const edits = Array.isArray(input.edits) ? input.edits.filter(isRecord) : [];
	const joined = (key: string): string => edits.map((edit) => edit[key]).join("\n");
	return {
		tool_name: CLAUDE_TOOL_NAMES[tool]?.[0] ?? tool,
		tool_input: {
			...input,
			...(typeof input.path === "string" && { file_path: resolveToolPath(input.path, cwd) }),
			...(edits.length > 0 && { old_string: joined("oldText"), new_string: joined("newText") }),
			...(tool === "subagent" && { prompt: input.task, subagent_type: input.agent }),
		},
	};
}

/** Writes a hook's `updatedInput` into the tool call's arguments, translating Claude Code's names back to pi's. */
export function applyHookUpdatedInput({ tool, input }: ToolCall, update: Record<string, unknown>): void {
	const { file_path, old_string, new_string, ...rest } = update;
	const isOneEdit = Array.isArray(input.edits) && input.edits.length === 1;
	Object.assign(input, rest, file_path !== undefined && { path: file_path });
	if (isOneEdit && old_string !== undefined && new_string !== undefined)
		input.edits = [{ oldText: old_string, newText: new_string }];
	if (tool === "subagent")
		Object.assign(input, { task: rest.prompt ?? input.task, agent: rest.subagent_type ?? input.agent });
}
