/** Holds the agent to a final answer that is JSON and fits the call's schema. */
import type { JsonValue } from "@earendil-works/pi-ai";
import type { JsonObject } from "../../domain/job.ts";
import { compileSchema } from "../../util/json-schema.ts";
import { errorMessage } from "../../util/text.ts";
import type { Scope } from "../scope.ts";

const MAX_RETRIES = 2;
const MOST_STARTS = 20;

export async function requireSchema(scope: Scope, schema: JsonObject): Promise<void> {
	const validate = await compileSchema(schema);
	let misfits = 0;
	scope.finishGuards.push(async (answer) => {
		const parsed = parseAnswer(answer);
		const faults = "fault" in parsed ? [parsed.fault] : validate(parsed.value);
		if ("value" in parsed && faults.length === 0) {
			scope.data = parsed.value;
			return undefined;
		}
		const list = faults
			.slice(0, 20)
			.map((fault) => `- ${fault.slice(0, 300)}`)
			.join("\n");
		if (++misfits > MAX_RETRIES) return { fail: `Its answer did not fit the schema in ${misfits} tries:\n${list}` };
		return { retry: `Your answer does not fit the schema:\n${list}\n\nAnswer again, with the JSON value alone.` };
	});
}

/** Models put a code fence, or a sentence, around JSON even when told not to. */
function parseAnswer(answer: string): { value: JsonValue } | { fault: string } {
	const fenced = [...answer.matchAll(/^```\w*\n(.*?)\n```/gms)].at(-1)?.[1];
	// What it ends on is its answer, whatever examples came before.
	const trailing = [...answer.matchAll(/^[[{]/gm)].slice(-MOST_STARTS).map(({ index }) => answer.slice(index));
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
