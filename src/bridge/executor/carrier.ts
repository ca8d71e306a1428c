/** Starts the process that an executor's far end runs under. */
import type { Writable } from "node:stream";
import { execa } from "execa";
import { atMost } from "../../util/waiting.ts";
import type { Carrier } from "./connection.ts";

/** A shared ssh connection that it started may hold its stderr open for good. */
const LAST_WORDS_MS = 200;

interface Start {
	cwd: string;
	env: Record<string, string | undefined>;
	extendEnv?: boolean;
}

/** `lifeline` is its descriptor 3, which closes when this process ends, however it does. */
export function startCarrier(program: string, args: string[], start: Start): Carrier & { lifeline: Writable } {
	const stdio = ["pipe", "pipe", "pipe", "pipe"] as const;
	// It ends by itself at the end of its input, which leaves it time to clean up.
	const subprocess = execa(program, args, {
		...start,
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
		const result = await atMost(LAST_WORDS_MS, subprocess);
		for (const pipe of [stdout, stderr, lifeline]) pipe.destroy();
		const { pid, exitCode, signalCode } = nodeChildProcess;
		return pid === undefined ? (result?.shortMessage ?? "it did not run") : (signalCode ?? `exit code ${exitCode}`);
	});
	return { stdin, stdout, stderr, lifeline, ended };
}
