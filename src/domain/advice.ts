/**
 * Phrases the "what to do next" part of a message for whoever reads it. The host's model has tools, the user in a
 * terminal has slash commands, and a script has only pi's command line, where a run's handle is useless once pi has
 * exited.
 */
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { errorMessage } from "../util/text.ts";
import type { SessionIdentity } from "./view.ts";

/** A run's handle (such as `coder-1`) and its session ID. Advice uses whichever of the two its reader can use. */
export type RunHandleAndId = Pick<SessionIdentity, "handle" | "sessionId">;

/** Phrases the next step in a message for one kind of reader: the model, the user in a terminal, or a script. */
export interface NextStepAdvice {
	/** True if the message is for the user, in a terminal or a script, and false if it is for the host's model. */
	isForUser: boolean;
	/** Says how to resume a run, as in "run /agent coder-1 and". The caller adds what to tell the agent. */
	resume(run: RunHandleAndId): string;
	/** Says which command or tool call performs any one of `actions`, such as `["diff", "apply"]`, on a run. */
	actions(actions: string[], run: RunHandleAndId): string;
	/**
	 * Names one `/agents` action for use inside a sentence: `undo` for the model, and `/agents undo coder-1` for the
	 * user. `suffix` is an extra word that follows the run's name.
	 */
	action(action: string, run?: RunHandleAndId, suffix?: string): string;
	/** Says which command or tool call performs an action on only some files or folders of a run. */
	actionOnPaths(action: string, run: RunHandleAndId, paths: string[]): string;
	/** Names an argument of a subagent call: `cwd` in backticks for the model, and `--cwd` for the user. */
	argument(name: string): string;
}

const listWithOr = (words: string[]): string =>
	[words.slice(0, -1).join(", "), words.at(-1)].filter(Boolean).join(" or ");

/**
 * Advice for the host's model, in terms of its tools. If `--tools` has disabled the tool that a step needs, the model
 * is told to ask the user to run the matching slash command.
 */
export function adviceForModel(pi: Pick<ExtensionAPI, "getActiveTools">): NextStepAdvice {
	const has = (tool: string): boolean => pi.getActiveTools().includes(tool);
	return {
		isForUser: false,
		resume: ({ handle }) =>
			has("subagent") ? "call subagent with the sessionId below and" : `ask the user to run /agent ${handle} and`,
		actions: (actions, { handle }) =>
			has("subagent_control")
				? `subagent_control ${listWithOr(actions)}, with sessionId ${handle}`
				: `ask the user to run /agents ${listWithOr(actions)} ${handle}`,
		action: (action) => action,
		actionOnPaths: (action, _run, paths) => `${action} with paths ${JSON.stringify(paths)}`,
		argument: (name) => `\`${name}\``,
	};
}

/** Spells a path so that `/agents` reads it as one path, and not as an option or the word `markers`. */
function quotePathArgument(path: string): string {
	const plain = /^(-|markers$)/.test(path) ? `./${path}` : path;
	if (/^[\p{L}\p{N}_./@+-]+$/u.test(plain)) return plain;
	return plain.includes("'") ? `"${plain.replaceAll('"', '\\"')}"` : `'${plain}'`;
}

function userAdvice(resume: NextStepAdvice["resume"], action: NextStepAdvice["action"]): NextStepAdvice {
	return {
		isForUser: true,
		resume,
		action,
		actionOnPaths: (name, run, paths) => action(name, run, paths.map(quotePathArgument).join(" ")),
		actions: ([first = "", ...others], run) => [action(first, run), ...others].join(", or "),
		argument: (name) => `--${name}`,
	};
}

/** Advice for the user of an interactive pi, in terms of slash commands and run handles. */
export const ADVICE_FOR_TERMINAL_USER: NextStepAdvice = userAdvice(
	({ handle }) => `run /agent ${handle} and`,
	(action, run, suffix) => ["/agents", action, run?.handle, suffix].filter(Boolean).join(" "),
);

/** Advice for the user of a non-interactive pi, in terms of `pi -p` command lines and session IDs. */
export const ADVICE_FOR_SCRIPT_USER: NextStepAdvice = userAdvice(
	({ sessionId }) => `run pi -p --subagent ${sessionId} "…" and`,
	(action, run, suffix) =>
		`pi -p "${["/agents", action, run?.sessionId, suffix]
			.filter(Boolean)
			.join(" ")
			.replace(/["$`\\]/g, "\\$&")}"`,
);

export const adviceForUser = ({ hasUI }: Pick<ExtensionContext, "hasUI">): NextStepAdvice =>
	hasUI ? ADVICE_FOR_TERMINAL_USER : ADVICE_FOR_SCRIPT_USER;

/**
 * An error whose suggested next step can be phrased for the model or for the user. `message` has the model's wording,
 * because pi gives the message of a thrown error to the model as the tool result.
 */
export class ErrorWithAdvice extends Error {
	readonly describe: (advice: NextStepAdvice) => string;

	constructor(describe: (advice: NextStepAdvice) => string, options?: ErrorOptions) {
		super(describe(adviceForModel({ getActiveTools: () => ["subagent", "subagent_control"] })), options);
		this.describe = describe;
	}
}

/** An error's message, with its next step phrased for the given reader if the error is an `ErrorWithAdvice`. */
export const errorMessageWithAdvice = (error: unknown, advice: NextStepAdvice): string =>
	error instanceof ErrorWithAdvice ? error.describe(advice) : errorMessage(error);
