/** Parses a hook's decision from its exit code and the JSON on its stdout, by Claude Code's documented rules. */
import type { AgentHook } from "../../domain/grant.ts";
import { isRecord, parseJsonObject, truncateText } from "../../util/text.ts";

const BLOCKING_EXIT_CODE = 2;
/** The exit codes that a shell gives for a command that is not executable or not found. */
const CANNOT_RUN_EXIT_CODES = [126, 127];
const OUTPUT_KEPT = 10_000;

/** What one hook decided. An empty object means that the hook has no objection. */
export interface HookResult {
	/** The hook's reason for blocking the tool call, the run's start or the final answer. */
	block?: string;
	/** The hook's reason for stopping the whole run, when it printed `continue: false`. */
	halt?: string;
	/** Whether the hook wants the user to approve the tool call. */
	ask?: boolean;
	/** Text that the hook adds to the agent's context. */
	context?: string;
	/** The hook's `systemMessage` for the user, which becomes a note in the run's result. */
	message?: string;
	/** Why the hook failed without giving a decision. */
	error?: string;
	/**
	 * True if the hook timed out, could not be run or printed too much. Such a PreToolUse hook blocks the tool call,
	 * since it never got to judge the call.
	 */
	neverJudged?: boolean;
	/** The arguments that the hook wants the tool called with, instead of the agent's. */
	updatedInput?: unknown;
	/** The text that the hook wants the agent to read instead of the tool's result. */
	updatedOutput?: string;
}

export function parseHookResult(hook: AgentHook, exitCode: number, stdout: string, stderr: string): HookResult {
	const output = parseJsonObject(stdout);
	const fromJson = output ? parseJsonDecision(hook, output) : {};
	const reason = truncateText(stderr, OUTPUT_KEPT) || `Blocked by a ${hook.event} hook.`;
	if (exitCode === BLOCKING_EXIT_CODE) return { ...fromJson, block: fromJson.block ?? reason };
	// A hook's JSON output decides even when its exit code is not zero, unless the hook has `blocksOnFailure` set.
	if (output && (exitCode === 0 || !hook.blocksOnFailure)) return fromJson;
	if (exitCode !== 0) {
		return {
			neverJudged: CANNOT_RUN_EXIT_CODES.includes(exitCode),
			error: `exit code ${exitCode} ${truncateText(stderr, 200)}`.trim(),
		};
	}
	if (/^\{.*\}$/s.test(stdout)) return { error: "its output is not valid JSON" };
	return { context: hook.event === "SubagentStart" ? clippedTextOf(stdout) : undefined };
}

function parseJsonDecision({ event }: AgentHook, output: Record<string, unknown>): HookResult {
	const specific = isRecord(output.hookSpecificOutput) ? output.hookSpecificOutput : output;
	const { permissionDecision: decision, updatedInput } = specific;
	const blocks = output.decision === "block" || decision === "deny";
	const reason = clippedTextOf(specific.permissionDecisionReason ?? output.reason) ?? `Blocked by a ${event} hook.`;
	return {
		block: blocks ? reason : undefined,
		halt: output.continue === false ? (clippedTextOf(output.stopReason) ?? "It gave no reason.") : undefined,
		ask: decision === "ask" || decision === "defer",
		context: clippedTextOf(specific.additionalContext),
		message: clippedTextOf(output.systemMessage),
		updatedInput: updatedInput ?? output.updatedInput ?? undefined,
		updatedOutput: toolOutputTextOf(specific.updatedToolOutput ?? specific.updatedMCPToolOutput),
	};
}

const clippedTextOf = (value: unknown): string | undefined =>
	truncateText(String(value ?? ""), OUTPUT_KEPT) || undefined;

/**
 * Converts a hook's replacement for a tool result to text. Claude Code gives a shell command's result as
 * `{ stdout, stderr }`.
 */
function toolOutputTextOf(value: unknown): string | undefined {
	if (value === undefined || typeof value === "string") return value;
	const isShellOutput = isRecord(value) && typeof value.stdout === "string";
	return isShellOutput ? [value.stdout, value.stderr].filter(Boolean).join("\n") : JSON.stringify(value);
}
