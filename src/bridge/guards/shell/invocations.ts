/** The programs that a command line starts, as far as its text shows. unbash parses it, and this sees through wrappers. */
import { type Command, forEachChild, parse, type SyntaxNode } from "unbash";

/** A program and its arguments, with their quotes taken off. */
export type Invocation = [program: string, ...args: string[]];

export interface CommandLine {
	invocations: Invocation[];
	redirections: { path: string; writes: boolean }[];
}

const SHELL = /^(ba|z|da|k|fi)?sh$/;
/** Each runs the command that follows its own options. */
const WRAPPERS = new Set(
	`builtin busybox caffeinate chrt command corepack cross-env doas dotenv env eval exec ionice nice nocorrect noglob nohup
	npx bunx pnpx uvx parallel setsid stdbuf strace sudo taskset time timeout trap unbuffer watch xargs xvfb-run`.split(
		/\s+/,
	),
);
/** By program, the argument after which a command follows. */
const COMMAND_AFTER: [program: RegExp, argument: RegExp][] = [
	[/^(npm|pnpm|yarn|bun|bundle|uv|poetry|pipenv|pipx|conda|mise|devbox)$/, /^(exec|dlx|x|run)$/],
	[/^find$/, /^-(exec|ok)(dir)?$/],
	[/^git$/, /^(foreach|--exec)$/],
	[/^(python[\d.]*|py)$/, /^-m$/],
	[/^(su|cmd|pwsh|powershell)$/, /^(-c|\/c|-command)$/i],
	[/^(flock|chroot)$/, /./],
];
const OPTION_OR_SETTING = /^(-|\w+=|[\d.]+[smhd]?$)/;

/** `/usr/bin/git` and `Git.exe` are `git`. */
export const programName = (word: string): string =>
	word
		.replace(/^.*[/\\]/s, "")
		.replace(/\.(exe|cmd)$/i, "")
		.toLowerCase();

export function readCommandLine(text: string, shell: string): CommandLine {
	const line: CommandLine = { invocations: [], redirections: [] };
	// Both grow as they are walked: a wrapper adds the command that it runs, and `sh -c` a script.
	const scripts = new Set([shell === "powershell" ? respellPowerShell(text) : text]);
	const seen = new Set<string>();
	for (const script of scripts) {
		const { commands, fedText, hasErrors } = parseScript(script, line.redirections);
		// After a syntax error the tree may be wrong, and bash has by then run the lines above it.
		if (hasErrors) for (const part of script.split("\n")) scripts.add(part);
		for (const invocation of commands) {
			if (seen.size === seen.add(JSON.stringify(invocation)).size) continue;
			line.invocations.push(invocation);
			if (readsScriptFromInput(invocation)) for (const fed of fedText) scripts.add(fed);
			for (const inner of wrappedBy(invocation)) {
				if (/[\s;]/.test(inner[0]) || invocation[0] === "eval") scripts.add(inner.join(" "));
				else commands.push(inner);
			}
		}
	}
	return line;
}

interface Script {
	commands: Invocation[];
	/** What a here-document, `echo` or `printf` may feed to a shell. */
	fedText: string[];
	hasErrors: boolean;
}

function parseScript(text: string, redirections: CommandLine["redirections"]): Script {
	const script: Script = { commands: [], fedText: [], hasErrors: false };
	const nodes: SyntaxNode[] = [parse(text)];
	for (const node of nodes) {
		if (node.type === "Script" && node.errors?.length) script.hasErrors = true;
		if (node.type === "Command") addCommand(script, node);
		if (node.type === "HereDoc") script.fedText.push(node.body.text);
		if (node.type === "HereString" && node.target) script.fedText.push(node.target.value);
		if (node.type === "Redirect" && node.target && !/^(\d+|-)$/.test(node.target.value))
			redirections.push({ path: node.target.value, writes: node.operator !== "<" });
		forEachChild(node, (child) => void nodes.push(child));
	}
	return script;
}

function addCommand({ commands, fedText }: Script, { name, args }: Command): void {
	if (!name) return;
	const words = args.map((word) => (word.type === "Word" ? word.value : word.text));
	commands.push([name.value, ...words]);
	if (/^(echo|printf)$/.test(name.value)) fedText.push(words.join(" ").replaceAll("\\n", "\n"));
}

const readsScriptFromInput = ([program, ...args]: Invocation): boolean =>
	SHELL.test(programName(program)) && args.every((word) => word.startsWith("-"));

/** The commands that an invocation may run in turn. A word after an option may be its value, or the program. */
function wrappedBy([program, ...args]: Invocation): Invocation[] {
	const name = programName(program);
	if (name === "command" && /^-[vV]$/.test(args[0] ?? "")) return [];
	const marker = COMMAND_AFTER.find(([programs]) => programs.test(name))?.[1];
	const starts = args.slice(0, 50).flatMap((word, index) => (marker?.test(word) ? [index + 1] : []));
	if (WRAPPERS.has(name) || SHELL.test(name)) starts.push(0);
	return starts.flatMap((start) => {
		const found: Invocation[] = [];
		for (const [index, word] of args.slice(start, start + 50).entries()) {
			if (OPTION_OR_SETTING.test(word) && !/[\s;]/.test(word)) continue;
			found.push([word, ...args.slice(start + index + 1)]);
			if (!/^(-|\w+=)/.test(word) && !/^-[^=]*[^-=]$/.test(args[start + index - 1] ?? "")) break;
		}
		return found;
	});
}

/** PowerShell, respelt so that a parser of bash finds its commands. */
const respellPowerShell = (text: string): string =>
	text
		.replace(/`\r?\n/g, " ")
		.replaceAll("\\", "/")
		.replace(/\$\(|[{}()]|(?<=^|[;\s])&(?=\s)|(?<=\$\w+\s*)=/g, "\n");
