/** Keeps an agent that works in a git worktree from editing the checkout that the worktree was copied from. */
import { join, relative } from "node:path";
import { EDIT_TOOLS } from "../../domain/tool-kinds.ts";
import type { EnclosingWorktree } from "../../domain/worktree.ts";
import { resolveToolPath } from "../../rules/tool-paths.ts";
import { isInside, realPath } from "../../util/paths.ts";
import type { BridgeContext } from "../bridge-context.ts";

/**
 * Blocks `edit` and `write` calls on the original checkout, and tells the agent the matching path in its worktree.
 * @param surroundings The system prompt section that describes the worktree.
 */
export function confineEditsToWorktree(
	{ pi, executor }: BridgeContext,
	{ path: worktree, originals }: EnclosingWorktree,
	surroundings?: string,
): void {
	pi.on("before_agent_start", ({ systemPromptOptions }) => {
		if (surroundings) systemPromptOptions.sections.worktree = surroundings;
	});
	pi.on("tool_call", async ({ toolName, input }, ctx) => {
		const { path }: Record<string, unknown> = input;
		if (!EDIT_TOOLS.includes(toolName) || typeof path !== "string") return undefined;
		const target = realPath(await resolveToolPath(toolName, path, ctx.cwd, executor.hasEntry));
		// The worktree is tested first, because it lies inside the checkout when pi's agent directory does.
		const original = isInside(target, worktree) ? undefined : originals.findLast((root) => isInside(target, root));
		if (!original) return undefined;
		const worktreePath = join(worktree, relative(original, target));
		return {
			block: true,
			reason: `Refused: ${target} is in the user's checkout, and you work in a worktree. Use ${worktreePath}.`,
		};
	});
}
