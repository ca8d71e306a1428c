/** Runs a check or a setup where the agent's commands run, and keeps the end of its output. */
import { errorMessage } from "../../util/text.ts";
import type { Scope } from "../scope.ts";

/** It is a declared wait, which no inactivity ends, so it needs a limit of its own. */
const TIMEOUT_SECONDS = 30 * 60;
const OUTPUT_KEPT = 8000;

export async function runQuietly(
	{ ctx, executor }: Scope,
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
