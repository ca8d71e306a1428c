/** Parses the arguments of `/agent` and the value of `--subagent` into a name, options and a task. */
import { findClosestSpelling } from "../../agents/fields/nearest.ts";
import type { SubagentCall } from "../../plan/caller.ts";
import { oneLine } from "../../util/text.ts";

/** The options of `/agent` and `--subagent`. An option that takes a value has a placeholder for it in `value`. */
export const AGENT_COMMAND_OPTIONS = {
	worktree: { description: "Work in a git worktree of its own" },
	detach: { description: "Go on after pi has quit" },
	fork: { description: "Start from this conversation" },
	model: { description: "Run on another model", value: "provider/id" },
	cwd: { description: "Work in another directory", value: "directory" },
	check: { description: "A command that must pass before it is done", value: '"command"' },
	schema: { description: "Answer with JSON that fits a JSON Schema", value: "file" },
	json: { description: "Without a terminal: print the result as JSON" },
} as const;
type OptionName = keyof typeof AGENT_COMMAND_OPTIONS;

export interface ParsedAgentCommand {
	/** The command's target: an agent's name, a run's handle or a session ID. */
	name?: string;
	options: Pick<SubagentCall, "worktree" | "detach" | "fork" | "model" | "cwd" | "check"> & {
		/** The path of a file with the JSON Schema for the answer. */
		schema?: string;
	};
	isJson: boolean;
	task: string;
}

const END_OF_OPTIONS = /^--(\s+|$)/;
/**
 * Matches an `--option` at the start of the text. A known option may also start with one hyphen, an en dash or an em
 * dash, because some keyboards turn two hyphens into a dash and some users type only one.
 */
const OPTION_PATTERN = new RegExp(
	`^(?:--([a-z][\\w-]*)|[-–—](${Object.keys(AGENT_COMMAND_OPTIONS).join("|")}))(=|\\s+|$)`,
	"i",
);
/**
 * Matches an option's value, quoted or not. A backslash is an escape character only before a double quote, so that
 * Windows paths need no escaping.
 */
const VALUE_PATTERN = /^(?:"((?:\\"|[^"])*)"|'([^']*)'|“([^”]*)”|([^\s"'“]\S*))(?:\s+|$)/;

/**
 * Parses the text after `/agent`, or the value of `--subagent`. Throws on an unknown or malformed option.
 * @param isName Whether a word is an agent's name. The name is optional after `--fork`, so the next word could be
 * either the name or the start of the task.
 */
export function parseAgentCommand(text: string, isName: (word: string) => boolean): ParsedAgentCommand {
	const given: Partial<Record<OptionName, string | true>> = {};
	let name: string | undefined;
	let rest = text.trimStart();
	for (;;) {
		const [ending] = END_OF_OPTIONS.exec(rest) ?? [];
		const [word = "", next = ""] = /^(\S*)\s*/.exec(rest) ?? [];
		if (OPTION_PATTERN.test(rest)) {
			rest = takeOption(rest, given);
		} else if (!ending && name === undefined && next !== "" && (!given.fork || isName(next))) {
			name = next;
			rest = rest.slice(word.length);
		} else {
			const { json, ...options } = given;
			return {
				name,
				options: options as ParsedAgentCommand["options"],
				isJson: json === true,
				task: rest.slice(ending?.length),
			};
		}
	}
}

/** Parses the option at the start of `text` into `given`, and returns the text after the option and its value. */
function takeOption(text: string, given: Partial<Record<OptionName, string | true>>): string {
	const [whole = "", long, short, separator] = OPTION_PATTERN.exec(text) ?? [];
	const name = (long ?? short ?? "").toLowerCase();
	if (!isOption(name)) {
		const meant = findClosestSpelling(name, Object.keys(AGENT_COMMAND_OPTIONS), 2);
		const known = Object.keys(AGENT_COMMAND_OPTIONS).map((option) => `--${option}`);
		const hint = meant ? `Did you mean --${meant}?` : `The options are ${known.join(", ")}.`;
		throw new Error(`There is no option --${oneLine(name, 40)}. ${hint} If the task starts with it, put -- before it.`);
	}
	if (name in given) throw new Error(`--${name} is given twice. Leave out one.`);
	const [option, rest] = [AGENT_COMMAND_OPTIONS[name], text.slice(whole.length)];
	if (!("value" in option)) {
		if (separator === "=") throw new Error(`--${name} takes no value. Give it alone, or leave it out.`);
		given[name] = true;
		return rest;
	}
	const { taken, value } = readQuotedWord(rest);
	if (!value?.trim() || rest.startsWith("--")) {
		const fault = taken === "" && rest !== "" ? "has a quote that is not closed before a space" : "needs a value";
		throw new Error(`--${name} ${fault}. Write it as --${name} ${option.value}.`);
	}
	given[name] = value;
	return rest.slice(taken.length);
}

/** Reads the word at the start of `text`, which may be in quotes. `taken` is all that was read, with the spaces after it. */
export function readQuotedWord(text: string): { taken: string; value?: string } {
	const [taken = "", doubleQuoted, ...others] = VALUE_PATTERN.exec(text) ?? [];
	return { taken, value: doubleQuoted?.replaceAll('\\"', '"') ?? others.find((other) => other !== undefined) };
}

const isOption = (name: string): name is OptionName => Object.hasOwn(AGENT_COMMAND_OPTIONS, name);

/** Formats parsed `/agent` options as they would be typed, such as `--worktree --model "a/b"`. */
export const formatCommandOptions = (options: ParsedAgentCommand["options"]): string =>
	Object.entries(options)
		.map(([name, value]) => (value === true ? `--${name}` : `--${name} ${JSON.stringify(value)}`))
		.join(" ");
