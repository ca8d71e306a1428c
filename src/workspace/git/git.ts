/** Runs git for our own bookkeeping, where the user's hooks, signer and identity must play no part. */
import { existsSync } from "node:fs";
import { devNull } from "node:os";
import { execa } from "execa";
import { bytesOf, textOf } from "./raw-paths.ts";

const SETTINGS = [
	`core.hooksPath=${devNull}`,
	"core.fsmonitor=false",
	"core.splitIndex=false",
	"core.sparseCheckout=false",
	"core.safecrlf=false",
	"core.quotePath=false",
	"submodule.recurse=false",
];

const IDENTITY = { NAME: "pi subagent", EMAIL: "subagent@localhost" };

/** pi may have been started by a git hook or alias, whose variables point at the user's own repository. */
const INHERITED = [
	...["DIR", "WORK_TREE", "INDEX_FILE", "COMMON_DIR", "PREFIX", "OBJECT_DIRECTORY", "ALTERNATE_OBJECT_DIRECTORIES"],
	...["DIFF_OPTS", "LITERAL_PATHSPECS", "GLOB_PATHSPECS", "NOGLOB_PATHSPECS", "ICASE_PATHSPECS"],
];

const ENVIRONMENT: Record<string, string | undefined> = {
	...Object.fromEntries(INHERITED.map((name) => [`GIT_${name}`, undefined])),
	...Object.fromEntries(
		["AUTHOR", "COMMITTER"].flatMap((role) =>
			Object.entries(IDENTITY).map(([key, value]) => [`GIT_${role}_${key}`, value]),
		),
	),
	GIT_OPTIONAL_LOCKS: "0",
	GIT_FLUSH: "0",
	LANGUAGE: "en",
};

const TIMEOUT_MS = 10 * 60_000;

/** Runs its arguments, and ends its whole process group if descriptor 3 closes first, as it does when pi dies. */
const TETHER = '(read _ <&3; kill -KILL 0) >/dev/null 2>&1 & "$@" 3<&-; status=$?; kill $!; wait; exit $status';

export interface GitOptions {
	/** An index file to use in place of the repository's. */
	index?: string;
	/** Raw text, raw items for a command that reads them with `-z`, or a descriptor. */
	input?: string | string[] | number;
	/** Exit codes besides 0 that are an answer and not a failure. */
	accept?: number[];
	/** For a command that may take long or run the user's filters. It and they end with pi, even on SIGKILL. */
	isTethered?: boolean;
	/** A descriptor to write the output to. */
	output?: number;
}

export class Git {
	readonly #cwd: string;
	readonly #variables: Record<string, string>;
	readonly #signal: AbortSignal | undefined;

	constructor(cwd: string, signal?: AbortSignal, variables: Record<string, string> = {}) {
		this.#cwd = cwd;
		this.#signal = signal;
		this.#variables = variables;
	}

	/** The output as raw text, one character a byte. */
	async raw(args: string[], { index, input = "", accept, isTethered, output }: GitOptions = {}): Promise<string> {
		const command = [...SETTINGS.flatMap((setting) => ["-c", setting]), ...args];
		const hasTether = isTethered === true && process.platform !== "win32";
		const stdin = stdinOf(input);
		const result = await execa(
			hasTether ? "sh" : "git",
			hasTether ? ["-c", TETHER, "sh", "git", ...command] : command,
			{
				cwd: this.#cwd,
				env: { ...ENVIRONMENT, ...this.#variables, GIT_INDEX_FILE: index },
				stdio: [stdin, (output as 3 | undefined) ?? "pipe", "pipe", ...(hasTether ? (["pipe"] as const) : [])],
				encoding: "latin1",
				stripFinalNewline: false,
				maxBuffer: 500_000_000,
				timeout: TIMEOUT_MS,
				cancelSignal: this.#signal,
				detached: hasTether,
				killDescendants: hasTether,
				reject: false,
			},
		);
		const { exitCode, stdout, stderr, originalMessage, shortMessage } = result;
		if (exitCode === 0 || (exitCode !== undefined && accept?.includes(exitCode))) return String(stdout ?? "");
		const said = textOf(String(stderr ?? ""))
			.trim()
			.slice(-1000);
		const why = result.code === "ENOENT" ? whatIsMissing(this.#cwd) : said || originalMessage || shortMessage;
		throw new Error(`git ${args.find((arg) => /^[a-z-]{3,}$/.test(arg))} failed in ${this.#cwd}: ${why}`, {
			cause: result.cause,
		});
	}

	async text(args: string[], options?: GitOptions): Promise<string> {
		return textOf(await this.raw(args, options)).replace(/\n$/, "");
	}

	async lines(args: string[], options?: GitOptions): Promise<string[]> {
		return (await this.text(args, options)).split("\n").filter(Boolean);
	}

	/** The raw items of a command that was given `-z`. */
	async list(args: string[], options?: GitOptions): Promise<string[]> {
		return (await this.raw(args, options)).split("\0").filter(Boolean);
	}

	/** The object that a name stands for, if there is one. */
	async resolve(name: string): Promise<string | undefined> {
		return (await this.text(["rev-parse", "--quiet", "--verify", name], { accept: [1] })) || undefined;
	}

	commit(tree: string, parents: string[], message: string): Promise<string> {
		const ancestry = parents.flatMap((parent) => ["-p", parent]);
		return this.text(["commit-tree", "--no-gpg-sign", "-m", message, ...ancestry, tree]);
	}

	/** The directory that all worktrees of this repository share. */
	commonDirectory(): Promise<string> {
		return this.text(["rev-parse", "--path-format=absolute", "--git-common-dir"]);
	}
}

function stdinOf(input: Required<GitOptions>["input"]): "ignore" | Buffer | 0 {
	// execa's types know only the first few descriptors.
	if (typeof input === "number") return input as 0;
	return input.length === 0 ? "ignore" : bytesOf(typeof input === "string" ? input : `${input.join("\0")}\0`);
}

const whatIsMissing = (cwd: string): string => (existsSync(cwd) ? "git is not installed" : "that directory is gone");

/** Throws unless git can merge without a checkout. */
export async function requireMergingGit(git: Git, purpose: string): Promise<void> {
	const version = await git.text(["version"]);
	const [major = 0, minor = 0] = version.match(/\d+/g)?.map(Number) ?? [];
	if (major < 2 || (major === 2 && minor < 38))
		throw new Error(`${purpose} needs git 2.38 or later, and this is ${version}.`);
}
