import { runInNewContext } from "node:vm";
import { load } from "./lazy.ts";
import { errorCode } from "./text.ts";

const TIME_LIMIT_SECONDS = 5;

/** Returns what is wrong with a value; nothing if it fits. Throws if it cannot tell in time. */
export type Validator = (value: unknown) => string[];

/** Throws if the schema itself is not valid. */
export async function compileSchema(schema: Record<string, unknown>): Promise<Validator> {
	const { $schema, ...rest } = schema;
	if (rest.$async) throw new Error("$async is not JSON Schema");
	const isOldDraft = typeof $schema === "string" && $schema.includes("draft-0");
	const Validation = isOldDraft
		? (await load(() => import("ajv"))).Ajv
		: (await load(() => import("ajv/dist/2020.js"))).Ajv2020;
	const { fullFormats } = await load(() => import("ajv-formats/dist/formats.js"));
	const validate = new Validation({ strict: false, allErrors: true, logger: false, formats: fullFormats }).compile(
		rest,
	);
	return (value) =>
		withinTimeLimit(() => validate(value))
			? []
			: (validate.errors ?? []).map(
					(error) => `${error.instancePath || "the value"} ${error.message} ${JSON.stringify(error.params)}`,
				);
}

/** A `pattern` that backtracks never yields to a timer. Only a script's own timeout can end it. */
function withinTimeLimit(validate: () => boolean): boolean {
	try {
		return runInNewContext("validate()", { validate }, { timeout: TIME_LIMIT_SECONDS * 1000 });
	} catch (error) {
		if (errorCode(error) !== "ERR_SCRIPT_EXECUTION_TIMEOUT") throw error;
		const cause = `Checking the answer against the schema took over ${TIME_LIMIT_SECONDS} s`;
		throw new Error(`${cause}. Simplify the schema; a \`pattern\` may be backtracking.`, { cause: error });
	}
}
