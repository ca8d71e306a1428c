/** Parses the arguments of the `/agents` commands that act on a run's changes: a handle, paths and options. */
import { type ParseArgsOptionsConfig, parseArgs } from "node:util";
import { errorMessage } from "../../util/text.ts";
import { readQuotedWord } from "./agent-arguments.ts";
import { AGENTS_SUBCOMMANDS } from "./subcommands.ts";

export type WorkCommand = "diff" | "review" | "apply" | "undo" | "discard" | "commit";

const OPTIONS: Partial<Record<WorkCommand, ParseArgsOptionsConfig>> = {
	apply: { verify: { type: "boolean" }, check: { type: "string" } },
	commit: { message: { type: "string", short: "m" }, branch: { type: "string" } },
};

const PATH_COMMANDS: WorkCommand[] = ["diff", "apply", "undo"];

export interface WorkArguments {
	/** A run's handle or session ID or, for `apply`, the word `all`. */
	name: string;
	paths?: string[];
	withMarkers?: boolean;
	verify?: boolean;
	check?: string;
	message?: string;
	branch?: string;
}

/** Throws, with the command's usage, if the text has anything that the command does not take. */
export function parseWorkArguments(command: WorkCommand, text: string): WorkArguments {
	const usageError = (fault = ""): Error =>
		new Error(`${fault}Usage: /agents ${command} ${AGENTS_SUBCOMMANDS[command]?.[0]}`);
	const args: string[] = [];
	for (let rest = text.trim(); rest !== ""; ) {
		const [option = ""] = /^--\w+=(?=["'“])/.exec(rest) ?? [];
		const { taken, value } = readQuotedWord(rest.slice(option.length));
		if (value === undefined) throw usageError("A quote is not closed before a space. ");
		// Some keyboards turn two hyphens into a dash.
		args.push(option + (taken.startsWith(value) ? value.replace(/^[–—](?=[a-z])/, "--") : value));
		rest = rest.slice(option.length + taken.length);
	}
	let parsed: ReturnType<typeof parseArgs>;
	try {
		parsed = parseArgs({ args, options: OPTIONS[command] ?? {}, allowPositionals: true });
	} catch (error) {
		const path = PATH_COMMANDS.includes(command) && args.find((arg) => /^-[^-]/.test(arg));
		throw usageError(
			`${errorMessage(error).split(/\.\s/)[0]}. ${path ? `If ${path} is a file, write ./${path}. ` : ""}`,
		);
	}
	const values: Partial<WorkArguments> = parsed.values;
	const [name = "", ...words] = parsed.positionals;
	const withMarkers = (command === "apply" || command === "undo") && words.includes("markers");
	const paths = words.filter((word) => !withMarkers || word !== "markers");
	const takesWords = name !== "all" && PATH_COMMANDS.includes(command);
	if (name === "" || (name === "all" && command !== "apply")) throw usageError();
	if (words.length > 0 && !takesWords)
		throw usageError(
			`${JSON.stringify(words[0])} is one word too many. ${command === "commit" ? "Put a message in quotes. " : ""}`,
		);
	const [blank] = Object.entries(values).find(([, value]) => String(value).trim() === "") ?? [];
	if (blank) throw usageError(`--${blank} needs a value. `);
	const verify = values.verify || values.check !== undefined;
	if (verify && withMarkers) throw usageError("Files with conflict markers cannot be verified. ");
	return { ...values, name, paths: paths.length > 0 ? paths : undefined, withMarkers, verify };
}
