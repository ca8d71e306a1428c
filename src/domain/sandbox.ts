/**
 * The limits that the operating system's sandbox enforces on an agent, and how the sandboxes of nested runs combine.
 */

import type { z } from "zod";
import { isInside, realPath, resolveUserPath } from "../util/paths.ts";
import { matchesWildcard } from "../util/text.ts";
import { SANDBOX_MODES } from "./enums.ts";
import type { sandboxPolicySchema } from "./schemas.ts";

export { SANDBOX_MODES };

/** The sandbox that one agent's file asks for. */
export type SandboxPolicy = z.infer<typeof sandboxPolicySchema>;
export type SandboxMode = SandboxPolicy["mode"];

/** A sandbox's network access: `true` for all, or a list of domains. A domain may start with `*.` and end in a port. */
export type NetworkAccess = SandboxPolicy["network"];

/** What a run may still do once its own sandbox is intersected with the sandboxes of the runs above it. */
export interface EffectiveSandbox {
	/** The part of the run's working directory that the run can write. Absent if the run is read-only. */
	writable?: string;
	/** The real paths outside `writable` that the run can write too, because of `writable` fields. */
	extraWritable: string[];
	unixSockets: boolean;
	network: NetworkAccess;
}

export const stricterSandboxMode = (a: SandboxMode | undefined, b: SandboxMode | undefined): SandboxMode | undefined =>
	SANDBOX_MODES.findLast((mode) => mode === a || mode === b);

/** The network access that both `a` and `b` allow. */
export function intersectNetworkAccess(a: NetworkAccess, b: NetworkAccess): NetworkAccess {
	if (a === true || b === true) return a === true ? b : a;
	const within = (entries: string[], wider: string[]): string[] =>
		entries.filter((entry) =>
			wider.some((wide) => matchesWildcard(wide, entry) || matchesWildcard(`${wide}:*`, entry)),
		);
	return [...new Set([...within(a, b), ...within(b, a)])];
}

/** The paths that are not inside another of `paths`, without duplicates. */
export const outermostPaths = (paths: string[]): string[] =>
	[...new Set(paths)].filter((path) => !paths.some((other) => other !== path && isInside(path, other)));

/** The paths that lie both in one of `a` and in one of `b`. */
export function intersectPaths(a: string[], b: string[]): string[] {
	const within = (paths: string[], wider: string[]): string[] =>
		paths.filter((path) => wider.some((wide) => isInside(path, wide)));
	return outermostPaths([...within(a, b), ...within(b, a)]);
}

/**
 * The real paths that one agent's sandbox can write. A `writable` entry in the working directory is dropped if a symlink
 * leads it out of there, because an agent may have made that symlink.
 */
function writablePathsOf(cwd: string, { mode, writable = [] }: SandboxPolicy): string[] {
	const root = realPath(cwd);
	const listed = writable
		.map((entry) => resolveUserPath(entry, root))
		.filter((path) => !(isInside(path, root) || isInside(path, cwd)) || isInside(realPath(path), root));
	return [...(mode === "read-only" ? [] : [root]), ...listed.map((path) => realPath(path))];
}

/**
 * Intersects all the sandboxes that bind a run. Returns undefined if the run has no sandbox.
 *
 * @param limits The limits in the run's grant, with those of its own agent first.
 */
export function effectiveSandboxOf(
	limits: readonly { cwd: string; sandbox?: SandboxPolicy }[],
): EffectiveSandbox | undefined {
	const sandboxes = limits.flatMap(({ sandbox }) => sandbox ?? []);
	if (sandboxes.length === 0) return undefined;
	const paths = limits.flatMap(({ cwd, sandbox }) => (sandbox ? [writablePathsOf(cwd, sandbox)] : []));
	const allowed = outermostPaths(paths.reduce(intersectPaths));
	const directories = limits.filter(({ sandbox }, index) => sandbox || index === 0).map(({ cwd }) => realPath(cwd));
	const candidates = sandboxes.some(({ mode }) => mode === "read-only") ? [] : directories;
	const writable = candidates.find((directory) => directories.every((other) => isInside(directory, other)));
	// A run that has no sandbox of its own inherits the `writable` fields above it, but not all of a wider directory.
	const listed = limits.flatMap(({ cwd, sandbox }) =>
		sandbox ? writablePathsOf(cwd, { ...sandbox, mode: "read-only" }) : [],
	);
	return {
		writable,
		extraWritable: intersectPaths(listed, allowed).filter((path) => !writable || !isInside(path, writable)),
		unixSockets: sandboxes.every(({ unixSockets }) => unixSockets === true),
		network: sandboxes.map(({ network }) => network).reduce(intersectNetworkAccess),
	};
}
