/** Typed reading of a file's fields, however their keys and values are spelt. */
import type { ThinkingLevel } from "@earendil-works/pi-agent-core";
import { clip, isRecord, parseBoolean } from "../util/text.ts";
import { FileError } from "./agent.ts";

export const THINKING_LEVELS: readonly ThinkingLevel[] = ["off", "minimal", "low", "medium", "high", "xhigh", "max"];

export interface Field {
	key: string;
	value: unknown;
	line: number;
}

/** `canDelegate`, `can_delegate` and `Can-Delegate` are one key. */
export function fieldKey(key: string): string {
	return key.toLowerCase().replace(/[\s_-]/g, "");
}

export class Fields {
	readonly #all: Field[];
	readonly #taken = new Set<Field>();

	constructor(all: Field[]) {
		this.#all = all;
	}

	/** The fields of a map inside `parent`. Their faults are reported at its line. */
	static within(parent: Field, value: unknown = parent.value): Fields {
		if (!isRecord(value)) throw mismatch({ ...parent, value }, "a map of keys to values");
		return new Fields(Object.entries(value).map(([key, inner]) => ({ key, value: inner, line: parent.line })));
	}

	/** The field with one of these keys, blank or not. Two that disagree are an error, since either could be meant. */
	find(...keys: string[]): Field | undefined {
		const wanted = keys.map(fieldKey);
		const found = this.#all.filter((field) => wanted.includes(fieldKey(field.key)));
		const [first] = found;
		for (const field of found) {
			this.#taken.add(field);
			if (field !== first && JSON.stringify(field.value) !== JSON.stringify(first?.value)) {
				throw new FileError(field.line, `"${field.key}" is already set at line ${first?.line}; keep one of them`);
			}
		}
		return first;
	}

	/** Reads a field that has a value. */
	read<T>(keys: string | string[], parse: (field: Field) => T): T | undefined {
		const field = this.find(...[keys].flat());
		return field === undefined || isBlank(field.value) ? undefined : parse(field);
	}

	/** The fields that nothing has asked for. */
	rest(): Field[] {
		return this.#all.filter((field) => !this.#taken.has(field));
	}
}

export const isBlank = (value: unknown): boolean => value === undefined || value === null || value === "";

export function mismatch(field: Field, expected: string): FileError {
	return new FileError(
		field.line,
		`"${field.key}" must be ${expected}, but it is ${clip(JSON.stringify(field.value) ?? "empty", 60)}`,
	);
}

export function asText(field: Field): string {
	if (["string", "number", "boolean"].includes(typeof field.value)) return String(field.value).trim();
	throw mismatch(field, "text");
}

export function asBoolean(field: Field): boolean {
	const value = parseBoolean(String(field.value).trim());
	if (value === undefined) throw mismatch(field, "true or false");
	return value;
}

export function asCount(field: Field): number {
	const value = Number(asText(field));
	if (Number.isSafeInteger(value) && value > 0) return value;
	throw mismatch(field, "a whole number above 0");
}

export function asAmount(field: Field): number {
	const value = Number(asText(field).replace(/^\$/, ""));
	if (Number.isFinite(value) && value > 0) return value;
	throw mismatch(field, "a number above 0");
}

/** Picks by key from `choices`, with the same tolerance as for keys. */
export function asChoice<T>(field: Field, choices: Record<string, T>): T {
	const chosen = Object.entries(choices).find(([key]) => fieldKey(key) === fieldKey(asText(field)));
	if (!chosen) throw mismatch(field, `one of ${Object.keys(choices).join(", ")}`);
	return chosen[1];
}

export function asThinking(field: Field): ThinkingLevel {
	if (/^(none|false)$/i.test(asText(field))) return "off";
	return asChoice(field, Object.fromEntries(THINKING_LEVELS.map((level) => [level, level])));
}

/** A list, or text with commas between the items. */
export function asList(field: Field): string[] {
	const items = Array.isArray(field.value)
		? field.value.filter((value) => !isBlank(value)).map((value) => asText({ ...field, value }))
		: asText(field).split(/[,，、;\n]/);
	return items.map((item) => unquote(item.trim())).filter(Boolean);
}

export function unquote(text: string): string {
	return /^(?:"[^"]*"|'[^']*'|[“”][^“”]*[“”]|[‘’][^‘’]*[‘’])$/.test(text) ? text.slice(1, -1) : text;
}
