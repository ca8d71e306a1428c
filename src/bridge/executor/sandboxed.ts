/** The sandbox executor, which runs an agent's tools on this machine under the operating system's confinement. */
import { existsSync, mkdirSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { getAgentDir, getShellConfig } from "@earendil-works/pi-coding-agent";
import { markDirectoryAsUntrusted } from "../../domain/confined-writes.ts";
import { isProtectedPath } from "../../domain/protected-paths.ts";
import type { EffectiveSandbox } from "../../domain/sandbox.ts";
import { EDIT_TOOLS } from "../../domain/tool-kinds.ts";
import { claimSandboxPlaceholders } from "../../launch/placeholders.ts";
import { isHiddenInSandbox, prepareSandboxCommand } from "../../launch/sandbox.ts";
import { inheritedProcessMarks, scratchDirectory } from "../../processes/marks.ts";
import { resolveToolPath } from "../../rules/tool-paths.ts";
import { gitRootOrSelf, isInside, realPath, relativeIfInside } from "../../util/paths.ts";
import { shellSettingsOf } from "../../util/shell.ts";
import { joinFirstItems } from "../../util/text.ts";
import { envChangesForWorktree } from "../../workspace/worktree/relocation.ts";
import { refuseToolCall } from "../bridge-context.ts";
import { commandVariablesOf, shellAssignmentsOf } from "./command-variables.ts";
import { ExecutorConnection } from "./connection.ts";
import { explainSandboxDenials } from "./denials.ts";
import type { Executor, ExecutorContext } from "./executor.ts";
import { createExecutorCommandRunner, type ExecutorShell } from "./executor-shell.ts";
import { skillPathsOutsideCwd } from "./local-reads.ts";
import { existingProtectedPathsIn, possibleProtectedPathsIn } from "./read-only-paths.ts";
import { createExecutorTools } from "./tools.ts";
import { startTransportProcess } from "./transport.ts";

/** Starts a shell in a sandbox that allows only the given writable paths and network access. */
export async function startSandboxExecutor(context: ExecutorContext, sandbox: EffectiveSandbox): Promise<Executor> {
	const { pi, ctx, job, link } = context;
	const { isolation } = job;
	const [cwd, project] = [realPath(ctx.cwd), realPath(job.project.cwd)];
	// The plan has refused protected paths, but it could not follow the symlinks of a worktree that did not exist yet.
	const extra = sandbox.extraWritable.filter((path) => !isProtectedPath(path, isolation?.path ?? project));
	for (const path of extra) if (!existsSync(path)) mkdirSync(path, { recursive: true });
	const writable = [sandbox.writable ?? [], extra].flat();
	const directories = writable.filter((path) => statSync(path).isDirectory());
	// A `writable` folder below the working directory, such as `coverage`, is not one where settings are looked for.
	const roots = directories.filter((path) => path === sandbox.writable || path === cwd || !isInside(path, cwd));
	const readOnly = [
		...new Set([
			...roots.flatMap((directory) => possibleProtectedPathsIn(directory, project)),
			...directories.flatMap(existingProtectedPathsIn),
		]),
	];
	const recordWrites = (): void => {
		for (const path of writable) markDirectoryAsUntrusted(gitRootOrSelf(path));
	};
	recordWrites();
	pi.on("tool_call", recordWrites);
	// The sandbox hides pi's agent directory, which holds API keys. The worktree, pi's `bin` and skills may lie inside
	// that directory, so they are made readable explicitly.
	const readablePaths = [isolation?.path ?? [], resolve(getAgentDir(), "bin"), skillPathsOutsideCwd(pi, ctx.cwd)];
	const readable = readablePaths.flat().map((path) => realPath(path));
	// The user has approved each hidden variable that the agent's `env` refers to.
	const assignments = shellAssignmentsOf(await commandVariablesOf(job), isHiddenInSandbox);
	const claims = process.platform === "linux" ? claimSandboxPlaceholders(readOnly) : [];
	const scratch = join(scratchDirectory(inheritedProcessMarks()), "sandbox");
	const { program, args, options } = prepareSandboxCommand("bash", {
		...sandbox,
		scratch,
		cwd,
		writable,
		readable,
		readOnly,
		claims,
		relocate: isolation && ((variables) => envChangesForWorktree(isolation, variables)),
	});
	const connection = new ExecutorConnection(startTransportProcess(program, args, options), "Its sandbox", "run");
	await connection.ready;

	const { shellPath, prefix } = shellSettingsOf(pi);
	const executorShell: ExecutorShell = {
		connection,
		toExecutorPath: (path) => path,
		shell: { path: getShellConfig(shellPath).shell, prefix },
		assignments,
	};
	const tools = createExecutorTools(pi, ctx.cwd, executorShell);
	// No mount can keep a name from being created in every subdirectory, so the file tools refuse those names themselves,
	// and `close` reports the ones that a command has made.
	pi.on("tool_call", async ({ toolName, input }) => {
		const { path }: Record<string, unknown> = input;
		if (!EDIT_TOOLS.includes(toolName) || typeof path !== "string") return undefined;
		const target = realPath(await resolveToolPath(toolName, path, ctx.cwd, tools.hasEntry));
		const isRefused = directories.some((root) => isInside(target, root) && isProtectedPath(target, root));
		return isRefused ? refuseToolCall(`Read-only file system: ${path} is protected in a sandbox.`) : undefined;
	});
	return {
		...tools,
		exec: explainSandboxDenials(context, sandbox, createExecutorCommandRunner(executorShell)),
		locationPrompt: locationPromptOf(writable, sandbox),
		lost: connection.lost,
		async close() {
			await connection.close();
			recordWrites();
			const made = directories.flatMap(existingProtectedPathsIn).filter((path) => !readOnly.includes(path));
			const names = joinFirstItems(
				made.map((path) => relativeIfInside(path, cwd)),
				10,
			);
			if (made.length > 0)
				link.note(
					`Warning: these settings were made during its run. Read them before you use git, an editor or an agent there: ${names}`,
				);
		},
	};
}

function locationPromptOf(writable: string[], { network, unixSockets }: EffectiveSandbox): string {
	const files =
		writable.length > 0
			? `You can write only in ${writable.join(", ")} and in $TMPDIR, and not in .git or in the settings of editors and coding agents, so you cannot commit. Empty folders hold those names.`
			: "You can write only in $TMPDIR, and not in the project.";
	const networkAccess =
		network === true
			? ""
			: network.length === 0
				? "There is no network."
				: `The network reaches only ${network.join(", ")}.`;
	return [
		"Your tools run in a sandbox that the user chose.",
		files,
		networkAccess,
		"Keys, credential folders and most environment variables are hidden, and what you leave running ends with you.",
		`"Read-only file system", ${unixSockets ? "" : '"Operation not permitted" for a Unix socket, '}a refused connection or a 403 from the proxy is the sandbox. Do not try to get around it: do what you can without, and report what was denied.`,
	]
		.filter(Boolean)
		.join(" ");
}
