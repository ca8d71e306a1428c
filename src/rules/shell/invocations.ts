/**
 * Parses a shell command line with unbash, to find the programs that it starts and the files that it redirects to or
 * from. Only what the text shows is found: nothing is expanded or run.
 */

import { homedir } from "node:os";
import { posix, win32 } from "node:path";
import { forEachChild, parse, type SyntaxNode } from "unbash";
import { toForwardSlashPath } from "../../util/paths.ts";
import { isWindowsShell, posixAndCmdletFormsOf, rewritePowerShellAsBash } from "./windows.ts";
import { commandsWrappedBy, type ProgramInvocation, readsScriptFromStdin } from "./wrappers.ts";

/**
 * The program invocations and redirections in a shell command line. Each `directory` is the working directory after the
 * preceding `cd` commands, relative to the directory in which the line starts unless a `cd` was absolute.
 */
export interface ParsedCommandLine {
	invocations: { words: ProgramInvocation; directory: string }[];
	redirections: { path: string; writes: boolean; directory: string }[];
}

/** Matches the syntax nodes that run in a subshell, where a `cd` has no effect on the commands after the node. */
const SUBSHELL = /^(Subshell|CommandExpansion|ProcessSubstitution)$/;
const DIRECTORY_COMMAND = /^(cd|pushd|popd)$/;

/** A shell's working directory, the one that `cd -` returns to, and those that `popd` returns to, latest first. */
interface ShellDirectories {
	current: string;
	previous: string;
	stack: string[];
}

/** Expands a leading `~`, `$HOME` or `$PWD` in a shell word. `$PWD` becomes `.`, the command's working directory. */
export const expandDirectoryVariable = (word: string): string =>
	word
		.replace(/^(~|\$HOME|\$\{HOME\}|\$(env:)?USERPROFILE|%USERPROFILE%)(?=$|[/\\])/, homedir)
		.replace(/^(\$PWD|\$\{PWD\}|\$\(pwd\))(?=$|\/)/, ".");

export function parseCommandLine(text: string, shell: string): ParsedCommandLine {
	const reader = new CommandLineReader();
	reader.hasWindowsShell = shell === "powershell";
	reader.readScript(shell === "powershell" ? rewritePowerShellAsBash(text) : text);
	return reader;
}

class CommandLineReader implements ParsedCommandLine {
	readonly invocations: ParsedCommandLine["invocations"] = [];
	readonly redirections: ParsedCommandLine["redirections"] = [];
	/** Whether the line is PowerShell's or has started a Windows shell, so that words such as `del` are file commands. */
	hasWindowsShell = false;
	#directories: ShellDirectories = { current: ".", previous: ".", stack: [] };
	/** The text that here-documents, `echo` and `printf` have produced so far, which may be piped into a shell. */
	readonly #pipedText: string[] = [];
	readonly #seen = new Set<string>();

	readScript(text: string): void {
		if (!this.#isNew(text)) return;
		const start = this.#directories;
		const script = parse(text);
		this.#visit(script);
		this.#directories = start;
		// After a syntax error the parse tree is unreliable, but bash still runs the lines before the error. Each line is
		// therefore also parsed separately.
		if (script.errors?.length) for (const line of text.split("\n")) this.readScript(line);
	}

	#visit(node: SyntaxNode): void {
		const directories = this.#directories;
		forEachChild(node, (child) => this.#visit(child));
		if (SUBSHELL.test(node.type)) this.#directories = directories;
		if (node.type === "HereDoc") this.#pipedText.push(node.body.text);
		if (node.type === "HereString" && node.target) this.#pipedText.push(node.target.value);
		if (node.type === "Redirect" && node.target && !/^(\d+|-)$/.test(node.target.value))
			this.redirections.push({
				path: node.target.value,
				writes: node.operator !== "<",
				directory: directories.current,
			});
		if (node.type === "Command" && node.name)
			this.#addInvocation([
				node.name.value,
				...node.args.map((word) => (word.type === "Word" ? word.value : word.text)),
			]);
	}

	#addInvocation(command: ProgramInvocation): void {
		// `commands` grows during the loop, because a wrapper such as `sudo` appends the command that it runs.
		const commands = [command];
		const respelt = new Set<ProgramInvocation>();
		for (const words of commands) {
			const [program, ...args] = words;
			this.hasWindowsShell ||= isWindowsShell(program);
			for (const other of this.hasWindowsShell && !respelt.has(words) ? posixAndCmdletFormsOf(words) : []) {
				// A second `cd` to the same relative path would lead elsewhere.
				if (other[0] !== program || !DIRECTORY_COMMAND.test(program)) commands.push(other);
				respelt.add(other);
			}
			if (/^(echo|printf)$/.test(program)) this.#pipedText.push(args.join(" ").replaceAll("\\n", "\n"));
			if (readsScriptFromStdin(words)) for (const text of this.#pipedText.splice(0)) this.readScript(text);
			if (DIRECTORY_COMMAND.test(program)) this.#directories = directoriesAfter(words, this.#directories);
			if (!this.#isNew(words)) continue;
			this.invocations.push({ words, directory: this.#directories.current });
			for (const inner of commandsWrappedBy(words)) {
				const script = isWindowsShell(program) ? rewritePowerShellAsBash(inner.join(" ")) : inner.join(" ");
				if (/[\s;]/.test(inner[0]) || program === "eval") this.readScript(script);
				else commands.push(inner);
			}
		}
	}

	#isNew(subject: string | ProgramInvocation): boolean {
		const key = JSON.stringify([subject, this.#directories.current]);
		if (this.#seen.has(key)) return false;
		this.#seen.add(key);
		return true;
	}
}

/**
 * The shell's directories after a `cd`, `pushd` or `popd`. If the target is unknown, as with a variable other than
 * `$HOME` and `$PWD`, the directory in which the command line started is assumed.
 */
function directoriesAfter([program, ...args]: ProgramInvocation, before: ShellDirectories): ShellDirectories {
	const { current, previous, stack } = before;
	const operand = args.find((word) => !/^-./.test(word));
	if (program !== "cd" && operand === undefined) {
		// `popd` goes to the top of the stack, and a bare `pushd` swaps the working directory with it.
		const [top = current, ...rest] = stack;
		return { current: top, previous: current, stack: program === "popd" ? rest : [current, ...rest] };
	}
	const target = toForwardSlashPath(expandDirectoryVariable(operand ?? "~"));
	// The directory keeps the shell's own spelling, such as Git Bash's `/c/x`, until a file is resolved against it.
	const known = target === "-" ? previous : win32.isAbsolute(target) ? target : posix.join(current, target);
	return {
		current: /[$`]/.test(target) ? "." : known,
		previous: current,
		stack: program === "pushd" ? [current, ...stack] : stack,
	};
}
