/**
 * Looks up an agent file's fields under any spelling of their keys, and validates their values with zod. A validation
 * error carries the line number of the field.
 */
import type { z } from "zod";
import { matchesWildcard, truncateText } from "../../util/text.ts";
import { AgentFileError } from "../agent.ts";
import { keyValueFieldSchema } from "./schemas.ts";
import { normalizeFieldKey } from "./spelling.ts";

/** One key and its value from an agent file or a settings file, with the key's line number. */
export interface ParsedField {
	key: string;
	value: unknown;
	line: number;
}

/** An agent file of any dialect, or a skill file, that has been parsed but not yet validated. */
export interface ParsedAgentFile {
	fields: AgentFieldReader;
	body: string;
}

/** Looks up fields by key, ignoring case and separators, and tracks which fields have not been read. */
export class AgentFieldReader {
	readonly #all: ParsedField[];
	readonly #lookedUp = new Set<ParsedField>();
	readonly #taken = new Set<ParsedField>();

	constructor(all: ParsedField[]) {
		this.#all = all;
	}

	/** Wraps the properties of a plain object, such as parsed JSON. They have no line numbers, so each `line` is 0. */
	static of(values: Record<string, unknown>): AgentFieldReader {
		return AgentFieldReader.within({ key: "", value: values, line: 0 });
	}

	/**
	 * Wraps the entries of a map that is nested in the field `parent`. Errors in them are reported at `parent`'s line.
	 */
	static within(parent: ParsedField, value: unknown = parent.value): AgentFieldReader {
		const entries = Object.entries(validateField({ ...parent, value }, keyValueFieldSchema));
		return new AgentFieldReader(entries.map(([key, inner]) => ({ key, value: inner, line: parent.line })));
	}

	/**
	 * Returns the field that has one of `keys`, even if its value is blank. Throws if two such fields have different
	 * values, because either could be the intended one.
	 */
	find(...keys: string[]): ParsedField | undefined {
		const wanted = keys.map(normalizeFieldKey);
		const found = this.#all.filter((field) => wanted.includes(normalizeFieldKey(field.key)));
		const [first] = found;
		for (const field of found) {
			this.#lookedUp.add(field);
			if (field !== first && JSON.stringify(field.value) !== JSON.stringify(first?.value)) {
				throw new AgentFileError(
					field.line,
					`"${field.key}" is already set${first?.line ? ` at line ${first.line}` : ""}; keep one of them`,
				);
			}
		}
		return first;
	}

	/** Returns the field that has one of `keys`, or undefined if that field is absent or its value is blank. */
	findNonBlank(...keys: string[]): ParsedField | undefined {
		const field = this.find(...keys);
		return isBlankValue(field?.value) ? undefined : field;
	}

	/** Returns the validated value of the field that has one of `keys`, or undefined if that field is absent or blank. */
	read<T>(keys: string | string[], schema: z.ZodType<T>): T | undefined {
		const field = this.findNonBlank(...[keys].flat());
		return field && validateField(field, schema);
	}

	/** Validates the fields that an object schema names. Each key in `schema` must be optional or have a default. */
	parse<Schema extends z.ZodObject>(schema: Schema): z.output<Schema> {
		const values = Object.keys(schema.shape).map((key) => [key, this.findNonBlank(key)?.value]);
		const { data, error } = schema.safeParse(Object.fromEntries(values));
		if (!error) return data;
		const [key, item] = error.issues[0]?.path ?? [];
		const field = this.find(String(key));
		throw field ? invalidValueError(field, error, item) : error;
	}

	/** Returns the fields that have not been looked up with `find`, `findNonBlank`, `read` or `parse`. */
	unread(): ParsedField[] {
		return this.#all.filter((field) => !this.#lookedUp.has(field));
	}

	/**
	 * Returns the fields that match `keys` and that no earlier `take` returned, so that each field has only one reader.
	 * @param asOne True if `keys` are spellings of one field. All matches must then agree, and only one is returned.
	 */
	take(keys: string[], asOne: boolean): ParsedField[] {
		const patterns = keys.map(normalizeFieldKey);
		const fits = (key: string): boolean =>
			patterns.some((pattern) => pattern === key || (pattern.includes("*") && matchesWildcard(pattern, key)));
		const found = this.untaken().filter((field) => fits(normalizeFieldKey(field.key)));
		for (const field of found) this.#taken.add(field);
		return asOne && found.length > 1 ? [new AgentFieldReader(found).find(...keys) ?? []].flat() : found;
	}

	untaken(): ParsedField[] {
		return this.#all.filter((field) => !this.#taken.has(field));
	}
}

export const isBlankValue = (value: unknown): boolean => value === undefined || value === null || value === "";

export function validateField<T>(field: ParsedField, schema: z.ZodType<T>): T {
	const { data, error } = schema.safeParse(field.value);
	if (error) throw invalidValueError(field, error, error.issues[0]?.path[0]);
	return data;
}

/**
 * Creates the error for a field whose value a schema rejected.
 * @param item The index of the invalid item, if the field's value is a list.
 */
function invalidValueError(
	{ key, value, line }: ParsedField,
	error: z.ZodError,
	item: PropertyKey | undefined,
): AgentFileError {
	const wrong: unknown = Array.isArray(value) && typeof item === "number" ? value[item] : value;
	const shown = truncateText(JSON.stringify(wrong) ?? "empty", 60);
	return new AgentFileError(line, `"${key}" must be ${error.issues[0]?.message}, but it is ${shown}`, { cause: error });
}
