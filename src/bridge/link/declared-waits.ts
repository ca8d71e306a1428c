/** Keeps the host's inactivity timeout from ending a run whose silent shell command has a timeout of its own. */
import { describeToolCall, SHELL_TOOLS } from "../../domain/tool-kinds.ts";
import { awaitWithTimeout, LONGEST_TIMER_MS } from "../../util/waiting.ts";
import type { BridgeContext } from "../bridge-context.ts";

/**
 * Tells the host that the child is waiting, not inactive, until a shell command ends or reaches its own timeout. Call
 * `declareCommandTimeouts` after the guards are installed, so that the wait starts only once they allow the command.
 */
export function declareCommandTimeouts({ pi, link }: BridgeContext): void {
	const endWaitByToolCall = new Map<string, () => void>();
	pi.on("tool_call", ({ toolCallId, toolName, input }) => {
		const { timeout }: Record<string, unknown> = input;
		if (!SHELL_TOOLS.includes(toolName) || typeof timeout !== "number" || timeout <= 0) return;
		const ended = new Promise<void>((resolve) => endWaitByToolCall.set(toolCallId, resolve));
		void link.waitFor(
			describeToolCall(toolName, input),
			awaitWithTimeout(Math.min(timeout * 1000, LONGEST_TIMER_MS), ended),
		);
	});
	pi.on("tool_execution_end", ({ toolCallId }) => {
		endWaitByToolCall.get(toolCallId)?.();
		endWaitByToolCall.delete(toolCallId);
	});
}
