/** Runs the command of one hook, with its event on stdin. */
import { existsSync } from "node:fs";
import type { Readable } from "node:stream";
import { getPowerShellConfig, getShellConfig, SHELL_COMMAND_ENV_VAR } from "@earendil-works/pi-coding-agent";
import { execa } from "execa";
import type { Hook } from "../../domain/grant.ts";
import { shellOf } from "../../util/shell.ts";
import { errorMessage } from "../../util/text.ts";
import type { Scope } from "../scope.ts";
import { describeRun } from "./hook-input.ts";
import { type HookResult, readOutcome } from "./hook-output.ts";

/** Room for JSON that rewrites a large `write`. */
const MAX_OUTPUT_BYTES = 10 * 1024 * 1024;

interface Start {
	program: string;
	args: string[];
	env?: Record<string, string>;
}

/** @param directory That of the agent whose hook it is, where its relative paths mean what its file meant. */
export async function runHookCommand(
	scope: Scope,
	hook: Hook,
	directory: string,
	event: Record<string, unknown>,
): Promise<HookResult> {
	const { ctx, job } = scope;
	try {
		// A hook runs here, and may look at what the agent has just done.
		await scope.executor.bringBack?.();
		const { program, args, env } = howToStart(scope, hook);
		const subprocess = execa(program, args, {
			// A fork may outlive the worktree that its parent ran in.
			cwd: existsSync(directory) ? directory : ctx.cwd,
			env: { CLAUDE_PROJECT_DIR: job.project.cwd, ...env },
			input: JSON.stringify({ hook_event_name: hook.event, ...describeRun(job, ctx.cwd), ...event }),
			timeout: hook.timeoutSeconds * 1000,
			killDescendants: true,
			killSignal: "SIGKILL",
			reject: false,
			buffer: false,
		});
		const [out, err] = [keepStart(subprocess.stdout), keepStart(subprocess.stderr)];
		const { timedOut, exitCode, shortMessage = "it did not run" } = await subprocess;
		const stdout = out.text().trim();
		if (timedOut) return { neverJudged: true, error: `timed out after ${hook.timeoutSeconds} s` };
		if (exitCode === undefined) return { neverJudged: true, error: shortMessage };
		if (out.isCut() && stdout.startsWith("{")) return { neverJudged: true, error: "its JSON is over 10 MB" };
		return readOutcome(hook, exitCode, stdout, err.text().trim());
	} catch (error) {
		return { neverJudged: true, error: errorMessage(error) };
	}
}

/** Throws if the shell is missing. */
function howToStart({ pi, job }: Scope, { command, args, isPowerShell }: Hook): Start {
	if (args) {
		const filled = (text: string): string => text.replace(/\$\{CLAUDE_PROJECT_DIR\}/g, () => job.project.cwd);
		return { program: filled(command), args: args.map(filled) };
	}
	if (isPowerShell) {
		const powerShell = getPowerShellConfig();
		return { program: powerShell.shell, args: [...powerShell.args, command] };
	}
	const { shellPath, prefix } = shellOf(pi);
	// The prefix must not take the event from stdin, or print before the verdict.
	const script = prefix ? `{ :\n${prefix}\n} </dev/null >/dev/null\n${command}` : command;
	const { shell, args: shellArgs, commandTransport } = getShellConfig(shellPath);
	// Where pi gives its shell the command by other means, stdin is still needed here, for the event.
	if (commandTransport === "env") return { program: shell, args: shellArgs, env: { [SHELL_COMMAND_ENV_VAR]: script } };
	return { program: shell, args: ["-c", script] };
}

/** Reads a stream to its end, so that the hook is not held up, and keeps only the start. */
function keepStart(stream: Readable): { text(): string; isCut(): boolean } {
	const kept: Buffer[] = [];
	let length = 0;
	stream.on("data", (chunk: Buffer) => {
		if (length < MAX_OUTPUT_BYTES) kept.push(chunk);
		length += chunk.length;
	});
	return { text: () => Buffer.concat(kept).toString(), isCut: () => length > MAX_OUTPUT_BYTES };
}
