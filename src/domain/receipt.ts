/** The receipt: what a run really did, as its bridge observed it, for comparison with what the agent claims. */

import type { z } from "zod";
import { plural, someOf } from "../util/text.ts";
import type { receiptSchema } from "./schemas.ts";

/** The models, tool calls and last shell command that the bridge observed during a run. */
export type Receipt = z.infer<typeof receiptSchema>;

export const EMPTY_RECEIPT: Receipt = { models: [], toolCalls: 0, refusedCalls: 0, refusedTools: [], lastSteps: [] };

/** Formats a run's receipt as one line: the models, the number of tool calls and tokens, and the last command. */
export function receiptLine(receipt: Receipt, tokens: number): string {
	const { models, toolCalls, refusedCalls, refusedTools, lastCommand } = receipt;
	if (models.length === 0) return "No model answered.";
	const refused = refusedCalls > 0 ? ` (${refusedCalls} refused: ${someOf(refusedTools, 3)})` : "";
	const calls = toolCalls === 0 ? "used no tools" : plural(toolCalls, "tool call") + refused;
	const line = `Ran on ${models.join(", then ")}: ${calls}, ${plural(tokens, "token")}.`;
	if (!lastCommand) return line;
	const { command, exitCode, filesChangedAfter } = lastCommand;
	const outcome = exitCode === undefined ? "did not finish" : `exit code ${exitCode}`;
	return `${line} Last command: \`${command}\`, ${outcome}; ${filesChangedAfter ? "files changed" : "no edits"} after it.`;
}
