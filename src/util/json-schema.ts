/** Validates values against a JSON Schema that a call supplies, using Ajv, which is loaded on first use. */
import { runInNewContext } from "node:vm";
import type { Options } from "ajv";
import type core from "ajv/dist/core.js";
import { importSerially, requireLazily } from "./lazy.ts";
import { errorCode } from "./text.ts";

const TIME_LIMIT_SECONDS = 5;

/** Returns the ways in which a value violates a JSON Schema, or an empty list. Throws if validation takes too long. */
export type JsonSchemaValidator = (value: unknown) => string[];

/** Compiles a JSON Schema into a validator. Throws if the schema itself is not valid. */
export async function compileJsonSchema(schema: Record<string, unknown>): Promise<JsonSchemaValidator> {
	const { $schema, ...rest } = schema;
	if (rest.$async) throw new Error("$async is not JSON Schema");
	const { fullFormats } = await importSerially(() => import("ajv-formats/dist/formats.js"));
	const ajv = new (await ajvClassFor(String($schema)))({
		strict: false,
		allErrors: true,
		logger: false,
		formats: fullFormats,
		// `multipleOf` needs a tolerance, because in floating point 19.99 is not an exact multiple of 0.01.
		multipleOfPrecision: 6,
		code: { regExp: Object.assign(compilePattern, { code: "compilePattern" }) },
	});
	// Ajv rejects draft 4's `id` keyword in a schema of a later draft, where the keyword should simply be ignored.
	if (!String($schema).includes("draft-04")) ajv.removeKeyword("id");
	const validate = ajv.compile(rest);
	return (value) =>
		withinTimeLimit(() => validate(value))
			? []
			: (validate.errors ?? []).map(
					(error) => `${error.instancePath || "the value"} ${error.message} ${JSON.stringify(error.params)}`,
				);
}

async function ajvClassFor(draft: string): Promise<new (options: Options) => core.default> {
	if (draft.includes("draft-04")) return requireLazily<typeof import("ajv-draft-04")>("ajv-draft-04").default;
	return draft.includes("draft-0")
		? (await importSerially(() => import("ajv"))).Ajv
		: (await importSerially(() => import("ajv/dist/2020.js"))).Ajv2020;
}

/**
 * Compiles a schema's `pattern` with the Unicode flag, which `\p{L}` needs, or else without it, because the flag
 * forbids escapes such as `\-` that most other regular expression engines accept.
 */
function compilePattern(pattern: string, flags: string): RegExp {
	try {
		return new RegExp(pattern, flags);
	} catch {
		return new RegExp(pattern);
	}
}

/**
 * Runs a validation under the timeout of `node:vm`, since no timer can interrupt a regular expression that backtracks.
 */
function withinTimeLimit(validate: () => boolean): boolean {
	try {
		return runInNewContext("validate()", { validate }, { timeout: TIME_LIMIT_SECONDS * 1000 });
	} catch (error) {
		if (errorCode(error) !== "ERR_SCRIPT_EXECUTION_TIMEOUT") throw error;
		const cause = `Checking the answer against the schema took over ${TIME_LIMIT_SECONDS} s`;
		throw new Error(`${cause}. Simplify the schema; a \`pattern\` may be backtracking.`, { cause: error });
	}
}
