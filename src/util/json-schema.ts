import { load } from "./lazy.ts";

/** Returns what is wrong with a value; nothing if it fits. */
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
		validate(value)
			? []
			: (validate.errors ?? []).map(
					(error) => `${error.instancePath || "the value"} ${error.message} ${JSON.stringify(error.params)}`,
				);
}
