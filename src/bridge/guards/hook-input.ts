/** What a hook is told, under Claude Code's names. */
import { PERMISSION_MODES } from "../../domain/grant.ts";
import type { Job } from "../../domain/job.ts";
import { CLAUDE_NAMES } from "../../domain/tool-kinds.ts";
import type { ToolCall } from "../../rules/rules.ts";
import { transcriptPath } from "../../store/locations.ts";
import { resolveToolPath } from "../../util/paths.ts";
import { isRecord } from "../../util/text.ts";

export function describeRun({ sessionId, agent, grant }: Job, cwd: string): Record<string, unknown> {
	const mode = PERMISSION_MODES.findLast((one) => grant.limits.some(({ permissionMode }) => permissionMode === one));
	return {
		session_id: sessionId,
		transcript_path: transcriptPath(sessionId),
		agent_transcript_path: transcriptPath(sessionId),
		cwd,
		// Claude Code tells a hook "default" for the mode that asks.
		permission_mode: mode === "ask" ? "default" : mode,
		agent_id: sessionId,
		agent_type: agent,
	};
}

/** pi's own arguments stay beside Claude Code's. */
export function describeToolCall({ tool, input, cwd }: ToolCall): Record<string, unknown> {
	const edits = Array.isArray(input.edits) ? input.edits.filter(isRecord) : [];
	const joined = (key: string): string => edits.map((edit) => edit[key]).join("\n");
	return {
		tool_name: CLAUDE_NAMES[tool]?.[0] ?? tool,
		tool_input: {
			...input,
			...(typeof input.path === "string" && { file_path: resolveToolPath(input.path, cwd) }),
			...(edits.length > 0 && { old_string: joined("oldText"), new_string: joined("newText") }),
			...(tool === "subagent" && { prompt: input.task, subagent_type: input.agent }),
		},
	};
}

/** The reverse of `describeToolCall`: puts what a hook changed into the call's own arguments. */
export function updateInput({ tool, input }: ToolCall, update: Record<string, unknown>): void {
	const { file_path, old_string, new_string, ...rest } = update;
	const isOneEdit = Array.isArray(input.edits) && input.edits.length === 1;
	Object.assign(input, rest, file_path !== undefined && { path: file_path });
	if (isOneEdit && old_string !== undefined && new_string !== undefined)
		input.edits = [{ oldText: old_string, newText: new_string }];
	if (tool === "subagent")
		Object.assign(input, { task: rest.prompt ?? input.task, agent: rest.subagent_type ?? input.agent });
}
