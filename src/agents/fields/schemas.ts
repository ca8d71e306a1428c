/**
 * Lenient zod schemas for the values of agent fields. Each error message says only what the value must be, and
 * `fields.ts` adds the field's key and line number.
 */
import type { ThinkingLevel } from "@earendil-works/pi-agent-core";
import { z } from "zod";
import { parseBoolean } from "../../util/text.ts";
import { normalizeFieldKey, unquote } from "./spelling.ts";

export const THINKING_LEVELS: readonly ThinkingLevel[] = ["off", "minimal", "low", "medium", "high", "xhigh", "max"];

function scalar(error: string): z.ZodType<string> {
	return z.union([z.string(), z.number(), z.boolean()], error).transform((value) => String(value).trim());
}

export const textFieldSchema: z.ZodType<string> = scalar("text");

/** Parses a shell command. YAML reads an unquoted one as a list or a map if it starts with a bracket. */
export const shellCommandFieldSchema: z.ZodType<string> = scalar("one command (quote it if it starts with [ or {)");

export const keyValueFieldSchema: z.ZodType<Record<string, unknown>> = z.record(
	z.string(),
	z.unknown(),
	"a map of keys to values",
);

const FLAG = "true or false";
export const booleanSchema: z.ZodType<boolean> = z.coerce
	.string(FLAG)
	.trim()
	.transform(parseBoolean)
	.pipe(z.boolean(FLAG));

const WHOLE = "a whole number";
const COUNT = "a whole number above 0";
export const positiveIntegerSchema: z.ZodType<number> = scalar(COUNT)
	.transform(Number)
	.pipe(z.int(COUNT).positive(COUNT));

export const nonNegativeIntegerSchema: z.ZodType<number> = scalar(WHOLE)
	.transform(Number)
	.pipe(z.int(WHOLE).nonnegative(WHOLE));

const AMOUNT = "a number above 0";
export const positiveNumberSchema: z.ZodType<number> = scalar(AMOUNT)
	.transform((written) => Number(written.replace(/^\$/, "")))
	.pipe(z.number(AMOUNT).positive(AMOUNT));

/** Parses a list of strings, written either as a list or as one string with commas between the items. */
export const stringListSchema: z.ZodType<string[]> = z
	.preprocess(
		(value) => (typeof value === "string" ? value.split(/[,，、;\n]/) : [value].flat()),
		z.array(textFieldSchema.nullish()),
	)
	.transform((items) => items.map((item) => unquote(item ?? "")).filter(Boolean));

/** Parses a boolean or a list of strings. `all` means `true`, `none` means `false`, and a blank is an empty list. */
export const booleanOrListSchema: z.ZodType<boolean | string[]> = stringListSchema.transform((items) => {
	const word = items.join(" ");
	return /^(all|\*)$/i.test(word) ? true : /^none$/i.test(word) ? false : (parseBoolean(word) ?? items);
});

/**
 * Creates a schema that accepts one of `words`, ignoring case, spaces, `_` and `-`. The keys of `synonyms` are accepted
 * too, but the error message does not list them.
 */
export function enumSchemaOf<const Word extends string>(
	words: readonly Word[],
	synonyms: Record<string, NoInfer<Word>> = {},
): z.ZodType<Word> {
	const error = `one of ${words.join(", ")}`;
	const spellings = [...words.map((word) => [word, word] as const), ...Object.entries(synonyms)];
	const byKey = new Map(spellings.map(([spelling, word]) => [normalizeFieldKey(spelling), word]));
	return z.preprocess(
		(value) => byKey.get(normalizeFieldKey(textFieldSchema.safeParse(value).data ?? "")),
		z.literal(words, error),
	);
}

export const thinkingLevelSchema: z.ZodType<ThinkingLevel> = enumSchemaOf(THINKING_LEVELS, {
	none: "off",
	false: "off",
});
