/** The form of a dialect's table of fields. Reading, the doctor and `docs/fields.md` all follow from these tables. */
import type { z } from "zod";
import { type Field, validate } from "../fields/fields.ts";
import type { Draft } from "../reading/draft.ts";

export interface Row {
	/** As its tool's documentation spells them. `*` stands for any characters. */
	keys: string[];
	/** Other words that people write for it. */
	synonyms: string[];
	treatment: "honoured" | "harmless" | "unenforceable";
	/** What it becomes, why it can be ignored, or what it takes away. */
	effect: string;
	read(draft: Draft, field: Field): void;
	/** A blank value means something, or is an error. Any other row takes it for a field that is absent. */
	readsBlank?: boolean;
	/** It restricts nothing, so a value that cannot be used is reported and breaks no file. */
	isLenient?: boolean;
	/** It decides whether the agent is offered at all, and is read before the rest. */
	isSwitch?: boolean;
	/** An override adds to the file's value, unless it is empty. Any other takes the value's place. */
	addsUp?: boolean;
	/** Undoes what other fields have done to the same thing, before an override sets it. */
	reset?(draft: Draft): void;
	runsCommands?: boolean;
	bringsExtensions?: boolean;
	/** It is read with the agent's names, which no override can change. */
	isName?: boolean;
}

export interface Table {
	title: string;
	rows: Row[];
	/** Sets what holds where a file says nothing. */
	finish?(draft: Draft): void;
}

type Options = Omit<Row, "keys" | "synonyms" | "treatment" | "effect" | "read">;

/** @param names The keys, and after a `|` their synonyms. */
function keysIn(names: string): Pick<Row, "keys" | "synonyms"> {
	const [keys = [], synonyms = []] = names.split("|").map((part) => part.trim().split(/\s+/));
	return { keys, synonyms };
}

export function honoured<Value>(
	names: string,
	effect: string,
	schema: z.ZodType<Value>,
	apply: (draft: Draft, value: Value, field: Field) => unknown,
	options?: Options,
): Row {
	const read = (draft: Draft, field: Field): void => void apply(draft, validate(field, schema), field);
	return { ...keysIn(names), treatment: "honoured", effect, read, ...options };
}

/** For a field with a reader of its own. */
export function delegated(names: string, effect: string, read: Row["read"], options?: Options): Row {
	return { ...keysIn(names), treatment: "honoured", effect, read, ...options };
}

export function harmless(names: string, effect: string): Row {
	return { ...keysIn(names), treatment: "harmless", effect, read: (draft, { key }) => void draft.ignored.push(key) };
}

/** @param restricts Whether this value of the field restricts anything. */
export function unenforceable(
	names: string,
	effect: string,
	takeAway: (draft: Draft) => unknown,
	restricts: (value: unknown) => boolean = () => true,
): Row {
	const read = (draft: Draft, { key, value }: Field): void => {
		if (!restricts(value)) {
			draft.ignored.push(key);
			return;
		}
		takeAway(draft);
		draft.unhonoured.push(`${key}: this limit cannot be enforced. ${effect}`);
	};
	return { ...keysIn(names), treatment: "unenforceable", effect, read };
}

/** A row of another table, under this dialect's keys. */
export const renamed = (row: Row, names: string, effect: string = row.effect): Row => ({
	...row,
	...keysIn(names),
	effect,
});
