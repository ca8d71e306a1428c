/** Normalizes the arguments that a model wrote for the `subagent` and `subagent_control` tools. */
import type { SubagentCall } from "../plan/caller.ts";
import { isRecord, oneLine } from "../util/text.ts";

const ARGUMENT_NAMES = "agent sessionId description background detach fork worktree model cwd schema check task".split(
	" ",
);
/**
 * Other names for the `subagent` tool's arguments, each mapped to the real name. Models trained on Claude Code's tool
 * send these names, so they are accepted although the tool's schema does not list them.
 */
const ARGUMENT_ALIASES: Record<string, string> = {
	subagent_type: "agent",
	prompt: "task",
	run_in_background: "background",
	resume: "sessionId",
	session_id: "sessionId",
};
const PARALLEL_ADVICE = "Make one subagent call for each task; calls in one message run in parallel.";
const SEQUENCE_ADVICE = "Make one subagent call at a time, and put what the last one returned into the next task.";
/**
 * Arguments of other subagent tools that hold task text, each with advice on what to send instead. A call that has such
 * an argument is refused, because ignoring the argument would silently drop part of the work.
 */
const ADVICE_BY_UNSUPPORTED_ARGUMENT: Record<string, string> = {
	tasks: PARALLEL_ADVICE,
	parallel: PARALLEL_ADVICE,
	chain: SEQUENCE_ADVICE,
	steps: SEQUENCE_ADVICE,
	workflow: SEQUENCE_ADVICE,
	prompt: "Put all of it in `task`.",
	context: "Put all of it in `task`.",
	instructions: "Put all of it in `task`.",
};

/**
 * Trims a tool call's string arguments and removes the blank arguments. Some models fill in every field of a schema, so
 * "", null, false, [] and {} all mean "not given".
 */
function withoutBlankArguments(input: unknown): Record<string, unknown> {
	const isBlank = (value: unknown): boolean =>
		typeof value === "object" && value !== null ? Object.keys(value).length === 0 : !value && value !== 0;
	const given = Object.entries(isRecord(input) ? input : {})
		.map(([key, value]) => [key, typeof value === "string" ? value.trim() : value] as const)
		.filter(([, value]) => !isBlank(value));
	return Object.fromEntries(given);
}

/**
 * Converts the raw arguments of a `subagent` tool call to a `SubagentCall`, resolving aliases and removing blanks. pi
 * validates the arguments' types afterwards. Throws if an unsupported argument holds task text that would be lost.
 */
export function parseSubagentCall(input: unknown): SubagentCall {
	const written = isRecord(input) ? input : {};
	const given = withoutBlankArguments({ ...written, schema: normalizeAnswerSchema(written.schema) });
	for (const key of ["background", "run_in_background", "detach", "fork", "worktree"])
		if (given[key] === "false") delete given[key];
	for (const [alias, name] of Object.entries(ARGUMENT_ALIASES)) {
		if (!(alias in given)) continue;
		given[name] ??= given[alias];
		if (given[name] === given[alias]) delete given[alias];
	}
	if (given.isolation === "worktree") given.worktree = true;
	if (given.isolation === "worktree" || given.isolation === "none") delete given.isolation;

	const unknown = Object.keys(given).filter((key) => !ARGUMENT_NAMES.includes(key));
	// A value such as `context: "fresh"` only selects a mode and holds no task text, so it is safe to ignore.
	const unsupported = unknown.find(
		(key) => Object.hasOwn(ADVICE_BY_UNSUPPORTED_ARGUMENT, key) && !/^(true|fresh|fork)$/.test(String(given[key])),
	);
	const fault = unsupported === "prompt" ? "got both `task` and `prompt`" : `has no argument \`${unsupported}\``;
	if (unsupported)
		throw new Error(
			`subagent ${fault}, and nothing has run. ${ADVICE_BY_UNSUPPORTED_ARGUMENT[unsupported]}\nCall subagent with {"agent":"<name>","task":"<what to do>"}`,
		);
	const known = Object.fromEntries(Object.entries(given).filter(([key]) => ARGUMENT_NAMES.includes(key)));
	// Take the task from the raw arguments, so that its leading and trailing whitespace is kept.
	const task = [written.task, written.prompt].find((text) => String(text ?? "").trim() !== "") ?? "";
	return {
		...known,
		task,
		...(unknown.length > 0 && { ignored: unknown.map((key) => oneLine(key, 40)) }),
	} as SubagentCall;
}

/** The arguments, besides `action`, `sessionId` and `message`, of each `subagent_control` action that changes files. */
const ARGUMENTS_OF_WRITING_ACTIONS = new Map([
	["apply", ["paths", "verify"]],
	["undo", ["paths"]],
	["discard", []],
]);

/**
 * Normalizes the raw arguments of a `subagent_control` call. Throws if an action that changes files gets an argument that
 * it does not have, because the model may have meant that argument to narrow the action.
 */
export function parseControlCall(input: unknown): Record<string, unknown> {
	const written = isRecord(input) ? input : {};
	const list = parseIfJsonString(written.paths);
	const given = withoutBlankArguments({ ...written, paths: Array.isArray(list) ? list : written.paths });
	if (given.verify === "false") delete given.verify;
	if (typeof given.paths === "string") given.paths = [given.paths];
	const own = ARGUMENTS_OF_WRITING_ACTIONS.get(String(given.action));
	const unknown = Object.keys(given).filter((key) => own && !["action", "sessionId", "message", ...own].includes(key));
	if (own && unknown.length > 0) {
		const names = unknown.map((key) => `\`${oneLine(key, 40)}\``).join(", ");
		const takes = ["sessionId", ...own].map((key) => `\`${key}\``).join(", ");
		const paths = own.includes("paths") && unknown.some((key) => /file|path/i.test(key)) ? ["<file>"] : given.paths;
		const call = {
			...Object.fromEntries(Object.entries(given).filter(([key]) => !unknown.includes(key))),
			...(own.length > 0 && { paths }),
		};
		throw new Error(
			`${given.action} has no argument ${names}, and nothing was changed. It takes ${takes}.\nCall subagent_control with ${JSON.stringify(call)}`,
		);
	}
	return given;
}

/**
 * Normalizes the `schema` argument, the JSON Schema for the agent's answer. An object schema with empty `properties`
 * counts as not given: models send it just to fill in the field, and it describes no answer.
 */
function normalizeAnswerSchema(value: unknown): unknown {
	const schema = parseIfJsonString(value);
	return JSON.stringify(schema) === '{"type":"object","properties":{}}' ? undefined : schema;
}

/** Parses an argument that is a JSON string, since some models send objects that way. Other values are unchanged. */
function parseIfJsonString(value: unknown): unknown {
	try {
		return typeof value === "string" ? JSON.parse(value) : value;
	} catch {
		return value;
	}
}
