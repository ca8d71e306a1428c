/**
 * Runs git subprocesses for this extension's own bookkeeping, with the user's git hooks, commit signing and author
 * identity turned off, so that none of them can prompt, fail or have side effects.
 */
import { existsSync, statSync } from "node:fs";
import { delimiter, join } from "node:path";
import { execa } from "execa";
import { reportProgressOnSignal } from "../../util/progress.ts";
import { gitSafetyOptionsFor, listUntrustedGitFilters } from "./filters.ts";
import { gitVersionFrom, HOOK_DISABLING_VARIABLES, hookDisablingOptions } from "./hooks.ts";
import { rawToBytes, rawToText, statSignatureOf } from "./raw-paths.ts";
import { GIT_REPOSITORY_VARIABLES } from "./variables.ts";

const GIT_SETTINGS = [
	"core.fsmonitor=false",
	"core.splitIndex=false",
	"core.sparseCheckout=false",
	"core.safecrlf=false",
	"core.quotePath=false",
	// A worktree's path is long, and git for Windows otherwise stops at 260 characters.
	"core.longpaths=true",
	"submodule.recurse=false",
];

/** The settings with which git keeps names byte for byte. `git init` turns both on where the file system folds names. */
export const GIT_EXACT_FILE_NAME_CONFIG: string[] = ["core.ignoreCase=false", "core.precomposeUnicode=false"];

const IDENTITY = { NAME: "pi subagent", EMAIL: "subagent@localhost" };

/** The variables that change how git reads paths and prints differences. */
const OPTION_VARIABLES = ["DIFF_OPTS", "LITERAL_PATHSPECS", "GLOB_PATHSPECS", "NOGLOB_PATHSPECS", "ICASE_PATHSPECS"];

const ENVIRONMENT: Record<string, string | undefined> = {
	...Object.fromEntries(GIT_REPOSITORY_VARIABLES.map((name) => [name, undefined])),
	...Object.fromEntries(OPTION_VARIABLES.map((name) => [`GIT_${name}`, undefined])),
	...Object.fromEntries(
		["AUTHOR", "COMMITTER"].flatMap((role) =>
			Object.entries(IDENTITY).map(([key, value]) => [`GIT_${role}_${key}`, value]),
		),
	),
	...HOOK_DISABLING_VARIABLES,
	GIT_OPTIONAL_LOCKS: "0",
	GIT_FLUSH: "0",
	LANGUAGE: "en",
};

const TIMEOUT_MS = 10 * 60_000;

/**
 * A shell script that runs its arguments as a command, and kills its own process group if file descriptor 3 closes
 * first. pi holds the other end of that pipe, so the command cannot outlive pi.
 */
export const DIE_WITH_HOST_SCRIPT =
	'(read _ <&3; kill -KILL 0) >/dev/null 2>&1 & "$@" 3<&-; status=$?; kill $!; wait; exit $status';
/**
 * The extra file descriptors of a git that runs under `DIE_WITH_HOST_SCRIPT`. git writes its trace to the last, with a
 * line for each filter that starts or ends, which shows that a command with no output is still advancing.
 */
const WRAPPER_STDIO = ["pipe", "ignore", "ignore", "ignore", "pipe"] as const;
const TRACE_DESCRIPTOR = 7;

export interface GitOptions {
	/** The path of a git index file to use instead of the repository's own index. */
	index?: string;
	/**
	 * What git reads on stdin: a raw string (one character per byte), raw strings to be joined with NUL for a command
	 * that is given `-z`, or an open file descriptor.
	 */
	input?: string | string[] | number;
	/** Nonzero exit codes of git that count as a normal result, so that the call does not throw. */
	accept?: number[];
	/**
	 * Whether to kill git and its subprocesses when pi exits, even by SIGKILL. Set this for a git command that may take
	 * long or may run the user's clean and smudge filters. The option has no effect on Windows.
	 */
	diesWithHost?: boolean;
	/** An open file descriptor that receives git's stdout, which is then not returned. */
	output?: number;
}

