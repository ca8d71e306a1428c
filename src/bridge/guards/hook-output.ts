/** What a hook has decided, from its exit code and the JSON that it printed, as Claude Code documents both. */
import type { Hook } from "../../domain/grant.ts";
import { clip, isRecord, parseRecord } from "../../util/text.ts";

const BLOCKING_EXIT_CODE = 2;
/** The shell's codes for a command that is missing or not executable. */
const CANNOT_RUN = [126, 127];
const OUTPUT_KEPT = 10_000;

export interface HookResult {
	/** Why it blocks. */
	block?: string;
	/** Why the agent is to do no more. */
	halt?: string;
	ask?: boolean;
	/** Text for the agent. */
	context?: string;
	/** Text for the person. */
	message?: string;
	/** It broke, and so gave no verdict. */
	error?: string;
	/** It timed out or could not be run. A guard that never judged must not let a call through. */
	neverJudged?: boolean;
	/** Arguments to call the tool with, in place of the agent's. */
	updatedInput?: Record<string, unknown>;
	/** What the agent reads in place of the tool's result. */
	updatedOutput?: string;
}

export function readOutcome(hook: Hook, exitCode: number, stdout: string, stderr: string): HookResult {
	const output = parseRecord(stdout);
	const said = output ? readJson(hook, output) : {};
	const reason = clip(stderr, OUTPUT_KEPT) || `Blocked by a ${hook.event} hook.`;
	if (exitCode === BLOCKING_EXIT_CODE) return { ...said, block: said.block ?? reason };
	// JSON decides whatever the exit code, unless the hook asks that a failure block.
	if (output && (exitCode === 0 || !hook.blocksOnFailure)) return said;
	if (exitCode !== 0) {
		return { neverJudged: CANNOT_RUN.includes(exitCode), error: `exit code ${exitCode} ${clip(stderr, 200)}`.trim() };
	}
	if (/^\{.*\}$/s.test(stdout)) return { error: "its output is not valid JSON" };
	return { context: hook.event === "SubagentStart" ? text(stdout) : undefined };
}

function readJson({ event }: Hook, output: Record<string, unknown>): HookResult {
	const specific = isRecord(output.hookSpecificOutput) ? output.hookSpecificOutput : output;
	const { permissionDecision: decision, updatedInput } = specific;
	const blocks = output.decision === "block" || decision === "deny";
	const reason = text(specific.permissionDecisionReason ?? output.reason) ?? `Blocked by a ${event} hook.`;
	return {
		block: blocks ? reason : undefined,
		halt: output.continue === false ? (text(output.stopReason) ?? "It gave no reason.") : undefined,
		ask: decision === "ask" || decision === "defer",
		context: text(specific.additionalContext),
		message: text(output.systemMessage),
		updatedInput: isRecord(updatedInput) ? updatedInput : undefined,
		updatedOutput: toolOutput(specific.updatedToolOutput ?? specific.updatedMCPToolOutput),
	};
}

const text = (value: unknown): string | undefined => clip(String(value ?? ""), OUTPUT_KEPT) || undefined;

/** Claude Code's output of a command is `{ stdout, stderr }`. */
function toolOutput(value: unknown): string | undefined {
	if (value === undefined || typeof value === "string") return value;
	const isCommands = isRecord(value) && typeof value.stdout === "string";
	return isCommands ? [value.stdout, value.stderr].filter(Boolean).join("\n") : JSON.stringify(value);
}
