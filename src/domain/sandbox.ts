/** What the operating system holds an agent to. */
import { isInside, realPath } from "../util/paths.ts";
import { matchesWildcard } from "../util/text.ts";

/** From the one that allows more to the one that allows less. */
export const SANDBOX_MODES = ["workspace-write", "read-only"] as const;
export type SandboxMode = (typeof SANDBOX_MODES)[number];

/** All of it, or these domains. Each may start with `*.` and end in a port. */
export type Network = true | string[];

/** One agent's sandbox. */
export interface Sandbox {
	mode: SandboxMode;
	network: Network;
	/** The tools that its file names, and which it may therefore use although they run outside. */
	namedTools: string[];
}

/** What is left to a run of its own sandbox and of those above it. */
export interface Confinement {
	/** The one directory, besides a temporary one. */
	writable?: string;
	network: Network;
}

export const stricterSandbox = (a: SandboxMode | undefined, b: SandboxMode | undefined): SandboxMode | undefined =>
	SANDBOX_MODES.findLast((mode) => mode === a || mode === b);

export function commonNetwork(a: Network, b: Network): Network {
	if (a === true || b === true) return a === true ? b : a;
	const within = (entries: string[], wider: string[]): string[] =>
		entries.filter((entry) =>
			wider.some((wide) => matchesWildcard(wide, entry) || matchesWildcard(`${wide}:*`, entry)),
		);
	return [...new Set([...within(a, b), ...within(b, a)])];
}

/** @param limits Those of a run, its own first. Undefined if none has a sandbox. */
export function confinementOf(limits: readonly { cwd: string; sandbox?: Sandbox }[]): Confinement | undefined {
	const sandboxes = limits.flatMap(({ sandbox }) => sandbox ?? []);
	if (sandboxes.length === 0) return undefined;
	const places = limits.filter(({ sandbox }, index) => sandbox || index === 0).map(({ cwd }) => realPath(cwd));
	const innermost = places.find((place) => places.every((other) => isInside(place, other)));
	return {
		writable: sandboxes.some(({ mode }) => mode === "read-only") ? undefined : innermost,
		network: sandboxes.map(({ network }) => network).reduce(commonNetwork),
	};
}
