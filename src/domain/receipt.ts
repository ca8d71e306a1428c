/** The receipt: what a run really did, as its bridge observed it, for comparison with what the agent claims. */

import type { z } from "zod";
import { joinFirstItems, pluralize } from "../util/text.ts";
import type { runReceiptSchema } from "./schemas.ts";

/** The models, tool calls and last shell command that the bridge observed during a run. */
export type RunReceipt = z.infer<typeof runReceiptSchema>;

export const EMPTY_RECEIPT: RunReceipt = { models: [], toolCalls: 0, refusedCalls: 0, refusedTools: [], lastSteps: [] };

/** Says how a run's last command ended, and whose exit code that is if it may hide the failure of another command. */
export function describeCommandOutcome({ exitCode, exitCodeOf }: Required<RunReceipt>["lastCommand"]): string {
	if (exitCode === undefined) return "did not finish";
	if (!exitCodeOf) return `exit code ${exitCode}`;
	const source = `exit code ${exitCode} from \`${exitCodeOf.join("` or `")}\``;
	return exitCode === 0 ? `${source}, which may hide a failure` : source;
}

/** Formats a run's receipt as one line: the models, the number of tool calls and tokens, and the last command. */
export function formatReceipt(receipt: RunReceipt, tokens: number): string {
	const { models, toolCalls, refusedCalls, refusedTools, lastCommand } = receipt;
	if (models.length === 0) return "No model answered.";
	const refused = refusedCalls > 0 ? ` (${refusedCalls} refused: ${joinFirstItems(refusedTools, 3)})` : "";
	const calls = toolCalls === 0 ? "used no tools" : pluralize(toolCalls, "tool call") + refused;
	const line = `Ran on ${models.join(", then ")}: ${calls}, ${pluralize(tokens, "token")}.`;
	if (!lastCommand) return line;
	const { command, filesChangedAfter } = lastCommand;
	const outcome = describeCommandOutcome(lastCommand);
	return `${line} Last command: \`${command}\`, ${outcome}; ${filesChangedAfter ? "files changed" : "no edits"} after it.`;
}
