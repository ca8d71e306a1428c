/** Substitutes Claude Code's placeholders, such as `$ARGUMENTS`, in the text of a skill or of a plugin's agent. */

/** Matches one argument of a skill. Quotes group words; no shell reads the text, so no other character is special. */
const ARGUMENT = /(?:"[^"]*"|'[^']*'(?!\w)|\S)+/g;

/** Replaces each `${CLAUDE_…}` placeholder in `text` that has an entry in `values`, and leaves the others unchanged. */
export function substituteClaudeVariables(text: string, values: Record<string, string | undefined>): string {
	return text.replace(/\$\{(CLAUDE_\w+)\}/g, (written, name: string) => values[name] ?? written);
}

/**
 * Substitutes the user's arguments into a skill's text, for `$ARGUMENTS`, `$ARGUMENTS[0]`, `$0` and named arguments. A
 * positional placeholder with no argument stays unchanged. `isUsed` says whether anything was substituted.
 */
export function substituteSkillArguments(
	text: string,
	request: string,
	names: string[],
): { text: string; isUsed: boolean } {
	const values = (request.match(ARGUMENT) ?? []).map((word) => word.replace(/"([^"]*)"|(?<!\w)'([^']*)'/g, "$1$2"));
	let isUsed = false;
	const filled = text.replace(
		/(\\*)\$(ARGUMENTS\[(\d+)\]|(\d+)|[A-Za-z_]\w*)/g,
		(written, backslashes: string, word: string, index: string | undefined, digits: string | undefined) => {
			const position = index ?? digits;
			if (position === undefined && word !== "ARGUMENTS" && !names.includes(word)) return written;
			if (backslashes.length === 1) return written.slice(1);
			const named = word === "ARGUMENTS" ? request : (values[names.indexOf(word)] ?? "");
			const value = position === undefined ? named : values[Number(position)];
			isUsed ||= value !== undefined;
			return value === undefined ? written : backslashes + value;
		},
	);
	return { text: filled, isUsed };
}
