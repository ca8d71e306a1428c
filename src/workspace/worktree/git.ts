/** Runs git for our own bookkeeping, where the user's hooks, signer and identity must play no part. */
import { devNull } from "node:os";
import { execa } from "execa";

const SETTINGS = [
	`core.hooksPath=${devNull}`,
	"core.fsmonitor=false",
	"core.splitIndex=false",
	"core.safecrlf=false",
	"core.quotePath=false",
	"merge.directoryRenames=false",
	"submodule.recurse=false",
];

const IDENTITY = { NAME: "pi subagent", EMAIL: "subagent@localhost" };

const ENVIRONMENT: Record<string, string | undefined> = {
	// pi may have been started by a git hook or alias, whose variables point at the user's own index.
	...Object.fromEntries(
		["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"].map((name) => [name, undefined]),
	),
	...Object.fromEntries(
		["AUTHOR", "COMMITTER"].flatMap((role) =>
			Object.entries(IDENTITY).map(([key, value]) => [`GIT_${role}_${key}`, value]),
		),
	),
	GIT_OPTIONAL_LOCKS: "0",
	// Some of its messages are read here.
	LANGUAGE: "en",
};

export interface GitOptions {
	/** An index file to use in place of the repository's. */
	index?: string;
	/** Paths for a command that reads them with `-z --stdin`. */
	input?: string[];
	/** Configuration for this one command. */
	settings?: string[];
	/** Exit codes besides 0 that are an answer and not a failure. */
	accept?: number[];
}

async function runGit(
	cwd: string,
	args: string[],
	options: GitOptions = {},
): Promise<{ stdout: string; exitCode: number }> {
	const settings = [...SETTINGS, ...(options.settings ?? [])].flatMap((setting) => ["-c", setting]);
	const result = await execa("git", [...settings, ...args], {
		cwd,
		env: { ...ENVIRONMENT, GIT_INDEX_FILE: options.index },
		input: options.input?.map((item) => `${item}\0`).join("") ?? "",
		maxBuffer: 500_000_000,
		reject: false,
	});
	const { stdout, exitCode } = result;
	if (exitCode !== undefined && (exitCode === 0 || options.accept?.includes(exitCode))) return { stdout, exitCode };
	throw new Error(`git ${args[0]} failed in ${cwd}: ${result.stderr?.trim().slice(-1000) || result.originalMessage}`, {
		cause: result.cause,
	});
}

export async function git(cwd: string, args: string[], options?: GitOptions): Promise<string> {
	return (await runGit(cwd, args, options)).stdout;
}

/** For a command that was given `-z`. */
export async function gitList(cwd: string, args: string[], options?: GitOptions): Promise<string[]> {
	return (await git(cwd, args, options)).split("\0").filter(Boolean);
}

export async function gitLines(cwd: string, args: string[], options?: GitOptions): Promise<string[]> {
	return (await git(cwd, args, options)).split("\n").filter(Boolean);
}

/** The object that a name stands for, if there is one. */
export async function resolveName(cwd: string, name: string): Promise<string | undefined> {
	return (await git(cwd, ["rev-parse", "--quiet", "--verify", name], { accept: [1] })) || undefined;
}

/** The files that differ between two trees. `kinds` picks from added (A), deleted (D), modified (M) and retyped (T). */
export function changedPaths(cwd: string, from: string, to: string, kinds = "ADMT"): Promise<string[]> {
	return gitList(cwd, ["diff-tree", "-r", "-z", "--name-only", "--no-renames", `--diff-filter=${kinds}`, from, to]);
}

export function treeOf(cwd: string, commit: string): Promise<string> {
	return git(cwd, ["rev-parse", `${commit}^{tree}`]);
}

export function gitPath(cwd: string, name: string): Promise<string> {
	return git(cwd, ["rev-parse", "--path-format=absolute", "--git-path", name]);
}

export function commitTree(cwd: string, tree: string, parents: string[], message: string): Promise<string> {
	return git(cwd, [
		"commit-tree",
		"--no-gpg-sign",
		"-m",
		message,
		...parents.flatMap((parent) => ["-p", parent]),
		tree,
	]);
}

/** Merges three trees without touching an index or a file. */
export async function mergeTrees(
	cwd: string,
	base: string,
	ours: string,
	theirs: string,
): Promise<{ tree: string; conflicts?: string[] }> {
	// Before git 2.40 the base cannot be named, so each side becomes a commit on it.
	const root = await commitTree(cwd, base, [], "base");
	const sides = await Promise.all([ours, theirs].map((tree) => commitTree(cwd, tree, [root], "side")));
	// A driver of the user's, such as "keep ours", would drop one side without a word.
	const drivers = await gitLines(cwd, ["config", "--name-only", "--get-regexp", "^merge\\..*\\.driver$"], {
		accept: [1],
	});
	const settings = drivers.map((key) => `${key}=git merge-file --quiet %A %O %B || exit 1`);
	const { stdout, exitCode } = await runGit(
		cwd,
		["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ...sides],
		{ accept: [1], settings },
	);
	const [tree = "", ...conflicts] = stdout.split("\0").filter(Boolean);
	// Where a file and a directory collide, git names the place that it moved the file to.
	return { tree, conflicts: exitCode === 0 ? undefined : conflicts.map((path) => path.replace(/~[0-9a-f]{40,}$/, "")) };
}
