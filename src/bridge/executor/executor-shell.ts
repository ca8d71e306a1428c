/** Runs scripts and the agent's commands in an executor shell, the bash in a sandbox or on a remote machine. */
import { randomUUID } from "node:crypto";
import type { BashOperations } from "@earendil-works/pi-coding-agent";
import { quoteForShell } from "../../util/posix.ts";
import { LONGEST_TIMER_MS } from "../../util/waiting.ts";
import type { ExecutorConnection, ShellScriptOptions } from "./connection.ts";

const MAX_CAPTURED_BYTES = 100 * 1024 * 1024;
const ERROR_KEPT = 1000;
/** The exit code of a command that SIGXFSZ has killed, which prints no message of its own. */
const FILE_SIZE_LIMIT_EXIT_CODE = 128 + 25;
/** How long to wait for background processes' output after a command exits. pi's own bash tool waits as long. */
const LINGER_MS = 100;

/** What the agent's tools need in order to work in a sandbox or on a remote machine. */
export interface ExecutorShell {
	connection: ExecutorConnection;
	/** Translates a local path, as pi resolves it, to the matching path in the sandbox or on the remote machine. */
	toExecutorPath(path: string): string;
	/** The shell program that runs the agent's commands, and the user's command prefix, which runs before each. */
	shell: { path: string; prefix?: string };
	/** The variables of the agent's commands, as arguments of `export`. */
	assignments: string;
}

/**
 * Runs a script in the executor shell, and passes only its stdout to `onData`. If the script fails, throws an error
 * whose message is its stderr.
 */
export async function streamScriptOutput(
	connection: ExecutorConnection,
	script: string,
	options: ShellScriptOptions,
): Promise<void> {
	// The connection merges stdout and stderr, so a wrapper script holds stderr back and, on failure, prints it after
	// stdout, behind a random separator. The script must not be part of an `&&` list or an `if` condition, where bash
	// would ignore its `set -e`.
	const separator = randomUUID();
	const wrapper = `{ said=$({ ${script}\n} 2>&1 >&3); status=$?; } 3>&1; [ $status != 0 ] || exit 0; printf %s ${quoteForShell(separator)}"\${said:0:${ERROR_KEPT}}"; exit $status`;
	let stderr: string | undefined;
	const onData = (data: Buffer): void => {
		const separatorIndex = stderr === undefined ? data.indexOf(separator) : 0;
		if (separatorIndex === -1) options.onData(data);
		else stderr = (stderr ?? "") + data.toString("utf8", separatorIndex);
	};
	const exitCode = await connection.run(wrapper, { ...options, onData });
	if (exitCode !== 0)
		throw new Error(
			stderr?.slice(separator.length).replace(/^(\S*bash: |main: )?(eval: )?(line \d+: )?/, "") ||
				(exitCode === FILE_SIZE_LIMIT_EXIT_CODE
					? "a file is over the file-size limit (ulimit -f)"
					: `exit code ${exitCode}`),
		);
}

/** Runs a script in the executor shell, and resolves with its stdout. Throws if it fails or prints over 100 MB. */
export async function captureScriptOutput(
	connection: ExecutorConnection,
	script: string,
	options: Omit<ShellScriptOptions, "onData"> = {},
): Promise<Buffer> {
	const overflow = new AbortController();
	const signal = AbortSignal.any([overflow.signal, ...(options.signal ? [options.signal] : [])]);
	const chunks: Buffer[] = [];
	let length = 0;
	const onData = (data: Buffer): void => {
		chunks.push(data);
		length += data.length;
		if (length > MAX_CAPTURED_BYTES) overflow.abort(new Error("It is over 100 MB. Take a part of it with a command."));
	};
	await streamScriptOutput(connection, script, { ...options, signal, onData });
	return Buffer.concat(chunks);
}

/**
 * Creates the `exec` operation with which pi's bash tool runs a command in the executor shell. The error messages
 * "aborted" and "timeout:N" are how that tool recognizes an abort and a timeout.
 */
export function createExecutorCommandRunner({
	connection,
	toExecutorPath: pathThere,
	shell,
	assignments,
}: ExecutorShell): BashOperations["exec"] {
	return async (command, cwd, { onData, signal, timeout }) => {
		if (timeout !== undefined && !(timeout > 0))
			throw new Error("Invalid timeout: must be a number of seconds above 0");
		const timeoutSignal =
			timeout === undefined ? undefined : AbortSignal.timeout(Math.min(Math.ceil(timeout * 1000), LONGEST_TIMER_MS));
		const prefixedCommand = shell.prefix ? `${shell.prefix}\n${command}` : command;
		// `serve.sh` sets the variable `with_default_signals`.
		const exec = `exec $with_default_signals ${quoteForShell(shell.path)} -c ${quoteForShell(prefixedCommand)}`;
		const script = `cd -- ${quoteForShell(pathThere(cwd))} && ${assignments && `export ${assignments} && `}${exec}`;
		try {
			const abortSignal = AbortSignal.any([signal, timeoutSignal].filter((candidate) => candidate !== undefined));
			return { exitCode: await connection.run(script, { onData, signal: abortSignal, lingerMs: LINGER_MS }) };
		} catch (error) {
			if (connection.lost.aborted || !(signal?.aborted || timeoutSignal?.aborted)) throw error;
			throw new Error(signal?.aborted ? "aborted" : `timeout:${timeout}`, { cause: error });
		}
	};
}
