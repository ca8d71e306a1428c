/** Runs one hook's command as a local subprocess, with the event as JSON on its stdin. */
import { existsSync } from "node:fs";
import type { Readable } from "node:stream";
import { getPowerShellConfig, getShellConfig, SHELL_COMMAND_ENV_VAR } from "@earendil-works/pi-coding-agent";
import { execa } from "execa";
import type { AgentHook } from "../../domain/grant.ts";
import { shellSettingsOf } from "../../util/shell.ts";
import { errorMessage } from "../../util/text.ts";
import type { BridgeContext } from "../bridge-context.ts";
import { hookRunFieldsOf } from "./hook-input.ts";
import { type HookResult, parseHookResult } from "./hook-output.ts";

/** The most output that is kept from a hook. The limit leaves room for JSON that rewrites a large `write` call. */
const MAX_OUTPUT_BYTES = 10 * 1024 * 1024;

interface HookInvocation {
	program: string;
	args: string[];
	env?: Record<string, string>;
}

/**
 * Runs a hook's command and returns its decision. Never rejects: a failure to run is in the result's `error`.
 * @param directory The working directory of the agent that defines the hook, which the hook's relative paths refer to.
 */
export async function runHookCommand(
	bridge: BridgeContext,
	hook: AgentHook,
	directory: string,
	event: Record<string, unknown>,
): Promise<HookResult> {
	const { ctx, job } = bridge;
	try {
		// Hooks run on the local machine and may inspect the agent's latest changes, so remote changes are pulled first.
		await bridge.executor.pullChanges?.();
		const { program, args, env } = invocationOf(bridge, hook);
		const subprocess = execa(program, args, {
			// The hook's directory can be missing, because a fork may outlive the worktree that its parent ran in.
			cwd: existsSync(directory) ? directory : ctx.cwd,
			env: { CLAUDE_PROJECT_DIR: job.project.cwd, ...env },
			input: JSON.stringify({ hook_event_name: hook.event, ...hookRunFieldsOf(job, ctx.cwd), ...event }),
			timeout: hook.timeoutSeconds * 1000,
			killDescendants: true,
			killSignal: "SIGKILL",
			reject: false,
			buffer: false,
		});
		const [out, err] = [collectOutput(subprocess.stdout), collectOutput(subprocess.stderr)];
		const { timedOut, exitCode, shortMessage = "it did not run" } = await subprocess;
		const stdout = out.text().trim();
		if (timedOut) return { neverJudged: true, error: `timed out after ${hook.timeoutSeconds} s` };
		if (exitCode === undefined) return { neverJudged: true, error: shortMessage };
		if (out.isTruncated() && stdout.startsWith("{")) return { neverJudged: true, error: "its JSON is over 10 MB" };
		return parseHookResult(hook, exitCode, stdout, err.text().trim());
	} catch (error) {
		return { neverJudged: true, error: errorMessage(error) };
	}
}

/**
 * The program, arguments and variables that run a hook's command. Throws if the shell that the hook needs is missing.
 */
function invocationOf({ pi, job }: BridgeContext, { command, args, isPowerShell }: AgentHook): HookInvocation {
	if (args) {
		const expandProjectDir = (text: string): string => text.replace(/\$\{CLAUDE_PROJECT_DIR\}/g, () => job.project.cwd);
		return { program: expandProjectDir(command), args: args.map(expandProjectDir) };
	}
	if (isPowerShell) {
		const powerShell = getPowerShellConfig();
		return { program: powerShell.shell, args: [...powerShell.args, command] };
	}
	const { shellPath, prefix } = shellSettingsOf(pi);
	// The user's shell command prefix runs with stdin and stdout redirected, so that it can neither consume the hook's
	// event nor print before the hook's JSON.
	const script = prefix ? `{ :\n${prefix}\n} </dev/null >/dev/null\n${command}` : command;
	const { shell, args: shellArgs, commandTransport } = getShellConfig(shellPath);
	// pi passes some shells their command in an environment variable or on stdin. A hook needs stdin for its event, so
	// every shell but the first kind gets `-c`.
	if (commandTransport === "env") return { program: shell, args: shellArgs, env: { [SHELL_COMMAND_ENV_VAR]: script } };
	return { program: shell, args: ["-c", script] };
}

/** Drains a hook's output stream, so that the hook never blocks on a full pipe, and keeps only the first 10 MB. */
function collectOutput(stream: Readable): { text(): string; isTruncated(): boolean } {
	const kept: Buffer[] = [];
	let length = 0;
	stream.on("data", (chunk: Buffer) => {
		if (length < MAX_OUTPUT_BYTES) kept.push(chunk);
		length += chunk.length;
	});
	return { text: () => Buffer.concat(kept).toString(), isTruncated: () => length > MAX_OUTPUT_BYTES };
}
