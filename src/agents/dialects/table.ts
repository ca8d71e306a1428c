/**
 * Types and row constructors for a dialect's field table, which says how each field of an agent file is treated. The
 * tables drive the reading of agent files, the output of `/agents doctor`, and `docs/fields.md`.
 */
import type { z } from "zod";
import { type ParsedField, validateField } from "../fields/fields.ts";
import type { AgentDraft } from "../reading/draft.ts";

/** One row of a dialect's field table: a field's keys, how the field is treated, and the function that reads it. */
export interface FieldTableRow {
	/** The field's keys, spelt as in the documentation of the dialect's tool. `*` is a wildcard. */
	keys: string[];
	/** Further keys that people write for the same field, and that are accepted too. */
	synonyms: string[];
	treatment: "honoured" | "harmless" | "unenforceable";
	/** The text for `docs/fields.md`: what the field does, why it can be ignored, or what the agent loses by it. */
	effect: string;
	read(draft: AgentDraft, field: ParsedField): void;
	/** True if `read` is called for a blank value too. Otherwise a blank field is treated as absent. */
	readsBlank?: boolean;
	/** True if the field restricts nothing, so an invalid value is only reported and does not break the agent. */
	isLenient?: boolean;
	/** True if the field can disable the agent. Such fields are read first, so the rest of the file may be invalid. */
	canDisableAgent?: boolean;
	/** True if a non-empty override adds to the value in the agent's file. Otherwise an override replaces that value. */
	isAdditive?: boolean;
	/** Clears what earlier fields set for the same property, so that an override can loosen the property. */
	reset?(draft: AgentDraft): void;
	/** True if the field makes the agent run commands automatically, which a plugin's agent is not allowed to do. */
	runsCommands?: boolean;
	/** True if the field can load extensions. Such fields are read before tool lists, which may name their tools. */
	loadsExtensions?: boolean;
	/** True if the field names the agent. Names are read apart from the other fields, and cannot be overridden. */
	isName?: boolean;
}

/** The fields that one dialect's agent files can have, and that dialect's defaults. */
export interface DialectFieldTable {
	title: string;
	rows: FieldTableRow[];
	/** Applies the dialect's defaults for whatever the agent's fields left unset. */
	applyDefaults?(draft: AgentDraft): void;
}

type RowOptions = Omit<FieldTableRow, "keys" | "synonyms" | "treatment" | "effect" | "read">;

/** Parses a row's key list: space-separated keys, optionally followed by `|` and space-separated synonyms. */
function parseKeys(names: string): Pick<FieldTableRow, "keys" | "synonyms"> {
	const [keys = [], synonyms = []] = names.split("|").map((part) => part.trim().split(/\s+/));
	return { keys, synonyms };
}

/** Creates the table row for a supported field, whose value is validated with `schema` and then passed to `apply`. */
export function supportedFieldRow<Value>(
	names: string,
	effect: string,
	schema: z.ZodType<Value>,
	apply: (draft: AgentDraft, value: Value, field: ParsedField) => unknown,
	options?: RowOptions,
): FieldTableRow {
	const read = (draft: AgentDraft, field: ParsedField): void => void apply(draft, validateField(field, schema), field);
	return { ...parseKeys(names), treatment: "honoured", effect, read, ...options };
}

/** Creates the table row for a supported field whose `read` function does its own validation. */
export function fieldRowWithCustomReader(
	names: string,
	effect: string,
	read: FieldTableRow["read"],
	options?: RowOptions,
): FieldTableRow {
	return { ...parseKeys(names), treatment: "honoured", effect, read, ...options };
}

/** Creates the table row for a field that pi can ignore without giving the agent more than its file intends. */
export function ignoredFieldRow(names: string, effect: string): FieldTableRow {
	return { ...parseKeys(names), treatment: "harmless", effect, read: (draft, { key }) => void draft.ignored.push(key) };
}

/**
 * Creates the table row for a restriction that pi cannot enforce. The agent loses the affected abilities instead.
 * @param takeAway Removes the abilities that the field would have restricted.
 * @param restricts Whether a given value of the field restricts anything. A value that does not is ignored.
 */
export function unenforceableFieldRow(
	names: string,
	effect: string,
	takeAway: (draft: AgentDraft) => unknown,
	restricts: (value: unknown) => boolean = () => true,
): FieldTableRow {
	const read = (draft: AgentDraft, { key, value }: ParsedField): void => {
		if (!restricts(value)) {
			draft.ignored.push(key);
			return;
		}
		takeAway(draft);
		draft.unhonoured.push(`${key}: this limit cannot be enforced. ${effect}`);
	};
	return { ...parseKeys(names), treatment: "unenforceable", effect, read };
}

/** Copies a row from another dialect's field table, giving it different keys and optionally different documentation. */
export const renamedFieldRow = (row: FieldTableRow, names: string, effect: string = row.effect): FieldTableRow => ({
	...row,
	...parseKeys(names),
	effect,
});
