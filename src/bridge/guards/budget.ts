/** At a limit the agent gets one last turn, without tools, to say where the work stands. */
import { isTurn } from "../../domain/spending.ts";
import { SHELL_TOOLS } from "../../domain/tool-kinds.ts";
import { plural } from "../../util/text.ts";
import type { Scope } from "../scope.ts";

export function enforceBudget(scope: Scope): void {
	const { pi, ctx, link, job } = scope;
	let turns = 0;
	let toolCalls = 0;
	let isLastTurn = false;
	let isOver = false;

	// The limit is judged when a request is about to go, so an agent that finishes within it has completed.
	pi.on("context_with_system", ({ messages }) => {
		if (isOver) ctx.abort();
		if (job.maxTurns !== undefined && turns >= job.maxTurns) {
			link.reachLimit(`It reached its limit of ${plural(job.maxTurns, "turn")} (maxTurns).`);
		}
		if (link.limit === undefined) return undefined;
		isLastTurn = true;
		// Not stored, so that a resumed agent does not read that its tools are refused.
		const notice = `This is your last turn, and tools are refused. ${link.limit.replace(/^It reached its/, "You reached your").replace(/^It /, "You ")} Say what you did and what is left.`;
		return {
			messages: [...messages, { role: "user", content: [{ type: "text", text: notice }], timestamp: Date.now() }],
		};
	});

	pi.on("message_end", ({ message }) => {
		if (message.role !== "assistant" || !isTurn(message)) return;
		turns++;
		if (!isLastTurn) return;
		isOver = true;
		scope.ending ??= { status: "limited", cause: link.limit };
	});

	pi.on("tool_call", ({ toolName, input }) => {
		if (isLastTurn) return { block: true, terminate: true, reason: "Refused: the run reached its limit." };
		const { maxToolCalls = Number.POSITIVE_INFINITY, commandTimeoutMs } = job;
		if (++toolCalls >= maxToolCalls)
			link.reachLimit(`It reached its limit of ${plural(maxToolCalls, "tool call")} (toolBudget).`);
		if (toolCalls > maxToolCalls) return { block: true, reason: "Refused: the run reached its limit." };
		if (commandTimeoutMs !== undefined && SHELL_TOOLS.includes(toolName)) {
			const call: Record<string, unknown> = input;
			call.timeout = Math.min(Number(call.timeout) || Number.POSITIVE_INFINITY, commandTimeoutMs / 1000);
		}
		return undefined;
	});
}
