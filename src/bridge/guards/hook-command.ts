/** Runs one hook as Claude Code does: the event on stdin, and the verdict in the exit code or in JSON on stdout. */

import type { Readable } from "node:stream";
import { getShellConfig, SHELL_COMMAND_ENV_VAR } from "@earendil-works/pi-coding-agent";
import { execa } from "execa";
import type { Hook } from "../../domain/grant.ts";
import { CLAUDE_NAMES } from "../../domain/tool-kinds.ts";
import { resolveToolPath } from "../../util/paths.ts";
import { clip, isRecord, parseRecord } from "../../util/text.ts";
import type { Scope } from "../scope.ts";

const BLOCKING_EXIT_CODE = 2;
/** The shell's codes for a command that is missing or not executable, and none for a shell that did not run. */
const CANNOT_RUN = [126, 127, undefined];
const OUTPUT_KEPT = 10_000;
/** Room for JSON that rewrites a large `write`. */
const MAX_OUTPUT_BYTES = 10 * 1024 * 1024;

export interface HookResult {
	/** Why it blocks. */
	block?: string;
	ask?: boolean;
	/** Text for the agent. */
	context?: string;
	/** It broke, and so gave no verdict. */
	error?: string;
	/** It timed out or could not be run. A guard that never judged must not let a call through. */
	neverJudged?: boolean;
	/** Arguments to call the tool with, in place of the agent's. */
	updatedInput?: Record<string, unknown>;
}

export async function runHookCommand(
	{ pi, ctx, job }: Scope,
	hook: Hook,
	event: Record<string, unknown>,
): Promise<HookResult> {
	const { shell, args, commandTransport } = getShellConfig(pi.getSettings().shellPath);
	// Where pi gives its shell the command by other means, stdin is still needed here, for the event.
	const viaEnvironment = commandTransport === "env";
	const subprocess = execa(shell, viaEnvironment ? args : ["-c", hook.command], {
		cwd: ctx.cwd,
		env: { CLAUDE_PROJECT_DIR: job.project.cwd, ...(viaEnvironment && { [SHELL_COMMAND_ENV_VAR]: hook.command }) },
		input: JSON.stringify({
			hook_event_name: hook.event,
			session_id: job.sessionId,
			cwd: ctx.cwd,
			agent_type: job.agent,
			...event,
		}),
		timeout: hook.timeoutSeconds * 1000,
		killDescendants: true,
		killSignal: "SIGKILL",
		reject: false,
		buffer: false,
	});
	const [out, err] = [keepStart(subprocess.stdout), keepStart(subprocess.stderr)];
	const result = await subprocess;
	const [stdout, stderr] = [out.text().trim(), clip(err.text().trim(), OUTPUT_KEPT)];
	if (result.timedOut) return { neverJudged: true, error: `timed out after ${hook.timeoutSeconds} s` };
	if (result.exitCode === BLOCKING_EXIT_CODE) return { block: stderr || `Blocked by a ${hook.event} hook.` };
	if (result.exitCode !== 0)
		return {
			neverJudged: CANNOT_RUN.includes(result.exitCode),
			error: `${result.exitCode ? `exit code ${result.exitCode}` : result.shortMessage} ${clip(stderr, 200)}`.trim(),
		};
	if (out.isCut() && stdout.startsWith("{")) return { neverJudged: true, error: "its JSON is over 10 MB" };
	return readOutput(hook, stdout);
}

/** Reads a stream to its end, so that the hook is not held up, and keeps only the start. */
function keepStart(stream: Readable): { text(): string; isCut(): boolean } {
	const kept: Buffer[] = [];
	let length = 0;
	stream.on("data", (chunk: Buffer) => {
		if (length < MAX_OUTPUT_BYTES) kept.push(chunk);
		length += chunk.length;
	});
	return { text: () => Buffer.concat(kept).toString(), isCut: () => length > MAX_OUTPUT_BYTES };
}

function readOutput(hook: Hook, stdout: string): HookResult {
	const output = parseRecord(stdout);
	const specific = isRecord(output?.hookSpecificOutput) ? output.hookSpecificOutput : {};
	if (
		output?.decision === "block" ||
		specific.permissionDecision === "deny" ||
		(output?.continue === false && hook.event === "PreToolUse")
	) {
		return { block: String(specific.permissionDecisionReason ?? output?.reason ?? `Blocked by a ${hook.event} hook.`) };
	}
	const plain = hook.event === "SubagentStart" && !output?.hookSpecificOutput ? stdout : "";
	return {
		ask: specific.permissionDecision === "ask",
		updatedInput: isRecord(specific.updatedInput) ? specific.updatedInput : undefined,
		context: clip(String(specific.additionalContext ?? plain), OUTPUT_KEPT) || undefined,
	};
}

/** A tool call under Claude Code's names, with pi's own arguments beside them. */
export function describeToolCall(tool: string, input: Record<string, unknown>, cwd: string): Record<string, unknown> {
	const edits = Array.isArray(input.edits) ? input.edits.filter(isRecord) : [];
	const joined = (key: string): string => edits.map((edit) => edit[key]).join("\n");
	return {
		tool_name: CLAUDE_NAMES[tool]?.[0] ?? tool,
		tool_input: {
			...input,
			...(typeof input.path === "string" && { file_path: resolveToolPath(input.path, cwd) }),
			...(edits.length > 0 && { old_string: joined("oldText"), new_string: joined("newText") }),
		},
	};
}

/** The reverse of `describeToolCall`: puts what a hook changed into the call's own arguments. */
export function updateInput(input: Record<string, unknown>, update: Record<string, unknown>): void {
	const { file_path, old_string, new_string, ...rest } = update;
	const isOneEdit = Array.isArray(input.edits) && input.edits.length === 1;
	Object.assign(input, rest, file_path !== undefined && { path: file_path });
	if (isOneEdit && old_string !== undefined && new_string !== undefined)
		input.edits = [{ oldText: old_string, newText: new_string }];
}
