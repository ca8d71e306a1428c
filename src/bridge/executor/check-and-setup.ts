/** Runs an agent's check and setup commands in its tool location. These are not tool calls of the model. */
import { errorMessage } from "../../util/text.ts";
import type { BridgeContext } from "../bridge-context.ts";

/**
 * The default timeout of a check or setup command. The host's inactivity timeout is suspended while such a command
 * runs, so the command needs a limit of its own.
 */
const TIMEOUT_SECONDS = 30 * 60;
const OUTPUT_KEPT = 8000;

/**
 * Runs a check or setup command through the executor, and keeps the end of its output. Never rejects: `failure` says
 * why the command failed, and is undefined on success.
 */
export async function runCheckOrSetupCommand(
	{ ctx, executor }: BridgeContext,
	command: string,
	timeout: number = TIMEOUT_SECONDS,
): Promise<{ failure?: string; output: string }> {
	let output = Buffer.alloc(0);
	const onData = (data: Buffer): void => {
		output = Buffer.concat([output, data]).subarray(-OUTPUT_KEPT);
	};
	try {
		const { exitCode } = await executor.exec(command, ctx.cwd, { onData, timeout });
		return { failure: exitCode === 0 ? undefined : `exit code ${exitCode}`, output: output.toString() };
	} catch (error) {
		return { failure: errorMessage(error), output: output.toString() };
	}
}

/** Runs the agent's `setup` command, which prepares a new worktree before any model is called. Throws if it fails. */
export async function runSetupCommand(bridge: BridgeContext, command: string): Promise<void> {
	const { link, executor } = bridge;
	const { failure, output } = await link.waitFor("its setup", runCheckOrSetupCommand(bridge, command));
	if (failure)
		throw new Error(
			`Its setup \`${command}\` failed (${failure}). ${output.slice(-2000).trim() || "It printed nothing."}`,
		);
	await (executor.afterSetup?.() ?? link.requestSnapshot({ type: "set_up" }));
}
