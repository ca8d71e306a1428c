/** The place in which an executor's tools run, and the few things that they ask of it. */
import { randomUUID } from "node:crypto";
import type { BashOperations } from "@earendil-works/pi-coding-agent";
import { quoteForShell } from "../../util/posix.ts";
import { LONGEST_TIMER_MS } from "../../util/waiting.ts";
import type { Connection, RunOptions } from "./connection.ts";

const MAX_CAPTURED_BYTES = 100 * 1024 * 1024;
const ERROR_KEPT = 1000;
/** As in pi's own bash tool. */
const LINGER_MS = 100;

export interface FarSide {
	connection: Connection;
	/** From a path as pi resolves it here to the same one there. */
	pathThere(path: string): string;
	/** The program that runs a command, and what goes before each. */
	shell: { path: string; prefix?: string };
}

/** Runs a script, and gives `onData` its stdout alone. Throws with its stderr if it fails. */
export async function stream(connection: Connection, script: string, options: RunOptions): Promise<void> {
	// The error follows the output, behind a mark.
	const mark = randomUUID();
	const apart = `{ said=$({ ${script}\n} 2>&1 >&3) && exit; } 3>&1; printf %s ${quoteForShell(mark)}"\${said:0:${ERROR_KEPT}}"; exit 1`;
	let said: string | undefined;
	const onData = (data: Buffer): void => {
		const at = said === undefined ? data.indexOf(mark) : 0;
		if (at === -1) options.onData(data);
		else said = (said ?? "") + data.toString("utf8", at);
	};
	const exitCode = await connection.run(apart, { ...options, onData });
	if (exitCode !== 0)
		throw new Error(
			said?.slice(mark.length).replace(/^(\S*bash: |main: )?(eval: )?(line \d+: )?/, "") || `exit code ${exitCode}`,
		);
}

export async function capture(
	connection: Connection,
	script: string,
	options: Omit<RunOptions, "onData"> = {},
): Promise<Buffer> {
	const tooMuch = new AbortController();
	const signal = AbortSignal.any([tooMuch.signal, ...(options.signal ? [options.signal] : [])]);
	const chunks: Buffer[] = [];
	let length = 0;
	const onData = (data: Buffer): void => {
		chunks.push(data);
		length += data.length;
		if (length > MAX_CAPTURED_BYTES) tooMuch.abort(new Error("It is over 100 MB. Take a part of it with a command."));
	};
	await stream(connection, script, { ...options, signal, onData });
	return Buffer.concat(chunks);
}

/** pi's bash tool knows an abort and a timeout by these messages. */
export function commandRunner({ connection, pathThere, shell }: FarSide): BashOperations["exec"] {
	return async (command, cwd, { onData, signal, timeout }) => {
		if (timeout !== undefined && !(timeout > 0))
			throw new Error("Invalid timeout: must be a number of seconds above 0");
		const timeUp =
			timeout === undefined ? undefined : AbortSignal.timeout(Math.min(Math.ceil(timeout * 1000), LONGEST_TIMER_MS));
		const whole = shell.prefix ? `${shell.prefix}\n${command}` : command;
		const script = `cd -- ${quoteForShell(pathThere(cwd))} && exec ${quoteForShell(shell.path)} -c ${quoteForShell(whole)}`;
		try {
			const until = AbortSignal.any([signal, timeUp].filter((one) => one !== undefined));
			return { exitCode: await connection.run(script, { onData, signal: until, lingerMs: LINGER_MS }) };
		} catch (error) {
			if (connection.lost.aborted || !(signal?.aborted || timeUp?.aborted)) throw error;
			throw new Error(signal?.aborted ? "aborted" : `timeout:${timeout}`, { cause: error });
		}
	};
}
