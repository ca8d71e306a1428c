/** What Claude Code fills into the text of a skill or of a plugin's agent. */

/** Quotes keep an argument whole. No shell reads these, so nothing else in them has a meaning. */
const ARGUMENT = /(?:"[^"]*"|'[^']*'(?!\w)|\S)+/g;

/** Replaces each `${NAME}` that has a value. */
export function fillVariables(text: string, values: Record<string, string | undefined>): string {
	return text.replace(/\$\{(CLAUDE_\w+)\}/g, (written, name: string) => values[name] ?? written);
}

/**
 * Fills `$ARGUMENTS`, `$ARGUMENTS[0]`, `$0` and the arguments' own names.
 * A position that has no argument stays as it is written.
 */
export function fillArguments(text: string, request: string, names: string[]): { text: string; isUsed: boolean } {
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
