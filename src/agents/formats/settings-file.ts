/** Reads JSON settings files leniently: comments, trailing commas, other encodings and empty files are accepted. */
import { readFileSync } from "node:fs";
import { z } from "zod";
import { requireLazily } from "../../util/lazy.ts";
import type { AgentDiscoveryInputs } from "../sources/inputs.ts";
import { decodeConfigFile, stripCodeFence } from "./decode.ts";

export function readSettingsText(inputs: AgentDiscoveryInputs, path: string): string {
	inputs.recordVersion(path);
	return stripCodeFence(decodeConfigFile(readFileSync(path)));
}

/** Whether a settings file's text contains only whitespace and comments. */
export const isEmptySettingsText = (text: string): boolean =>
	!text.trimStart().startsWith("{") && text.replace(/\/\*[\s\S]*?\*\/|\/\/.*/g, "").trim() === "";

/**
 * Parses the text of a JSON settings file into an object. Empty text gives an empty object.
 * @param mustBe The error message for valid JSON whose top-level value is not an object.
 */
export function parseJsonSettings(text: string, mustBe = "it must be an object"): Record<string, unknown> {
	if (isEmptySettingsText(text)) return {};
	// JSON5 accepts the comments and trailing commas that people leave in settings files.
	const value: unknown = requireLazily<typeof import("json5")>("json5").parse(text);
	const { data, error } = z.record(z.string(), z.unknown()).safeParse(value);
	if (error) throw new Error(mustBe, { cause: error });
	return data;
}

/** Reads a JSON settings file, treating a missing file as empty. Throws if the content does not match `schema`. */
export function readJsonSettings<T>(inputs: AgentDiscoveryInputs, path: string, schema: z.ZodType<T>): T {
	return validateSettings(inputs.mayExist(path) ? parseJsonSettings(readSettingsText(inputs, path)) : {}, schema);
}

export function validateSettings<T>(value: unknown, schema: z.ZodType<T>): T {
	const { data, error } = schema.safeParse(value);
	if (error) throw new Error([error.issues[0]?.path.join("."), error.issues[0]?.message].join(": "), { cause: error });
	return data;
}
