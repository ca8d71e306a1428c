/** A settings file as people save it. */
import { readFileSync } from "node:fs";
import { z } from "zod";
import { requireLibrary } from "../../util/lazy.ts";
import type { Inputs } from "../sources/inputs.ts";
import { decodeText, withoutCodeFence } from "./decode.ts";

export function readSettingsText(inputs: Inputs, path: string): string {
	inputs.watch(path);
	return withoutCodeFence(decodeText(readFileSync(path)));
}

/** It has nothing but comments, if anything. */
export const isEmptySettings = (text: string): boolean =>
	!text.trimStart().startsWith("{") && text.replace(/\/\*[\s\S]*?\*\/|\/\/.*/g, "").trim() === "";

/** @param mustBe The error for JSON that is no object. */
export function parseSettings(text: string, mustBe = "it must be an object"): Record<string, unknown> {
	if (isEmptySettings(text)) return {};
	// JSON5 takes the comments and trailing commas that people leave in settings.
	const value: unknown = requireLibrary<typeof import("json5")>("json5").parse(text);
	const { data, error } = z.record(z.string(), z.unknown()).safeParse(value);
	if (error) throw new Error(mustBe, { cause: error });
	return data;
}

/** A missing file counts as an empty one. Throws for one that does not fit the schema. */
export function readJsonSettings<T>(inputs: Inputs, path: string, schema: z.ZodType<T>): T {
	return fitted(inputs.mayExist(path) ? parseSettings(readSettingsText(inputs, path)) : {}, schema);
}

export function fitted<T>(value: unknown, schema: z.ZodType<T>): T {
	const { data, error } = schema.safeParse(value);
	if (error) throw new Error([error.issues[0]?.path.join("."), error.issues[0]?.message].join(": "), { cause: error });
	return data;
}