/** Runs git commands in one directory. A command that fails rejects with an error that quotes git's stderr. */
export class Git {
	readonly #cwd: string;
	readonly #variables: Record<string, string>;
	readonly #settings: string[];
	readonly #signal: AbortSignal | undefined;

	constructor(cwd: string, signal?: AbortSignal, variables: Record<string, string> = {}, settings: string[] = []) {
		this.#settings = [...GIT_SETTINGS, ...settings];
		this.#cwd = cwd;
		this.#signal = signal;
		this.#variables = variables;
	}

	/** Runs git, and resolves with its stdout as a raw string (latin1, one character per byte). */
	async raw(args: string[], { index, input = "", accept, diesWithHost, output }: GitOptions = {}): Promise<string> {
		const noHooks = await hookDisablingOptions(args, (query) => this.text(query, { accept: [1] }));
		const confinement = await gitSafetyOptionsFor(this.#cwd, args, (...query) => this.list(...query));
		const command = [
			...noHooks,
			...confinement.options,
			...this.#settings.flatMap((setting) => ["-c", setting]),
			...args,
		];
		const isWrapped = diesWithHost === true && process.platform !== "win32";
		const stdin = stdinOf(input);
		const trace = isWrapped && { GIT_TRACE2: String(TRACE_DESCRIPTOR) };
		const subprocess = execa(
			isWrapped ? "sh" : "git",
			isWrapped ? ["-c", DIE_WITH_HOST_SCRIPT, "sh", "git", ...command] : command,
			{
				cwd: this.#cwd,
				env: { ...ENVIRONMENT, ...confinement.variables, ...this.#variables, ...trace, GIT_INDEX_FILE: index },
				stdio: [stdin, (output as 3 | undefined) ?? "pipe", "pipe", ...(isWrapped ? WRAPPER_STDIO : [])],
				encoding: "latin1",
				stripFinalNewline: false,
				maxBuffer: 500_000_000,
				timeout: TIMEOUT_MS,
				cancelSignal: this.#signal,
				detached: isWrapped,
				killDescendants: isWrapped,
				reject: false,
			},
		);
		for (const descriptor of [1, 2, TRACE_DESCRIPTOR])
			subprocess.stdio[descriptor]?.on("data", () => reportProgressOnSignal(this.#signal));
		const result = await subprocess;
		reportProgressOnSignal(this.#signal);
		const { exitCode, stdout, stderr, originalMessage, shortMessage } = result;
		if (exitCode === 0 || (exitCode !== undefined && accept?.includes(exitCode))) return String(stdout ?? "");
		const stderrTail = rawToText(String(stderr ?? ""))
			.replace(/^Updating files: .*[\r\n]/gm, "")
			.trim()
			.slice(-1000);
		const reason = whyGitCannotStart(this.#cwd) ?? (stderrTail || originalMessage || shortMessage);
		throw new Error(`git ${args.find((arg) => /^[a-z-]{3,}$/.test(arg))} failed in ${this.#cwd}: ${reason}`, {
			cause: result.cause,
		});
	}

	/** Runs git, and resolves with its stdout decoded as UTF-8, without the final newline. */
	async text(args: string[], options?: GitOptions): Promise<string> {
		return rawToText(await this.raw(args, options)).replace(/\n$/, "");
	}

	async lines(args: string[], options?: GitOptions): Promise<string[]> {
		return (await this.text(args, options)).split("\n").filter(Boolean);
	}

	/** Runs a git command that was given `-z`, and resolves with its NUL-separated output as raw strings. */
	async list(args: string[], options?: GitOptions): Promise<string[]> {
		return (await this.raw(args, options)).split("\0").filter(Boolean);
	}

	/** The raw paths among `paths` that need a filter which must not run here, since a confined agent may have changed it. */
	async pathsWithUntrustedFilter(paths: string[], index?: string): Promise<Set<string>> {
		const filters = paths.length > 0 ? await listUntrustedGitFilters(this.#cwd, (...query) => this.list(...query)) : [];
		if (filters.length === 0) return new Set();
		const attributes = await this.raw(["check-attr", "-z", "--stdin", "filter"], { index, input: paths });
		const rows = [...attributes.matchAll(/([^\0]+)\0filter\0([^\0]*)\0/g)];
		return new Set(rows.flatMap(([, path = "", filter = ""]) => (filters.includes(rawToText(filter)) ? path : [])));
	}

	/** Resolves a git revision, such as `HEAD`, to its object ID, or to undefined if it does not exist. */
	async resolve(name: string): Promise<string | undefined> {
		return (await this.text(["rev-parse", "--quiet", "--verify", name], { accept: [1] })) || undefined;
	}

	/** Creates a commit object without moving any ref, and resolves with the commit's ID. */
	commit(tree: string, parents: string[], message: string): Promise<string> {
		const ancestry = parents.flatMap((parent) => ["-p", parent]);
		return this.text(["commit-tree", "--no-gpg-sign", "-m", message, ...ancestry, tree]);
	}

	/**
	 * The absolute path of the `.git` directory that all worktrees of the repository share. A worktree run needs that a
	 * dozen times, so git's answer is kept for as long as the directory's own `.git` is the same folder or unchanged file.
	 */
	async commonDirectory(): Promise<string> {
		const dotGit = statSync(join(this.#cwd, ".git"), { throwIfNoEntry: false });
		const stamp = dotGit?.isDirectory() ? `${dotGit.ino} ${dotGit.birthtimeMs}` : statSignatureOf(dotGit);
		const known = commonDirectories.get(this.#cwd);
		if (dotGit && known?.stamp === stamp && existsSync(known.head)) return known.common;
		const query = ["rev-parse", "--path-format=absolute", "--git-common-dir", "--git-path", "HEAD"];
		const output = await this.text(query);
		// The second path starts with the first, which tells the two apart even if they contain newlines.
		const [, common = "", head = ""] = /^(.*)\n(\1.*)$/s.exec(output) ?? [];
		commonDirectories.set(this.#cwd, { stamp, common, head });
		return common;
	}
}

const commonDirectories = new Map<string, { stamp: string; common: string; head: string }>();

function stdinOf(input: Required<GitOptions>["input"]): "ignore" | Buffer | 0 {
	// The cast is needed because execa's types accept only the first few file descriptor numbers.
	if (typeof input === "number") return input as 0;
	return input.length === 0 ? "ignore" : rawToBytes(typeof input === "string" ? input : `${input.join("\0")}\0`);
}

/** Looks for git itself, because a shell that starts it, as cmd.exe does, reports a missing program in its own words. */
function whyGitCannotStart(cwd: string): string | undefined {
	if (!existsSync(cwd)) return "that directory is gone";
	const folders = (process.env.PATH ?? "").replaceAll('"', "").split(delimiter);
	const isInstalled = folders.some((folder) =>
		["git", "git.exe", "git.cmd"].some((name) => existsSync(join(folder, name))),
	);
	return isInstalled ? undefined : "git is not installed";
}

/**
 * Throws unless git is 2.38 or later. That version added `git merge-tree --write-tree`, which merges without a working
 * tree. `purpose` names the feature that needs it, for the error message.
 */
export async function requireGitMergeTree(git: Git, purpose: string): Promise<void> {
	const version = await gitVersionFrom((args) => git.text(args));
	const [major = 0, minor = 0] = version.match(/\d+/g)?.map(Number) ?? [];
	if (major < 2 || (major === 2 && minor < 38))
		throw new Error(`${purpose} needs git 2.38 or later, and this is ${version}.`);
}
