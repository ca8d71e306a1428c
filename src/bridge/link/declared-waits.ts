/** A command with a timeout of its own is a declared wait: for that long, its silence is no inactivity. */
import { describeTool, SHELL_TOOLS } from "../../domain/tool-kinds.ts";
import { atMost, LONGEST_TIMER_MS } from "../../util/waiting.ts";
import type { Scope } from "../scope.ts";

/** Call after the guards are installed, so that the wait starts once they have let the command through. */
export function declareWaits({ pi, link }: Scope): void {
	const endings = new Map<string, () => void>();
	pi.on("tool_call", ({ toolCallId, toolName, input }) => {
		const { timeout }: Record<string, unknown> = input;
		if (!SHELL_TOOLS.includes(toolName) || typeof timeout !== "number" || timeout <= 0) return;
		const ended = new Promise<void>((resolve) => endings.set(toolCallId, resolve));
		void link.waitFor(describeTool(toolName, input), atMost(Math.min(timeout * 1000, LONGEST_TIMER_MS), ended));
	});
	pi.on("tool_execution_end", ({ toolCallId }) => {
		endings.get(toolCallId)?.();
		endings.delete(toolCallId);
	});
}
