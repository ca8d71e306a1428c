/**
 * Enforces a run's limits on turns, tool calls and command time. When any limit is reached, the agent gets one last
 * turn, without tools, to say what it did and what is left.
 */
import { countsAsTurn } from "../../domain/spending.ts";
import { SHELL_TOOLS } from "../../domain/tool-kinds.ts";
import { pluralize } from "../../util/text.ts";
import type { BridgeContext } from "../bridge-context.ts";

export function enforceTurnAndToolLimits(bridge: BridgeContext): void {
	const { pi, ctx, link, job } = bridge;
	let turns = job.used?.turns ?? 0;
	let toolCalls = job.used?.toolCalls ?? 0;
	let isLastTurn = false;
	let hasHadLastTurn = false;

	// The turn limit is checked just before a model request, so that an agent which finishes on its last allowed turn
	// counts as completed.
	pi.on("context_with_system", ({ messages }) => {
		if (hasHadLastTurn) ctx.abort();
		if (job.maxTurns !== undefined && turns >= job.maxTurns) {
			link.reachLimit(`It reached its limit of ${pluralize(job.maxTurns, "turn")} (maxTurns).`);
		}
		if (link.limit === undefined) return undefined;
		isLastTurn = true;
		// The last-turn notice is added to this request only and not to the session, so that a resumed agent does not read
		// that its tools are refused.
		const notice = `This is your last turn, and tools are refused. ${link.limit.replace(/^It reached its/, "You reached your").replace(/^It /, "You ")} Say what you did and what is left.`;
		return {
			messages: [...messages, { role: "user", content: [{ type: "text", text: notice }], timestamp: Date.now() }],
		};
	});

	pi.on("message_end", ({ message }) => {
		if (message.role !== "assistant" || !countsAsTurn(message)) return;
		turns++;
		if (!isLastTurn) return;
		hasHadLastTurn = true;
		bridge.ending ??= { status: "limited", cause: link.limit };
	});

	pi.on("tool_call", ({ toolName, input }) => {
		if (isLastTurn) return { block: true, terminate: true, reason: "Refused: the run reached its limit." };
		const { maxToolCalls = Number.POSITIVE_INFINITY, commandTimeoutMs } = job;
		if (++toolCalls >= maxToolCalls)
			link.reachLimit(`It reached its limit of ${pluralize(maxToolCalls, "tool call")} (toolBudget).`);
		if (toolCalls > maxToolCalls) return { block: true, reason: "Refused: the run reached its limit." };
		if (commandTimeoutMs !== undefined && SHELL_TOOLS.includes(toolName)) {
			const toolInput: Record<string, unknown> = input;
			toolInput.timeout = Math.min(Number(toolInput.timeout) || Number.POSITIVE_INFINITY, commandTimeoutMs / 1000);
		}
		return undefined;
	});
}
