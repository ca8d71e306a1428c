/** The sandbox executor, which runs an agent's tools on this machine under the operating system's confinement. */
import { existsSync, readdirSync } from "node:fs";
import { join, resolve } from "node:path";
import { getAgentDir, getShellConfig } from "@earendil-works/pi-coding-agent";
import { credentialPaths, SANDBOX_RESERVED_NAMES, WRITE_PROTECTED_NAMES } from "../../domain/protected-paths.ts";
import type { EffectiveSandbox } from "../../domain/sandbox.ts";
import { claimSandboxPlaceholders } from "../../launch/placeholders.ts";
import { prepareSandboxCommand } from "../../launch/sandbox.ts";
import { inheritedProcessMarks, scratchDirectory } from "../../processes/marks.ts";
import { tryOrLog } from "../../util/debug.ts";
import { gitRootOrSelf, isInside, PACKAGE_ROOT, realPath } from "../../util/paths.ts";
import { shellSettingsOf } from "../../util/shell.ts";
import { ExecutorConnection } from "./connection.ts";
import type { Executor, ExecutorContext } from "./executor.ts";
import { createExecutorCommandRunner, type ExecutorShell } from "./executor-shell.ts";
import { skillPathsOutsideCwd } from "./local-reads.ts";
import { createExecutorTools } from "./tools.ts";
import { startTransportProcess } from "./transport.ts";

/**
 * How many directory levels below the writable directory are searched for paths to protect, such as a nested `.git`.
 */
const SEARCH_DEPTH = 3;

/** Starts a shell in a sandbox that allows only the given writable directory and network access. */
export async function startSandboxExecutor(
	{ pi, ctx, job }: ExecutorContext,
	{ writable, network }: EffectiveSandbox,
): Promise<Executor> {
	const readOnly = writable ? protectedPathsIn(writable, realPath(job.project.cwd)) : [];
	// The sandbox hides pi's agent directory, which holds API keys. The worktree, pi's `bin` and skills may lie inside
	// that directory, so they are made readable explicitly.
	const readablePaths = [job.isolation?.path ?? [], resolve(getAgentDir(), "bin"), skillPathsOutsideCwd(pi, ctx.cwd)];
	const readable = readablePaths.flat().map((path) => realPath(path));
	const claims = process.platform === "linux" ? claimSandboxPlaceholders(readOnly) : [];
	const scratch = join(scratchDirectory(inheritedProcessMarks()), "sandbox");
	const { program, args, options } = prepareSandboxCommand("bash", {
		scratch,
		writable,
		readable,
		readOnly,
		network,
		claims,
	});
	const connection = new ExecutorConnection(startTransportProcess(program, args, options), "Its sandbox", "run");
	await connection.ready;

	const { shellPath, prefix } = shellSettingsOf(pi);
	const executorShell: ExecutorShell = {
		connection,
		toExecutorPath: (path) => path,
		shell: { path: getShellConfig(shellPath).shell, prefix },
	};
	return {
		...createExecutorTools(pi, ctx.cwd, executorShell),
		exec: createExecutorCommandRunner(executorShell),
		locationPrompt: locationPromptOf({ writable, network }),
		lost: connection.lost,
		close: () => connection.close(),
	};
}

/**
 * The paths inside a sandbox's writable directory that must stay read-only. Names such as `.git` and `.pi` are
 * protected even if they do not exist, at the top of the directory and of the project, where agent files are looked
 * for. In subdirectories, only existing paths are protected.
 */
function protectedPathsIn(directory: string, project: string): string[] {
	const roots = isInside(project, directory) ? [directory, project] : [directory];
	// A missing `.git` is reserved only at a repository's root. In a subdirectory, its empty placeholder would be
	// mistaken for the root of another repository.
	const reserved = roots.flatMap((root) =>
		SANDBOX_RESERVED_NAMES.filter((name) => name !== ".git" || gitRootOrSelf(root) === root).map((name) =>
			join(root, name),
		),
	);
	const packageRoot = realPath(PACKAGE_ROOT);
	const extensionCode = isInside(packageRoot, directory) && packageRoot !== directory ? [packageRoot] : [];
	const secrets = credentialPaths().filter((secret) => isInside(secret, directory) && existsSync(secret));
	return [...new Set([...reserved, ...existingProtectedPaths(directory, SEARCH_DEPTH), ...extensionCode, ...secrets])];
}

function existingProtectedPaths(directory: string, depth: number): string[] {
	const entries = tryOrLog(`listing ${directory}`, () => readdirSync(directory, { withFileTypes: true })) ?? [];
	const folders = entries.filter(
		(entry) => entry.isDirectory() && !["node_modules", ...WRITE_PROTECTED_NAMES].includes(entry.name),
	);
	const presentNames = WRITE_PROTECTED_NAMES.filter((name) =>
		entries.some((entry) => entry.name === name.split("/")[0]),
	);
	return [
		...presentNames.map((name) => join(directory, name)).filter(existsSync),
		...(depth > 0 ? folders.flatMap(({ name }) => existingProtectedPaths(join(directory, name), depth - 1)) : []),
	];
}

function locationPromptOf({ writable, network }: EffectiveSandbox): string {
	const files = writable
		? `You can write only in ${writable} and in $TMPDIR, and not in .git or in the settings of coding agents, so you cannot commit.`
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
		'"Read-only file system", "Operation not permitted" for a Unix socket, a refused connection or a 403 from the proxy is the sandbox. Do not try to get around it: do what you can without, and report what was denied.',
	]
		.filter(Boolean)
		.join(" ");
}
