/** Keeps the run's receipt, and reports each change to it, so that it is right even after a kill. */
import { modelName } from "../../domain/model.ts";
import { EMPTY_RECEIPT, type Receipt } from "../../domain/receipt.ts";
import { isTurn } from "../../domain/spending.ts";
import { describeTool, EDIT_TOOLS, movesWork, SHELL_TOOLS } from "../../domain/tool-kinds.ts";
import { isVirtualModel } from "../../util/pi-workarounds.ts";
import { isRecord, oneLine } from "../../util/text.ts";
import type { Scope } from "../scope.ts";

const STEPS_KEPT = 5;

interface Step {
	label: string;
	/** Unset while it is under way. */
	outcome?: string;
	/** pi gives a result event only for a call that it has carried out. */
	hasRun?: boolean;
}

/** Call after the guards are installed, so that a command counts only once they have let it through. */
export function keepReceipt({ pi, link, job }: Scope): void {
	let receipt = EMPTY_RECEIPT;
	const steps = new Map<string, Step>();
	/** By their call, the commands that are under way, and the one before each in case it is refused after all. */
	const commands = new Map<string, { own: Required<Receipt>["lastCommand"]; before: Receipt["lastCommand"] }>();
	const update = (change: Partial<Receipt>): void => {
		const lastSteps = [...steps.values()]
			.slice(-STEPS_KEPT)
			.map(({ label, outcome = "unfinished" }) => (outcome ? `${label} (${outcome})` : label));
		receipt = { ...receipt, ...change, lastSteps };
		if (!link.hasSettled) link.report({ type: "receipt", receipt: structuredClone(receipt) });
	};

	const noteChange = (): void => {
		if (!receipt.lastCommand || receipt.lastCommand.filesChangedAfter) return;
		receipt.lastCommand.filesChangedAfter = true;
		update({});
	};

	pi.on("message_end", ({ message }, ctx) => {
		if (message.role !== "assistant" || !isTurn(message)) return;
		const name = modelName({ provider: message.provider, id: message.model });
		if (name === receipt.models.at(-1)) return;
		const planned = [job.model, ...job.fallbacks].map(modelName);
		if (!planned.includes(name) && !isVirtualModel(ctx.model))
			link.note(`An extension switched it from ${planned[0]} to ${name}.`, "model switch");
		update({ models: [...receipt.models.filter((other) => other !== name), name] });
	});

	pi.on("tool_execution_start", ({ toolCallId, toolName, args }) => {
		steps.set(toolCallId, { label: describeTool(toolName, isRecord(args) ? args : {}) });
		update({ toolCalls: receipt.toolCalls + 1 });
	});

	pi.on("tool_call", ({ toolCallId, toolName, input }) => {
		if (!SHELL_TOOLS.includes(toolName)) return;
		const { command }: Record<string, unknown> = input;
		const own = { command: oneLine(String(command), 120), filesChangedAfter: false };
		commands.set(toolCallId, { own, before: receipt.lastCommand });
		update({ lastCommand: own });
	});

	pi.on("tool_result", ({ toolCallId, toolName, input, isError, structuredContent }) => {
		const step = steps.get(toolCallId);
		const exitCode = isRecord(structuredContent) ? structuredContent.exit_code : undefined;
		const command = commands.get(toolCallId)?.own;
		// Another extension may have rewritten it.
		if (command) command.command = oneLine(String(input.command), 120);
		if (command && typeof exitCode === "number") command.exitCode = exitCode;
		// Another extension's `bash` may give no exit code.
		else if (command && !isError) command.exitCode = 0;
		if (step)
			Object.assign(step, { hasRun: true, outcome: exitCode ? `exit code ${exitCode}` : isError ? "failed" : "" });

		if (!isError && (EDIT_TOOLS.includes(toolName) || movesWork(toolName, input))) noteChange();
	});

	// A subagent of its own may end at any time, in the background too.
	pi.events.on("subagent:end", (event) => {
		const result = isRecord(event) && isRecord(event.result) ? event.result : {};
		if (result.work === "applied" && result.patch !== undefined) noteChange();
	});

	pi.on("tool_execution_end", ({ toolCallId, toolName }, ctx) => {
		const [step, command] = [steps.get(toolCallId), commands.get(toolCallId)];
		commands.delete(toolCallId);
		if (!step || step.hasRun || ctx.signal?.aborted) return update({});
		step.outcome = "refused";
		update({
			refusedCalls: receipt.refusedCalls + 1,
			refusedTools: [...new Set([...receipt.refusedTools, oneLine(toolName, 64)])].slice(0, 10),
			...(command && command.own === receipt.lastCommand && { lastCommand: command.before }),
		});
	});
}
