/** Runs git as the user would: with their identity, hooks, signing and filters. Only `/agents commit` does that. */
import { execa } from "execa";
import type { EnvVariableChanges } from "../../domain/worktree.ts";
import { DIE_WITH_HOST_SCRIPT } from "./git.ts";
import { rawToBytes } from "./raw-paths.ts";
import { GIT_REPOSITORY_VARIABLES } from "./variables.ts";

const OUTPUT_KEPT = 4000;

export interface UserGitOptions {
	signal?: AbortSignal;
	variables?: EnvVariableChanges;
	/** Raw strings for git's stdin, each of which is ended with NUL. */
	input?: string[];
	/** Leaves git on the terminal, where it can ask for a passphrase. Otherwise git and its hooks end when pi is killed. */
	needsTerminal?: boolean;
}

/** Resolves with git's stdout. Rejects with the end of all that git and its hooks printed. */
export async function runGitAsUser(
	cwd: string,
	args: string[],
	{ signal, variables = {}, input, needsTerminal }: UserGitOptions = {},
): Promise<string> {
	const changes = [...GIT_REPOSITORY_VARIABLES.map((name) => [name, null] as const), ...Object.entries(variables)];
	const isWrapped = !needsTerminal && process.platform !== "win32";
	const command = ["git", "-c", "core.longpaths=true", ...args];
	const [program = "", ...words] = isWrapped ? ["sh", "-c", DIE_WITH_HOST_SCRIPT, "sh", ...command] : command;
	const stdin = input?.length ? rawToBytes(`${input.join("\0")}\0`) : "ignore";
	const { failed, stdout, all, shortMessage } = await execa(program, words, {
		cwd,
		env: Object.fromEntries(changes.map(([name, value]) => [name, value ?? undefined])),
		stdio: [stdin, "pipe", "pipe", isWrapped ? "pipe" : "ignore"],
		detached: isWrapped,
		all: true,
		cancelSignal: signal,
		killDescendants: true,
		reject: false,
	});
	if (failed) throw new Error(all?.trim().slice(-OUTPUT_KEPT) || shortMessage);
	return stdout;
}
