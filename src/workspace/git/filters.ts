/**
 * Keeps this extension's git commands from running code that a confined agent wrote. git runs a filter in the working
 * tree, so a filter such as `sh tools/strip.sh` runs the agent's copy of the script. In a repository that the agent made,
 * the whole configuration is the agent's.
 */
import { isInDirectoryMarkedUntrusted, pathVariableWithUntrustedLast } from "../../domain/confined-writes.ts";
import { rawToText } from "./raw-paths.ts";

/** The git commands that may convert a file's content, if only to check an index entry with a doubtful timestamp. */
const CONVERTING_COMMANDS =
	"add apply checkout-index diff diff-files diff-index read-tree status update-index write-tree --filters".split(" ");
/** Matches the commands of Git LFS and git-crypt, which run no file of the working tree. */
const SELF_CONTAINED_FILTER = /^"?(git-lfs|git lfs|git-crypt)"? (clean|smudge|filter-process)( --skip)?( --)?( %f)?$/;

/** Runs a git command that was given `-z`, as `Git.list` does. */
type ListCommand = (args: string[], options: { accept: number[] }) => Promise<string[]>;

/** The names of the configured filters that must not run in `cwd`. */
export async function listUntrustedGitFilters(cwd: string, list: ListCommand): Promise<string[]> {
	if (!isInDirectoryMarkedUntrusted(cwd)) return [];
	const rows = await list(["config", "-z", "--get-regexp", "^(filter|lfs)\\."], { accept: [1] });
	const hasLfsPrograms = rows.some((row) => /^lfs\.(extension|customtransfer)\./.test(row));
	const names = rows.flatMap((row) => {
		const [, name, command = ""] = /^filter\.([^\n]*)\.(?:clean|smudge|process)\n(.*)$/s.exec(rawToText(row)) ?? [];
		return name === undefined || (SELF_CONTAINED_FILTER.test(command) && !hasLfsPrograms) ? [] : [name];
	});
	if (names.some((name) => name.includes("\ufffd")))
		throw new Error(`A git filter in ${cwd} has a name that is not text.`);
	return [...new Set(names)];
}

/** The options and variables with which git must run `args` in `cwd`. */
export async function gitSafetyOptionsFor(
	cwd: string,
	args: string[],
	list: ListCommand,
): Promise<{ options: string[]; variables: Record<string, string> }> {
	const variables = process.platform === "win32" ? undefined : { PATH: pathVariableWithUntrustedLast() };
	if (!isInDirectoryMarkedUntrusted(cwd)) return { options: [], variables: { ...variables } };
	const filters = args.some((arg) => CONVERTING_COMMANDS.includes(arg)) ? await listUntrustedGitFilters(cwd, list) : [];
	// `--config-env` is used because `-c` cannot set a key that has "=" in it.
	const emptied = filters.flatMap((name) =>
		["clean", "smudge", "process", "required"].map((key) => `--config-env=filter.${name}.${key}=PI_SUBAGENT_EMPTY`),
	);
	// A partial clone fetches a missing object through any program that its configuration names, so no protocol is allowed.
	return {
		options: ["-c", "log.showSignature=false", ...emptied],
		variables: { ...variables, PI_SUBAGENT_EMPTY: "", GIT_ALLOW_PROTOCOL: "none" },
	};
}
