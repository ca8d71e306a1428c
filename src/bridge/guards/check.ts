/** Runs the agent's `check` each time that it says it is done. */
import { errorMessage } from "../../util/text.ts";
import { abortIfStopped, type Scope } from "../scope.ts";

const MAX_RETRIES = 2;
/** A check is a declared wait, which no inactivity ends, so it needs a limit of its own. */
const TIMEOUT_SECONDS = 30 * 60;
const OUTPUT_KEPT = 8000;

export function requireCheck(scope: Scope, command: string): void {
	const { pi, link } = scope;
	let failures = 0;
	scope.finishGuards.push(async () => {
		const { failure, output } = await link.waitFor(
			"its check",
			scope.steps.during(() => runCheck(scope, command)),
		);
		if (failure && (await abortIfStopped(scope))) return undefined;
		link.note(`The check \`${command}\` ${failure ? `failed (${failure})` : "passed"}.`, "check");
		if (!failure) return undefined;
		if (++failures > MAX_RETRIES)
			return { fail: `Its check failed ${failures} times. The last output:\n${output.slice(-2000)}` };
		return {
			retry: `The check \`${command}\` failed (${failure}). Fix the cause, then give your whole answer again.\n\n${output}`,
		};
	});
	// A verdict holds for the files as they were. Until the check runs again, there is none.
	const noVerdict = (): void => link.note(`The check \`${command}\` was not run on the final state.`, "check");
	noVerdict();
	pi.on("tool_result", noVerdict);
}

async function runCheck({ ctx, executor }: Scope, command: string): Promise<{ failure?: string; output: string }> {
	let output = Buffer.alloc(0);
	const onData = (data: Buffer): void => {
		output = Buffer.concat([output, data]).subarray(-OUTPUT_KEPT);
	};
	try {
		const { exitCode } = await executor.exec(command, ctx.cwd, { onData, timeout: TIMEOUT_SECONDS });
		return { failure: exitCode === 0 ? undefined : `exit code ${exitCode}`, output: output.toString() };
	} catch (error) {
		return { failure: errorMessage(error), output: output.toString() };
	}
}
