import type { Call } from "../plan/caller.ts";
import { isRecord } from "../util/text.ts";

/** Some models fill in every field, so "", null, false and {} all mean "not given". */
export function withoutBlanks(input: unknown): Record<string, unknown> {
	const given = Object.entries(isRecord(input) ? input : {})
		.map(([key, value]) => [key, typeof value === "string" ? value.trim() : value] as const)
		.filter(
			([, value]) =>
				value !== "" &&
				value !== undefined &&
				value !== null &&
				value !== false &&
				!(isRecord(value) && Object.keys(value).length === 0),
		);
	return Object.fromEntries(given);
}

/** The arguments of a `subagent` call. pi checks their types after this. */
export function readCall(input: unknown): Call {
	const { agent, sessionId, description, background, fork, worktree, model, cwd, schema, task } = isRecord(input)
		? input
		: {};
	const isOn = (value: unknown): unknown => (value === "false" ? false : value);
	const given = {
		agent,
		sessionId,
		description,
		background: isOn(background),
		fork: isOn(fork),
		worktree: isOn(worktree),
		model,
		cwd,
	};
	return { ...withoutBlanks({ ...given, schema: parseIfText(schema) }), task: task ?? "" } as Call;
}

/** Some models write an object as a string of JSON. */
function parseIfText(value: unknown): unknown {
	try {
		return typeof value === "string" ? JSON.parse(value) : value;
	} catch {
		return value;
	}
}
