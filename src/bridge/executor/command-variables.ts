/** The variables that a run's commands get on top of the child's own: its ports, and those of its agent's `env`. */
import {
	type CommandVariables,
	PORT_VARIABLE,
	parseEnvField,
	type VariableReference,
} from "../../domain/env-values.ts";
import type { Job } from "../../domain/job.ts";
import { claimPorts } from "../../processes/ports.ts";
import { importSerially, once } from "../../util/lazy.ts";
import { quoteForShell } from "../../util/posix.ts";

/** Claims the run's ports, once, and resolves with the first. The child's own subprocesses inherit it from then on. */
export const claimRunPorts: () => Promise<number | undefined> = once(async () => {
	const first = (await claimPorts())?.first;
	if (first === undefined) delete process.env[PORT_VARIABLE];
	else process.env[PORT_VARIABLE] = String(first);
	return first;
});

export async function commandVariablesOf({ env, isolation }: Job): Promise<CommandVariables> {
	const port = await claimRunPorts();
	const relocation = isolation && (await importSerially(() => import("../../workspace/worktree/relocation.ts")));
	const resolvePart = (part: string | VariableReference): string | VariableReference => {
		// A path into the checkout would lead a worktree's commands back to the user's files.
		if (typeof part === "string")
			return isolation && relocation
				? relocation.relocatePathsInText(part, relocation.checkoutRelocationsOf(isolation))
				: part;
		if (part.name !== PORT_VARIABLE) return part;
		if (port === undefined) throw new Error(`Its \`env\` needs ${PORT_VARIABLE}, and no ten ports are free.`);
		return String(port + part.offset);
	};
	return {
		...(port && { [PORT_VARIABLE]: [String(port)] }),
		...Object.fromEntries(Object.entries(parseEnvField(env)).map(([name, parts]) => [name, parts.map(resolvePart)])),
	};
}

const localValueOf = ({ name, fallback = "" }: VariableReference): string => process.env[name] || fallback;

/** Returns `base` with the variables set, for a command on this machine. */
export function withLocalVariables(base: NodeJS.ProcessEnv, variables: CommandVariables): NodeJS.ProcessEnv {
	// Windows ignores the case of a name, and usually spells `PATH` as `Path`.
	const spellingOf = (name: string): string =>
		(process.platform === "win32" && Object.keys(base).find((key) => key.toUpperCase() === name.toUpperCase())) || name;
	const expand = (part: string | VariableReference): string =>
		typeof part === "string" ? part : base[spellingOf(part.name)] || (part.fallback ?? "");
	const values = Object.entries(variables).map(([name, parts]) => [spellingOf(name), parts.map(expand).join("")]);
	return { ...base, ...Object.fromEntries(values) };
}

/**
 * The variables as arguments of `export`, for a shell in a sandbox or on another machine. That shell expands the
 * references from its own variables, but for those that `isHandedIn` names, whose values come from this process.
 */
export function shellAssignmentsOf(variables: CommandVariables, isHandedIn: (name: string) => boolean): string {
	const wordOf = (part: string | VariableReference): string => {
		if (typeof part === "string") return quoteForShell(part);
		if (part.name !== "PWD" && isHandedIn(part.name)) return quoteForShell(localValueOf(part));
		return `"\${${part.name}:-$(printf %s ${quoteForShell(part.fallback ?? "")})}"`;
	};
	return Object.entries(variables)
		.map(([name, parts]) => `${name}=${parts.map(wordOf).join("")}`)
		.join(" ");
}
