import type { Call } from "../plan/caller.ts";
import { isRecord, oneLine } from "../util/text.ts";

const NAMES = "agent sessionId description background fork worktree model cwd schema check task".split(" ");
/** Models that have learnt Claude Code's tool send its names. They are taken, and not advertised. */
const OURS_FOR: Record<string, string> = {
	subagent_type: "agent",
	prompt: "task",
	run_in_background: "background",
	resume: "sessionId",
	session_id: "sessionId",
};
const IN_PARALLEL = "Make one subagent call for each task; calls in one message run in parallel.";
const IN_SEQUENCE = "Make one subagent call at a time, and put what the last one returned into the next task.";
/** Other tools' arguments that carry work, which must not be dropped. */
const INSTEAD: Record<string, string> = {
	tasks: IN_PARALLEL,
	parallel: IN_PARALLEL,
	chain: IN_SEQUENCE,
	steps: IN_SEQUENCE,
	workflow: IN_SEQUENCE,
	prompt: "Put all of it in `task`.",
	context: "Put all of it in `task`.",
	instructions: "Put all of it in `task`.",
};

/** Some models fill in every field, so "", null, false, [] and {} all mean "not given". */
export function withoutBlanks(input: unknown): Record<string, unknown> {
	const isBlank = (value: unknown): boolean =>
		typeof value === "object" && value !== null ? Object.keys(value).length === 0 : !value && value !== 0;
	const given = Object.entries(isRecord(input) ? input : {})
		.map(([key, value]) => [key, typeof value === "string" ? value.trim() : value] as const)
		.filter(([, value]) => !isBlank(value));
	return Object.fromEntries(given);
}

/** The arguments of a `subagent` call. pi checks their types after this. Throws if work would be lost. */
export function readCall(input: unknown): Call {
	const written = isRecord(input) ? input : {};
	const given = withoutBlanks({ ...written, schema: schemaIn(written.schema) });
	for (const key of ["background", "run_in_background", "fork", "worktree"])
		if (given[key] === "false") delete given[key];
	for (const [theirs, ours] of Object.entries(OURS_FOR)) {
		if (!(theirs in given)) continue;
		given[ours] ??= given[theirs];
		if (given[ours] === given[theirs]) delete given[theirs];
	}
	if (given.isolation === "worktree") given.worktree = true;
	if (given.isolation === "worktree" || given.isolation === "none") delete given.isolation;

	const unknown = Object.keys(given).filter((key) => !NAMES.includes(key));
	// `context: "fresh"` is a switch.
	const carrier = unknown.find((key) => Object.hasOwn(INSTEAD, key) && !/^(true|fresh|fork)$/.test(String(given[key])));
	const fault = carrier === "prompt" ? "got both `task` and `prompt`" : `has no argument \`${carrier}\``;
	if (carrier) throw new Error(`subagent ${fault}, and nothing has run. ${INSTEAD[carrier]}`);
	const own = Object.fromEntries(Object.entries(given).filter(([key]) => NAMES.includes(key)));
	// The task is text as it was written, spaces and all.
	const task = [written.task, written.prompt].find((text) => String(text ?? "").trim() !== "") ?? "";
	return { ...own, task, ...(unknown.length > 0 && { ignored: unknown.map((key) => oneLine(key, 40)) }) } as Call;
}

/** An object with an empty list of properties is how a model fills in `schema`, and would leave no room for an answer. */
function schemaIn(value: unknown): unknown {
	const schema = parseIfText(value);
	return JSON.stringify(schema) === '{"type":"object","properties":{}}' ? undefined : schema;
}

/** Some models write an object as a string of JSON. */
function parseIfText(value: unknown): unknown {
	try {
		return typeof value === "string" ? JSON.parse(value) : value;
	} catch {
		return value;
	}
}
