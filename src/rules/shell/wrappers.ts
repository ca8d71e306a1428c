/** Recognizes programs that run another command, such as `sudo`, `xargs` and `sh -c`, and finds that inner command. */

/** A program and its arguments from a shell command line, with shell quoting removed. */
export type ProgramInvocation = [program: string, ...args: string[]];

const SHELL = /^(ba|z|da|k|fi)?sh$/;
/** Wrapper programs, which run the command that follows their own options. */
const WRAPPERS = new Set(
	`builtin busybox caffeinate chrt command corepack cross-env doas dotenv env eval exec ionice nice nocorrect noglob nohup
	npx bunx pnpx uvx parallel script setsid stdbuf strace sudo taskset time timeout trap unbuffer watch xargs xvfb-run`.split(
		/\s+/,
	),
);
/** Pairs of a program and the argument after which that program takes a command to run, such as `find` and `-exec`. */
const COMMAND_AFTER: [program: RegExp, argument: RegExp][] = [
	[/^(npm|pnpm|yarn|bun|bundle|uv|poetry|pipenv|pipx|conda|mise|devbox)$/, /^(exec|dlx|x|run)$/],
	[/^find$/, /^-(exec|ok)(dir)?$/],
	[/^git$/, /^(foreach|--exec)$/],
	[/^(python|py)$/, /^-m$/],
	[/^(su|cmd|pwsh|powershell)$/, /^(-c|\/\/?c|-command)$/i],
	[/^(flock|chroot|ssh)$/, /./],
];
/** Matches a word that cannot be a program's name: an option, a `NAME=value` assignment or a duration. */
const NOT_A_PROGRAM = /^(-|\w+=|[\d.]+[smhd]?$)/;
const MAY_TAKE_VALUE = /^-[^=]*[^-=]$/;
/**
 * How many of a wrapper's arguments are searched for the start of the inner command. Wrappers take few arguments of
 * their own, and each possible start costs a copy of all the remaining arguments.
 */
const MAX_WRAPPER_ARGUMENTS = 50;

/** Normalizes a program's name for matching: `/usr/bin/git` and `Git.exe` become `git`, and `pip3` becomes `pip`. */
export const programNameOf = (word: string): string =>
	word
		.replace(/^.*[/\\]/s, "")
		.toLowerCase()
		.replace(/\.(exe|cmd)$/, "")
		.replace(/(?<=^(python|pip))[\d.]+$/, "");

/**
 * Whether a shell word starts with a variable or command substitution, so it could expand to anything, or to nothing.
 */
export const isShellExpansion = (word: string): boolean => /^[$`]/.test(word);

export function readsScriptFromStdin([program, ...args]: ProgramInvocation): boolean {
	const isOption = (word: string, index: number): boolean =>
		word.startsWith("-") || /^-\w*o$/.test(args[index - 1] ?? "");
	return SHELL.test(programNameOf(program)) && (args.includes("-s") || args.every(isOption));
}

/**
 * Returns the commands that a wrapper such as `sudo` or `xargs` may run. A word after an option could be either the
 * option's value or the inner program, so both readings are returned.
 */
export function commandsWrappedBy([program, ...args]: ProgramInvocation): ProgramInvocation[] {
	const name = programNameOf(program);
	if (name === "command" && /^-[vV]$/.test(args[0] ?? "")) return [];
	const marker = COMMAND_AFTER.find(([programs]) => programs.test(name))?.[1];
	const starts = args.slice(0, MAX_WRAPPER_ARGUMENTS).flatMap((word, index) => (marker?.test(word) ? [index + 1] : []));
	if (WRAPPERS.has(name) || SHELL.test(name)) starts.push(0);
	return starts.flatMap((start) => commandsAtStartOf(args.slice(start)));
}

function commandsAtStartOf(words: string[]): ProgramInvocation[] {
	const found: ProgramInvocation[] = [];
	for (const [index, word] of words.slice(0, MAX_WRAPPER_ARGUMENTS).entries()) {
		// A word with spaces, such as `A=1 git push`, is a whole script for `sh -c`, even if it starts like an assignment.
		if (NOT_A_PROGRAM.test(word) && !/[\s;]/.test(word)) continue;
		found.push([word, ...words.slice(index + 1)]);
		if (!NOT_A_PROGRAM.test(word) && !isShellExpansion(word) && !MAY_TAKE_VALUE.test(words[index - 1] ?? "")) break;
	}
	return found;
}
