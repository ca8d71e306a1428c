/** Runs a check command, such as `npm test`, each time that the agent gives a final answer. */
import { SHELL_TOOLS } from "../../domain/tool-kinds.ts";
import { importSerially } from "../../util/lazy.ts";
import { abortIfRunStopped, type BridgeContext } from "../bridge-context.ts";
import { runCheckOrSetupCommand } from "../executor/check-and-setup.ts";
import { sandboxWritablePathsOf } from "../recording/steps.ts";

const MAX_RETRIES = 2;

/**
 * Puts the check command of a `subagent` call through the tool call guards, as if the agent had run it, because a model
 * chose that command. Returns the command, which a hook may have rewritten, and throws if a guard blocks it.
 */
export async function authorizeCheckCommand(
	{ pi, ctx, toolCallGuards }: BridgeContext,
	command: string,
): Promise<string> {
	const toolName = SHELL_TOOLS.find((tool) => pi.getActiveTools().includes(tool));
	if (!toolName) throw new Error("The call's check was refused: the agent cannot run commands.");
	const input = { command };
	for (const guard of toolCallGuards) {
		const verdict = await guard({ toolName, toolCallId: "check", input }, ctx);
		if (verdict?.block) throw new Error(`The call's check \`${command}\` was not let through. ${verdict.reason}`);
	}
	return input.command;
}

/**
 * Adds a finish guard that runs the check command. A failure sends the output to the agent to fix, up to `MAX_RETRIES`
 * times, and after that fails the run.
 */
export function requireCheckToPass(bridge: BridgeContext, command: string, timeoutSeconds?: number): void {
	const { pi, link } = bridge;
	const topic = `check ${command}`;
	let failures = 0;
	bridge.finishGuards.push(async () => {
		const { failure, output } = await link.waitFor(
			"its check",
			bridge.steps.recordDuring(
				() => runCheckOrSetupCommand(bridge, command, timeoutSeconds),
				sandboxWritablePathsOf(bridge.job),
			),
		);
		if (failure && (await abortIfRunStopped(bridge))) return undefined;
		const leaks =
			!failure &&
			bridge.job.isolation &&
			(await (await importSerially(() => import("./leaks.ts"))).reportWorktreeLinksToCheckout(bridge));
		const success = leaks ? "exited with 0, which proves nothing: it may have tested the checkout" : "passed";
		link.note(`The check \`${command}\` ${failure ? `failed (${failure})` : success}.`, topic);
		if (!failure) return undefined;
		if (++failures > MAX_RETRIES)
			return {
				fail: `Its check failed ${failures} times. ${output ? `The last output:\n${output.slice(-2000)}` : "It printed nothing."}`,
			};
		return {
			retry: `The check \`${command}\` failed (${failure}). Fix the cause, then give your whole answer again.\n\n${output}`,
		};
	});
	// A check's result holds only for the files as they were when it ran. So after every tool call, the result's note
	// says that the check was not run, until it runs again.
	const noteNotRun = (): void => link.note(`The check \`${command}\` was not run on the final state.`, topic);
	noteNotRun();
	pi.on("tool_result", noteNotRun);
}
