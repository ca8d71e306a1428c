/** Normalizes and classifies the ways in which people spell keys and values in agent files. */

/** Normalizes a field's key for comparison, so that `canDelegate`, `can_delegate` and `Can-Delegate` are equal. */
export function normalizeFieldKey(key: string): string {
	return key.toLowerCase().replace(/[\s_-]/g, "");
}

/** Removes one pair of straight or curly quotes from around the text. */
export function unquote(text: string): string {
	return /^(?:"[^"]*"|'[^']*'|[“”][^“”]*[“”]|[‘’][^‘’]*[‘’])$/.test(text) ? text.slice(1, -1) : text;
}

/** Whether a list item refers to an extension by path rather than by name. `guard.ts` and `@scope/name` are names. */
export const isExtensionPath = (written: string): boolean =>
	/^([.~]*|[a-z]:)[/\\]|^[^(]*[/\\][^(]*\.[cm]?[jt]s$/i.test(written);
