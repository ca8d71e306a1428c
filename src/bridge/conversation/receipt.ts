/**
 * Maintains the run's receipt, the record of which models and tool calls really ran. Each change is reported to the
 * host at once, so that the receipt is right even if the child is killed.
 */
import { contentText } from "@earendil-works/pi-ai";
import { qualifiedModelName } from "../../domain/model.ts";
import { EMPTY_RECEIPT, type RunReceipt } from "../../domain/receipt.ts";
import { countsAsTurn } from "../../domain/spending.ts";
import { describeToolCall, EDIT_TOOLS, isApplyUndoOrDiscard, SHELL_TOOLS } from "../../domain/tool-kinds.ts";
import { isVirtualModel } from "../../util/pi-workarounds.ts";
import { shellSettingsOf } from "../../util/shell.ts";
import { isRecord, oneLine } from "../../util/text.ts";
import type { BridgeContext } from "../bridge-context.ts";
import { programsDecidingExitCode } from "./exit-code.ts";

const TOOL_CALLS_KEPT = 5;
/** How many different reasons for which other extensions blocked tool calls are noted in a result. */
const BLOCK_REASONS_KEPT = 5;

/** One tool call, as the receipt's `lastSteps` lists it. */
interface ToolCallSummary {
	label: string;
	/** How the tool call ended: empty for success, and undefined while it is still running. */
	outcome?: string;
	/** Whether pi emitted `tool_result` for the call. pi does so only for a call that ran, and not for a refused one. */
	hasRun?: boolean;
	/** Whether the bridge's own guards allowed the call. If such a call does not run, another extension blocked it. */
	hasPassedGuards?: boolean;
}

/**
 * Updates the run's receipt from pi's events. Call `trackReceipt` after the guards are installed, so that a shell
 * command is counted only once they have allowed it.
 */
export function trackReceipt({ pi, link, job }: BridgeContext): void {
	let receipt = EMPTY_RECEIPT;
	const blockReasons = new Set<string>();
	const summaries = new Map<string, ToolCallSummary>();
	/**
	 * The running shell commands by tool call ID. `previous` is restored as the receipt's last command if another
	 * extension refuses the `current` one.
	 */
	const commands = new Map<
		string,
		{ current: Required<RunReceipt>["lastCommand"]; previous: RunReceipt["lastCommand"] }
	>();
	const update = (change: Partial<RunReceipt>): void => {
		const lastSteps = [...summaries.values()]
			.slice(-TOOL_CALLS_KEPT)
			.map(({ label, outcome = "unfinished" }) => (outcome ? `${label} (${outcome})` : label));
		receipt = { ...receipt, ...change, lastSteps };
		if (!link.hasSettled) link.report({ type: "receipt", receipt: structuredClone(receipt) });
	};

	const markFilesChanged = (): void => {
		if (!receipt.lastCommand || receipt.lastCommand.filesChangedAfter) return;
		receipt.lastCommand.filesChangedAfter = true;
		update({});
	};

	pi.on("message_end", ({ message }, ctx) => {
		if (message.role !== "assistant" || !countsAsTurn(message)) return;
		const name = qualifiedModelName({ provider: message.provider, id: message.model });
		if (name === receipt.models.at(-1)) return;
		const planned = [job.model, ...job.fallbacks].map(qualifiedModelName);
		if (!planned.includes(name) && !isVirtualModel(ctx.model))
			link.note(`An extension switched it from ${planned[0]} to ${name}.`, "model switch");
		update({ models: [...receipt.models.filter((other) => other !== name), name] });
	});

	pi.on("tool_execution_start", ({ toolCallId, toolName, args }) => {
		summaries.set(toolCallId, { label: describeToolCall(toolName, isRecord(args) ? args : {}) });
		update({ toolCalls: receipt.toolCalls + 1 });
	});

	pi.on("tool_call", ({ toolCallId, toolName, input }) => {
		const summary = summaries.get(toolCallId);
		if (summary) summary.hasPassedGuards = true;
		if (!SHELL_TOOLS.includes(toolName)) return;
		const { command }: Record<string, unknown> = input;
		const current = { command: oneLine(String(command), 120), filesChangedAfter: false };
		commands.set(toolCallId, { current, previous: receipt.lastCommand });
		update({ lastCommand: current });
	});

	pi.on("tool_result", ({ toolCallId, toolName, input, isError, structuredContent }) => {
		const summary = summaries.get(toolCallId);
		const exitCode = isRecord(structuredContent) ? structuredContent.exit_code : undefined;
		const command = commands.get(toolCallId)?.current;
		// Another extension may have rewritten the command after the bridge's `tool_call` handler saw it.
		if (command) command.command = oneLine(String(input.command), 120);
		if (command && typeof exitCode === "number") command.exitCode = exitCode;
		// A `bash` tool from another extension may report no exit code, so success counts as exit code 0.
		else if (command && !isError) command.exitCode = 0;
		if (command && toolName === "bash")
			command.exitCodeOf = programsDecidingExitCode(String(input.command), shellSettingsOf(pi).prefix);
		if (summary)
			Object.assign(summary, { hasRun: true, outcome: exitCode ? `exit code ${exitCode}` : isError ? "failed" : "" });

		if (!isError && (EDIT_TOOLS.includes(toolName) || isApplyUndoOrDiscard(toolName, input))) markFilesChanged();
	});

	// A nested subagent can change files at any time, since it may run in the background, so its end event is watched
	// too.
	pi.events.on("subagent:end", (event) => {
		const result = isRecord(event) && isRecord(event.result) ? event.result : {};
		if (["applied", "partly applied"].includes(String(result.work)) && result.patch !== undefined) markFilesChanged();
	});

	pi.on("tool_execution_end", ({ toolCallId, toolName, result }, ctx) => {
		const [summary, command] = [summaries.get(toolCallId), commands.get(toolCallId)];
		commands.delete(toolCallId);
		if (!summary || summary.hasRun || ctx.signal?.aborted) return update({});
		summary.outcome = "refused";
		if (summary.hasPassedGuards && blockReasons.size < BLOCK_REASONS_KEPT) {
			const reason = oneLine(contentText(result?.content ?? []), 300);
			blockReasons.add(reason);
			link.note(`Its call \`${summary.label}\` was blocked: ${reason}`, `blocked ${reason}`);
		}
		update({
			refusedCalls: receipt.refusedCalls + 1,
			refusedTools: [...new Set([...receipt.refusedTools, oneLine(toolName, 64)])].slice(0, 10),
			...(command && command.current === receipt.lastCommand && { lastCommand: command.previous }),
		});
	});
}
