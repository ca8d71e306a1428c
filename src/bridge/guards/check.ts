/** Runs a check each time that the agent says it is done. */
import { SHELL_TOOLS } from "../../domain/tool-kinds.ts";
import { runQuietly } from "../executor/quiet-command.ts";
import { abortIfStopped, type Scope } from "../scope.ts";

const MAX_RETRIES = 2;

/** A model chose the call's check, so it passes the guards as a command of the agent's own would. Throws if it does not. */
export async function vetCheck({ pi, ctx, callGuards }: Scope, command: string): Promise<string> {
	const toolName = SHELL_TOOLS.find((tool) => pi.getActiveTools().includes(tool));
	if (!toolName) throw new Error("The call's check was refused: the agent cannot run commands.");
	const input = { command };
	for (const guard of callGuards) {
		const verdict = await guard({ toolName, toolCallId: "check", input }, ctx);
		if (verdict?.block) throw new Error(`The call's check \`${command}\` was not let through. ${verdict.reason}`);
	}
	return input.command;
}

export function requireCheck(scope: Scope, command: string, timeoutSeconds?: number): void {
	const { pi, link } = scope;
	const topic = `check ${command}`;
	let failures = 0;
	scope.finishGuards.push(async () => {
		const { failure, output } = await link.waitFor(
			"its check",
			scope.steps.during(() => runQuietly(scope, command, timeoutSeconds)),
		);
		if (failure && (await abortIfStopped(scope))) return undefined;
		link.note(`The check \`${command}\` ${failure ? `failed (${failure})` : "passed"}.`, topic);
		if (!failure) return undefined;
		if (++failures > MAX_RETRIES)
			return {
				fail: `Its check failed ${failures} times. ${output ? `The last output:\n${output.slice(-2000)}` : "It printed nothing."}`,
			};
		return {
			retry: `The check \`${command}\` failed (${failure}). Fix the cause, then give your whole answer again.\n\n${output}`,
		};
	});
	// A verdict holds for the files as they were. Until the check runs again, there is none.
	const noVerdict = (): void => link.note(`The check \`${command}\` was not run on the final state.`, topic);
	noVerdict();
	pi.on("tool_result", noVerdict);
}
