/** Runs check commands, such as `npm test`: each time that the agent gives a final answer, or once with no agent. */
import { CHECK_NOTE_TOPIC } from "../../domain/checks.ts";
import type { RunEnding } from "../../domain/status.ts";
import { SHELL_TOOLS } from "../../domain/tool-kinds.ts";
import { importSerially } from "../../util/lazy.ts";
import { errorMessage } from "../../util/text.ts";
import { abortIfRunStopped, type BridgeContext } from "../bridge-context.ts";
import { runCheckOrSetupCommand } from "../executor/check-and-setup.ts";
import { closeExecutor } from "../executor/choose-executor.ts";
import { sandboxWritablePathsOf } from "../recording/steps.ts";

const MAX_RETRIES = 2;

interface Check {
	command: string;
	timeoutSeconds?: number;
}

/**
 * The checks of the agent's file and of the call. Call `checksOfJob` after the tools are activated, because the call's
 * check is refused unless the agent has an active shell tool.
 */
async function checksOfJob(bridge: BridgeContext): Promise<Check[]> {
	const { check, checkOfCall, commandTimeoutMs } = bridge.job;
	const own = check ? [{ command: check }] : [];
	if (!checkOfCall || checkOfCall === check) return own;
	const command = await authorizeCheckCommand(bridge, checkOfCall);
	return [...own, { command, timeoutSeconds: commandTimeoutMs && commandTimeoutMs / 1000 }];
}

/** Makes the run's completion depend on each of the job's checks. */
export async function requireChecksToPass(bridge: BridgeContext): Promise<void> {
	for (const check of await checksOfJob(bridge)) requireCheckToPass(bridge, check);
}

/** Runs the job's checks until one does not pass, and reports that as the ending of a run that has no conversation. */
export async function runChecksAndReportEnding(bridge: BridgeContext): Promise<void> {
	const { link } = bridge;
	let [ending, lastOutput]: [RunEnding, string] = [{ status: "completed" }, ""];
	for (const check of await checksOfJob(bridge)) {
		const { failure, output } = await runCheck(bridge, check);
		const leaks = failure ? undefined : await findLeaks(bridge);
		if (!failure && !leaks) continue;
		const cause = failure
			? `The check \`${check.command}\` failed (${failure}).`
			: `The check \`${check.command}\` exited with 0, which proves nothing: it may have tested the checkout.`;
		if (failure) link.note(cause, CHECK_NOTE_TOPIC + check.command);
		[ending, lastOutput] = [{ status: "failed", cause }, output];
		break;
	}
	await closeExecutor(bridge).catch((error: unknown) => link.note(errorMessage(error)));
	await link.settle({ ending: bridge.ending ?? ending, output: lastOutput });
}

function runCheck(
	bridge: BridgeContext,
	{ command, timeoutSeconds }: Check,
): ReturnType<typeof runCheckOrSetupCommand> {
	const run = (): ReturnType<typeof runCheckOrSetupCommand> => runCheckOrSetupCommand(bridge, command, timeoutSeconds);
	return bridge.link.waitFor("its check", bridge.steps.recordDuring(run, sandboxWritablePathsOf(bridge.job)));
}

/** Says what leads from the run's worktree to the user's checkout, if anything does. A check then proves nothing. */
async function findLeaks(bridge: BridgeContext): Promise<string | undefined> {
	if (!bridge.job.isolation) return undefined;
	return (await importSerially(() => import("./leaks.ts"))).reportWorktreeLinksToCheckout(bridge);
}

/**
 * Puts the check command of a `subagent` call through the tool call guards, as if the agent had run it, because a model
 * chose that command. Returns the command, which a hook may have rewritten, and throws if a guard blocks it.
 */
async function authorizeCheckCommand({ pi, ctx, toolCallGuards }: BridgeContext, command: string): Promise<string> {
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
function requireCheckToPass(bridge: BridgeContext, check: Check): void {
	const [{ pi, link }, { command }] = [bridge, check];
	const topic = CHECK_NOTE_TOPIC + command;
	let failures = 0;
	bridge.finishGuards.push(async () => {
		const { failure, output } = await runCheck(bridge, check);
		if (failure && (await abortIfRunStopped(bridge))) return undefined;
		const leaks = !failure && (await findLeaks(bridge));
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
