/** Tells the agent and the result when something in a worktree still leads commands to the user's checkout. */
import { quoteForShell } from "../../util/posix.ts";
import { shellSettingsOf } from "../../util/shell.ts";
import { joinFirstItems } from "../../util/text.ts";
import { findWorktreeLinksToCheckout } from "../../workspace/worktree/leaks.ts";
import { envChangesForWorktree, processEnvWithChanges } from "../../workspace/worktree/relocation.ts";
import type { BridgeContext } from "../bridge-context.ts";

/**
 * Looks for the worktree's leaks as they are at this moment, and puts a warning in the result or withdraws it. Resolves
 * with the text for the agent's system prompt, or with undefined if nothing leads to the checkout.
 */
export async function reportWorktreeLinksToCheckout({
	pi,
	ctx,
	job,
	link,
	executor,
}: BridgeContext): Promise<string | undefined> {
	const { isolation, check, checkOfCall, setup, runOn } = job;
	if (!isolation) return undefined;
	// The child of a sandboxed or remote run has the host's variables, so the changes that its commands get are applied here too.
	const environment = processEnvWithChanges(envChangesForWorktree(isolation));
	const commands = [check, checkOfCall, setup, !runOn && shellSettingsOf(pi).prefix].flatMap((text) => text || []);
	let leaks = findWorktreeLinksToCheckout(isolation, environment, commands);
	if (runOn && leaks.length > 0) {
		// Another machine is affected only if it can see the checkout, as on a cluster's shared file system.
		const probe = `test -e ${quoteForShell(isolation.originals[0] ?? "")}`;
		if ((await executor.exec(probe, ctx.cwd, { onData: () => {} })).exitCode === 1) leaks = [];
	}
	const names = joinFirstItems(leaks, 3);
	const warning = `Warning: its commands may have used the code in the checkout and not the worktree's, because these lead there: ${names}`;
	link.note(leaks.length > 0 ? warning : "", "leaks");
	return leaks.length > 0
		? `These lead to the user's checkout: ${names}. So imports, builds and tests may use the user's code and not yours, and a passing test proves nothing.`
		: undefined;
}
