/** Requires the agent's final answer to be JSON that matches the JSON Schema of the call. */
import type { JsonValue } from "@earendil-works/pi-ai";
import type { JsonObject } from "../../domain/job.ts";
import { compileJsonSchema } from "../../util/json-schema.ts";
import { errorMessage } from "../../util/text.ts";
import type { BridgeContext } from "../bridge-context.ts";

const MAX_RETRIES = 2;
/** How many of an answer's last lines that start with `{` or `[` are tried as the start of its JSON. */
const MAX_JSON_STARTS = 20;

/**
 * Adds a finish guard that validates the answer against the schema. A mismatch sends the errors to the agent, up to
 * `MAX_RETRIES` times, and after that fails the run.
 */
export async function requireAnswerSchema(bridge: BridgeContext, schema: JsonObject): Promise<void> {
	const validate = await compileJsonSchema(schema);
	let mismatches = 0;
	bridge.finishGuards.push(async (answer) => {
		const parsed = parseAnswer(answer);
		const faults = "fault" in parsed ? [parsed.fault] : validate(parsed.value);
		if ("value" in parsed && faults.length === 0) {
			bridge.parsedAnswer = parsed.value;
			return undefined;
		}
		const list = faults
			.slice(0, 20)
			.map((fault) => `- ${fault.slice(0, 300)}`)
			.join("\n");
		if (++mismatches > MAX_RETRIES)
			return { fail: `Its answer did not fit the schema in ${mismatches} tries:\n${list}` };
		return { retry: `Your answer does not fit the schema:\n${list}\n\nAnswer again, with the JSON value alone.` };
	});
}

/**
 * Extracts the JSON value from an agent's answer. Models put a code fence or a sentence around JSON even when told not
 * to.
 */
function parseAnswer(answer: string): { value: JsonValue } | { fault: string } {
	const fenced = [...answer.matchAll(/^```\w*\n(.*?)\n```/gms)].at(-1)?.[1];
	// The JSON that the answer ends with is preferred to a code fence, since earlier JSON may be only an example.
	const trailing = [...answer.matchAll(/^[[{]/gm)].slice(-MAX_JSON_STARTS).map(({ index }) => answer.slice(index));
	let fault = "";
	for (const text of [answer, ...trailing, fenced]) {
		try {
			if (text !== undefined) return { value: JSON.parse(text) };
		} catch (error) {
			fault ||= `it is not JSON: ${errorMessage(error)}`;
		}
	}
	return { fault };
}
