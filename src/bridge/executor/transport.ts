/** Starts an executor's transport process: the sandbox runtime or `runOn` command under which its shell runs. */
import type { Writable } from "node:stream";
import { execa } from "execa";
import { awaitWithTimeout } from "../../util/waiting.ts";
import type { TransportProcess } from "./connection.ts";

/**
 * How long to wait for the transport process's last output after it exits. The wait is bounded because a shared ssh
 * connection that the process started can keep its stderr open indefinitely.
 */
const DRAIN_MS = 200;

interface SpawnOptions {
	cwd: string;
	env: Record<string, string | undefined>;
	extendEnv?: boolean;
}

/**
 * Spawns an executor's transport process. `lifeline` is the pipe to its file descriptor 3, which closes when the child
 * exits for any reason, so that `tether.sh` can tell that the child is gone.
 */
export function startTransportProcess(
	program: string,
	args: string[],
	options: SpawnOptions,
): TransportProcess & { lifeline: Writable } {
	const stdio = ["pipe", "pipe", "pipe", "pipe"] as const;
	// execa's `cleanup` is off and the process is detached, because the executor shell exits by itself when its stdin
	// closes, and needs time to clean up.
	const subprocess = execa(program, args, {
		...options,
		stdio,
		buffer: false,
		reject: false,
		detached: true,
		cleanup: false,
	});
	const { stdin, stdout, stderr, nodeChildProcess } = subprocess;
	const lifeline = (nodeChildProcess.stdio[3] as Writable).on("error", () => {});
	const exited = new Promise((resolve) => nodeChildProcess.once("exit", resolve));
	const ended = Promise.race([exited, subprocess]).then(async () => {
		const result = await awaitWithTimeout(DRAIN_MS, subprocess);
		for (const pipe of [stdout, stderr, lifeline]) pipe.destroy();
		const { pid, exitCode, signalCode } = nodeChildProcess;
		return pid === undefined ? (result?.shortMessage ?? "it did not run") : (signalCode ?? `exit code ${exitCode}`);
	});
	return { stdin, stdout, stderr, lifeline, ended };
}
