/**
 * The limits that the operating system's sandbox enforces on an agent, and how the sandboxes of nested runs combine.
 */

import type { z } from "zod";
import { isInside, realPath } from "../util/paths.ts";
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
	/** The only directory that the run can write, besides a temporary directory. Absent if the run is read-only. */
	writable?: string;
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
	const directories = limits.filter(({ sandbox }, index) => sandbox || index === 0).map(({ cwd }) => realPath(cwd));
	const innermost = directories.find((directory) => directories.every((other) => isInside(directory, other)));
	return {
		writable: sandboxes.some(({ mode }) => mode === "read-only") ? undefined : innermost,
		network: sandboxes.map(({ network }) => network).reduce(intersectNetworkAccess),
	};
}
