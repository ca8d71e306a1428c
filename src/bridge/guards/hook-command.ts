/** Runs one hook's command as a local subprocess, with the event as JSON on its stdin. */
import { existsSync, statSync } from "node:fs";
import type { Readable } from "node:stream";
import { getPowerShellConfig, getShellConfig, SHELL_COMMAND_ENV_VAR } from "@earendil-works/pi-coding-agent";
import { execa } from "execa";
import type { AgentHook } from "../../domain/grant.ts";
import type { Job } from "../../domain/job.ts";
import { effectiveSandboxOf } from "../../domain/sandbox.ts";
import { realPath } from "../../util/paths.ts";
import { shellSettingsOf } from "../../util/shell.ts";
import { errorMessage } from "../../util/text.ts";
import { checkoutRelocationsOf, relocatePath } from "../../workspace/worktree/relocation.ts";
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
			env: { CLAUDE_PROJECT_DIR: projectDirectoryOf(job), PI_SUBAGENT_PROJECT_DIR: job.project.cwd, ...env },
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

/** The project's directory as the agent sees it: for a run in a worktree, the worktree's copy of that directory. */
function projectDirectoryOf({ project, isolation }: Job): string {
	return (isolation && relocatePath(realPath(project.cwd), checkoutRelocationsOf(isolation))) ?? project.cwd;
}

/**
 * Makes each `$CLAUDE_PROJECT_DIR/script` in a hook's command name the user's own script, where the worktree's copy
 * will not do. The copy is missing if git ignores the script. The agent can also edit the copy, and must change neither
 * a hook that judges its calls nor code that runs outside its sandbox.
 */
function withUsersScripts(text: string, job: Job, { event }: AgentHook): string {
	const mustBeUsers = event === "PreToolUse" || job.runOn || effectiveSandboxOf(job.grant.limits);
	return text.replace(/(?<=\$\{?|\$env:)CLAUDE_PROJECT_DIR(?=\}?"?([/\\][^;&|<>)\n]+))/g, (name, rest: string) => {
		// The path may end at any space, or contain a quoted one.
		const words = rest.replace(/["']|\\(?= )/g, "").split(" ");
		const script = words
			.map((_, index) => words.slice(0, index + 1).join(" "))
			.find((path) => existsSync(job.project.cwd + path) && statSync(job.project.cwd + path).isFile());
		return script && (mustBeUsers || !existsSync(projectDirectoryOf(job) + script)) ? "PI_SUBAGENT_PROJECT_DIR" : name;
	});
}

/**
 * The program, arguments and variables that run a hook's command. Throws if the shell that the hook needs is missing.
 */
function invocationOf({ pi, job }: BridgeContext, hook: AgentHook): HookInvocation {
	const pinScripts = (text: string): string => (job.isolation ? withUsersScripts(text, job, hook) : text);
	const [command, args] = [pinScripts(hook.command), hook.args?.map(pinScripts)];
	if (args) {
		const expandProjectDir = (text: string): string =>
			text.replace(/\$\{(CLAUDE|PI_SUBAGENT)_PROJECT_DIR\}/g, (_, prefix) =>
				prefix === "CLAUDE" ? projectDirectoryOf(job) : job.project.cwd,
			);
		return { program: expandProjectDir(command), args: args.map(expandProjectDir) };
	}
	if (hook.isPowerShell) {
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
