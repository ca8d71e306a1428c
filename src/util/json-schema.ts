import { runInNewContext } from "node:vm";
import type { Options } from "ajv";
import type core from "ajv/dist/core.js";
import { load, requireLibrary } from "./lazy.ts";
import { errorCode } from "./text.ts";

const TIME_LIMIT_SECONDS = 5;

/** Returns what is wrong with a value; nothing if it fits. Throws if it cannot tell in time. */
export type Validator = (value: unknown) => string[];

/** Throws if the schema itself is not valid. */
export async function compileSchema(schema: Record<string, unknown>): Promise<Validator> {
	const { $schema, ...rest } = schema;
	if (rest.$async) throw new Error("$async is not JSON Schema");
	const { fullFormats } = await load(() => import("ajv-formats/dist/formats.js"));
	const ajv = new (await validatorFor(String($schema)))({
		strict: false,
		allErrors: true,
		logger: false,
		formats: fullFormats,
		// In floating point, 19.99 is no whole multiple of 0.01.
		multipleOfPrecision: 6,
		code: { regExp: Object.assign(compilePattern, { code: "compilePattern" }) },
	});
	// Ajv refuses draft 4's `id` in a later draft, where it means nothing.
	if (!String($schema).includes("draft-04")) ajv.removeKeyword("id");
	const validate = ajv.compile(rest);
	return (value) =>
		withinTimeLimit(() => validate(value))
			? []
			: (validate.errors ?? []).map(
					(error) => `${error.instancePath || "the value"} ${error.message} ${JSON.stringify(error.params)}`,
				);
}

async function validatorFor(draft: string): Promise<new (options: Options) => core.default> {
	if (draft.includes("draft-04")) return requireLibrary<typeof import("ajv-draft-04")>("ajv-draft-04").default;
	return draft.includes("draft-0")
		? (await load(() => import("ajv"))).Ajv
		: (await load(() => import("ajv/dist/2020.js"))).Ajv2020;
}

/** `\p{L}` needs the Unicode flag, which in turn forbids escapes that most other engines take, such as `\-`. */
function compilePattern(pattern: string, flags: string): RegExp {
	try {
		return new RegExp(pattern, flags);
	} catch {
		return new RegExp(pattern);
	}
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
