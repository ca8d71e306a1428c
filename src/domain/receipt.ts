/** What a run did, as its bridge saw it, to hold beside what the agent says that it did. */
import { plural, someOf } from "../util/text.ts";

export interface Receipt {
	/** Each that answered, as `provider/id`. The last one answered last. */
	models: string[];
	toolCalls: number;
	/** Those of the calls that never ran, and the tools that they were for. */
	refusedCalls: number;
	refusedTools: string[];
	/** It has no exit code if it timed out, or never ended. */
	lastCommand?: { command: string; exitCode?: number; filesChangedAfter: boolean };
	/** The last few calls, each with how it ended. */
	lastSteps: string[];
}

export const EMPTY_RECEIPT: Receipt = { models: [], toolCalls: 0, refusedCalls: 0, refusedTools: [], lastSteps: [] };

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
