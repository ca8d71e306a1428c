/** Finds a file's fields however their keys are spelt, and reports what a schema rejects at the field's line. */
import type { z } from "zod";
import { clip, matchesWildcard } from "../../util/text.ts";
import { FileError } from "../agent.ts";
import { map } from "./schemas.ts";
import { fieldKey } from "./spelling.ts";

export interface Field {
	key: string;
	value: unknown;
	line: number;
}

/** An agent file of any dialect, parsed but not yet validated. */
export interface Document {
	fields: Fields;
	body: string;
}

export class Fields {
	readonly #all: Field[];
	readonly #asked = new Set<Field>();
	readonly #taken = new Set<Field>();

	constructor(all: Field[]) {
		this.#all = all;
	}

	/** Fields from JSON, which keeps no line numbers, so theirs is 0. */
	static of(values: Record<string, unknown>): Fields {
		return Fields.within({ key: "", value: values, line: 0 });
	}

	/** The fields of a map inside `parent`. Their faults are reported at its line. */
	static within(parent: Field, value: unknown = parent.value): Fields {
		const entries = Object.entries(validate({ ...parent, value }, map));
		return new Fields(entries.map(([key, inner]) => ({ key, value: inner, line: parent.line })));
	}

	/** The field with one of these keys, blank or not. Two that disagree are an error, since either could be meant. */
	find(...keys: string[]): Field | undefined {
		const wanted = keys.map(fieldKey);
		const found = this.#all.filter((field) => wanted.includes(fieldKey(field.key)));
		const [first] = found;
		for (const field of found) {
			this.#asked.add(field);
			if (field !== first && JSON.stringify(field.value) !== JSON.stringify(first?.value)) {
				throw new FileError(
					field.line,
					`"${field.key}" is already set${first?.line ? ` at line ${first.line}` : ""}; keep one of them`,
				);
			}
		}
		return first;
	}

	/** The field with one of these keys, unless it is blank. */
	filled(...keys: string[]): Field | undefined {
		const field = this.find(...keys);
		return isBlank(field?.value) ? undefined : field;
	}

	/** The validated value of one field, which may go by several keys. */
	read<T>(keys: string | string[], schema: z.ZodType<T>): T | undefined {
		const field = this.filled(...[keys].flat());
		return field && validate(field, schema);
	}

	/** The validated values of the fields that `schema` names. Each must be optional or have a default. */
	parse<Schema extends z.ZodObject>(schema: Schema): z.output<Schema> {
		const values = Object.keys(schema.shape).map((key) => [key, this.filled(key)?.value]);
		const { data, error } = schema.safeParse(Object.fromEntries(values));
		if (!error) return data;
		const [key, item] = error.issues[0]?.path ?? [];
		const field = this.find(String(key));
		throw field ? mismatch(field, error, item) : error;
	}

	/** The fields that nothing has asked for. */
	rest(): Field[] {
		return this.#all.filter((field) => !this.#asked.has(field));
	}

	/** Hands each field to one reader only. With `asOne`, the keys are spellings of one field, and must agree. */
	take(keys: string[], asOne: boolean): Field[] {
		const patterns = keys.map(fieldKey);
		const fits = (key: string): boolean =>
			patterns.some((pattern) => pattern === key || (pattern.includes("*") && matchesWildcard(pattern, key)));
		const found = this.untaken().filter((field) => fits(fieldKey(field.key)));
		for (const field of found) this.#taken.add(field);
		return asOne && found.length > 1 ? [new Fields(found).find(...keys) ?? []].flat() : found;
	}

	untaken(): Field[] {
		return this.#all.filter((field) => !this.#taken.has(field));
	}
}

export const isBlank = (value: unknown): boolean => value === undefined || value === null || value === "";

export function validate<T>(field: Field, schema: z.ZodType<T>): T {
	const { data, error } = schema.safeParse(field.value);
	if (error) throw mismatch(field, error, error.issues[0]?.path[0]);
	return data;
}

/** @param item The index of the item at fault, if the field is a list. */
function mismatch({ key, value, line }: Field, error: z.ZodError, item: PropertyKey | undefined): FileError {
	const wrong: unknown = Array.isArray(value) && typeof item === "number" ? value[item] : value;
	const shown = clip(JSON.stringify(wrong) ?? "empty", 60);
	return new FileError(line, `"${key}" must be ${error.issues[0]?.message}, but it is ${shown}`, { cause: error });
}
