/** What follows `/agent`, and the value of `--subagent`: a name, options and a task. */
import { nearest } from "../../agents/fields/nearest.ts";
import type { Call } from "../../plan/caller.ts";
import { oneLine } from "../../util/text.ts";

export const OPTIONS = {
	worktree: { description: "Work in a git worktree of its own" },
	fork: { description: "Start from this conversation" },
	model: { description: "Run on another model", value: "provider/id" },
	cwd: { description: "Work in another directory", value: "directory" },
	check: { description: "A command that must pass before it is done", value: '"command"' },
	json: { description: "Without a terminal: print the result as JSON" },
} as const;
export type OptionName = keyof typeof OPTIONS;

export interface Request {
	/** An agent, a handle or a session ID. */
	name?: string;
	options: Pick<Call, "worktree" | "fork" | "model" | "cwd" | "check">;
	isJson: boolean;
	task: string;
}

const END_OF_OPTIONS = /^--(\s+|$)/;
/** Some keyboards turn two hyphens into a dash, and some people type one. */
const OPTION = new RegExp(`^(?:--([a-z][\\w-]*)|[-–—](${Object.keys(OPTIONS).join("|")}))(=|\\s+|$)`, "i");
/** A backslash is an escape only before a double quote, so that Windows paths need none. */
const VALUE = /^(?:"((?:\\"|[^"])*)"|'([^']*)'|“([^”]*)”|([^\s"'“]\S*))(?:\s+|$)/;

/** @param isName Decides whether the word after a leading `--fork` is an agent, or starts the task. */
export function parseRequest(text: string, isName: (word: string) => boolean): Request {
	const given: Partial<Record<OptionName, string | true>> = {};
	let name: string | undefined;
	let rest = text.trimStart();
	for (;;) {
		const [ending] = END_OF_OPTIONS.exec(rest) ?? [];
		const [word = "", next = ""] = /^(\S*)\s*/.exec(rest) ?? [];
		if (OPTION.test(rest)) {
			rest = takeOption(rest, given);
		} else if (!ending && name === undefined && next !== "" && (!given.fork || isName(next))) {
			name = next;
			rest = rest.slice(word.length);
		} else {
			const { json, ...options } = given;
			return { name, options: options as Request["options"], isJson: json === true, task: rest.slice(ending?.length) };
		}
	}
}

/** Returns the text after the option and its value. */
function takeOption(text: string, given: Partial<Record<OptionName, string | true>>): string {
	const [whole = "", long, short, separator] = OPTION.exec(text) ?? [];
	const name = (long ?? short ?? "").toLowerCase();
	if (!isOption(name)) {
		const meant = nearest(name, Object.keys(OPTIONS), 2);
		const known = Object.keys(OPTIONS).map((option) => `--${option}`);
		const hint = meant ? `Did you mean --${meant}?` : `The options are ${known.join(", ")}.`;
		throw new Error(`There is no option --${oneLine(name, 40)}. ${hint} If the task starts with it, put -- before it.`);
	}
	if (name in given) throw new Error(`--${name} is given twice. Leave out one.`);
	const [option, rest] = [OPTIONS[name], text.slice(whole.length)];
	if (!("value" in option)) {
		if (separator === "=") throw new Error(`--${name} takes no value. Give it alone, or leave it out.`);
		given[name] = true;
		return rest;
	}
	const [taken = "", doubleQuoted, ...others] = VALUE.exec(rest) ?? [];
	const value = doubleQuoted?.replaceAll('\\"', '"') ?? others.find((other) => other !== undefined);
	if (!value?.trim() || rest.startsWith("--")) {
		const fault = taken === "" && rest !== "" ? "has a quote that is not closed before a space" : "needs a value";
		throw new Error(`--${name} ${fault}. Write it as --${name} ${option.value}.`);
	}
	given[name] = value;
	return rest.slice(taken.length);
}

export const isOption = (name: string): name is OptionName => Object.hasOwn(OPTIONS, name);

export const describeOptions = (options: Request["options"]): string =>
	Object.entries(options)
		.map(([name, value]) => (value === true ? `--${name}` : `--${name} ${JSON.stringify(value)}`))
		.join(" ");
