/** Runs git as the user would: with their identity, hooks, signing and filters. Only `/agents commit` does that. */
import { execa } from "execa";
import type { EnvVariableChanges } from "../../domain/worktree.ts";
import { rawToBytes } from "./raw-paths.ts";
import { GIT_REPOSITORY_VARIABLES } from "./variables.ts";

const OUTPUT_KEPT = 4000;

export interface UserGitOptions {
	signal?: AbortSignal;
	variables?: EnvVariableChanges;
	/** Raw strings for git's stdin, each of which is ended with NUL. */
	input?: string[];
}

/** Resolves with git's stdout. Rejects with the end of all that git and its hooks printed. */
export async function runGitAsUser(
	cwd: string,
	args: string[],
	{ signal, variables = {}, input }: UserGitOptions = {},
): Promise<string> {
	const changes = [...GIT_REPOSITORY_VARIABLES.map((name) => [name, null] as const), ...Object.entries(variables)];
	const { failed, stdout, all, shortMessage } = await execa("git", ["-c", "core.longpaths=true", ...args], {
		cwd,
		env: Object.fromEntries(changes.map(([name, value]) => [name, value ?? undefined])),
		stdin: input ? rawToBytes(input.map((line) => `${line}\0`).join("")) : "ignore",
		all: true,
		cancelSignal: signal,
		killDescendants: true,
		reject: false,
	});
	if (failed) throw new Error(signal?.aborted ? "It was stopped." : all?.trim().slice(-OUTPUT_KEPT) || shortMessage);
	return stdout;
}
