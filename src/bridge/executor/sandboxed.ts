/** The sandbox executor, which runs an agent's tools on this machine under the operating system's confinement. */
import { existsSync, readdirSync } from "node:fs";
import { join, resolve } from "node:path";
import { getAgentDir, getShellConfig } from "@earendil-works/pi-coding-agent";
import { PROTECTED_NAMES, RESERVED_NAMES, secretPaths } from "../../domain/protected-paths.ts";
import type { Confinement } from "../../domain/sandbox.ts";
import { claimSandboxPlaceholders } from "../../launch/placeholders.ts";
import { prepareSandboxCommand } from "../../launch/sandbox.ts";
import { inheritedMarks, scratchDirectory } from "../../processes/marks.ts";
import { attempt } from "../../util/debug.ts";
import { isInside, PACKAGE_ROOT, realPath, repositoryAround } from "../../util/paths.ts";
import { shellOf } from "../../util/shell.ts";
import { startCarrier } from "./carrier.ts";
import { Connection } from "./connection.ts";
import type { Executor, ExecutorContext } from "./executor.ts";
import { commandRunner, type ExecutorShell } from "./far-side.ts";
import { skillPathsOutsideCwd } from "./handouts.ts";
import { createExecutorTools } from "./tools.ts";

/**
 * How many directory levels below the writable directory are searched for paths to protect, such as a nested `.git`.
 */
const SEARCH_DEPTH = 3;

/** Starts a shell in a sandbox that allows only the given writable directory and network access. */
export async function startSandboxExecutor(
	{ pi, ctx, job }: ExecutorContext,
	{ writable, network }: Confinement,
): Promise<Executor> {
	const readOnly = writable ? protectedPathsIn(writable, realPath(job.project.cwd)) : [];
	// The sandbox hides pi's agent directory, which holds API keys. The worktree, pi's `bin` and skills may lie inside
	// that directory, so they are made readable explicitly.
	const readablePaths = [job.isolation?.path ?? [], resolve(getAgentDir(), "bin"), skillPathsOutsideCwd(pi, ctx.cwd)];
	const readable = readablePaths.flat().map((path) => realPath(path));
	const claims = process.platform === "linux" ? claimSandboxPlaceholders(readOnly) : [];
	const scratch = join(scratchDirectory(inheritedMarks()), "sandbox");
	const { program, args, options } = prepareSandboxCommand("bash", {
		scratch,
		writable,
		readable,
		readOnly,
		network,
		claims,
	});
	const connection = new Connection(startCarrier(program, args, options), "Its sandbox", "run");
	await connection.ready;

	const { shellPath, prefix } = shellOf(pi);
	const executorShell: ExecutorShell = {
		connection,
		pathThere: (path) => path,
		shell: { path: getShellConfig(shellPath).shell, prefix },
	};
	return {
		tools: createExecutorTools(pi, ctx.cwd, executorShell),
		exec: commandRunner(executorShell),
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
		RESERVED_NAMES.filter((name) => name !== ".git" || repositoryAround(root) === root).map((name) => join(root, name)),
	);
	const packageRoot = realPath(PACKAGE_ROOT);
	const extensionCode = isInside(packageRoot, directory) && packageRoot !== directory ? [packageRoot] : [];
	const secrets = secretPaths().filter((secret) => isInside(secret, directory) && existsSync(secret));
	return [...new Set([...reserved, ...existingProtectedPaths(directory, SEARCH_DEPTH), ...extensionCode, ...secrets])];
}

function existingProtectedPaths(directory: string, depth: number): string[] {
	const entries = attempt(`listing ${directory}`, () => readdirSync(directory, { withFileTypes: true })) ?? [];
	const folders = entries.filter(
		(entry) => entry.isDirectory() && !["node_modules", ...PROTECTED_NAMES].includes(entry.name),
	);
	const presentNames = PROTECTED_NAMES.filter((name) => entries.some((entry) => entry.name === name.split("/")[0]));
	return [
		...presentNames.map((name) => join(directory, name)).filter(existsSync),
		...(depth > 0 ? folders.flatMap(({ name }) => existingProtectedPaths(join(directory, name), depth - 1)) : []),
	];
}

function locationPromptOf({ writable, network }: Confinement): string {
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
