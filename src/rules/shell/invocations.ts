/** What a command line starts and opens, as far as its text shows. unbash parses it. */
import { isAbsolute, join } from "node:path";
import { forEachChild, parse, type SyntaxNode } from "unbash";
import { type Invocation, readsScriptFromInput, wrappedBy } from "./wrappers.ts";

/** Each `directory` is where the `cd`s before it have led, from where the line starts. */
export interface CommandLine {
	invocations: { words: Invocation; directory: string }[];
	redirections: { path: string; writes: boolean; directory: string }[];
}

/** A `cd` inside one of these ends with it. */
const SUBSHELL = /^(Subshell|CommandExpansion|ProcessSubstitution)$/;

export function readCommandLine(text: string, shell: string): CommandLine {
	const reader = new Reader();
	reader.readScript(shell === "powershell" ? respellPowerShell(text) : text);
	return reader;
}

class Reader implements CommandLine {
	readonly invocations: CommandLine["invocations"] = [];
	readonly redirections: CommandLine["redirections"] = [];
	#directory = ".";
	/** What a here-document, `echo` or `printf` has put out so far, which a shell may be fed. */
	readonly #fedText: string[] = [];
	readonly #seen = new Set<string>();

	readScript(text: string): void {
		if (!this.#isNew(text)) return;
		const start = this.#directory;
		const script = parse(text);
		this.#visit(script);
		this.#directory = start;
		// After a syntax error the tree may be wrong, and bash has by then run the lines above it.
		if (script.errors?.length) for (const line of text.split("\n")) this.readScript(line);
	}

	#visit(node: SyntaxNode): void {
		const directory = this.#directory;
		forEachChild(node, (child) => this.#visit(child));
		if (SUBSHELL.test(node.type)) this.#directory = directory;
		if (node.type === "HereDoc") this.#fedText.push(node.body.text);
		if (node.type === "HereString" && node.target) this.#fedText.push(node.target.value);
		if (node.type === "Redirect" && node.target && !/^(\d+|-)$/.test(node.target.value))
			this.redirections.push({ path: node.target.value, writes: node.operator !== "<", directory });
		if (node.type === "Command" && node.name)
			this.#run([node.name.value, ...node.args.map((word) => (word.type === "Word" ? word.value : word.text))]);
	}

	#run(command: Invocation): void {
		// The list grows as it is walked, since a wrapper adds the command that it runs.
		const commands = [command];
		for (const words of commands) {
			const [program, ...args] = words;
			if (/^(echo|printf)$/.test(program)) this.#fedText.push(args.join(" ").replaceAll("\\n", "\n"));
			if (readsScriptFromInput(words)) for (const text of this.#fedText.splice(0)) this.readScript(text);
			if (/^(cd|pushd)$/.test(program)) this.#changeDirectory(args.find((word) => !word.startsWith("-")));
			if (!this.#isNew(words)) continue;
			this.invocations.push({ words, directory: this.#directory });
			for (const inner of wrappedBy(words)) {
				if (/[\s;]/.test(inner[0]) || program === "eval") this.readScript(inner.join(" "));
				else commands.push(inner);
			}
		}
	}

	/** Where it leads is not known for `cd -` or a variable, and the start is the likeliest. */
	#changeDirectory(target = "$HOME"): void {
		if (/[$`]/.test(target)) this.#directory = ".";
		else this.#directory = isAbsolute(target) || target.startsWith("~") ? target : join(this.#directory, target);
	}

	#isNew(subject: string | Invocation): boolean {
		const key = JSON.stringify([subject, this.#directory]);
		if (this.#seen.has(key)) return false;
		this.#seen.add(key);
		return true;
	}
}

/** PowerShell, respelt so that a parser of bash finds its commands. */
const respellPowerShell = (text: string): string =>
	text
		.replace(/`\r?\n/g, " ")
		.replaceAll("\\", "/")
		.replace(/\$\(|[{}()]|(?<=^|[;\s])&(?=\s)|(?<=\$\w+\s*)=/g, "\n");
