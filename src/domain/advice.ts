/**
 * Words the next step for whoever reads a message. The host's model has tools, the user in a terminal has slash
 * commands, and a script has only pi's command line, where a handle means nothing once pi has exited.
 */
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { errorMessage } from "../util/text.ts";
import type { Identity } from "./view.ts";

/** The two names of a run. The advice picks the one that its reader can use. */
export type RunName = Pick<Identity, "handle" | "sessionId">;

export interface Advice {
	isForUser: boolean;
	/** How to resume the run, as the start of a sentence that goes on with what to tell the agent. */
	resume(run: RunName): string;
	/** How to carry out one of these actions, such as `["diff", "apply"]`, on the run. */
	actions(actions: string[], run: RunName): string;
	/** The name of one `/agents` action, for the middle of a sentence. `suffix` follows the run's name. */
	action(action: string, run?: RunName, suffix?: string): string;
	/** The name of an argument of a call: `cwd` in backticks for the model, and `--cwd` for the user. */
	argument(name: string): string;
}

const listWithOr = (words: string[]): string =>
	[words.slice(0, -1).join(", "), words.at(-1)].filter(Boolean).join(" or ");

/** Where the model lacks a tool, as `--tools` can arrange, it is advised to ask the user. */
export function adviceForModel(pi: Pick<ExtensionAPI, "getActiveTools">): Advice {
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
		argument: (name) => `\`${name}\``,
	};
}

function userAdvice(resume: Advice["resume"], action: Advice["action"]): Advice {
	return {
		isForUser: true,
		resume,
		action,
		actions: ([first = "", ...others], run) => [action(first, run), ...others].join(", or "),
		argument: (name) => `--${name}`,
	};
}

export const TERMINAL_ADVICE: Advice = userAdvice(
	({ handle }) => `run /agent ${handle} and`,
	(action, run, suffix) => ["/agents", action, run?.handle, suffix].filter(Boolean).join(" "),
);

export const SCRIPT_ADVICE: Advice = userAdvice(
	({ sessionId }) => `run pi -p --subagent ${sessionId} "…" and`,
	(action, run, suffix) => `pi -p "${["/agents", action, run?.sessionId, suffix].filter(Boolean).join(" ")}"`,
);

export const adviceForUser = ({ hasUI }: Pick<ExtensionContext, "hasUI">): Advice =>
	hasUI ? TERMINAL_ADVICE : SCRIPT_ADVICE;

/** An error whose next step depends on its reader. `message` is the model's wording, since pi passes that on. */
export class AdvisedError extends Error {
	readonly describe: (advice: Advice) => string;

	constructor(describe: (advice: Advice) => string, options?: ErrorOptions) {
		super(describe(adviceForModel({ getActiveTools: () => ["subagent", "subagent_control"] })), options);
		this.describe = describe;
	}
}

export const errorMessageFor = (error: unknown, advice: Advice): string =>
	error instanceof AdvisedError ? error.describe(advice) : errorMessage(error);
