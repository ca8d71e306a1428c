/** The syntax of a value in an agent's `env` field: text with references to other variables. */

/** The variable that holds the first of a run's ports. */
export const PORT_VARIABLE = "PI_SUBAGENT_PORT";
export const PORTS_PER_RUN = 10;

/** A reference to a variable. `offset` is the N of `${PI_SUBAGENT_PORT+N}`, and `fallback` the text after `:-`. */
export interface VariableReference {
	name: string;
	offset: number;
	fallback?: string;
}

/** Matches `$$`, `$NAME`, `${...}` and the start of a command substitution, which is an error. */
const DOLLAR_FORM = /(\$(?:\$|[A-Za-z_]\w*|\{[^}]*\}?|\())/;
const REFERENCE = /^\$(?:(\w+)|\{([A-Za-z_]\w*)(?::-([^${}]*))?\}|\{PI_SUBAGENT_PORT *\+ *(\d)\})$/;

/** Splits a value into plain text and references. Throws for a form that a shell would expand and this does not. */
export function parseEnvValue(value: string): (string | VariableReference)[] {
	if (value.includes("\0")) throw new Error("its value has a NUL character");
	return value.split(DOLLAR_FORM).map((part, index) => {
		if (index % 2 === 0) return part;
		if (part === "$$") return "$";
		const match = REFERENCE.exec(part);
		if (!match)
			throw new Error(
				`${part.slice(0, 60)} is not \${NAME}, \${NAME:-default} or \${${PORT_VARIABLE}+1} up to +9. Write $$ for a dollar sign`,
			);
		const [, bare, braced, fallback, offset = 0] = match;
		return { name: bare ?? braced ?? PORT_VARIABLE, offset: Number(offset), fallback };
	});
}

/** Maps a variable's name to the parts of its value. What a reference stands for depends on where the command runs. */
export type CommandVariables = Record<string, (string | VariableReference)[]>;

/** Parses an `env` field. A reference to an earlier entry is replaced by that entry's value, and `~/` leads home. */
export function parseEnvField(env: Record<string, string> = {}): CommandVariables {
	const parsed = new Map<string, CommandVariables[string]>();
	for (const [name, value] of Object.entries(env)) {
		const parts = parseEnvValue(value.replace(/^~(?=\/|$)/, () => "$HOME"));
		parsed.set(
			name,
			parts.flatMap((part) => (typeof part !== "string" && parsed.get(part.name)) || part),
		);
	}
	return Object.fromEntries(parsed);
}

/** The references in an `env` field to the user's variables. The port and the directory are the run's own. */
export const referencesIn = (env?: Record<string, string>): VariableReference[] =>
	Object.values(parseEnvField(env))
		.flat()
		.filter((part) => typeof part !== "string")
		.filter(({ name }) => name !== PORT_VARIABLE && name !== "PWD");
