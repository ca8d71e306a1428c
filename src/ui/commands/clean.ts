/** The `/agents clean` command, which removes the worktrees that hold no waiting work and reports the space freed. */
import { cleanWorktrees } from "../../history/clean.ts";
import type { Host } from "../../host/host.ts";
import { joinFirstItems, pluralize } from "../../util/text.ts";
import { askYesOrNo } from "../confirm.ts";

export async function handleCleanCommand(host: Host, text: string): Promise<string> {
	if (text !== "") throw new Error("Usage: /agents clean");
	const { ctx } = host;
	const outcomes = await cleanWorktrees(host, async (name, files) => {
		const lines = ["Its work is applied or committed, but it has the only copy of these ignored files:", ...files];
		return ctx.hasUI && askYesOrNo(ctx, `Remove the worktree of ${name}?`, lines, "No");
	});
	if (outcomes.length === 0) return "This project has no worktree to remove.";
	const removed = outcomes.filter(({ keptBecause }) => !keptBecause).map(({ name }) => name);
	const bytes = outcomes.reduce((sum, { freedBytes }) => sum + freedBytes, 0);
	const size = bytes < 1e6 ? `${Math.ceil(bytes / 1e3)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
	return [
		removed.length > 0
			? `Removed ${pluralize(removed.length, "worktree")} and freed ${size}: ${joinFirstItems(removed, 20)}. Resume and undo still work.`
			: `No run's worktree could be removed.${bytes > 0 ? ` Removing temporary ones freed ${size}.` : ""}`,
		...outcomes.flatMap(({ name, keptBecause }) => (keptBecause ? `Kept ${name}: ${keptBecause}` : [])),
	].join("\n");
}
