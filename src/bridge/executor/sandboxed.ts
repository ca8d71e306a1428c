/** An executor whose tools the operating system confines. */
import { existsSync, readdirSync } from "node:fs";
import { join, resolve } from "node:path";
import { getAgentDir, getShellConfig } from "@earendil-works/pi-coding-agent";
import { PROTECTED_NAMES, RESERVED_NAMES, secretPaths } from "../../domain/protected-paths.ts";
import type { Confinement } from "../../domain/sandbox.ts";
import { claimPlaceholders } from "../../launch/placeholders.ts";
import { sandboxed } from "../../launch/sandbox.ts";
import { inheritedMarks, scratchDirectory } from "../../processes/marks.ts";
import { attempt } from "../../util/debug.ts";
import { isInside, PACKAGE_ROOT, realPath, repositoryAround } from "../../util/paths.ts";
import { shellOf } from "../../util/shell.ts";
import { startCarrier } from "./carrier.ts";
import { Connection } from "./connection.ts";
import type { Executor, Site } from "./executor.ts";
import { commandRunner, type FarSide } from "./far-side.ts";
import { skillPlaces } from "./handouts.ts";
import { farTools } from "./tools.ts";

const SEARCH_DEPTH = 3;

export async function sandboxedExecutor({ pi, ctx, job }: Site, { writable, network }: Confinement): Promise<Executor> {
	const readOnly = writable ? protectedIn(writable, realPath(job.project.cwd)) : [];
	// A worktree lies in the agent dir, which is secret.
	const places = [job.isolation?.path ?? [], resolve(getAgentDir(), "bin"), skillPlaces(pi, ctx.cwd)];
	const readable = places.flat().map((path) => realPath(path));
	const claims = process.platform === "linux" ? claimPlaceholders(readOnly) : [];
	const scratch = join(scratchDirectory(inheritedMarks()), "sandbox");
	const { program, args, options } = sandboxed("bash", { scratch, writable, readable, readOnly, network, claims });
	const connection = new Connection(startCarrier(program, args, options), "Its sandbox", "run");
	await connection.ready;

	const { shellPath, prefix } = shellOf(pi);
	const far: FarSide = {
		connection,
		pathThere: (path) => path,
		shell: { path: getShellConfig(shellPath).shell, prefix },
	};
	return {
		tools: farTools(pi, ctx.cwd, far),
		exec: commandRunner(far),
		briefing: briefing({ writable, network }),
		lost: connection.lost,
		close: () => connection.close(),
	};
}

/** A name is reserved at the top and where agents are looked for. Elsewhere only what exists is protected. */
function protectedIn(directory: string, project: string): string[] {
	const tops = isInside(project, directory) ? [directory, project] : [directory];
	// In a folder of a repository, an empty `.git` would pass for a root.
	const atTop = tops.flatMap((top) =>
		RESERVED_NAMES.filter((name) => name !== ".git" || repositoryAround(top) === top).map((name) => join(top, name)),
	);
	const code = realPath(PACKAGE_ROOT);
	const ownCode = isInside(code, directory) && code !== directory ? [code] : [];
	const secrets = secretPaths().filter((secret) => isInside(secret, directory) && existsSync(secret));
	return [...new Set([...atTop, ...existingBelow(directory, SEARCH_DEPTH), ...ownCode, ...secrets])];
}

function existingBelow(directory: string, depth: number): string[] {
	const entries = attempt(`listing ${directory}`, () => readdirSync(directory, { withFileTypes: true })) ?? [];
	const folders = entries.filter(
		(entry) => entry.isDirectory() && !["node_modules", ...PROTECTED_NAMES].includes(entry.name),
	);
	const here = PROTECTED_NAMES.filter((name) => entries.some((entry) => entry.name === name.split("/")[0]));
	return [
		...here.map((name) => join(directory, name)).filter(existsSync),
		...(depth > 0 ? folders.flatMap(({ name }) => existingBelow(join(directory, name), depth - 1)) : []),
	];
}

function briefing({ writable, network }: Confinement): string {
	const files = writable
		? `You can write only in ${writable} and in $TMPDIR, and not in .git or in the settings of coding agents, so you cannot commit.`
		: "You can write only in $TMPDIR, and not in the project.";
	const reach =
		network === true
			? ""
			: network.length === 0
				? "There is no network."
				: `The network reaches only ${network.join(", ")}.`;
	return [
		"Your tools run in a sandbox that the user chose.",
		files,
		reach,
		"Keys, credential folders and most environment variables are hidden, and what you leave running ends with you.",
		'"Read-only file system", "Operation not permitted" for a Unix socket, a refused connection or a 403 from the proxy is the sandbox. Do not try to get around it: do what you can without, and report what was denied.',
	]
		.filter(Boolean)
		.join(" ");
}
