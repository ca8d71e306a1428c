/** An agent's `setup`, which makes a new worktree ready before any model is called. */
import { runQuietly } from "./quiet-command.ts";
import type { Scope } from "./scope.ts";

/** Throws if it fails. */
export async function setUp(scope: Scope, command: string): Promise<void> {
	const { link, executor } = scope;
	const { failure, output } = await link.waitFor("its setup", runQuietly(scope, command));
	if (failure)
		throw new Error(
			`Its setup \`${command}\` failed (${failure}). ${output.slice(-2000).trim() || "It printed nothing."}`,
		);
	await (executor.afterSetup?.() ?? link.record({ type: "set_up" }));
}
