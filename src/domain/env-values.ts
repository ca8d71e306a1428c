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

/** The references in an `env` field to variables other than the run's port. */
export const referencesIn = (env: Record<string, string> = {}): VariableReference[] =>
	Object.values(env)
		.flatMap(parseEnvValue)
		.filter((part) => typeof part !== "string")
		.filter(({ name }) => name !== PORT_VARIABLE);
