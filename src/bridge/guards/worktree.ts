/** Keeps an agent's edits in its worktree. */
import { join, relative } from "node:path";
import { EDIT_TOOLS } from "../../domain/tool-kinds.ts";
import type { Isolation } from "../../domain/worktree.ts";
import { isInside, realPath, resolveToolPath } from "../../util/paths.ts";
import type { Scope } from "../scope.ts";

export function keepToWorktree({ pi }: Scope, { path: worktree, originals }: Isolation, surroundings?: string): void {
	pi.on("before_agent_start", ({ systemPromptOptions }) => {
		if (surroundings) systemPromptOptions.sections.worktree = surroundings;
	});
	pi.on("tool_call", ({ toolName, input }, ctx) => {
		const { path }: Record<string, unknown> = input;
		if (!EDIT_TOOLS.includes(toolName) || typeof path !== "string") return undefined;
		const target = realPath(resolveToolPath(path, ctx.cwd));
		// The worktree lies inside the original where the agent dir does.
		const original = isInside(target, worktree) ? undefined : originals.findLast((root) => isInside(target, root));
		if (!original) return undefined;
		const right = join(worktree, relative(original, target));
		return {
			block: true,
			reason: `Refused: ${target} is in the user's checkout, and you work in a worktree. Use ${right}.`,
		};
	});
}
