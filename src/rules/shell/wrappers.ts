/** The programs that run another command. */

/** A program and its arguments, with their quotes taken off. */
export type Invocation = [program: string, ...args: string[]];

const SHELL = /^(ba|z|da|k|fi)?sh$/;
/** Each runs the command that follows its own options. */
const WRAPPERS = new Set(
	`builtin busybox caffeinate chrt command corepack cross-env doas dotenv env eval exec ionice nice nocorrect noglob nohup
	npx bunx pnpx uvx parallel script setsid stdbuf strace sudo taskset time timeout trap unbuffer watch xargs xvfb-run`.split(
		/\s+/,
	),
);
/** By program, the argument after which a command follows. */
const COMMAND_AFTER: [program: RegExp, argument: RegExp][] = [
	[/^(npm|pnpm|yarn|bun|bundle|uv|poetry|pipenv|pipx|conda|mise|devbox)$/, /^(exec|dlx|x|run)$/],
	[/^find$/, /^-(exec|ok)(dir)?$/],
	[/^git$/, /^(foreach|--exec)$/],
	[/^(python|py)$/, /^-m$/],
	[/^(su|cmd|pwsh|powershell)$/, /^(-c|\/c|-command)$/i],
	[/^(flock|chroot|ssh)$/, /./],
];
/** An option, a setting or a duration. */
const NO_PROGRAM = /^(-|\w+=|[\d.]+[smhd]?$)/;
const MAY_TAKE_VALUE = /^-[^=]*[^-=]$/;
/** A wrapper's own arguments are few, and each further start costs a copy of the rest. */
const MOST_OWN_ARGUMENTS = 50;

/** `/usr/bin/git` and `Git.exe` are `git`, and `pip3` is `pip`. */
export const programName = (word: string): string =>
	word
		.replace(/^.*[/\\]/s, "")
		.toLowerCase()
		.replace(/\.(exe|cmd)$/, "")
		.replace(/(?<=^(python|pip))[\d.]+$/, "");

/** Whether a word's value is known only when it runs. It may then be anything, or nothing. */
export const isExpansion = (word: string): boolean => /^[$`]/.test(word);

export function readsScriptFromInput([program, ...args]: Invocation): boolean {
	const isOption = (word: string, index: number): boolean =>
		word.startsWith("-") || /^-\w*o$/.test(args[index - 1] ?? "");
	return SHELL.test(programName(program)) && (args.includes("-s") || args.every(isOption));
}

/** The commands that an invocation may run in turn. A word after an option may be its value, or the program. */
export function wrappedBy([program, ...args]: Invocation): Invocation[] {
	const name = programName(program);
	if (name === "command" && /^-[vV]$/.test(args[0] ?? "")) return [];
	const marker = COMMAND_AFTER.find(([programs]) => programs.test(name))?.[1];
	const starts = args.slice(0, MOST_OWN_ARGUMENTS).flatMap((word, index) => (marker?.test(word) ? [index + 1] : []));
	if (WRAPPERS.has(name) || SHELL.test(name)) starts.push(0);
	return starts.flatMap((start) => commandsAtStartOf(args.slice(start)));
}

function commandsAtStartOf(words: string[]): Invocation[] {
	const found: Invocation[] = [];
	for (const [index, word] of words.slice(0, MOST_OWN_ARGUMENTS).entries()) {
		// `A=1 git push` is one word if it is the script of `sh -c`.
		if (NO_PROGRAM.test(word) && !/[\s;]/.test(word)) continue;
		found.push([word, ...words.slice(index + 1)]);
		if (!NO_PROGRAM.test(word) && !isExpansion(word) && !MAY_TAKE_VALUE.test(words[index - 1] ?? "")) break;
	}
	return found;
}
