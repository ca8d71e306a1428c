/** An agent's `setup`, which makes a new worktree ready before any model is called. */

import type { Scope } from "../scope.ts";
import { runQuietly } from "./quiet-command.ts";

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
